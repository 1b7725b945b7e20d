"""Cut a tile into pieces for the transform kernel, and prepare what each piece's pairs share."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.buckets import (
    CHUNK,
    MOST_CHUNKS,
    ROW_SNPS,
    Buckets,
    Int32s,
    Margins,
    list_terms,
    margins_of,
    rows_of,
    term_table,
)
from gpumdr.backends.cpu.transform_kernel import Anchors, Limits, Partners, Queue, Room, screen_partners
from gpumdr.backends.protocol import NO_SNP, Survivors, Tile, even_slices
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import Constant
from gpumdr.simd import REGISTER_LANES
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, Screen

_LIST_BYTES = 2**25
_MARGIN_BYTES = 2**22
"""Of a piece's anchors, and again of its partners."""
_BUCKET_BYTES = 2**22
_CACHED_TERMS = 2**14
"""With more, anchors are counted in bundles."""
_LEAST_K2_SHARE = 0.25
"""With a rarer category, nearly every table would pass the first stage."""


def suits(screen: Screen, coding: Coding) -> bool:
    """Whether it is quicker than counting each permutation by itself."""
    return screen.bound != Bound.K2 or _LEAST_K2_SHARE <= coding.category.mean() <= 1 - _LEAST_K2_SHARE


def pairs_per_second(n_samples: int, n_buckets: int, order: int) -> float:
    """Roughly."""
    return 1e9 / (0.05 * n_samples + n_buckets * 3 ** max(0, order - 2))


class TileTransform:
    def __init__(self, genotypes: Genotypes, scan_order: Int32s, spectra: Spectra, tile: Tile) -> None:
        self._genotypes, self._scan_order, self._spectra, self._tile = genotypes, scan_order, spectra, tile
        self._terms = terms = spectra.once(term_table)
        self._n_cells = 3 ** len(tile.prefix)
        self._prefix = scan_order[list(tile.prefix)]
        levels = genotypes.levels(self._prefix)
        cells = np.where((levels == MISSING).any(axis=0), self._n_cells, 3 ** np.arange(len(levels))[::-1] @ levels)
        self._cells = cells.astype(np.uint8)[terms.samples]
        snps = scan_order[
            np.r_[[p for p in tile.anchors if p != NO_SNP], tile.partners.start : tile.partners.stop].astype(int)
        ]
        self._n_planes = 2 + bool(genotypes.level_counts[snps, MISSING].any())
        # A SNP with every sample at level 1 gives the prefix cells' own lists and sums.
        ones = np.ones((1, len(terms.samples)), np.int32)
        self._everyone = list_terms(terms, ones, 1, self._classes(1), self._cells)
        self._totals = _by_snp(margins_of(terms, ones, self._everyone, self._n_planes), 1)

    def screen(self, screen: Screen, thresholds: NDArray[np.float32], capacity: int) -> Survivors | None:
        tile, n_planes, n_terms = self._tile, self._n_planes, len(self._cells)
        constants = Constant(screen.bound), Constant(screen.main_effect), Constant(n_planes)
        limits = _limits(screen, self._spectra, tile.resamples, thresholds)
        margin_bytes = 4 * CHUNK * MOST_CHUNKS * n_planes * self._n_cells
        bundle = 1 if n_terms <= _CACHED_TERMS else _BUCKET_BYTES // (margin_bytes * n_planes * REGISTER_LANES)
        buckets = Buckets.empty(max(1, bundle), self._n_cells * n_planes, n_planes)
        room, queue, survivors = (
            Room.empty(self._n_cells, n_planes),
            Queue.empty(9 * self._n_cells),
            Survivors.empty(capacity),
        )
        n_anchors = max(ROW_SNPS, min(_LIST_BYTES // n_terms, _MARGIN_BYTES // margin_bytes))
        n_partners = ROW_SNPS * max(1, _MARGIN_BYTES // (ROW_SNPS * margin_bytes + 4 * n_terms))
        for some in even_slices(tile.useful_anchors, n_anchors):
            anchors = self._anchors(np.array(some, np.int32))
            for start in range(max(tile.partners.start, some.start + 1), tile.partners.stop, n_partners):
                partners = self._partners(np.arange(start, min(start + n_partners, tile.partners.stop)))
                screen_partners(*constants, self._terms, anchors, partners, limits, buckets, room, queue, survivors)
                if queue.counts[1] > capacity:
                    return None
        return survivors.take(slice(queue.counts[1]))

    def _classes(self, n_levels: int) -> NDArray[np.uint8]:
        classes = np.full((self._n_cells + 1, 4), self._n_cells * n_levels, np.uint8)
        classes[:-1, 1 : 1 + n_levels] = np.arange(self._n_cells * n_levels).reshape(-1, n_levels)
        return classes

    def _anchors(self, positions: Int32s) -> Anchors:
        snps, real = self._scan_order[positions], positions[0] != NO_SNP
        rows = rows_of(self._genotypes.planes, snps, self._terms)
        if not real:
            rows[:] = 0
        lists = list_terms(self._terms, rows, len(snps), self._classes(self._n_planes), self._cells)
        own = _by_snp(margins_of(self._terms, rows, self._everyone, self._n_planes), len(snps))
        sums, sizes = (_by_level(planes, totals[0]) for planes, totals in zip(own, self._totals, strict=True))
        lost = self._lost(snps) * real + self._lost(self._prefix).sum()
        return Anchors(positions, lists, sums.reshape(*sums.shape[:3], -1), sizes, lost)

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


def _by_snp(margins: Margins, n_snps: int) -> tuple[Int32s, Int32s]:
    """The sums as [plane, SNP, bucket of a chunk, prefix cell, chunk], and the sizes as [plane, SNP, prefix cell]."""
    sums = margins.sums.reshape(*margins.sums.shape[:3], -1, MOST_CHUNKS, REGISTER_LANES).transpose(3, 0, 5, 1, 2, 4)
    sums, sizes = (each.reshape(len(each), -1, *each.shape[3:]) for each in (sums, margins.sizes.transpose(2, 0, 3, 1)))
    return sums[:, :n_snps], sizes[:, :n_snps]


def _by_level(planes: Int32s, totals: Int32s) -> Int32s:
    missing = planes[2] if len(planes) == 3 else np.int32(0)
    return np.stack([totals - planes[0] - planes[1] + missing, planes[0] - missing, planes[1] - missing], axis=-1)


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
    return Limits(weight, error, balance, float(centre), float(step), by_output, numbers, thresholds[:, 0].copy())
