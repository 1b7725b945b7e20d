"""Rule out nearly all of a study's pairs on 16-bit sums, which take half the time.

A short transform is right only modulo 2¹⁶, but it cannot wrap unnoticed. Suppose that a table's cells seem to add up
to at most `MOST_SEEN` in size, and that its true margins are at most `MOST_MARGIN`. Then the cells have the true
margins, so if one has wrapped, four have. That would take more than all the samples' values together. A table that
seems larger always passes, and is counted again.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.transform.buckets import SIZE, SLOTS
from gpumdr.backends.cpu.transform.cells import row
from gpumdr.backends.cpu.transform.grid import Grid
from gpumdr.backends.cpu.transform.rows import Int32s
from gpumdr.backends.cpu.transform.shorts import (
    LARGEST_SHORT,
    SHORT_LANES,
    high_product,
    in_halves,
    narrowed,
    summed_squares,
)
from gpumdr.backends.cpu.transform.terms import Shorts
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import compiled, inlined
from gpumdr.simd import Vector, Vectors, aligned_empty, maximum, registers, sqrt, to_float32, to_int32

MOST_SEEN = 34_000
MOST_MARGIN = 2**16 - 1 - MOST_SEEN
_MOST_TOTAL = 4 * 2**16 - 1 - MOST_SEEN
_LONGEST = 4200
"""Of the trait as a vector, in steps. Only a chi-square above 65 can then seem too large."""
_SLOPE, _OFFSET = 4.07, 2345
"""Σ sum² / size is at most this line of the sieve's own sum of squares, whose nine roots are each off by up to 1."""
_MOST_SLACK = 4
"""In chi-square, from that offset and from a trait that is not quite centred."""


def coarse_grid(spectra: Spectra) -> Grid | None:
    """The finest on which the sums are short enough, or None if it would be too coarse to be of use."""
    centred = spectra.tallied - spectra.tallied.mean()
    grid = Grid.of(spectra, max(1.002 * np.abs(centred).sum() / _MOST_TOTAL, math.sqrt(centred @ centred) / _LONGEST))
    slack = _OFFSET + grid.values.sum() ** 2 / len(centred)
    return grid if np.abs(grid.values).sum() <= _MOST_TOTAL and slack <= _MOST_SLACK * grid.values.var() else None


def shorten(margins: Int32s, needed: NDArray[np.float32]) -> tuple[Shorts, int]:
    """`margins_of` as [vector, bucket of a chunk, plane and slot, lane], and the largest that a tile needs."""
    shorts = aligned_empty((len(margins), *margins.shape[2::2][:2], SHORT_LANES), np.int16)
    largest = np.zeros((1, margins.shape[-1]), np.int32)
    _shorten(margins, needed, shorts, largest)
    return shorts, int(largest.max())


@compiled
def _shorten(margins: Int32s, needed: NDArray[np.float32], shorts: Shorts, sizes: Int32s) -> None:
    largest = registers(sizes)[0]
    for vector in range(len(shorts)):
        for bucket in range(len(needed)):
            evens, odds = registers(margins)[vector, 0, bucket, 0], registers(margins)[vector, 1, bucket, 0]
            for plane in range(shorts.shape[2] // SLOTS):
                for chunk in range(needed.shape[1]):
                    even, odd = evens[SLOTS * plane + chunk], odds[SLOTS * plane + chunk]
                    registers(shorts)[vector, bucket, SLOTS * plane + chunk] = narrowed(even, odd)
                    if needed[bucket, chunk] < np.inf:
                        largest = maximum(maximum(maximum(even, 0 - even), maximum(odd, 0 - odd)), largest)
    registers(sizes)[0] = largest


@inlined
def _root_weight(size: Vector) -> Vector:
    return to_int32((LARGEST_SHORT - 0.5) / sqrt(maximum(to_float32(size), 1.0))) + 1


@inlined
def weigh(sizes: Vectors, weights: Vectors) -> None:
    """From [half, cell]: each cell's 2¹⁵ / √size."""
    for cell in range(9):
        weights[cell] = narrowed(_root_weight(sizes[0, cell]), _root_weight(sizes[1, cell]))


@inlined
def _roots(cells: tuple[Vector, Vector, Vector], weights: Vectors, at: int) -> tuple[Vector, Vector, Vector]:
    zero, one, two = cells
    return high_product(zero, weights[at]), high_product(one, weights[at + 1]), high_product(two, weights[at + 2])


@inlined
def sum_squares(
    sums: Vectors, margins: Vectors, totals: Shorts, weights: Vectors, n_planes: int, n_chunks: int, squares: Vectors
) -> None:
    """`squares` gets two registers for each chunk, and in slot `SIZE` the highest of them."""
    highest = other = squares[0] & 0
    for chunk in range(n_chunks):
        a, b, c = _roots(row(sums, margins, totals, 0, 1, chunk, n_planes), weights, 3)
        d, e, f = _roots(row(sums, margins, totals, 0, 2, chunk, n_planes), weights, 6)
        g, h, i = _roots(row(sums, margins, totals, 0, 0, chunk, n_planes), weights, 0)
        bc, ef, ad, hi = summed_squares(b, c), summed_squares(e, f), summed_squares(a, d), summed_squares(h, i)
        last = summed_squares(g, g & 0)
        squares[2 * chunk] = first = bc[0] + ef[0] + ad[0] + hi[0] + last[0]
        squares[2 * chunk + 1] = second = bc[1] + ef[1] + ad[1] + hi[1] + last[1]
        highest, other = maximum(first, highest), maximum(second, other)
    squares[2 * SIZE], squares[2 * SIZE + 1] = highest, other


@inlined
def between(squares: Vectors, chunk: int, half: int) -> Vector:
    """At least Σ sum² / size."""
    even, odd = in_halves(squares[2 * chunk], squares[2 * chunk + 1])
    return to_float32(odd if half else even) * _SLOPE + _OFFSET
