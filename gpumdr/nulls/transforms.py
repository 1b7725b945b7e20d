"""Changes of scale that tame a trait's tails."""

import numpy as np

from gpumdr.arrays import Floats


def transformed(values: Floats, transform: str, tolerance: float = 0.0) -> Floats:
    """Ranks from 1, or Blom's normal scores of them. Values equal within the tolerance share their mean rank."""
    order = np.argsort(values, kind="stable")
    tie = np.append(0, np.cumsum(np.diff(values[order]) > tolerance))
    sizes = np.bincount(tie)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(sizes) - (sizes - 1) / 2)[tie]
    if transform == "rank":
        return ranks
    from scipy.special import ndtri

    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4))
