"""The backend itself: it picks a kernel for each call, and has it checked before its first use."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import stored_pairs
from gpumdr.backends.cuda.costs import FIRST_WITH_TENSOR_CORES, choose_transform
from gpumdr.backends.cuda.devices import open_gpu
from gpumdr.backends.cuda.gpu import Gpu
from gpumdr.backends.cuda.runner import Runner
from gpumdr.backends.cuda.selfcheck import check_screen, check_tabulate, check_transform
from gpumdr.backends.cuda.variants import TransformVariant, Variant
from gpumdr.backends.digit_planes import DigitPlaneBackend, DigitPlanes
from gpumdr.backends.protocol import NO_SNP, Stack, StackSurvivors, Survivors, Tile
from gpumdr.backends.spectra import Spectra
from gpumdr.nulls.orbits import Orbits
from gpumdr.nulls.permutations import Permutations
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.screens import Bound, MainEffect, Screen

LARGE_BATCH = 2**20
"""The words that the host would count in about the time of a round trip to the GPU."""
_TRANSFORMED_PAIRS = 6e7
"""In a tile, which is enough to repay preparing its SNPs. For a biobank that is seconds of work."""

_checked: set[tuple[str, Hashable]] = set()
"""By GPU, for the whole process: a power study makes a backend for each of its many small scans."""


class CudaBackend(DigitPlaneBackend):
    name = "cuda"
    tile_work = 1e14
    many_resamples = 32
    """From about here, gathering each anchor's carriers is less work than a pass for each resample."""

    def __init__(self, genotypes: Genotypes, scan_order: NDArray[np.int32], device: int | Gpu) -> None:
        """`device` is an index from `probe`."""
        super().__init__(genotypes, scan_order)
        self._runner = Runner(device if isinstance(device, Gpu) else open_gpu(device), genotypes, scan_order)
        self.gpu_name = self._runner.gpu.name
        self._checking = Lock()

    def transformed_pairs(self, screen: Screen, coding: Coding, orbits: Orbits, order: int) -> float:
        return _TRANSFORMED_PAIRS if self._transform(screen, _first_batch(coding, orbits), order) else 0

    def _transform(self, screen: Screen, spectra: Spectra | None, order: int) -> TransformVariant | None:
        if spectra is None or order != 2:
            return None
        return choose_transform(screen, spectra, self._runner.workspace.missing, self._runner.gpu.architecture)

    def screen(
        self, screen: Screen, traits: DigitPlanes, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        order = 1 if tile.anchors.start == NO_SNP else len(tile.prefix) + 2
        if traits.spectra and (transform := self._transform(screen, traits.spectra, order)):
            self._check_once(check_transform, transform)
            return self._runner.transform(transform, traits.spectra, tile, thresholds, capacity)
        return self.screen_as_stack(screen, traits, tile, thresholds, capacity)

    def screen_stack(
        self, screen: Screen, traits: DigitPlanes, stack: Stack, thresholds: NDArray[np.float32], capacity: int
    ) -> StackSurvivors | None:
        if self._transform(screen, traits.spectra, stack.order):
            return super().screen_stack(screen, traits, stack, thresholds, capacity)
        by_resample = len(stack.resamples) >= self.many_resamples or stack.order == 1
        missing = self._runner.workspace.missing
        variant = Variant.choose(screen, traits.coding, by_resample, missing, prefixed=stack.order > 2)
        if stored_pairs.pay_off(self._runner.workspace, variant, traits, stack):
            variant = variant._replace(subtracts=True)
        self._check_once(check_screen, variant)
        return self._runner.screen(variant, traits, stack, thresholds, capacity)

    def tabulate(self, traits: DigitPlanes, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        n_entries, order = combinations.shape
        n_words = n_entries * 3 ** (order - 1) * traits.coding.n_classes * self.genotypes.planes.shape[2]
        # Sums of values stay on the host, whose fixed order of addition makes results repeatable.
        if traits.spectra or traits.fixed or n_words < LARGE_BATCH or not self._runner.can_tabulate(traits):
            return super().tabulate(traits, combinations, resamples)
        self._check_once(check_tabulate, order)
        return self._runner.tabulate(traits, combinations, resamples)

    def check_kernels(self, screen: Screen | None, coding: Coding, order: int, permutations: Permutations) -> None:
        """Check now what a scan of this order would check on first use. Without a screen, it only tabulates."""
        if screen is None:
            self._check_once(check_tabulate, order)
            return
        if transform := self._transform(screen, _first_batch(coding, permutations.orbits), order):
            self._check_once(check_transform, transform)
        many = permutations.count >= self.many_resamples and not transform
        for by_resample in {order == 1, order == 1 or many}:
            variant = Variant.choose(screen, coding, by_resample, self._runner.workspace.missing, order > 2)
            self._check_once(check_screen, variant)
            if variant.can_subtract and self.genotypes.n_samples >= stored_pairs.FEWEST_SAMPLES:
                self._check_once(check_screen, variant._replace(subtracts=True))

    def check_transforms(self) -> None:
        """Those that most studies with covariates use, which no study of the size of a test would choose."""
        for stored in (False, True) if self._runner.gpu.architecture >= FIRST_WITH_TENSOR_CORES else ():
            self._check_once(check_transform, TransformVariant(Bound.T_RATIO, MainEffect.LEVELS, True, stored))

    def _check_once(self, check: Callable[[Gpu, Any], None], kernel: Hashable) -> None:
        gpu = self._runner.gpu
        with self._checking:
            if (gpu.name, kernel) not in _checked:
                check(gpu, kernel)
                _checked.add((gpu.name, kernel))


def _first_batch(coding: Coding, orbits: Orbits | None) -> Spectra | None:
    return Spectra(coding, orbits, range(orbits.end_of_coset(0))) if orbits and coding.tallied is not None else None
