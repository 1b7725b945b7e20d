"""Cut a tile into pieces for the transform kernel, and prepare what each piece's pairs share."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.buckets import MOST_CHUNKS, SLOTS, Buckets, margins_of
from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.cpu.terms import CHUNK, ROW_SNPS, Int32s, list_terms, padded_length, rows_of, term_table
from gpumdr.backends.cpu.transform_kernel import Anchors, Limits, Partners, Queue, Room, screen_partners, second_stage
from gpumdr.backends.protocol import NO_SNP, Survivors, Tile, even_slices
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import Constant
from gpumdr.simd import REGISTER_LANES
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits
from gpumdr.tables.coding import Coding
from gpumdr.tables.label_bound import pooled_t
from gpumdr.tables.screens import Bound, Screen

_LIST_BYTES = 2**26
_MARGIN_BYTES = 2**22
"""Of a piece's anchors, and again of its partners."""
_BUCKET_BYTES = 5 * 2**20
_LEAST_BUNDLE = 4
_LEAST_FOR_LABELS = 15_000
"""Samples, from which the bound on the cells' labels saves more than it costs."""
_LEAST_K2_SHARE = 0.25
"""With a rarer category, nearly every table would pass the first stage."""


def suits(screen: Screen, coding: Coding) -> bool:
    """Whether it is quicker than counting each permutation by itself."""
    return screen.bound != Bound.K2 or _LEAST_K2_SHARE <= coding.category.mean() <= 1 - _LEAST_K2_SHARE


def pairs_per_second(n_samples: int, n_buckets: int, order: int) -> float:
    """Roughly."""
    return 1e9 / (0.07 * n_samples + n_buckets * 3 ** max(0, order - 2))


def memory_needed(n_samples: int) -> tuple[int, int]:
    """Roughly, the bytes of the terms while they are sorted, and of one thread's lists, rows and margins."""
    return 400 * n_samples, min(_LIST_BYTES, 400 * n_samples) + 100 * n_samples + 4 * _MARGIN_BYTES


class TileTransform:
    def __init__(self, genotypes: Genotypes, scan_order: Int32s, spectra: Spectra, tile: Tile) -> None:
        self._genotypes, self._scan_order, self._spectra, self._tile = genotypes, scan_order, spectra, tile
        self._terms = terms = spectra.once(term_table)
        self._n_cells = 3 ** len(tile.prefix)
        self._prefix = scan_order[list(tile.prefix)]
        cells = np.ones((1, len(terms.samples)), bool)
        for levels in genotypes.levels(self._prefix):
            cells = (cells[:, None] & (levels[terms.samples] == np.arange(3)[:, None])).reshape(-1, cells.shape[1])
        self._cells = pack_bits(cells)
        positions = np.r_[tile.anchors.start : tile.anchors.stop, tile.partners.start : tile.partners.stop]
        self._n_planes = 2 + bool(genotypes.level_counts[scan_order[positions[positions != NO_SNP]], MISSING].any())
        # A SNP with every sample at level 1 gives the prefix cells' own lists and sums.
        ones = np.ones((1, padded_length(terms)), np.int32)
        self._everyone = list_terms(terms, ones, 1, 1, 1, self._cells)
        self._totals = _by_snp(margins_of(terms, ones, self._everyone, self._n_planes), 1)[0]

    def screen(self, screen: Screen, thresholds: NDArray[np.float32], capacity: int) -> Survivors | None:
        limits, queue = _limits(screen, self._spectra, self._tile.resamples, thresholds), Queue.empty(9 * self._n_cells)
        found, n_found = [Survivors.empty()], 0
        for n_queued in self._fill(queue, limits):
            bounds = np.empty((-(-n_queued // LANES), LANES), np.float32)
            second_stage(Constant(screen.bound), int(screen.main_effect), queue, limits.error, bounds)
            anchor, partner, resample = queue.entries[:, :n_queued]
            queued = Survivors(anchor, partner, resample, bounds.ravel()[:n_queued])
            if screen.pooling and self._genotypes.n_samples >= _LEAST_FOR_LABELS:
                hopeful = np.flatnonzero(queued.bound >= thresholds[queued.resample, 0])
                queued.bound[hopeful] = np.minimum(queued.bound[hopeful], _label_bounds(screen, queue, limits, hopeful))
            found.append(queued.take(queued.bound >= thresholds[queued.resample, 0]))
            n_found += len(found[-1].bound)
            if n_found > capacity:
                return None
        return Survivors(*map(np.concatenate, zip(*found, strict=True)))

    def _fill(self, queue: Queue, limits: Limits) -> Iterator[int]:
        """Fill the queue again and again, and yield its length."""
        tile, n_planes, n_terms = self._tile, self._n_planes, len(self._terms.samples)
        margin_bytes = 4 * CHUNK * SLOTS * n_planes * self._n_cells
        bundle = (
            1
            if self._terms.run == 1
            else max(_LEAST_BUNDLE, _BUCKET_BYTES // (margin_bytes * n_planes * REGISTER_LANES))
        )
        room = Buckets.empty(bundle, self._n_cells * n_planes, n_planes), Room.empty(self._n_cells, n_planes)
        n_anchors = max(ROW_SNPS, min(_LIST_BYTES // n_terms, _MARGIN_BYTES // margin_bytes))
        n_partners = ROW_SNPS * max(1, _MARGIN_BYTES // (ROW_SNPS * margin_bytes + 4 * n_terms))
        for some in even_slices(tile.useful_anchors, n_anchors):
            anchors = self._anchors(np.array(some, np.int32), bundle)
            for first in range(max(tile.partners.start, some.start + 1), tile.partners.stop, n_partners):
                partners, start = self._partners(np.arange(first, min(first + n_partners, tile.partners.stop))), 0
                while True:
                    pair = anchors, partners
                    n_queued, start = screen_partners(
                        Constant(n_planes), self._terms, *pair, limits, *room, queue, start
                    )
                    if n_queued:
                        yield n_queued
                    if not start:
                        break

    def _anchors(self, positions: Int32s, bundle: int) -> Anchors:
        snps, real = self._scan_order[positions], positions[0] != NO_SNP
        rows = rows_of(self._genotypes.planes, snps, self._terms)
        if not real:
            rows[:] = 0
        lists = list_terms(self._terms, rows, len(snps), bundle, self._n_planes, self._cells)
        own = _by_snp(margins_of(self._terms, rows, self._everyone, self._n_planes), len(snps))
        missing = own[2] if self._n_planes == 3 else np.int32(0)
        totals = np.concatenate([self._totals - own[0] - own[1] + missing, own[0] - missing, own[1] - missing], axis=-1)
        lost = self._lost(snps) * real + self._lost(self._prefix).sum()
        return Anchors(positions, lists, np.ascontiguousarray(totals), lost)

    def _partners(self, positions: NDArray[np.int64]) -> Partners:
        snps, padding = self._scan_order[positions], (0, -len(positions) % REGISTER_LANES)
        rows = rows_of(self._genotypes.planes, snps, self._terms)
        return Partners(
            np.append(positions, [NO_SNP] * padding[1]).astype(np.int32).reshape(-1, REGISTER_LANES),
            rows,
            margins_of(self._terms, rows, self._everyone, self._n_planes),
            np.append(self._lost(snps), np.zeros(padding[1], np.float32)).reshape(-1, REGISTER_LANES),
        )

    def _lost(self, snps: Int32s) -> NDArray[np.float32]:
        return self._spectra.most_lost(self._genotypes, snps)


def _label_bounds(screen: Screen, queue: Queue, limits: Limits, chosen: NDArray[np.int64]) -> NDArray[np.float64]:
    groups, lanes = np.divmod(chosen, LANES)
    sizes, tallies = (each[groups, :, lanes].astype(np.float64) for each in (queue.sizes, queue.tallies))
    squares = queue.squares[groups, lanes].astype(np.float64), limits.weight * (1 + 2e-4)
    return pooled_t(screen, sizes, tallies, squares, limits.error)


def _by_snp(margins: Int32s, n_snps: int) -> Int32s:
    """[plane, SNP, bucket of a chunk, prefix cell, slot]"""
    sums = margins.reshape(*margins.shape[:3], -1, SLOTS, REGISTER_LANES).transpose(3, 0, 5, 1, 2, 4)
    return sums.reshape(len(sums), -1, *sums.shape[3:])[:, :n_snps]


def _limits(screen: Screen, spectra: Spectra, resamples: range, thresholds: NDArray[np.float32]) -> Limits:
    grid, weight, n_samples = spectra.grid, float(spectra.weights.sum()), len(spectra.weights)
    needed = thresholds[resamples.start : resamples.stop, 0].astype(np.float64)
    # Bounds on counts need the counts themselves. The t ratio takes the trait in any unit.
    error, balance, centre, step = 0.0, 1.0, grid.centre, grid.step
    if screen.bound == Bound.T_RATIO:
        # float32 adds errors in proportion to the whole trait's norm, and to its sum of squares.
        error, centre, step, weight = grid.error_norm + 1e-6 * math.sqrt(weight), 0.0, 1.0, weight * (1 - 1e-4)
        balance = 1e-3 + error / (3 * math.sqrt(weight / n_samples) or 1.0)
        # The share of the sum of squares that the cells must explain.
        squares = np.square(np.clip(needed, 0, 1e30))
        needed = squares / (squares + max(1, n_samples - 2))
    elif screen.bound == Bound.ACCURACY:
        needed = np.square(4 * np.maximum(needed - 0.5, 0))
    chunks, buckets = np.divmod(spectra.outputs[resamples.start : resamples.stop], CHUNK)
    by_output, numbers = np.full((CHUNK, MOST_CHUNKS), np.inf, np.float32), np.zeros((CHUNK, MOST_CHUNKS), np.int32)
    by_output[buckets, chunks], numbers[buckets, chunks] = np.maximum(needed, -1e20), resamples
    return Limits(int(screen.bound), weight, error, balance, float(centre), float(step), by_output, numbers)
