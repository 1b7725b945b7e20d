"""The first stage, for each form of the transform: which tables of one bucket of every chunk might reach their floors.

No permutation changes a cell's size. So it is a sum of squared sums, whose weights are worked out once for a pair.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpumdr.backends.cpu import doses
from gpumdr.backends.cpu.transform import sieve
from gpumdr.backends.cpu.transform.buckets import (
    SIZE,
    SLOTS,
    Form,
)
from gpumdr.backends.cpu.transform.cells import row
from gpumdr.backends.cpu.transform.limits import Limits, line
from gpumdr.backends.cpu.transform.queue import Float32s
from gpumdr.backends.cpu.transform.rows import Int32s
from gpumdr.backends.cpu.transform.shorts import SHORT_LANES
from gpumdr.backends.cpu.transform.terms import Shorts
from gpumdr.jit import inlined, subroutine
from gpumdr.simd import (
    REGISTER_LANES,
    Vector,
    Vectors,
    aligned_zeros,
    mask_bits,
    maximum,
    minimum,
    registers,
    sqrt,
    to_float32,
    to_float64,
    where,
)


class Room(NamedTuple):
    """One pair's numbers, for one bucket of every chunk. The last axis of each is the lane."""

    sums: Int32s
    """[class, plane and slot]"""
    short_sums: Shorts
    cells: Int32s
    sizes: Int32s
    """[half, cell]"""
    weights: Float32s
    """[half; cell, and then the line's offset and slope]"""
    short_weights: Shorts
    squares: Int32s
    """The sieve's."""
    contrasts: Float32s
    """[half; dose or product, and its four weights]"""
    bounds: Float32s
    """[chunk], less what is needed."""

    @classmethod
    def empty(cls, n_prefix_cells: int, n_planes: int) -> Room:
        n_cells, planes = 9 * n_prefix_cells, (n_prefix_cells * n_planes, n_planes * SLOTS)
        return cls(
            aligned_zeros((*planes, REGISTER_LANES), np.int32),
            aligned_zeros((*planes, SHORT_LANES), np.int16),
            aligned_zeros((n_cells, REGISTER_LANES), np.int32),
            aligned_zeros((2, n_cells, REGISTER_LANES), np.int32),
            aligned_zeros((2, n_cells + 2, REGISTER_LANES), np.float32),
            aligned_zeros((n_cells, SHORT_LANES), np.int16),
            aligned_zeros((2 * SLOTS, REGISTER_LANES), np.int32),
            aligned_zeros((2, 12, REGISTER_LANES), np.float32),
            aligned_zeros((SIZE, REGISTER_LANES), np.float32),
        )


@subroutine
def _weigh_contrasts(limits: Limits, sizes: Vectors, weights: Vectors, out: Vectors) -> None:
    scale, reach = to_float64(sqrt(1.01 * weights[10])), to_float64(sizes[0]) * 0.0
    for index, contrast in enumerate(doses.contrasts(sizes)):
        out[4 * index], out[4 * index + 1] = (
            to_float32(contrast.plain * scale * limits.total),
            to_float32(contrast.anchor * scale),
        )
        out[4 * index + 2], out[4 * index + 3] = (
            to_float32(contrast.partner * scale),
            to_float32(contrast.product * scale),
        )
        reach += doses.reach(contrast)
    # Their terms cancel in float32, and (x + error)² <= 1.01 x² + 101 error².
    error = reach * scale * (5e-7 * limits.total_size)
    weights[9] += to_float32(100.0 * error * error)


@inlined
def weigh(limits: Limits, room: Room, half: int, later: Vector, lost: Vector, form: int) -> None:
    sizes, weights, n_cells = registers(room.sizes)[half], registers(room.weights)[half], len(room.cells)
    offset, slope = line(limits, sizes, n_cells, lost)
    if form == Form.SHORT.value:
        # By Cauchy and Schwarz, every table that seems too large then passes.
        size = to_float32(sizes[0]) + n_cells
        for cell in range(1, n_cells):
            size += to_float32(sizes[cell])
        slope = maximum(slope, (limits.highest - offset) * size * sieve.MOST_SEEN**-2.0)
    weights[n_cells], weights[n_cells + 1] = where(later, offset, -np.inf), slope * 1.0002
    if form == Form.PRODUCT.value:
        _weigh_contrasts(limits, sizes, weights, registers(room.contrasts)[half])
    for cell in range(n_cells):
        weights[cell] = weights[n_cells + 1] / maximum(to_float32(sizes[cell]), 1.0)


@inlined
def _add_squares(cells: tuple[Vector, Vector, Vector], weights: tuple[Vector, Vector, Vector], total: Vector) -> Vector:
    zero, one, two = to_float32(cells[0]), to_float32(cells[1]), to_float32(cells[2])
    return zero * weights[0] * zero + (two * weights[2] * two + (one * weights[1] * one + total))


@inlined
def wide_stage(
    room: Room, half: int, margins: Vectors, totals: Int32s, needed: Float32s, n_planes: int, n_chunks: int
) -> int:
    """Fill `room.bounds`, and return the lanes in which any is reached. Short loops overlap better than one long."""
    sums, weights, bounds = registers(room.sums), registers(room.weights)[half], registers(room.bounds)
    offset = weights[len(room.cells)]
    highest = minimum(offset, -1.0)
    for cell in range(len(totals)):
        own_margins, own_totals, at = margins[cell], totals[cell], 9 * cell
        three = weights[at + 3], weights[at + 4], weights[at + 5]
        for chunk in range(n_chunks):
            so_far = bounds[chunk] if cell else offset - needed[np.uint64(chunk)]
            bounds[chunk] = _add_squares(row(sums, own_margins, own_totals, cell, 1, chunk, n_planes), three, so_far)
        three = weights[at + 6], weights[at + 7], weights[at + 8]
        for chunk in range(n_chunks):
            cells = row(sums, own_margins, own_totals, cell, 2, chunk, n_planes)
            bounds[chunk] = _add_squares(cells, three, bounds[chunk])
        three = weights[at], weights[at + 1], weights[at + 2]
        for chunk in range(n_chunks):
            bound = _add_squares(row(sums, own_margins, own_totals, cell, 0, chunk, n_planes), three, bounds[chunk])
            bounds[chunk], highest = bound, maximum(bound, highest)
    return mask_bits(highest >= 0.0)


@inlined
def sieve_bound(room: Room, half: int, chunk: int) -> Vector:
    weights = registers(room.weights)[half]
    return sieve.between(registers(room.squares), chunk, half) * weights[10] + weights[9]


@inlined
def short_stage(room: Room, half: int, needed: Float32s, n_chunks: int) -> int:
    """As `wide_stage`, from what the sieve has summed."""
    highest = minimum(registers(room.bounds)[0], -1.0)
    for chunk in range(n_chunks):
        registers(room.bounds)[chunk] = bound = sieve_bound(room, half, chunk) - needed[np.uint64(chunk)]
        highest = maximum(bound, highest)
    return mask_bits(highest >= 0.0)


@inlined
def product_stage(room: Room, half: int, margins: Vectors, totals: Int32s, needed: Float32s, n_chunks: int) -> int:
    """As `wide_stage`, for what the two doses and their product explain."""
    sums, own, offset = registers(room.sums)[0], registers(room.contrasts)[half], registers(room.weights)[half, 9]
    highest = minimum(offset, -1.0)
    for chunk in range(n_chunks):
        anchor = np.float32(totals[np.uint64(SLOTS + chunk)] + 2 * totals[np.uint64(2 * SLOTS + chunk)])
        partner = to_float32(margins[chunk] + (margins[SLOTS + chunk] << 1))
        a = own[1] * anchor + own[0]
        b = own[6] * partner + (own[5] * anchor + own[4])
        product = own[11] * to_float32(sums[chunk]) + (own[10] * partner + (own[9] * anchor + own[8]))
        bound = product * product + (b * b + (a * a + (offset - needed[np.uint64(chunk)])))
        registers(room.bounds)[chunk], highest = bound, maximum(bound, highest)
    return mask_bits(highest >= 0.0)
