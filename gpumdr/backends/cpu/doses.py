"""What two doses and their product explain, from a pair's table. It is in float64, since linked SNPs nearly cancel."""

from __future__ import annotations

from typing import NamedTuple

from gpumdr.jit import inlined
from gpumdr.simd import Vector, Vectors, magnitude, maximum, sqrt, to_float64, where
from gpumdr.tables.bounds import LEAST_SPREAD


class Moments(NamedTuple):
    """A table's sums, weighted by 1, by each dose and by their product. Or the weights of these in a contrast."""

    plain: Vector
    anchor: Vector
    partner: Vector
    product: Vector


@inlined
def _moments(cells: Vectors, anchor_power: int, partner_power: int) -> Moments:
    """With the cells also weighted by each dose to the power 0 or 1."""
    plain = anchor = partner = product = to_float64(cells[0]) * 0.0
    for a in range(anchor_power, 3):
        for b in range(partner_power, 3):
            value = to_float64(cells[3 * a + b]) * ((a if anchor_power else 1) * (b if partner_power else 1))
            plain, anchor, partner, product = (
                plain + value,
                anchor + a * value,
                partner + b * value,
                product + a * b * value,
            )
    return Moments(plain, anchor, partner, product)


@inlined
def _dot(a: Moments, b: Moments) -> Vector:
    return a.plain * b.plain + a.anchor * b.anchor + a.partner * b.partner + a.product * b.product


@inlined
def _less(a: Moments, b: Moments, times: Vector) -> Moments:
    return Moments(
        a.plain - times * b.plain,
        a.anchor - times * b.anchor,
        a.partner - times * b.partner,
        a.product - times * b.product,
    )


@inlined
def _unit(contrast: Moments, products: Moments) -> Moments:
    spread = _dot(contrast, products)
    scale = where(spread > LEAST_SPREAD, 1.0 / sqrt(spread), 0.0)
    return Moments(contrast.plain * scale, contrast.anchor * scale, contrast.partner * scale, contrast.product * scale)


@inlined
def contrasts(sizes: Vectors) -> tuple[Moments, Moments, Moments]:
    """The anchor's dose, the partner's and their product, each of length 1 and at right angles to those before it."""
    n, a, b, ab = _moments(sizes, 0, 0), _moments(sizes, 1, 0), _moments(sizes, 0, 1), _moments(sizes, 1, 1)
    zero, per_sample = n.plain * 0.0, 1.0 / maximum(n.plain, 1.0)
    first = _unit(Moments(zero - a.plain * per_sample, zero + 1.0, zero, zero), a)
    second = Moments(zero - b.plain * per_sample, zero, zero + 1.0, zero)
    second = _unit(_less(second, first, _dot(first, b)), b)
    third = _less(Moments(zero - ab.plain * per_sample, zero, zero, zero + 1.0), first, _dot(first, ab))
    return first, second, _unit(_less(third, second, _dot(second, ab)), ab)


@inlined
def reach(contrast: Moments) -> Vector:
    """At least its weight in any cell."""
    doses = magnitude(contrast.anchor) + magnitude(contrast.partner)
    return magnitude(contrast.plain) + 2.0 * doses + 4.0 * magnitude(contrast.product)


@inlined
def dose_squares(sizes: Vectors, tallies: Vectors) -> tuple[Vector, Vector]:
    """At least what the product explains, and what all three do. Each tally may have been rounded to float32."""
    first, second, third = contrasts(sizes)
    sums, rounding = _moments(tallies, 0, 0), to_float64(magnitude(tallies[0]))
    for cell in range(1, 9):
        rounding += to_float64(magnitude(tallies[cell]))
    a = magnitude(_dot(first, sums)) + 1e-7 * rounding * reach(first)
    b = magnitude(_dot(second, sums)) + 1e-7 * rounding * reach(second)
    product = magnitude(_dot(third, sums)) + 1e-7 * rounding * reach(third)
    return product * product, a * a + b * b + product * product
