"""The `cpu` backend: vector loops in Numba, with partner SNPs across the lanes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu import transform
from gpumdr.backends.cpu.counting import (
    BLOCK,
    GROUPS,
    LANES,
    Selections,
    Words,
    block_bytes,
    count_spans,
    list_rows,
    sample_major,
)
from gpumdr.backends.cpu.kernel import Piece, Rule, Sums, TableSplit, screen_piece
from gpumdr.backends.cpu.screens import ONE_CELL
from gpumdr.backends.digit_planes import DigitPlaneBackend, DigitPlanes
from gpumdr.backends.prefix_cells import prefix_cells
from gpumdr.backends.protocol import NO_SNP, Stack, StackSurvivors, Survivors, Tile, even_slices
from gpumdr.jit import Constant
from gpumdr.nulls.orbits import Orbits
from gpumdr.simd import aligned_empty
from gpumdr.study.genotypes import MISSING, Genotypes, pack_bits
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, Screen

_LIST_BYTES = 2**24
"""Room for one piece's row lists. Every block of partners reuses them."""
_BUNDLE = 48
"""Tables counted together in a large study, to share each span's rows while they are in cache."""
_ANCHORS = 256
"""Anchors in a piece: enough to pay for bringing a block into cache."""
_RESAMPLES = 32
"""Resamples in a piece: enough to share an anchor's cell sizes, and few enough that their margins stay in cache."""
_SLAB_BYTES = 2**26
_LIST_BYTES_PER_SAMPLE = 160
"""Of the fewest lists in a piece, for a continuous trait."""


def slab_blocks(genotypes: Genotypes) -> int:
    """The blocks that a thread turns sample-major at once, where there is no room to keep them all so."""
    return max(1, min(16, _SLAB_BYTES // block_bytes(genotypes)))


def memory_needed(genotypes: Genotypes, transforms: bool) -> tuple[int, int]:
    """The bytes that threads share, and the bytes of each."""
    n_blocks = -(-genotypes.n_snps // BLOCK)
    shared, slab = (n_blocks, 0) if genotypes.roomy else (0, min(n_blocks, slab_blocks(genotypes)))
    lists = _LIST_BYTES_PER_SAMPLE * genotypes.n_samples
    of_transform = transform.memory_needed(genotypes.n_samples) if transforms else (0, 0)
    return shared * block_bytes(genotypes) + of_transform[0], max(
        slab * block_bytes(genotypes) + lists, of_transform[1]
    )


class _Cut(NamedTuple):
    """Some of a stack's rows, and the partners that a matrix holds for them."""

    matrix: NDArray[np.int32]
    piece: Piece
    prefixes: NDArray[np.int32]
    anchors: NDArray[np.int32]
    tile_of: NDArray[np.int32]
    """[anchor], counted within the cut."""
    partners: range
    resamples: range


class CpuBackend(DigitPlaneBackend):
    name = "cpu"
    tile_work = 2e11

    def __init__(self, genotypes: Genotypes, scan_order: NDArray[np.int32]) -> None:
        super().__init__(genotypes, scan_order)
        self._incomplete = genotypes.level_counts[scan_order, MISSING] > 0
        by_block = np.logical_or.reduceat(self._incomplete, np.arange(0, len(scan_order), BLOCK))
        self._planes_in_block = 2 + by_block
        self._n_spans, self._slab = count_spans(genotypes.planes.shape[2]), BLOCK * slab_blocks(genotypes)
        self._matrix = self._matrix_of(range(len(scan_order))) if genotypes.roomy else None
        self._everyone = pack_bits(np.ones(genotypes.n_samples, bool))

    def transformed_pairs(self, screen: Screen, coding: Coding, orbits: Orbits, order: int) -> float:
        if not transform.suits(screen, coding):
            return 0
        return 0.2 * transform.pairs_per_second(self.genotypes.n_samples, orbits.coset_size, order)

    def screen(
        self, screen: Screen, traits: DigitPlanes, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        if traits.spectra and transform.suits(screen, traits.coding):
            pieces = transform.TileTransform(self.genotypes, self.scan_order, traits.spectra, tile, screen, thresholds)
            return pieces.survivors(capacity)
        return self.screen_as_stack(screen, traits, tile, thresholds, capacity)

    def screen_stack(
        self, screen: Screen, traits: DigitPlanes, stack: Stack, thresholds: NDArray[np.float32], capacity: int
    ) -> StackSurvivors | None:
        if traits.spectra and transform.suits(screen, traits.coding):
            return super().screen_stack(screen, traits, stack, thresholds, capacity)
        survivors, n_found = Survivors.empty(capacity), 0
        n_cells, coding = 3 ** stack.prefixes.shape[1], traits.coding
        split, n_tables = TableSplit(n_cells, coding.n_parts, coding.n_held_out), n_cells * coding.n_parts
        known_cells = n_cells if coding.n_parts == 1 and n_cells <= 3 else 0
        constants = (
            Constant(ONE_CELL if screen.one_cell else screen.bound),
            int(screen.main_effect),
            Constant(known_cells),
        )
        tables = aligned_empty((2 * 9 * (n_tables + n_cells), LANES), np.int32)
        for cut in self._cuts(traits, stack, n_tables):
            selections, (features, add_tallies) = self._selections(cut), _features(traits, cut.resamples)
            sizes, tallies = (_prepare_sums(selections, each, cut.piece.bundle) for each in features)
            rule = self._rule(screen, traits, cut, thresholds, add_tallies)
            where = cut.matrix, self._planes_in_block, cut.piece
            n_found = screen_piece(*constants, *where, split, rule, sizes, tallies, tables, survivors, n_found)
            if n_found > capacity:
                return None
        (tile_of, anchors), found = stack.rows, survivors.take(slice(n_found))
        return StackSurvivors(tile_of[found.anchor], found._replace(anchor=anchors[found.anchor]))

    def tile_entries(self, coding: Coding, order: int) -> float:
        # In a biobank, a tile of pairs needs enough anchors to pay for its partners' margins, and for any matrix.
        least = 0 if order != 2 or coding.n_parts > 1 else 2**16 if self.genotypes.roomy else 2**18
        return max(super().tile_entries(coding, order), least)

    def _matrix_of(self, positions: range) -> NDArray[np.int32]:
        some = slice(positions.start, positions.stop)
        return sample_major(self.genotypes.planes, self.scan_order[some], bool(self._incomplete[some].any()))

    def _slabs(self, partners: range) -> Iterator[tuple[NDArray[np.int32], int, range]]:
        """Sample-major matrices, each with its first block and its share of the partners."""
        if self._matrix is not None:
            yield self._matrix, 0, partners
            return
        for start in range(partners.start // BLOCK * BLOCK, partners.stop, self._slab):
            end = min(start + self._slab, -(-partners.stop // BLOCK) * BLOCK)
            yield (
                self._matrix_of(range(start, end)),
                start // BLOCK,
                range(max(start, partners.start), min(end, partners.stop)),
            )

    def _cuts(self, traits: DigitPlanes, stack: Stack, n_tables: int) -> Iterator[_Cut]:
        """Cut a stack so that its row lists, prefix cells and margins stay small."""
        n_digits, n_spans = traits.fixed.n_planes if traits.fixed else 1, self._n_spans
        bytes_each = n_digits * (self.genotypes.n_samples // 2 + 150 * n_tables * n_spans)
        n_lists = max(32, _LIST_BYTES // bytes_each)
        n_resamples = max(1, min(_RESAMPLES, math.isqrt(n_lists), 512 // n_tables, len(stack.resamples)))
        n_rows = min(_ANCHORS, n_lists // n_resamples)
        # With one span, every row is in cache already.
        bundle = 1 if n_spans == 1 else max(1, _BUNDLE // (n_resamples * n_tables))
        (tile_of, anchors), first_partners = stack.rows, stack.first_partners(stack.rows[1])
        if len(stack) > 1:
            n_rows = max(1, min(n_rows, _LIST_BYTES // (n_tables * self._everyone.nbytes)))
        for matrix, first_block, slab in self._slabs(range(first_partners.min(), stack.partners.stop)):
            n_useful = np.flatnonzero(first_partners < slab.stop)[-1] + 1
            for some in even_slices(range(n_useful), n_rows):
                rows = slice(some.start, some.stop)
                firsts, tiles = np.maximum(first_partners[rows], slab.start), tile_of[rows] - tile_of[some.start]
                if not (partners := range(firsts.min(), slab.stop)):
                    continue
                prefixes = stack.prefixes[tile_of[some.start] : tile_of[some[-1]] + 1]
                tile_starts = np.searchsorted(tiles, np.arange(len(prefixes) + 1))
                own = some.start, tile_starts, 2 + self._incomplete[anchors[rows]], firsts, slab.stop
                for resamples in even_slices(stack.resamples, n_resamples):
                    piece = Piece(*own, resamples.start, len(resamples), first_block, bundle)
                    yield _Cut(matrix, piece, prefixes, anchors[rows], tiles, partners, resamples)

    def _selections(self, cut: _Cut) -> Selections:
        """Everyone for each tile, and then each anchor's samples at level 1, at level 2 and without a call."""
        planes, n_tiles = self.genotypes.planes[self.scan_order[cut.anchors]], len(cut.prefixes)
        planes[cut.anchors == NO_SNP] = 0
        members = np.empty((n_tiles + 3 * len(planes), planes.shape[2]), np.uint64)
        members[:n_tiles], rare = self._everyone, members[n_tiles:]
        rare[2::3] = planes[:, 0] & planes[:, 1]
        rare[0::3], rare[1::3] = planes[:, 0] ^ rare[2::3], planes[:, 1] ^ rare[2::3]
        tiles = np.concatenate([np.arange(n_tiles, dtype=np.int32), cut.tile_of.repeat(3)])
        return Selections(members, tiles, prefix_cells(self.genotypes, self.scan_order[cut.prefixes]))

    def _rule(
        self, screen: Screen, traits: DigitPlanes, cut: _Cut, thresholds: NDArray[np.float32], add_tallies: bool
    ) -> Rule:
        fixed, resamples = traits.fixed, cut.resamples
        squares = np.zeros((len(cut.anchors), len(resamples), max(1, traits.coding.n_held_out)), np.float32)
        lost = np.zeros((0, GROUPS, LANES), np.float32)
        error = fixed.error_sum if fixed else 0.0
        if screen.bound == Bound.T_RATIO:
            assert fixed is not None
            # float32 adds errors in proportion to the whole trait's norm, and to its sum of squares.
            error = fixed.error_norm + 1e-6 * math.sqrt(traits.training_squares.max())
            squares[:] = traits.training_squares * (1 - 1e-4)
            if self._incomplete.any():
                in_prefixes = self._lost(traits, cut.prefixes.ravel(), resamples)
                by_tile = in_prefixes.reshape(len(resamples), *cut.prefixes.shape).sum(axis=2)
                squares -= (self._lost(traits, cut.anchors, resamples) + by_tile[:, cut.tile_of]).T[..., None]
                first, end = cut.partners.start // BLOCK * BLOCK, -(-cut.partners.stop // LANES) * LANES
                partners = np.minimum(np.arange(first, end), cut.partners.stop - 1)
                lost = self._lost(traits, partners, resamples).reshape(len(resamples), -1, LANES)
        return Rule(
            fixed.centre if fixed else 0,
            int(add_tallies),
            float(error),
            np.ascontiguousarray(thresholds[resamples.start : resamples.stop]),
            squares,
            lost,
            cut.partners.start // BLOCK,
        )

    def _lost(self, traits: DigitPlanes, positions: NDArray[np.integer], resamples: range) -> NDArray[np.float32]:
        lost = traits.lost_squares(self.genotypes, self.scan_order[positions], resamples)
        lost[:, positions == NO_SNP] = 0
        return lost


def _features(traits: DigitPlanes, resamples: range) -> tuple[list[Words], bool]:
    """What to sum for sizes and for tallies, as [resample, part, digit, word]; and whether sizes lack the tallies."""
    coding, planes = traits.coding, traits.planes[resamples.start : resamples.stop]
    members = planes[:, : coding.n_classes].reshape(len(planes), coding.n_parts, coding.n_categories, 1, -1)
    digits = planes[:, None, coding.n_classes :]
    if coding.n_categories == 1:
        # Without folds, no permutation changes a cell's size, so one resample's sizes serve all.
        return [members[: None if coding.n_parts > 1 else 1, :, 0], members[:, :, 0] & digits], False
    # The bounds are symmetric in the two categories, and the rarer has fewer rows to add.
    tallies, others = members[:, :, traits.rarest_category], members[:, :, 1 - traits.rarest_category]
    if traits.fixed:
        return [others & digits, tallies & digits], True
    if coding.n_parts > 1 or len(resamples) == 1:
        return [others, tallies], True
    return [others[:1] | tallies[:1], tallies], False


def _prepare_sums(selections: Selections, features: Words, bundle: int) -> Sums:
    lists = list_rows(selections, features.reshape(-1, *features.shape[2:]))
    margins = aligned_empty((lists.totals.shape[1], 3, GROUPS, LANES), np.int32)
    return Sums(lists, len(selections.prefix_cells), margins, aligned_empty((bundle, 3, *margins.shape), np.int32))
