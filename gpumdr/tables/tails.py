"""Tail probabilities on a log scale, so that none underflows."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincc, gammaln

from gpumdr.arrays import Floats


def chi2_minus_log10_p(statistic: ArrayLike, df: ArrayLike) -> Floats:
    """-log10 of the chi-square upper tail, which is 0 without degrees of freedom."""
    shape, x = np.broadcast_arrays(np.divide(df, 2), np.maximum(statistic, 0) / 2)
    tail = np.where(shape > 0, gammaincc(shape, x), 1.0)
    logs = np.log(np.maximum(tail, 1e-300), out=np.empty(tail.shape))
    far = tail < 1e-300
    a, x = shape[far], x[far]
    # The asymptotic series (DLMF 8.11.2). This far out, x is several times a, so its terms fall quickly.
    series = 1 + np.cumprod((a[:, None] - np.arange(1, 20)) / x[:, None], axis=1).sum(axis=1)
    logs[far] = (a - 1) * np.log(x) - x - gammaln(a) + np.log(series)
    return np.abs(logs) / np.log(10)
