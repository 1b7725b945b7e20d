"""Runs a given kernel variant on one study, for any number of calling threads."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import by_anchor, by_resample
from gpumdr.backends.cuda.by_transform import TransformLaunches
from gpumdr.backends.cuda.gpu import Gpu
from gpumdr.backends.cuda.launches import StackLaunches
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.survivor_list import SurvivorList
from gpumdr.backends.cuda.variants import TransformVariant, Variant
from gpumdr.backends.cuda.workspace import Workspace
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Stack, StackSurvivors, Survivors, Tile
from gpumdr.backends.spectra import Spectra
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Tables


class Runner:
    """A thread queues its whole stack and then waits without the lock, so the GPU always has the next one."""

    def __init__(self, gpu: Gpu, genotypes: Genotypes, scan_order: NDArray[np.int32]) -> None:
        self.gpu = gpu
        self.workspace = Workspace(gpu, genotypes, scan_order)
        self._queueing = Lock()
        self._keys: WeakKeyDictionary[DigitPlanes | Spectra, int] = WeakKeyDictionary()
        self._new_keys = count()
        self._has_screened = False

    def _key(self, traits: DigitPlanes | Spectra) -> int:
        return self._keys.setdefault(traits, next(self._new_keys))

    def screen(
        self, variant: Variant, traits: DigitPlanes, stack: Stack, thresholds: NDArray[np.float32], capacity: int
    ) -> StackSurvivors | None:
        def enqueue(found: SurvivorList) -> None:
            launches = StackLaunches(self.workspace, variant, traits, self._key(traits), stack, found)
            (by_resample if variant.by_resample else by_anchor).enqueue(launches, np.asarray(thresholds, np.float32))

        return self._run(enqueue, min(capacity, stack.n_entries))

    def transform(
        self, variant: TransformVariant, spectra: Spectra, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        def enqueue(found: SurvivorList) -> None:
            launches = TransformLaunches(self.workspace, variant, spectra, self._key(spectra))
            launches.enqueue(tile._replace(anchors=tile.useful_anchors), thresholds, found)

        if not tile.n_entries:
            return Survivors.empty()
        found = self._run(enqueue, min(capacity, tile.n_entries))
        return found.entries if found else None

    def _run(self, enqueue: Callable[[SurvivorList], None], capacity: int) -> StackSurvivors | None:
        with self.gpu.working():
            with self._queueing:
                found = SurvivorList(self.gpu, capacity)
                enqueue(found)
                mark = self.gpu.mark()
                self._has_screened = True
            return found.download(mark)

    def can_tabulate(self, traits: DigitPlanes) -> bool:
        """It takes every SNP's row on the GPU, which pays for a search but not for a screen's few survivors."""
        needed = self.workspace.genotypes.planes.nbytes + traits.planes.nbytes
        return needed <= self.gpu.memory // 4 and not self._has_screened

    def tabulate(self, traits: DigitPlanes, combinations: NDArray[np.int32], resamples: NDArray[np.int32]) -> Tables:
        gpu, coding, (n_entries, order) = self.gpu, traits.coding, combinations.shape
        planes = self.workspace.genotypes.planes
        counts = np.empty((n_entries, coding.n_parts, coding.n_categories, 3**order))
        batch = max(1, self.workspace.piece // counts[0].nbytes)
        for start in range(0, n_entries, batch):
            chosen = slice(start, start + batch)
            size = counts[chosen].size
            with gpu.working():
                with self._queueing:
                    found = gpu.empty(size, np.int32)
                    gpu.launch(
                        Kernel.of("tabulate", order=order),
                        (-(-size // (3 * 128)),),
                        128,
                        genotypes=self.workspace.cached("rows", lambda: gpu.upload(planes.view(np.uint32))),
                        classes=self.workspace.cached(
                            (self._key(traits), "classes"), lambda: gpu.upload(traits.planes.view(np.uint32))
                        ),
                        combinations=gpu.upload(np.asarray(combinations[chosen], np.int32)),
                        resamples=gpu.upload(np.asarray(resamples[chosen], np.int32)),
                        counts=found,
                        n_entries=len(counts[chosen]),
                        n_classes=coding.n_classes,
                        n_words=2 * planes.shape[2],
                    )
                    mark = gpu.mark()
                counts[chosen].reshape(-1)[:] = gpu.download(found, size, mark)
        return Tables(order, counts)
