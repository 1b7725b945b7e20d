"""Survival dimensionality reduction: label cells by their Kaplan-Meier curves, and judge by the Brier score.

Beretta L et al. (2010). Survival dimensionality reduction (SDR): development and clinical application of an
innovative approach to detect epistasis in presence of right-censored data. BMC Bioinformatics 11:416.
Graf E et al. (1999). Statistics in Medicine 18:2529 (the Brier score under censoring).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled, inlined
from gpumdr.tables import cells
from gpumdr.tables.classifier import SampleClassifier
from gpumdr.tables.coding import Coding
from gpumdr.tables.samples import Cells, Samples

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

Risks = NDArray[np.int32]
"""[..., 2 point]: the samples at risk at a time point. The next number is their events there."""


def _at_risk_and_surviving(fates: Floats) -> tuple[Floats, Floats]:
    """[..., point] each, from the [..., point, event] numbers of samples that are last at risk there."""
    at_risk = np.flip(np.flip(fates.sum(axis=-1), -1).cumsum(axis=-1), -1)
    return at_risk, np.ascontiguousarray(cells.ratio(at_risk - fates[..., 1], at_risk, 1.0))


class Brier(SampleClassifier):
    title = "SDR"
    citation = "Beretta et al. 2010, BMC Bioinformatics 11:416"
    traits = ("binary", "continuous")
    defaults = SampleClassifier.defaults | {"measure": "brier", "time_points": 10}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        time, event = study.trait.outcome, study.trait.event
        if event is None or null.covariates(study).shape[1]:
            raise InputError(
                "--measure brier needs a survival trait (--event-name), and can take out no covariates or components. "
                "Drop those, or choose --measure log-rank."
            )
        self.require_fixed_terms(study, null, options)
        assert options.time_points
        points = np.unique(time[event])
        if len(points) > options.time_points:
            shares = np.arange(1, options.time_points + 1) / options.time_points
            points = np.unique(np.quantile(time[event], shares, method="inverted_cdf"))
        # Point 0 is the start. An event is put off to the next point, and a censored sample lasts to the one before.
        last = np.where(event, 1 + np.searchsorted(points, time), np.searchsorted(points, time, side="right"))
        self.fates = (2 * last + event).astype(np.uint32)
        at_risk, surviving = _at_risk_and_surviving(np.bincount(self.fates).reshape(-1, 2).astype(float))
        # The inverse of the censoring curve, just before each point.
        self.weights = len(time) * np.append(1, np.cumprod(surviving)[:-1]) / at_risk
        self.coding = Coding(np.zeros(len(time), np.int8), 1)

    def _evaluate(self, training: Samples, tested: Samples) -> tuple[NDArray[np.int8], Floats, Floats]:
        """The cells' signs, the sum of the tested samples' Brier scores, and [set] their number."""
        n_cells, n_fates = training.n_cells, 2 * len(self.weights)
        signs = np.empty((len(training.cells), len(training.sets), n_cells), np.int8)
        losses = np.empty(signs.shape[:2])
        counts = np.bincount(training.part * np.uint32(n_fates) + self.fates, None, training.n_parts * n_fates)
        by_part = counts.reshape(1, training.n_parts, -1, 2).astype(float)
        everyone = _at_risk_and_surviving(training.by_set(by_part)[0])[1]
        starts = training.part * np.uint32((n_cells + 1) * n_fates) + self.fates
        sides = training.sets, training.others, tested.sets, tested.others
        _losses(training.cells, starts, training.n_parts, *sides, everyone, self.weights, signs, losses)
        return signs, losses, tested.by_set(by_part)[0].sum(axis=(1, 2))

    def judge(self, training: Samples, tested: Samples) -> Floats:
        _, losses, sizes = self._evaluate(training, tested)
        return 1 - losses / sizes

    def qualities(self, training: Samples, tested: Samples) -> dict[str, Floats]:
        """Scaled so that the mean over the testing sets is the value of them all pooled."""
        _, losses, sizes = self._evaluate(training, tested)
        return {"statistic": 1 - losses / sizes.mean()}

    def label(self, whole: Samples) -> NDArray[np.str_]:
        signs = self._evaluate(whole, whole)[0]
        return cells.letters(signs > 0, signs != 0)


@inlined
def _pool(by_cell: Risks, signs: NDArray[np.int8], pools: Risks) -> None:
    """Into L, H, and the samples that have no cell."""
    for pool in range(3):
        for index in range(pools.shape[1]):
            pools[pool, index] = 0
    for cell in range(len(by_cell)):
        pool, risks = pools[2 if cell == len(signs) else int(signs[cell] > 0)], by_cell[cell]
        for index in range(len(pool)):
            pool[index] += risks[index]


@inlined
def _take_set(by_part: Risks, whole: Risks, part: int, others: bool, risks: Risks) -> None:
    own = by_part[part]
    for index in range(len(risks)):
        risks[index] = whole[index] - own[index] if others else own[index]


@inlined
def _surviving_shares(risks: Risks, shares: Floats) -> None:
    """The factors of Kaplan and Meier's product."""
    for point in range(len(shares)):
        at_risk = max(risks[2 * point], np.int32(1))
        shares[point] = (at_risk - risks[2 * point + 1]) / at_risk


@inlined
def _loss(risks: Risks, shares: Floats, weights: Floats) -> float:
    """The mean over the time points. Weighting them by their spans would let a long tail of times drown the rest."""
    surviving, dead, loss = 1.0, 0.0, 0.0
    for point in range(1, len(weights)):
        surviving *= shares[point]
        dead += risks[2 * point + 1] * weights[point]
        alive = (risks[2 * point] - risks[2 * point + 1]) * weights[point]
        loss += surviving * surviving * dead + (1 - surviving) * (1 - surviving) * alive
    return loss / (len(weights) - 1)


@inlined
def _count(cells: Cells, starts: NDArray[np.uint32], n_points: int, counts: Risks) -> None:
    for index in range(len(counts)):
        counts[index] = 0
    for sample in range(len(cells)):
        counts[starts[sample] + cells[sample] * np.uint32(2 * n_points)] += 1
    # So far each sample is counted at its last point alone.
    for start in range(0, len(counts), 2 * n_points):
        risks, at_risk = counts[start:], np.int32(0)
        for back in range(n_points):
            place = np.uint64(2 * (n_points - 1 - back))
            risks[place] = at_risk = np.int32(at_risk + risks[place] + risks[place + np.uint64(1)])


@compiled
def _losses(
    cells: Cells,
    starts: NDArray[np.uint32],
    n_parts: int,
    training: NDArray[np.intp],
    training_others: bool,
    tested: NDArray[np.intp],
    tested_others: bool,
    everyone: Floats,
    weights: Floats,
    signs: NDArray[np.int8],
    losses: Floats,
) -> None:
    """`everyone` is [set, point]: the training samples' own surviving shares."""
    n_cells, n_points = signs.shape[2], len(weights)
    by_part = np.empty((n_parts, (n_cells + 1) * 2 * n_points), np.int32)
    whole, chosen = np.empty(by_part.shape[1], np.int32), np.empty(by_part.shape[1], np.int32)
    pools, shares = np.empty((3, 2 * n_points), np.int32), np.empty((max(n_cells, 2), n_points))
    counts, by_cell, all_shares = by_part.reshape(-1), chosen.reshape(-1, 2 * n_points), shares.reshape(-1)
    for entry in range(len(cells)):
        _count(cells[entry], starts, n_points, counts)
        for part in range(n_parts):
            for index in range(len(whole)):
                whole[index] = by_part[part, index] + (whole[index] if part else 0)
        for set_ in range(len(training)):
            sign = signs[entry, set_]
            _take_set(by_part, whole, training[set_], training_others, chosen)
            _surviving_shares(chosen, all_shares)
            for cell in range(n_cells):
                own = overall = product = 1.0
                for point in range(n_points):
                    own, overall = own * shares[cell, point], overall * everyone[set_, point]
                    product *= 1 + (own - overall)
                sign[cell] = 1 if product < 1 - 1e-12 else -min(by_cell[cell, 0], 1)
            _pool(by_cell, sign, pools)
            for pool in range(2):
                _surviving_shares(pools[pool], shares[pool])
            if tested[set_] != training[set_] or tested_others != training_others:
                _take_set(by_part, whole, tested[set_], tested_others, chosen)
                _pool(by_cell, sign, pools)
            # Predicting the samples without a cell too keeps every combination's score on one scale.
            loss = _loss(pools[2], everyone[set_], weights)
            for pool in range(2):
                loss += _loss(pools[pool], shares[pool], weights)
            losses[entry, set_] = loss
