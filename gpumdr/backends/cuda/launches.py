"""One stack on its way through the GPU: what its launches share, whichever way the product runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Buffer, Gpu
from gpumdr.backends.cuda.samples import BLOCK, Words, common_last, pass_lengths, union_first
from gpumdr.backends.cuda.sources import layout
from gpumdr.backends.cuda.survivor_list import SurvivorList
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.cuda.workspace import Operand, Window, Workspace
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.prefix_cells import prefix_cells
from gpumdr.backends.protocol import Stack

Value = TypeVar("Value")

TASKS_TOGETHER = 8
"""So many tasks run side by side on the same partners, which they then read from the GPU's memory once."""


@dataclass(frozen=True, eq=False)
class StackLaunches:
    workspace: Workspace
    variant: Variant
    traits: DigitPlanes
    traits_key: int
    """It stands for `traits` in the cache, which should not keep a finished batch alive."""
    stack: Stack
    found: SurvivorList
    first_tile: int = 0
    """Where this is a part of a larger stack."""

    @property
    def gpu(self) -> Gpu:
        return self.workspace.gpu

    @property
    def n_sets(self) -> int:
        return max(1, self.traits.coding.n_held_out)

    @property
    def pass_lengths(self) -> list[int]:
        return pass_lengths(self.variant, self.traits)

    @property
    def n_prefix_cells(self) -> int:
        variant = self.variant
        return 3 ** self.stack.prefixes.shape[1] + (variant.missing if variant.subtracts else variant.starts_with_union)

    @cached_property
    def prefix_cells(self) -> Words:
        """[tile, prefix cell, word]"""
        genotypes, variant = self.workspace.genotypes, self.variant
        cells = prefix_cells(genotypes, self.workspace.scan_order[self.stack.prefixes])
        if variant.subtracts:
            return common_last(cells, genotypes.n_samples, variant.missing)
        return union_first(cells) if variant.starts_with_union else cells

    def parts(self, tile_bytes: int) -> Iterator[StackLaunches]:
        """As many tiles at a time as keep a buffer within a piece."""
        size = max(1, self.workspace.piece // tile_bytes)
        for start in range(0, len(self.stack), size):
            yield replace(self, stack=self.stack[start : start + size], first_tile=self.first_tile + start)

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return self.workspace.cached((self.traits_key, self.variant, key), make)

    def partners_of(self, anchor: int) -> range:
        partners = self.stack.partners
        return partners if self.stack.every_partner else range(max(partners.start, anchor + 1), partners.stop)

    def upload_tasks(self, **fields: Any) -> Buffer:
        """See `Task` in kernels/screen.cu."""
        tasks = np.empty(len(fields["prefix"]), layout("screen", "Task").dtype)
        for name in tasks.dtype.names or ():
            tasks[name] = fields[name]
        return self.gpu.upload(tasks)

    def prefix_losses(self, resamples: range) -> NDArray[np.float32]:
        """[tile, resample]"""
        rows = self.workspace.scan_order[self.stack.prefixes]
        return self.losses(rows.ravel(), resamples).reshape(*rows.shape, len(resamples)).sum(axis=1)

    def losses(self, rows: NDArray[np.int32], resamples: range) -> NDArray[np.float32]:
        """[SNP, resample]: the squares that missing calls take away."""
        return self.traits.lost_squares(self.workspace.genotypes, rows, resamples).T

    def launch(self, tasks: Buffer, partners: Window, left: Operand, right: Operand, **arguments: Any) -> None:
        fixed, variant, n_tasks = self.traits.fixed, self.variant, tasks.size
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
            sets=self.cached("training sets", lambda: self.gpu.upload(_training_sets(variant, self.traits))),
            tasks=tasks,
            n_tasks=n_tasks,
            n_prefixes=len(self.stack),
            first_tile=self.first_tile,
            n_sets=self.n_sets,
            n_prefix_cells=self.n_prefix_cells,
            n_digits=self.pass_lengths[-1],
            centre=fixed.centre if fixed else 0,
            error=error * (1 + 1e-6),
            first_partner=partners.first_snp,
            partner_start=partners.first_snp + partners.wanted.start,
            partner_stop=partners.first_snp + partners.wanted.stop,
            look_back=len(self.workspace.scan_order) * self.stack.every_partner,
            anchor_step=self.stack.step,
            **self.found.arguments,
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
