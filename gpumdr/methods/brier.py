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

Fates = NDArray[np.int32]
"""[2 point + event]: how many samples are last at risk at that time point, without the event and with it."""


class Brier(SampleClassifier):
    title = "SDR"
    citation = "Beretta et al. 2010, BMC Bioinformatics 11:416"
    traits = ("binary", "continuous")
    defaults = SampleClassifier.defaults | {"measure": "brier", "time_points": 20}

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
        if len(points) < 2 or points[0] < 0:
            raise InputError("--measure brier needs events at two or more different times, none of them negative.")
        # Point 0 is the start. An event is put off to the next point, and a censored sample lasts to the one before.
        last = np.where(event, 1 + np.searchsorted(points, time), np.searchsorted(points, time, side="right"))
        self.fates = (2 * last + event).astype(np.uint32)
        at_risk, events = (np.bincount(last, weights) for weights in (None, event))
        at_risk = at_risk[::-1].cumsum()[::-1]
        # The inverse of the censoring curve, just before each point.
        self.weights = len(time) * np.append(1, np.cumprod(1 - events / at_risk)[:-1]) / at_risk
        self.spans = np.concatenate([[0], np.diff(points), [0]]) / points[-1]
        self.coding = Coding(np.zeros(len(time), np.int8), 1)

    def _evaluate(self, training: Samples, tested: Samples) -> tuple[NDArray[np.int8], Floats, Floats]:
        """The cells' signs, the sum of the tested samples' integrated Brier scores, and [set] their number."""
        n_cells, n_fates = training.n_cells, 2 * len(self.spans)
        signs = np.empty((len(training.cells), len(training.sets), n_cells), np.int8)
        losses = np.empty(signs.shape[:2])
        starts = training.part * np.uint32((n_cells + 1) * n_fates) + self.fates
        sides = training.sets, training.others, tested.sets, tested.others
        _losses(training.cells, starts, training.n_parts, *sides, self.weights, self.spans, signs, losses)
        return signs, losses, tested.by_set(np.bincount(tested.part, minlength=tested.n_parts)[None] * 1.0)[0]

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
def _take_set(by_part: NDArray[np.int32], whole: Fates, part: int, others: bool, fates: Fates) -> None:
    own = by_part[part]
    for index in range(len(fates)):
        fates[index] = whole[index] - own[index] if others else own[index]


@inlined
def _size(fates: Fates) -> int:
    size = np.int32(0)
    for index in range(len(fates)):
        size = np.int32(size + fates[index])
    return np.int64(size)


@inlined
def _kaplan_meier(fates: Fates, curve: Floats) -> None:
    at_risk, surviving = _size(fates), 1.0
    for point in range(len(curve)):
        left = max(at_risk, 1)
        surviving *= (left - fates[2 * point + 1]) / left
        at_risk -= fates[2 * point] + fates[2 * point + 1]
        curve[point] = surviving


@inlined
def _loss(fates: Fates, curve: Floats, weights: Floats, spans: Floats) -> float:
    at_risk, dead, loss = _size(fates), 0.0, 0.0
    for point in range(len(curve) - 1):
        dead += fates[2 * point + 1] * weights[point]
        at_risk -= fates[2 * point + 1]
        loss += spans[point] * (curve[point] ** 2 * dead + (1 - curve[point]) ** 2 * (at_risk * weights[point]))
        at_risk -= fates[2 * point]
    return loss


@inlined
def _pool(by_cell: NDArray[np.int32], signs: NDArray[np.int8], pools: NDArray[np.int32]) -> None:
    """Into L, H, and the samples that have no cell."""
    pools[:] = 0
    for cell in range(len(by_cell)):
        pool, fates = pools[2 if cell == len(signs) else int(signs[cell] > 0)], by_cell[cell]
        for index in range(len(pool)):
            pool[index] += fates[index]


@compiled
def _losses(
    cells: Cells,
    starts: NDArray[np.uint32],
    n_parts: int,
    training: NDArray[np.intp],
    training_others: bool,
    tested: NDArray[np.intp],
    tested_others: bool,
    weights: Floats,
    spans: Floats,
    signs: NDArray[np.int8],
    losses: Floats,
) -> None:
    n_cells, n_fates = signs.shape[2], 2 * len(spans)
    by_part = np.empty((n_parts, (n_cells + 1) * n_fates), np.int32)
    whole, chosen = np.empty_like(by_part[0]), np.empty_like(by_part[0])
    counts, by_cell = by_part.reshape(-1), chosen.reshape(-1, n_fates)
    pools, curves, overall = (
        np.empty((3, n_fates), np.int32),
        np.empty((2, len(spans))),
        np.empty((n_parts, len(spans))),
    )
    for entry in range(len(cells)):
        counts[:], whole[:], row = 0, 0, cells[entry]
        for sample in range(len(row)):
            counts[starts[sample] + row[sample] * np.uint32(n_fates)] += 1
        for part in range(n_parts):
            for index in range(len(whole)):
                whole[index] += by_part[part, index]
        for set_ in range(len(training)):
            _take_set(by_part, whole, training[set_], training_others, chosen)
            everyone, sign = overall[set_], signs[entry, set_]
            if entry == 0:
                _kaplan_meier(by_cell.sum(axis=0).astype(np.int32), everyone)
            for cell in range(n_cells):
                _kaplan_meier(by_cell[cell], curves[0])
                product = 1.0
                for point in range(len(spans)):
                    product *= 1 + (curves[0, point] - everyone[point])
                sign[cell] = 1 if product < 1 - 1e-12 else -min(_size(by_cell[cell]), 1)
            _pool(by_cell, sign, pools)
            _kaplan_meier(pools[0], curves[0])
            _kaplan_meier(pools[1], curves[1])
            if tested[set_] != training[set_] or tested_others != training_others:
                _take_set(by_part, whole, tested[set_], tested_others, chosen)
                _pool(by_cell, sign, pools)
            loss = _loss(pools[0], curves[0], weights, spans) + _loss(pools[1], curves[1], weights, spans)
            # Predicting the samples without a cell too keeps every combination's score on one scale.
            losses[entry, set_] = loss + _loss(pools[2], everyone, weights, spans)
