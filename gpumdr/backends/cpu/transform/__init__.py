"""Screen a tile under a group of permutations: cut it into pieces, and prepare what each piece's pairs share."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.transform import sieve
from gpumdr.backends.cpu.transform.buckets import MOST_CHUNKS, SLOTS, Buckets, Form, margins_of
from gpumdr.backends.cpu.transform.grid import Grid
from gpumdr.backends.cpu.transform.kernel import Anchors, Partners, screen_partners
from gpumdr.backends.cpu.transform.limits import limits_of, rounding_error
from gpumdr.backends.cpu.transform.queue import Queue
from gpumdr.backends.cpu.transform.rows import MASKED, Int32s, rows_of, rows_of_everyone
from gpumdr.backends.cpu.transform.shorts import SHORT_LANES
from gpumdr.backends.cpu.transform.stages import Room
from gpumdr.backends.cpu.transform.terms import CHUNK, TermTable, list_terms, term_table
from gpumdr.backends.prefix_cells import prefix_cells
from gpumdr.backends.protocol import NO_SNP, Survivors, Tile, even_slices
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import Constant
from gpumdr.simd import REGISTER_LANES
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits, unpack_bits
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, MainEffect, Screen

_LIST_BYTES = 2**26
_MARGIN_BYTES = 2**23
"""Of a piece's anchors, and again of its partners."""
_BUNDLE = 4
_LEAST_FOR_BUNDLES = 50_000
"""Terms, which then no longer stay in cache."""
_LEAST_FOR_RUNS = 64 if MASKED else np.inf
"""Samples for each bucket and class. Shorter runs cost more to start than they save. Without masks, all do."""
_SIEVE_GAIN = 500
"""What the sieve saves on a pair, as samples that could be counted again in that time."""
_LEAST_FOR_LABELS = 2000
"""Samples, from which the bound on the cells' labels saves more than it costs."""
_LEAST_K2_SHARE = 0.25
"""With a rarer category, nearly every table would pass the first stage."""


def suits(screen: Screen, coding: Coding) -> bool:
    """Whether it is quicker than counting each permutation by itself."""
    return screen.bound != Bound.K2 or _LEAST_K2_SHARE <= coding.category.mean() <= 1 - _LEAST_K2_SHARE


def pairs_per_second(n_samples: int, n_buckets: int, order: int) -> float:
    """Roughly."""
    return 1e9 / (0.025 * n_samples + 0.5 * n_buckets * 3 ** max(0, order - 2))


def memory_needed(n_samples: int) -> tuple[int, int]:
    """Roughly, the bytes of the terms while they are sorted, and of one thread's lists, rows and margins."""
    return 400 * n_samples, min(_LIST_BYTES, 400 * n_samples) + 100 * n_samples + 4 * _MARGIN_BYTES


def _with_terms(spectra: Spectra, grid: Grid, in_runs: bool = False) -> tuple[Grid, TermTable]:
    return grid, term_table(spectra, grid.values, in_runs)


def _fine(spectra: Spectra) -> tuple[Grid, TermTable]:
    return _with_terms(spectra, Grid.of(spectra))


def _fine_in_runs(spectra: Spectra) -> tuple[Grid, TermTable]:
    return _with_terms(spectra, Grid.of(spectra), True)


def _coarse(spectra: Spectra) -> tuple[Grid, TermTable]:
    return _with_terms(spectra, spectra.once(sieve.coarse_grid))  # type: ignore[arg-type]


def _sieve_pays(screen: Screen, spectra: Spectra, thresholds: NDArray[np.float32]) -> bool:
    """Its coarser grid lets more tables of a continuous trait survive, which matters until the floors have risen."""
    if (grid := spectra.once(sieve.coarse_grid)) is None:
        return False
    if not grid.error_norm:
        return True
    from scipy.special import chdtrc

    freedom = {MainEffect.LEVELS: 4, MainEffect.DOSE: 6, MainEffect.ALL_BUT_PRODUCT: 1}.get(screen.main_effect, 8)
    chances = chdtrc(freedom, np.clip(thresholds - grid.error_norm / grid.values.std(), 0, 100) ** 2)
    return bool(chances.sum() * len(grid.values) < _SIEVE_GAIN)


class TileTransform:
    def __init__(
        self,
        genotypes: Genotypes,
        scan_order: Int32s,
        spectra: Spectra,
        tile: Tile,
        screen: Screen,
        thresholds: NDArray[np.float32],
    ) -> None:
        self._genotypes, self._scan_order, self._spectra, self._tile = genotypes, scan_order, spectra, tile
        self._screen, self._thresholds = screen, thresholds[:, 0]
        positions = np.r_[tile.anchors.start : tile.anchors.stop, tile.partners.start : tile.partners.stop]
        self._n_planes = 2 + bool(genotypes.level_counts[scan_order[positions[positions != NO_SNP]], MISSING].any())
        needed, self._form = thresholds[tile.resamples.start : tile.resamples.stop, 0], Form.WIDE
        if screen.main_effect == MainEffect.ALL_BUT_PRODUCT and self._n_planes == 2:
            self._form = Form.PRODUCT
        elif not tile.prefix and _sieve_pays(screen, spectra, needed):
            self._form = Form.SHORT
        self._sieves = self._form == Form.SHORT
        self._n_cells = 3 ** len(tile.prefix)
        in_runs = genotypes.n_samples >= _LEAST_FOR_RUNS * spectra.n_buckets * self._n_cells * self._n_planes
        grid, terms = spectra.once(_coarse if self._sieves else _fine_in_runs if in_runs else _fine)
        self._grid, self._terms = grid, terms
        self._limits = limits_of(screen, spectra, grid, tile.resamples, needed, self._sieves)
        self._prefix = scan_order[list(tile.prefix)]
        by_sample = unpack_bits(prefix_cells(genotypes, self._prefix[None])[0], genotypes.n_samples)
        self._cells = pack_bits(by_sample.view(bool).take(terms.samples, axis=1))
        ones = rows_of_everyone(len(terms.samples))
        self._everyone = list_terms(terms, ones, 1, 1, 1, self._cells)
        self._totals = _by_snp(margins_of(terms, ones, self._everyone, self._n_planes), 1)[0]

    def survivors(self, capacity: int) -> Survivors | None:
        screen, thresholds, queue = self._screen, self._thresholds, Queue.empty(9 * self._n_cells)
        found, n_found, error = [Survivors.empty()], 0, rounding_error(screen, self._grid)
        # Only a pair or a longer combination has all its SNPs' cells, and only the product's form lacks their sums.
        whole_tables = self._tile.anchors.start != NO_SNP and self._form != Form.PRODUCT
        for n_queued in self._fill(queue):
            anchor, partner, resample, wrapped = queue.entries[:, :n_queued]
            queued = Survivors(anchor, partner, resample, queue.bounds(screen, n_queued, error))
            hopeful = np.flatnonzero((queued.bound >= thresholds[resample]) & (wrapped == 0))
            if screen.exact and whole_tables and self._spectra.coding.values is None:
                queued.bound[hopeful] = queue.exact_bounds(screen, hopeful, self._prefix, self._scan_order)
            elif screen.pooling and self._genotypes.n_samples >= _LEAST_FOR_LABELS:
                labelled = queue.label_bounds(screen, hopeful, self._limits.weight, error)
                queued.bound[hopeful] = np.minimum(queued.bound[hopeful], labelled)
            queued.bound[wrapped > 0] = np.inf
            found.append(queued.take(queued.bound >= thresholds[resample]))
            n_found += len(found[-1].bound)
            if n_found > capacity:
                return None
        return Survivors(*map(np.concatenate, zip(*found, strict=True)))

    def _fill(self, queue: Queue) -> Iterator[int]:
        """Fill the queue again and again, and yield its length."""
        tile, n_planes, n_terms = self._tile, self._n_planes, len(self._terms.samples)
        margin_bytes = 4 * CHUNK * SLOTS * n_planes * self._n_cells
        bundle = _BUNDLE if n_terms >= _LEAST_FOR_BUNDLES else 1
        room = Buckets.empty(bundle, self._n_cells * n_planes, n_planes), Room.empty(self._n_cells, n_planes)
        n_anchors = max(SHORT_LANES, min(_LIST_BYTES // n_terms, _MARGIN_BYTES // margin_bytes))
        n_partners = SHORT_LANES * max(1, _MARGIN_BYTES // 4 // (SHORT_LANES * (margin_bytes + n_terms // 4)))
        for some in even_slices(tile.useful_anchors, n_anchors):
            anchors, extent = self._anchors(np.array(some, np.int32), bundle)
            for first in range(max(tile.partners.start, some.start + 1), tile.partners.stop, n_partners):
                pair = anchors, self._partners(np.arange(first, min(first + n_partners, tile.partners.stop)), extent)
                start = 0
                while True:
                    n_queued, start = screen_partners(
                        Constant(n_planes), self._terms, *pair, self._limits, *room, queue, start
                    )
                    if n_queued:
                        yield n_queued
                    if not start:
                        break

    def _anchors(self, positions: Int32s, bundle: int) -> tuple[Anchors, tuple[float, float]]:
        """And the largest of their margins, and of their sums over any missing calls."""
        snps, real = self._scan_order[positions], positions[0] != NO_SNP
        rows = rows_of(self._genotypes.planes, snps, self._terms.places)
        if not real:
            rows[:] = 0
        lists = list_terms(self._terms, rows, len(snps), bundle, self._n_planes, self._cells)
        own = _by_snp(margins_of(self._terms, rows, self._everyone, self._n_planes), len(snps))
        totals = np.concatenate([self._totals - own.sum(axis=0, dtype=np.int32), own[0], own[1]], axis=-1)
        totals = np.ascontiguousarray(totals)
        lost = self._lost(snps) * real + self._lost(self._prefix).sum()
        anchors = Anchors(positions, lists, totals, totals[: None if self._sieves else 0, :, 0].astype(np.int16), lost)
        if not self._sieves:
            return anchors, (np.inf, np.inf)
        sizes = np.abs(totals).max(axis=0).reshape(CHUNK, 3, SLOTS)[..., :MOST_CHUNKS].max(axis=1)
        return anchors, (sizes[self._limits.needed < np.inf].max(initial=0), self._most_missing(snps))

    def _partners(self, positions: NDArray[np.int64], of_anchors: tuple[float, float]) -> Partners:
        snps = self._scan_order[positions]
        rows = rows_of(self._genotypes.planes, snps, self._terms.places)
        margins = margins_of(self._terms, rows, self._everyone, self._n_planes)
        shorts, largest = sieve.shorten(margins[: None if self._sieves else 0], self._limits.needed)
        form = self._form
        if self._sieves and max(largest + of_anchors[1], of_anchors[0] + self._most_missing(snps)) > sieve.MOST_MARGIN:
            form = Form.WIDE
        numbers, lost = _in_halves(positions.astype(np.int32), NO_SNP), _in_halves(self._lost(snps), 0)
        return Partners(numbers, rows, margins, shorts, lost, int(form))

    def _lost(self, snps: Int32s) -> NDArray[np.float32]:
        lost = self._spectra.most_lost(self._genotypes, snps)
        if self._spectra.coding.values is None:
            return lost
        lengths = np.sqrt(lost, dtype=float) / self._grid.step + self._grid.distance
        return np.where(lost > 0, lengths**2 * (1 + 1e-6), 0).astype(np.float32)

    def _most_missing(self, snps: Int32s) -> float:
        """At least the size of any sum over some of one SNP's missing calls."""
        n_missing, lost = self._genotypes.level_counts[snps, MISSING], self._lost(snps)
        if self._spectra.coding.values is None:
            smaller, larger = sorted(abs(end) for end in (self._grid.values.min(), self._grid.values.max()))
            return max(lost.max() * larger, n_missing.max() * smaller)
        return np.sqrt(n_missing * lost).max()


def _in_halves(values: NDArray, filler: int) -> NDArray:
    """[vector, half, lane]"""
    filled = np.pad(values, (0, -len(values) % SHORT_LANES), constant_values=filler)
    return np.ascontiguousarray(filled.reshape(-1, REGISTER_LANES, 2).transpose(0, 2, 1))


def _by_snp(margins: Int32s, n_snps: int) -> Int32s:
    """[plane, SNP, bucket of a chunk, prefix cell, slot]"""
    sums = margins.reshape(*margins.shape[:4], -1, SLOTS, REGISTER_LANES).transpose(4, 0, 6, 1, 2, 3, 5)
    return sums.reshape(len(sums), -1, *sums.shape[4:])[:, :n_snps]
