"""Regressions of many samples that have few distinct rows: each row is fitted once, for all of its samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls.baselines import Baseline, Left, Linear, baseline_of
from gpumdr.nulls.fits import Likelihood
from gpumdr.nulls.pooling import Rows, add_exposures
from gpumdr.nulls.regression import TraitRegression

STEP, FEWEST_STEPS, MOST_STEPS = 0.2, 16, 256
"""A log odds or log hazard is rounded to this or finer, which moves an estimate by hundredths of its error."""
PERIODS = 32
"""Follow-up is cut into so many, with equal numbers of events."""


class Known(NamedTuple):
    """What the terms that many designs share add to the linear predictor, in the form that a pooled fit takes."""

    step: NDArray[np.uint8]
    """[sample]"""
    steps: Floats
    """[step]: the rounded predictor. A linear model has one step, and is fitted to `values` instead."""
    values: Floats
    """[sample]: the trait, less the predictor in a linear model."""

    @classmethod
    def of(cls, regression: TraitRegression, predictor: Floats) -> Known | None:
        """None if the predictor is too widely spread."""
        lowest, span = predictor.min(), np.ptp(predictor)
        if regression.linear or span < 1e-9:
            values = regression.values - predictor * regression.linear
            return cls(np.zeros(len(predictor), np.uint8), np.array([lowest]), values)
        # Only steps that hold samples are numbered, so that one far value does not widen them all.
        step, taken = pd.factorize(np.rint((predictor - lowest) / min(STEP, span / FEWEST_STEPS)))
        if len(taken) > MOST_STEPS:
            return None
        return cls(step.astype(np.uint8), np.bincount(step, predictor) / np.bincount(step), regression.values)


class Pooler:
    """Fits one trait, whose samples it takes as unrelated."""

    def __init__(self, regression: TraitRegression) -> None:
        self._regression = replace(regression, polygenes=None)

    def fit(
        self, classes: NDArray[np.uint8], by_class: Floats, flags: Sequence[NDArray[np.uint8]], known: Known
    ) -> tuple[Baseline, NDArray[np.uint8]]:
        """Of [class, term] values, terms of 0 and 1, and the known predictor. Also gives each row's class.

        A sample whose class is past the last is left out. The fit's residuals are each row's sum.
        """
        regression = self._regression
        rows = Rows.of(classes, len(by_class), [(known.step, len(known.steps)), *((flag, 2) for flag in flags)])
        classes, start = classes[rows.members], known.steps[known.step[rows.members]]
        terms = np.vstack([start, *(flag[rows.members] for flag in flags), by_class[classes].T])
        if regression.linear:
            terms[0] = 1
            left = Left(*rows.split(known.values))
            empty = _PooledLinear(regression, np.empty((0, len(start))), left, rows, known.values)
            return empty.adding(terms), classes
        likelihood = self._cox(rows) if regression.kind == "survival" else _logistic(rows, known.values)
        return baseline_of(
            TraitRegression(regression.kind, start, None, "none", None, likelihood), terms, start
        ), classes

    @cached_property
    def _follow_up(self) -> _FollowUp:
        assert self._regression.event is not None
        return _FollowUp.of(self._regression.values, self._regression.event)

    def _cox(self, rows: Rows) -> Callable[[Floats], Likelihood]:
        """The hazard keeps its shape within a period, and has a free level in each.

        With a period for each time of an event, that is Cox's partial likelihood under Breslow's rule for ties.
        """
        period, lived, event, lengths = self._follow_up
        exposures, events, deaths = np.zeros((len(rows), len(lengths))), np.zeros(len(rows)), np.zeros(len(lengths))
        add_exposures(rows.row, period, lived, event, lengths, exposures, events, deaths)
        exposures, deaths = exposures[:, deaths > 0], deaths[deaths > 0]

        def likelihood(predictor: Floats) -> Likelihood:
            shifted = predictor - predictor.max()
            risks = np.exp(shifted)
            at_risk = risks @ exposures
            expected = risks * (exposures @ (deaths / at_risk))

            def information(x: Floats) -> Floats:
                means = (x.T * risks) @ exposures / at_risk
                return (x.T * expected) @ x - (means * deaths) @ means.T

            return Likelihood(float(events @ shifted - deaths @ np.log(at_risk)), events - expected, information)

        return likelihood


class _FollowUp(NamedTuple):
    """On the scale of the cumulative hazard (Nelson and Aalen), on which events come at an even rate."""

    period: NDArray[np.uint8]
    """[sample]: in which it ends."""
    lived: Floats
    """[sample]: of that period."""
    event: NDArray[np.bool_]
    lengths: Floats
    """[period]"""

    @classmethod
    def of(cls, times: Floats, event: NDArray[np.bool_]) -> _FollowUp:
        _, place, leaving = np.unique(times, return_inverse=True, return_counts=True)
        hazard = np.cumsum(np.bincount(place, event) / np.cumsum(leaving[::-1])[::-1])[place]
        edges = np.unique([0, *np.quantile(hazard[event], np.arange(1, PERIODS + 1) / PERIODS, method="higher")])
        period = np.searchsorted(edges[1:], hazard)
        return cls(period.astype(np.uint8), hazard - edges[period], event, np.diff(edges))


def _logistic(rows: Rows, status: Floats) -> Callable[[Floats], Likelihood]:
    cases, counts = rows.sums(status), rows.counts

    def likelihood(predictor: Floats) -> Likelihood:
        losses = np.logaddexp(0, predictor)
        expected = counts * np.exp(predictor - losses)
        value = float(cases @ predictor - counts @ losses)
        return Likelihood(value, cases - expected, lambda x: (x.T * (expected * np.exp(-losses))) @ x)

    return likelihood


@dataclass(frozen=True, eq=False)
class _PooledLinear(Linear):
    """Each row is scaled by the root of its count, which makes it the least squares of the samples."""

    rows: Rows
    values: Floats
    """[sample]"""

    @property
    def residuals(self) -> Floats:
        return self.left.values * self.rows.roots

    @property
    def tested_residuals(self) -> Floats:
        return self._tested.values * self.rows.roots

    @property
    def _counts(self) -> Floats:
        return self.rows.counts

    @property
    def _n_samples(self) -> int:
        return int(self.rows.counts.sum())

    @property
    def _exhausted(self) -> bool:
        return self.left.squares / self._n_samples <= self.regression.noise

    def _scaled(self, terms: Floats) -> Floats:
        return terms * self.rows.roots

    def _transformed(self) -> Left:
        rows, used = self.rows, self.rows.row < len(self.rows)
        fitted = rows.sums(self.values) / rows.counts - self.left.values / rows.roots
        ranks = np.zeros(len(used))
        ranks[used] = self._ranked(self.values[used] - fitted[rows.row[used]])
        return Left(*rows.split(ranks))
