"""One tile on its way through the GPU: what its launches share, whichever way the product runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.samples import BLOCK, common_last, pass_lengths, prefix_cell_masks
from gpumdr.backends.cuda.sources import layout
from gpumdr.backends.cuda.survivor_list import SurvivorList
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.cuda.workspace import Operand, Window, Workspace
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Tile

Value = TypeVar("Value")

TASKS_TOGETHER = 8
"""So many tasks run side by side on the same partners, which they then read from the GPU's memory once."""


class TileLaunches:
    def __init__(
        self,
        workspace: Workspace,
        variant: Variant,
        traits: DigitPlanes,
        traits_key: int,
        tile: Tile,
        found: SurvivorList,
    ) -> None:
        """`traits_key` stands for `traits` in the cache, which should not keep a finished batch alive."""
        self.workspace, self.variant, self.traits, self.tile = workspace, variant, traits, tile
        self.gpu = gpu = workspace.gpu
        self._key = traits_key, variant
        self.prefix = workspace.scan_order[list(tile.prefix)]
        self.prefix_cells = prefix_cell_masks(workspace.genotypes, self.prefix, variant.starts_with_union)
        if variant.subtracts:
            self.prefix_cells = common_last(self.prefix_cells, workspace.genotypes.n_samples, variant.missing)
        self.n_sets = max(1, traits.coding.n_held_out)
        self.pass_lengths = pass_lengths(variant, traits)
        self._found = found
        self._sets = self.cached("training sets", lambda: gpu.upload(_training_sets(variant, traits)))

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return self.workspace.cached((self._key, key), make)

    def partners_after(self, anchor: int) -> range:
        return range(max(self.tile.partners.start, anchor + 1), self.tile.partners.stop)

    def losses(self, rows: NDArray[np.int32], resamples: range) -> NDArray[np.float32]:
        """[SNP, resample]: the squares that missing calls take away."""
        return self.traits.lost_squares(self.workspace.genotypes, rows, resamples).T

    def launch(self, n_tasks: int, partners: Window, left: Operand, right: Operand, **arguments: Any) -> None:
        fixed, variant = self.traits.fixed, self.variant
        error = 0.0
        if fixed and (variant.continuous or variant.weighted):
            error = fixed.error_norm if variant.continuous else fixed.error_sum
        self.gpu.launch(
            variant.kernel,
            (min(n_tasks, TASKS_TOGETHER), partners.n_items // BLOCK, -(-n_tasks // TASKS_TOGETHER)),
            128 if variant.by_resample else 256,
            left=left.bits,
            left_sums=left.sums,
            left_rows=left.n_rows,
            right=right.bits,
            right_sums=right.sums,
            right_rows=right.n_rows,
            sets=self._sets,
            n_tasks=n_tasks,
            n_sets=self.n_sets,
            n_prefix_cells=len(self.prefix_cells),
            n_digits=self.pass_lengths[-1],
            centre=fixed.centre if fixed else 0,
            error=error * (1 + 1e-6),
            first_partner=partners.first_snp,
            partner_start=partners.first_snp + partners.wanted.start,
            partner_stop=partners.first_snp + partners.wanted.stop,
            anchor_step=self.tile.anchors.step,
            **self._found.arguments,
            **arguments,
        )

    def upload_padded(self, values: NDArray, shape: tuple[int, ...], filler: float = 0) -> Buffer:
        array = np.full(shape, filler, np.float32)
        array[tuple(map(slice, values.shape))] = values
        return self.gpu.upload(array)


def _training_sets(variant: Variant, traits: DigitPlanes) -> NDArray:
    """See `TrainingSet` and `Cell` in kernels/bounds.cuh."""
    coding, fixed = traits.coding, traits.fixed
    values = fixed.digits - fixed.centre if fixed else None
    by_class = np.stack([np.bincount(coding.classes, weights, coding.n_classes) for weights in (None, values)]).reshape(
        2, coding.n_parts, coding.n_categories
    )
    whole = by_class.sum(axis=1, keepdims=True)
    counts, sums = whole - by_class[:, : coding.n_held_out] if coding.n_held_out else whole
    sets = np.zeros(len(counts), layout("screen", "TrainingSet").dtype)
    sets["n"] = (sums if variant.weighted else counts).sum(axis=1)
    sets["s"] = (sums if variant.weighted or variant.continuous else counts)[:, -1]
    sets["rate"] = sets["s"] / np.maximum(sets["n"], 1)
    if variant.continuous:
        sets["squares"] = traits.training_squares
    return sets
