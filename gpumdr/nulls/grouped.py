"""Logistic regression of many samples that have few distinct rows: each row is fitted once, with its count."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls.baselines import Baseline, Contrast, baseline_of
from gpumdr.nulls.regression import TraitRegression

STEPS = 32
"""To which the starting predictor is rounded."""
_MOST_FLAGS = 24


@dataclass(frozen=True, eq=False)
class Grouped(Baseline):
    """New terms must be constant within each class. `basis` runs over the groups."""

    fit: Baseline
    group: NDArray[np.intp]
    """[sample]"""
    members: NDArray[np.intp]
    """[group]: one of its samples."""

    @classmethod
    def of(
        cls,
        regression: TraitRegression,
        classes: NDArray[np.intp],
        by_class: Floats,
        flags: list[NDArray],
        predictor: Floats,
    ) -> Grouped | None:
        """Fits [class, term] values, terms of 0 and 1, and a predictor. None if the other terms are not so."""
        if len(flags) > _MOST_FLAGS:
            return None
        lowest, step = predictor.min(), max(np.ptp(predictor) / (STEPS - 1), 1e-6)
        steps = ((predictor - lowest) / step + 0.5).astype(np.intp)
        group = classes * STEPS + steps
        for values in [*flags, regression.values]:
            flag = values == 1
            if np.count_nonzero(values) != np.count_nonzero(flag):
                return None
            group = 2 * group + flag
            if group.max() > len(group):
                group = _renumbered(group)
        group = _renumbered(group)
        counts, members = np.bincount(group), np.empty(group.max() + 1, np.intp)
        members[group] = np.arange(len(group))
        start = lowest + step * steps[members]
        terms = np.vstack([start, *(values[members] for values in flags), by_class[classes[members]].T])
        fit = baseline_of(replace(regression.among(members), counts=counts.astype(float)), terms, start)
        return cls(regression, fit.basis, fit, group, members)

    @property
    def residuals(self) -> Floats:
        assert self.fit.regression.counts is not None
        return (self.fit.residuals / self.fit.regression.counts)[self.group]

    def adding(self, terms: Floats) -> Grouped:
        fit = self.fit.adding(terms[:, self.members])
        return replace(self, basis=fit.basis, fit=fit)

    def contrast(self, term: Floats) -> Contrast:
        return self.fit.contrast(term[self.members])

    def gain(self, terms: Floats) -> float:
        return self.fit.gain(terms[:, self.members])

    def last_of(self, terms: Floats) -> tuple[float, float]:
        return self.fit.last_of(terms[:, self.members])


def _renumbered(keys: NDArray[np.intp]) -> NDArray[np.intp]:
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
