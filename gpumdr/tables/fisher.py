"""Fisher's exact test of each cell against the rest of its table."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, inlined

_EQUALLY_LIKELY = 1e-7
"""Outcomes this close in log probability count as ties, as in R."""


def cell_log_p(controls: Floats, cases: Floats, enough: float = 1.0) -> Floats:
    """The log of each cell's two-sided p-value. One above `enough` may be given as any value above it."""
    counts = [side.reshape(-1, side.shape[-1]).astype(np.int64) for side in (controls, cases)]
    most = int((counts[0] + counts[1]).sum(axis=1).max(initial=0))
    logs = np.empty(counts[0].shape)
    _test_cells(counts[0], counts[1], _log_factorials(most.bit_length()), enough, logs)
    return logs.reshape(controls.shape)


@lru_cache(maxsize=4)
def _log_factorials(bits: int) -> Floats:
    return gammaln(np.arange(2**bits) + 1.0)


@compiled
def _test_cells(controls: np.ndarray, cases: np.ndarray, factorials: Floats, enough: float, logs: Floats) -> None:
    for table in range(len(logs)):
        n_controls, n_cases = controls[table].sum(), cases[table].sum()
        for cell in range(logs.shape[1]):
            without, with_ = controls[table, cell], cases[table, cell]
            # The test is symmetric, so count whichever class is in excess.
            if with_ * n_controls >= without * n_cases:
                logs[table, cell] = _log_p(with_, with_ + without, n_cases, n_controls, factorials, enough)
            else:
                logs[table, cell] = _log_p(without, with_ + without, n_controls, n_cases, factorials, enough)


@inlined
def _log_weight(drawn: int, size: int, these: int, others: int, factorials: Floats) -> float:
    """The part of the hypergeometric log probability that depends on `drawn`."""
    return -(
        factorials[drawn] + factorials[these - drawn] + factorials[size - drawn] + factorials[others - size + drawn]
    )


@inlined
def _tail(drawn: int, size: int, these: int, others: int, limit: float) -> float:
    """P(at least `drawn`) / P(`drawn`), summed until it passes `limit`."""
    term = tail = 1.0
    while term > 1e-13 and tail <= limit:
        term *= (these - drawn) * (size - drawn) / ((drawn + 1) * (others - size + drawn + 1))
        tail += term
        drawn += 1
    return tail


@inlined
def _log_p(drawn: int, size: int, these: int, others: int, factorials: Floats, enough: float) -> float:
    """A cell of `size` samples holds `drawn` of `these`, which is at least its share."""
    if size == 0:
        return 0.0
    n = these + others
    weight = _log_weight(drawn, size, these, others, factorials)
    log_observed = (
        weight + factorials[these] + factorials[others] + factorials[size] + factorials[n - size] - factorials[n]
    )
    limit = enough * math.exp(min(-log_observed, 600.0))
    tails = _tail(drawn, size, these, others, limit)
    if tails <= limit:
        # Bisect for the largest smaller outcome that is no likelier. Probabilities rise and then fall, so the
        # likelier outcomes lie next to the observed one.
        fewest = max(0, size - others)
        low, high = fewest - 1, drawn
        while high - low > 1:
            middle = (low + high) // 2
            if _log_weight(middle, size, these, others, factorials) <= weight + _EQUALLY_LIKELY:
                low = middle
            else:
                high = middle
        if low >= fewest:
            scale = math.exp(_log_weight(low, size, these, others, factorials) - weight)
            tails += scale * _tail(size - low, size, others, these, math.inf)
    return min(log_observed + math.log(tails), 0.0)
