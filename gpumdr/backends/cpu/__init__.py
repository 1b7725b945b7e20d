"""The `cpu` backend: vector loops in Numba, with partner SNPs across the lanes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu import transform
from gpumdr.backends.cpu.counting import BLOCK, GROUPS, LANES, Words, block_bytes, count_spans, list_rows, sample_major
from gpumdr.backends.cpu.kernel import Piece, Rule, Sums, TableSplit, screen_piece
from gpumdr.backends.digit_planes import DigitPlaneBackend, DigitPlanes
from gpumdr.backends.protocol import NO_SNP, Survivors, Tile, even_slices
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
        survivors, n_found = Survivors.empty(capacity), 0
        prefix_cells, coding = self._prefix_cells(tile.prefix), traits.coding
        split, n_tables = (
            TableSplit(len(prefix_cells), coding.n_parts, coding.n_held_out),
            len(prefix_cells) * coding.n_parts,
        )
        known_cells = len(prefix_cells) if coding.n_parts == 1 and len(prefix_cells) <= 3 else 0
        constants = Constant(screen.bound), int(screen.main_effect), Constant(known_cells)
        tables = aligned_empty((2 * 9 * (n_tables + len(prefix_cells)), LANES), np.int32)
        for matrix, first_block, cut in self._cut(traits, tile, n_tables):
            piece, selections = self._piece(cut, first_block, n_tables), self._selections(cut.anchors)
            features, add_tallies = _features(traits, cut.resamples)
            sizes, tallies = (_prepare_sums(selections, each, prefix_cells, piece.bundle) for each in features)
            rule = self._rule(screen, traits, cut, thresholds, add_tallies)
            n_found = screen_piece(
                *constants,
                matrix,
                self._planes_in_block,
                piece,
                split,
                rule,
                sizes,
                tallies,
                tables,
                survivors,
                n_found,
            )
            if n_found > capacity:
                return None
        return survivors.take(slice(n_found))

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

    def _cut(self, traits: DigitPlanes, whole: Tile, n_tables: int) -> Iterator[tuple[NDArray[np.int32], int, Tile]]:
        """Cut a tile so that its row lists and margins stay small."""
        n_digits, n_spans = traits.fixed.n_planes if traits.fixed else 1, self._n_spans
        bytes_each = n_digits * (self.genotypes.n_samples // 2 + 150 * n_tables * n_spans)
        n_lists = max(32, _LIST_BYTES // bytes_each)
        n_resamples = max(1, min(_RESAMPLES, math.isqrt(n_lists), 512 // n_tables, len(whole.resamples)))
        for matrix, first_block, slab in self._slabs(whole.partners):
            for anchors in even_slices(
                whole._replace(partners=slab).useful_anchors, min(_ANCHORS, n_lists // n_resamples)
            ):
                partners = range(max(slab.start, anchors.start + 1), slab.stop)
                for resamples in even_slices(whole.resamples, n_resamples):
                    yield matrix, first_block, Tile(whole.prefix, anchors, partners, resamples)

    def _piece(self, tile: Tile, first_block: int, n_tables: int) -> Piece:
        anchors, partners, resamples = np.array(tile.anchors, np.int32), tile.partners, tile.resamples
        # With one span, every row is in cache already.
        bundle = 1 if self._n_spans == 1 else max(1, _BUNDLE // (len(resamples) * n_tables))
        n_levels = 2 + self._incomplete[anchors]
        return Piece(
            anchors, n_levels, partners.start, partners.stop, resamples.start, len(resamples), first_block, bundle
        )

    def _selections(self, positions: Sequence[int]) -> Words:
        """Everyone, and then each SNP's samples at level 1, at level 2 and without a call."""
        snps = np.array(positions, np.int32)
        planes = self.genotypes.planes[self.scan_order[snps]]
        planes[snps == NO_SNP] = 0
        selections = np.empty((1 + 3 * len(snps), planes.shape[2]), np.uint64)
        selections[0], selections[3::3] = self._everyone, planes[:, 0] & planes[:, 1]
        selections[1::3], selections[2::3] = planes[:, 0] ^ selections[3::3], planes[:, 1] ^ selections[3::3]
        return selections

    def _prefix_cells(self, prefix: tuple[int, ...]) -> Words:
        prefix_cells = self._everyone[None]
        for position in prefix:
            everyone, one, two, missing = self._selections([position])
            levels = np.stack([everyone ^ one ^ two ^ missing, one, two])
            prefix_cells = (prefix_cells[:, None] & levels).reshape(-1, prefix_cells.shape[1])
        return prefix_cells

    def _rule(
        self, screen: Screen, traits: DigitPlanes, tile: Tile, thresholds: NDArray[np.float32], add_tallies: bool
    ) -> Rule:
        fixed, resamples = traits.fixed, tile.resamples
        squares = np.zeros((len(tile.anchors), len(resamples), max(1, traits.coding.n_held_out)), np.float32)
        lost = np.zeros((0, GROUPS, LANES), np.float32)
        error = fixed.error_sum if fixed else 0.0
        if screen.bound == Bound.T_RATIO:
            assert fixed is not None
            # float32 adds errors in proportion to the whole trait's norm, and to its sum of squares.
            error = fixed.error_norm + 1e-6 * math.sqrt(traits.training_squares.max())
            squares[:] = traits.training_squares * (1 - 1e-4)
            if self._incomplete.any():
                leading = self._lost(traits, np.array([*tile.prefix, *tile.anchors]), resamples)
                n_prefix = len(tile.prefix)
                by_anchor = leading[:, n_prefix:] + leading[:, :n_prefix].sum(axis=1, keepdims=True)
                squares -= by_anchor.T[..., None]
                first, end = tile.partners.start // BLOCK * BLOCK, -(-tile.partners.stop // LANES) * LANES
                partners = np.minimum(np.arange(first, end), tile.partners.stop - 1)
                lost = self._lost(traits, partners, resamples).reshape(len(resamples), -1, LANES)
        return Rule(
            fixed.centre if fixed else 0,
            int(add_tallies),
            float(error),
            np.ascontiguousarray(thresholds[resamples.start : resamples.stop]),
            squares,
            lost,
            tile.partners.start // BLOCK,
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


def _prepare_sums(selections: Words, features: Words, prefix_cells: Words, bundle: int) -> Sums:
    features = (features[:, :, None] & prefix_cells[:, None]).reshape(-1, *features.shape[2:])
    margins = aligned_empty((len(features), 3, GROUPS, LANES), np.int32)
    return Sums(list_rows(selections, features), margins, aligned_empty((bundle, 3, *margins.shape), np.int32))
