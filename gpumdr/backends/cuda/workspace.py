"""Operands on the GPU: how they are made, and which are kept for later tiles."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.cache import ScanCache
from gpumdr.backends.cuda.gpu import Buffer, Gpu
from gpumdr.backends.cuda.samples import BLOCK, STEP, SampleLists, Words, padded, rare_planes
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.study.genotypes import Genotypes

STEP_BYTES = STEP // 8
_LARGEST_PIECE = 2**28


class SampleSteps(NamedTuple):
    """What an operand holds, step by step. See kernels/gather.cu and kernels/sum_rows.cu."""

    n_steps: int
    n_passes: int
    samples: Buffer
    run_starts: Buffer
    pass_starts: Buffer | None = None
    list_steps: Buffer | None = None
    features: Buffer | None = None


class Operand(NamedTuple):
    bits: Buffer
    sums: Buffer
    n_rows: int


class Window(NamedTuple):
    """Some SNPs, placed in a span of the scan order that goes to the GPU, and is cached, as a whole."""

    span: range
    offset: int
    """Of the window in the span: whole blocks."""
    wanted: range
    """Counted from the window's start."""

    @property
    def n_items(self) -> int:
        return padded(self.wanted.stop)

    @property
    def first_snp(self) -> int:
        return self.span[self.offset]

    @property
    def first_wanted(self) -> int:
        return self.span[self.offset + self.wanted.start]


class Workspace:
    """Work is cut into pieces that fit, and half the GPU caches them, so that any study streams through."""

    def __init__(self, gpu: Gpu, genotypes: Genotypes, scan_order: NDArray[np.int32]) -> None:
        self.gpu, self.genotypes, self.scan_order = gpu, genotypes, scan_order
        self.missing = bool(genotypes.level_counts[:, 3].any())
        self.n_planes = 2 + self.missing
        self.piece = min(_LARGEST_PIECE, gpu.memory // 32)
        """The most bytes in one buffer, unless a single block needs more. About ten are in use at a time."""
        self.cached = ScanCache(gpu.memory // 2).get

    def fitting(self, item_bytes: int, most: int) -> int:
        """How many items make a piece: a power of two, so that spans stay the same from tile to tile."""
        return min(most, 1 << (max(BLOCK, self.piece // item_bytes).bit_length() - 1))

    def windows(self, snps: range, span_length: int) -> Iterator[Window]:
        """Cover ascending positions. Spans have their step, and start at fixed places."""
        grid = range(snps.start % snps.step, len(self.scan_order), snps.step)
        start = snps.start // snps.step
        stop = start + len(snps)
        while start < stop:
            span_start, first = start // span_length * span_length, start // BLOCK * BLOCK
            end = min(stop, span_start + span_length)
            span = grid[span_start : span_start + span_length]
            yield Window(span, first - span_start, range(start - first, end - first))
            start = end

    def rows(self, snps: range) -> NDArray[np.int32]:
        """Of `genotypes`."""
        return self.scan_order[snps.start : snps.stop : snps.step]

    def steps(self, lists: SampleLists) -> SampleSteps:
        """Each list as a pass of one run."""
        upload = self.gpu.upload
        return SampleSteps(int(lists.starts[-1]), len(lists.sizes), upload(lists.samples), upload(lists.starts))

    def by_sample(self, rows: Words) -> Buffer:
        """Upload [..., word] rows of bits, and turn them to [sample, word of rows]."""
        by_row = self.gpu.upload(rows.view(np.uint32))
        sample_words = 2 * rows.shape[-1]
        row_words = by_row.size // sample_words // 32
        by_sample = self.gpu.empty(by_row.size, np.uint32)
        self.gpu.launch(
            Kernel("transpose"),
            (sample_words // 8, -(-row_words // 16)),
            128,
            by_row=by_row,
            by_sample=by_sample,
            sample_words=sample_words,
            row_words=row_words,
        )
        return by_sample

    def snp_operand(self, window: Window, steps: SampleSteps, spare_items: int = 0) -> Operand:
        by_sample = self.cached(
            ("genotypes", window.span),
            lambda: self.by_sample(rare_planes(self.genotypes, self.rows(window.span), self.n_planes, 8)),
        )
        first_row, n_rows = window.offset * self.n_planes, window.n_items * self.n_planes
        return self.operand(by_sample, first_row, n_rows, steps, spare_items * self.n_planes)

    def operand(
        self, by_sample: Buffer, first_row: int, n_rows: int, steps: SampleSteps, spare_rows: int = 0
    ) -> Operand:
        """A kernel may read `spare_rows` past the end of any step or pass, and must drop what it makes of them."""
        bits = self.gpu.empty((steps.n_steps * n_rows + spare_rows) * STEP // 32, np.uint32)
        sums = self.gpu.empty(steps.n_passes * n_rows + spare_rows, np.uint32)
        if steps.n_steps:
            self.gpu.launch(
                Kernel("gather"),
                (steps.n_steps, -(-n_rows // (16 * 32))),
                128,
                by_sample=by_sample.after(first_row // 32),
                samples=steps.samples,
                list_steps=steps.list_steps,
                features=steps.features,
                operand=bits,
                sample_stride=by_sample.size // (64 * self.genotypes.planes.shape[2]),
                row_words=n_rows // 32,
            )
        if steps.n_passes:
            self.gpu.launch(
                Kernel("sum_rows"),
                (steps.n_passes, n_rows // 64),
                64,
                operand=bits,
                run_starts=steps.run_starts,
                pass_starts=steps.pass_starts,
                sums=sums,
                n_rows=n_rows,
            )
        return Operand(bits, sums, n_rows)

    def count_products(self, left: Operand, right: Operand, steps: SampleSteps) -> Buffer:
        """Every row of some SNPs with every right row, in each of its `steps`' passes. See kernels/margins.cu."""
        counts = self.gpu.empty(left.n_rows * steps.n_passes * right.n_rows, np.uint32)
        self.gpu.launch(
            Kernel.of("margins", missing=self.missing),
            (left.n_rows // self.n_planes // BLOCK, right.n_rows // BLOCK),
            128,
            left=left.bits,
            right=right.bits,
            left_steps=steps.list_steps or self.gpu.upload(np.arange(steps.n_steps, dtype=np.int32)),
            run_starts=steps.run_starts,
            pass_starts=steps.pass_starts or self.gpu.upload(np.arange(steps.n_passes + 1, dtype=np.int32)),
            margins=counts,
            left_rows=left.n_rows,
            n_resamples=right.n_rows,
            n_passes=steps.n_passes,
        )
        return counts
