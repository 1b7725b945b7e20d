"""One piece of a stack, block by block: count the rare cells, complete the tables, and screen them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.counting import BLOCK, GROUPS, LANES, RowLists, sum_feature
from gpumdr.backends.cpu.screens import screen_bound
from gpumdr.backends.protocol import Survivors
from gpumdr.jit import compiled, inlined, lowest_bit, subroutine
from gpumdr.simd import Vector, Vectors, full, lane, mask_bits, scratch, to_float32, vectors, where
from gpumdr.tables.main_effects import MAX_CELLS


class Piece(NamedTuple):
    """Some of a stack's rows. Each is an anchor of one of its tiles."""

    first_row: int
    tile_starts: NDArray[np.int64]
    """[tile and end]: in anchors."""
    n_levels: NDArray[np.int64]
    """[anchor]: the levels to count, which are 1, 2 and, if it has any, missing."""
    first_partners: NDArray[np.int32]
    """[anchor], ascending within a tile."""
    end_partner: int
    first_resample: int
    n_resamples: int
    first_block: int
    """The matrix's."""
    bundle: int
    """The anchors that are counted together, span by span, before they are screened."""


class TableSplit(NamedTuple):
    n_prefix_cells: int
    n_parts: int
    n_held_out: int


class Place(NamedTuple):
    """Where the kernel is. The tile, the anchor and the resample are counted within the piece."""

    block: int
    n_planes: int
    tile: int
    anchor: int
    slot: int
    """The anchor's place in its bundle."""
    n_levels: int
    resample: int


class Rule(NamedTuple):
    """A screen's terms."""

    centre: int
    add_tallies: int
    """1 if the sizes were counted without the tallies, which must then be added."""
    error: float
    thresholds: NDArray[np.float32]
    """[resample of the piece, 1 + held-out parts]"""
    squares: NDArray[np.float32]
    """[anchor, resample, training set], less what the prefix and the anchor lose to missing calls."""
    lost: NDArray[np.float32]
    """[resample, group from the first block's start, lane]: what each partner loses. Empty if nothing."""
    first_block: int


class Sums(NamedTuple):
    """One of a table's two quantities, for each feature: [resample, part, prefix_cell]. One resample may serve all.

    The selections are everyone for each tile, and then three for each anchor: its levels 1 and 2, and missing.
    """

    lists: RowLists
    n_tiles: int
    margins: NDArray[np.int32]
    """[feature, plane, group, lane]: over everyone."""
    rare: NDArray[np.int32]
    """[anchor of the bundle, level, feature, plane, group, lane]"""


@inlined
def _count(matrix: Vectors, n_planes: int, sums: Sums, span: int, selection: int, counts: Vectors) -> None:
    # With the plane outside the features, the same rows are read again while they are near.
    for plane in range(n_planes):
        for feature in range(len(sums.margins)):
            sum_feature(matrix[span, plane], sums.lists, span, selection, feature, counts[feature, plane])


@subroutine
def _count_margins(matrix: Vectors, n_planes: int, tile: int, sums: Sums) -> None:
    for span in range(len(sums.lists.starts)):
        _count(matrix, n_planes, sums, span, tile, vectors(sums.margins))


@subroutine
def _count_rare(matrix: Vectors, n_planes: int, piece: Piece, anchors: range, span: int, sums: Sums) -> None:
    for slot, anchor in enumerate(anchors):
        for level in range(piece.n_levels[anchor]):
            _count(matrix, n_planes, sums, span, sums.n_tiles + 3 * anchor + level, vectors(sums.rare)[slot, level])


@inlined
def _by_partner_level(planes: Vectors, at: Place, group: int, total: int) -> tuple[Vector, Vector, Vector]:
    one, two = planes[0, group], planes[1, group]
    zero = total - one - two
    return (zero - planes[2, group] if at.n_planes == 3 else zero), one, two


@inlined
def _complete(split: TableSplit, at: Place, sums: Sums, part: int, group: int, cells: Vectors, first: int) -> None:
    """One part's cells. The common levels are what is left of the margins."""
    resample = at.resample if len(sums.margins) > split.n_parts * split.n_prefix_cells else 0
    rare, totals, selection = vectors(sums.rare)[at.slot], sums.lists.totals, sums.n_tiles + 3 * at.anchor
    for prefix_cell in range(split.n_prefix_cells):
        feature, cell = (resample * split.n_parts + part) * split.n_prefix_cells + prefix_cell, first + 9 * prefix_cell
        all_0, all_1, all_2 = _by_partner_level(vectors(sums.margins)[feature], at, group, totals[at.tile, feature])
        if at.n_levels == 3:
            gone_0, gone_1, gone_2 = _by_partner_level(rare[2, feature], at, group, totals[selection + 2, feature])
            all_0, all_1, all_2 = all_0 - gone_0, all_1 - gone_1, all_2 - gone_2
        one_0, one_1, one_2 = _by_partner_level(rare[0, feature], at, group, totals[selection, feature])
        two_0, two_1, two_2 = _by_partner_level(rare[1, feature], at, group, totals[selection + 1, feature])
        cells[cell], cells[cell + 3], cells[cell + 6] = all_0 - one_0 - two_0, one_0, two_0
        cells[cell + 1], cells[cell + 4], cells[cell + 7] = all_1 - one_1 - two_1, one_1, two_1
        cells[cell + 2], cells[cell + 5], cells[cell + 8] = all_2 - one_2 - two_2, one_2, two_2


@inlined
def _screen_group(
    kind: int, main_effect: int, split: TableSplit, rule: Rule, at: Place, tables: Vectors, lost: Vector
) -> Vector:
    """The mean bound over training sets. `tables` has each part's sizes and tallies, and then room for their sum."""
    n_cells, whole = 9 * split.n_prefix_cells, 0
    sizes, tallies = scratch(np.float32, MAX_CELLS), scratch(np.float32, MAX_CELLS)
    if split.n_parts > 1:
        whole = 2 * n_cells * split.n_parts
        for cell in range(2 * n_cells):
            summed = tables[cell]
            for part in range(1, split.n_parts):
                summed += tables[2 * n_cells * part + cell]
            tables[whole + cell] = summed
    total = full(np.float32(0))
    for training in range(max(1, split.n_held_out)):
        for cell in range(n_cells):
            size, tally = tables[whole + cell], tables[whole + n_cells + cell]
            if split.n_held_out:
                size -= tables[2 * n_cells * training + cell]
                tally -= tables[2 * n_cells * training + n_cells + cell]
            size += tally & -rule.add_tallies
            sizes[cell], tallies[cell] = to_float32(size), to_float32(tally - size * rule.centre)
        squares = rule.squares[at.anchor, at.resample, training] - lost
        needed = -np.inf if split.n_held_out else rule.thresholds[at.resample, 0]
        bound = screen_bound(kind, main_effect, sizes, tallies, n_cells, squares, rule.error, needed)
        if not split.n_held_out:
            return bound
        total = where(bound >= rule.thresholds[at.resample, 1 + training], np.inf, total + bound)
    return total / split.n_held_out


@inlined
def _screen_groups(
    kind: int,
    main_effect: int,
    split: TableSplit,
    rule: Rule,
    at: Place,
    sizes: Sums,
    tallies: Sums,
    tables: Vectors,
    groups: range,
    bounds: Vectors,
) -> None:
    n_cells = 9 * split.n_prefix_cells
    for group in groups:
        for part in range(split.n_parts):
            _complete(split, at, sizes, part, group, tables, 2 * n_cells * part)
            _complete(split, at, tallies, part, group, tables, 2 * n_cells * part + n_cells)
        lost = full(np.float32(0))
        if len(rule.lost):
            lost = vectors(rule.lost)[at.resample, (at.block - rule.first_block) * GROUPS + group]
        bounds[group] = _screen_group(kind, main_effect, split, rule, at, tables, lost)


@subroutine
def _screen_split(
    kind: int,
    main_effect: int,
    n_prefix_cells: int,
    split: TableSplit,
    rule: Rule,
    at: Place,
    sizes: Sums,
    tallies: Sums,
    tables: Vectors,
    groups: range,
    bounds: Vectors,
) -> None:
    """Pairs and triples without folds give `n_prefix_cells` as a constant, so a whole table can stay in registers."""
    if n_prefix_cells:
        split, tables = TableSplit(n_prefix_cells + 0, 1, 0), scratch(np.int32, 54)
    _screen_groups(kind, main_effect, split, rule, at, sizes, tallies, tables, groups, bounds)


@compiled
def screen_piece(
    kind: int,
    main_effect: int,
    n_prefix_cells: int,
    matrix: NDArray[np.int32],
    planes_in_block: NDArray[np.int64],
    piece: Piece,
    split: TableSplit,
    rule: Rule,
    sizes: Sums,
    tallies: Sums,
    tables: NDArray[np.int32],
    survivors: Survivors,
    n_found: int,
) -> int:
    """Append to `survivors` and return their number, stopping early once it exceeds their room.

    In place of an anchor, each has its row.
    """
    bounds = scratch(np.float32, GROUPS)
    for block in range(piece.first_partners.min() // BLOCK, (piece.end_partner + BLOCK - 1) // BLOCK):
        rows, n_planes = vectors(matrix)[block - piece.first_block], planes_in_block[block]
        end = min(piece.end_partner - block * BLOCK, BLOCK)
        for tile in range(len(piece.tile_starts) - 1):
            stop = piece.tile_starts[tile]
            while stop < piece.tile_starts[tile + 1] and piece.first_partners[stop] < block * BLOCK + end:
                stop += 1
            if stop > piece.tile_starts[tile]:
                _count_margins(rows, n_planes, tile, sizes)
                _count_margins(rows, n_planes, tile, tallies)
            for start in range(piece.tile_starts[tile], stop, piece.bundle):
                anchors = range(start, min(start + piece.bundle, stop))
                for span in range(matrix.shape[1]):
                    _count_rare(rows, n_planes, piece, anchors, span, sizes)
                    _count_rare(rows, n_planes, piece, anchors, span, tallies)
                for anchor in anchors:
                    first = max(0, piece.first_partners[anchor] - block * BLOCK)
                    groups = range(first // LANES, (end + LANES - 1) // LANES)
                    for resample in range(piece.n_resamples):
                        at = Place(block, n_planes, tile, anchor, anchor - start, piece.n_levels[anchor], resample)
                        _screen_split(
                            kind,
                            main_effect,
                            n_prefix_cells,
                            split,
                            rule,
                            at,
                            sizes,
                            tallies,
                            vectors(tables),
                            groups,
                            bounds,
                        )
                        needed = rule.thresholds[resample, 0]
                        n_found = _collect(piece, at, first, end, bounds, needed, survivors, n_found)
                if n_found > len(survivors.bound):
                    return n_found
    return n_found


@inlined
def _collect(
    piece: Piece,
    at: Place,
    first: int,
    end: int,
    bounds: Vectors,
    threshold: float,
    survivors: Survivors,
    n_found: int,
) -> int:
    for group in range(first // LANES, (end + LANES - 1) // LANES):
        passed = mask_bits(bounds[group] >= threshold)
        while passed:
            place = LANES * group + lowest_bit(passed)
            passed &= passed - np.uint64(1)
            if first <= place < end:
                if n_found < len(survivors.bound):
                    survivors.anchor[n_found] = piece.first_row + at.anchor
                    survivors.partner[n_found] = at.block * BLOCK + place
                    survivors.resample[n_found] = piece.first_resample + at.resample
                    survivors.bound[n_found] = lane(bounds[group], place % LANES)
                n_found += 1
    return n_found
