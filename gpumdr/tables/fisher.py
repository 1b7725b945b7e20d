"""Fisher's exact test of each cell against the rest of its table."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from gpumdr import simd
from gpumdr.arrays import Floats
from gpumdr.jit import compiled, inlined

Counts = NDArray[np.int64]

_EQUALLY_LIKELY = 1e-7
"""Outcomes this close in log probability count as ties, as in R."""
_LANES = simd.BYTES // 8
_TABLES_AT_ONCE = 256
_DRAWN, _SIZE, _THESE, _OTHERS, _LIMIT, _TAIL = range(6)
"""The rows of a queue of tails. A cell of `size` samples holds `drawn` of `these`, and the rest are `others`."""


def cell_log_p(controls: Floats, cases: Floats, enough: float = 1.0) -> Floats:
    """The log of each cell's two-sided p-value. One above `enough` may be given as any value above it."""
    counts = [side.reshape(-1, side.shape[-1]).astype(np.int64) for side in (controls, cases)]
    totals = [np.einsum("tc->t", side) for side in counts]
    factorials, logs = _log_factorials(int(np.add(*totals).max(initial=0)).bit_length()), np.zeros(counts[0].shape)
    _test_cells(counts[0], counts[1], totals[0], totals[1], factorials, enough, logs)
    return logs.reshape(controls.shape)


@lru_cache(maxsize=4)
def _log_factorials(bits: int) -> Floats:
    return gammaln(np.arange(2**bits) + 1.0)


@compiled
def _test_cells(
    controls: Counts,
    cases: Counts,
    n_controls: Counts,
    n_cases: Counts,
    factorials: Floats,
    enough: float,
    logs: Floats,
) -> None:
    """One cell of neighbouring tables at a time: they are training sets, whose tails are about equally long."""
    near, far = np.zeros((_TAIL + 1, _TABLES_AT_ONCE)), np.zeros((_TAIL + 1, _TABLES_AT_ONCE))
    weights, observed, scales = np.empty(_TABLES_AT_ONCE), np.empty(_TABLES_AT_ONCE), np.empty(_TABLES_AT_ONCE)
    tables, places = np.empty(_TABLES_AT_ONCE, np.uint64), np.empty(_TABLES_AT_ONCE, np.uint64)
    for first in range(0, len(logs), _TABLES_AT_ONCE):
        for cell in range(logs.shape[1]):
            n_near = n_far = 0
            for table in range(first, min(first + _TABLES_AT_ONCE, len(logs))):
                without, with_ = controls[table, cell], cases[table, cell]
                size, these, others = with_ + without, n_cases[table], n_controls[table]
                if size == 0:
                    continue
                # The test is symmetric, so count whichever class is in excess.
                n, in_excess = these + others, with_ * others >= without * these
                drawn, these = with_ if in_excess else without, these if in_excess else others
                others = n - these
                weight = _log_weight(drawn, size, these, others, factorials)
                log_observed = (
                    weight + factorials[these] + factorials[others] + factorials[size] + factorials[n - size]
                ) - factorials[n]
                limit = enough * math.exp(min(-log_observed, 600.0)) if enough < 1 else math.inf
                _enqueue(near, n_near, drawn, size, these, others, limit)
                tables[n_near], weights[n_near], observed[n_near] = table, weight, log_observed
                n_near += 1
            _sum_tails(near.reshape(len(near), -1, _LANES), n_near)
            for place in range(n_near):
                if near[_TAIL, place] > near[_LIMIT, place]:
                    continue
                drawn, size = int(near[_DRAWN, place]), int(near[_SIZE, place])
                these, others = int(near[_THESE, place]), int(near[_OTHERS, place])
                low, scales[n_far] = _opposite(drawn, size, these, others, weights[place], factorials)
                _enqueue(far, n_far, size - low, size, others, these, math.inf)
                places[n_far] = place
                n_far += 1
            _sum_tails(far.reshape(len(far), -1, _LANES), n_far)
            for index, place in enumerate(places[:n_far]):
                tails = near[_TAIL, place] + scales[index] * far[_TAIL, index]
                logs[tables[place], cell] = min(observed[place] + math.log(tails), 0.0)


@inlined
def _enqueue(queue: Floats, place: int, drawn: int, size: int, these: int, others: int, limit: float) -> None:
    queue[_DRAWN, place], queue[_SIZE, place], queue[_THESE, place] = drawn, size, these
    queue[_OTHERS, place], queue[_LIMIT, place] = others, limit


@inlined
def _log_weight(drawn: int, size: int, these: int, others: int, factorials: Floats) -> float:
    """The part of the hypergeometric log probability that depends on `drawn`."""
    at = np.uint64  # spares the tests for negative indices
    return -(
        factorials[at(drawn)]
        + factorials[at(these - drawn)]
        + factorials[at(size - drawn)]
        + factorials[at(others - size + drawn)]
    )


@inlined
def _sum_tails(queue: Floats, length: int) -> None:
    """P(at least `drawn`) / P(`drawn`), or some part of it that passes the limit."""
    rows = simd.vectors(queue)
    for place in range(length, -(-length // _LANES) * _LANES):
        queue[_LIMIT, place // _LANES, place % _LANES] = 0
    for block in range(-(-length // _LANES)):
        drawn, size, these, others = rows[_DRAWN, block], rows[_SIZE, block], rows[_THESE, block], rows[_OTHERS, block]
        term = tail = simd.full(1.0)
        while simd.mask_bits((term > 1e-13) & (tail <= rows[_LIMIT, block])):
            # A lane ignores the terms past its own end, so that its sum does not depend on its neighbours.
            counted = term > 1e-13
            term *= (these - drawn) * (size - drawn) / ((drawn + 1) * (others - size + drawn + 1))
            tail += simd.where(counted, term, 0.0)
            drawn += 1
        rows[_TAIL, block] = tail


@inlined
def _opposite(drawn: int, size: int, these: int, others: int, weight: float, factorials: Floats) -> tuple[int, float]:
    """The largest smaller outcome that is no likelier, and its probability over that of `drawn`: 0 if there is none."""
    # Probabilities rise and then fall, so it lies near the mirror image in the mean.
    fewest, most = max(0, size - others), weight + _EQUALLY_LIKELY
    low = max(fewest - 1, min(drawn - 1, int(2 * size * these / (these + others)) - drawn))
    while low + 1 < drawn and _log_weight(low + 1, size, these, others, factorials) <= most:
        low += 1
    while low >= fewest:
        own = _log_weight(low, size, these, others, factorials)
        if own <= most:
            return low, math.exp(own - weight)
        low -= 1
    return fewest, 0.0
