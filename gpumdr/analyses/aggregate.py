"""Aggregated MDR: effect sizes freed of the bias of labelling, and one risk score from many models.

Dai H et al. (2013). Risk score modeling of multiple gene to gene interactions using aggregated-multifactor
dimensionality reduction. BioData Mining 6:1.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.analyses.correction import Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.job import Job
from gpumdr.tables import cells
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.measures import Confusion
from gpumdr.tables.samples import cells_of

EFFECTS = ("odds_ratio", "relative_risk", "chi_square")
N_SUBSAMPLES, SUBSAMPLE_SHARE = 200, 0.8
LARGEST_ALPHA = 0.05
_VALUES_AT_ONCE = 2**21


def effects(counts: Floats) -> Floats:
    """[effect, table] of H against L, from [table, class, cell] counts. For the ratios, a zero adds a half to all."""
    controls, cases = cells.sides(counts)
    controls, cases = Confusion.of(cells.excess(controls, cases) > 0, controls, cases)
    half = 0.5 * (controls * cases == 0).any(axis=1, keepdims=True)
    odds, risks = (cases + half) / (controls + half), (cases + half) / (cases + controls + 2 * half)
    return np.array([odds[:, 1] / odds[:, 0], risks[:, 1] / risks[:, 0], cells.pearson(controls, cases)])


def _subsamples(table: Floats, seed: int) -> Floats:
    """[subsample, class, cell], without replacement and within each class."""
    whole = table.astype(np.int64)
    rng = streams.subsamples(seed, whole.ravel())
    drawn = [rng.multivariate_hypergeometric(side, round(SUBSAMPLE_SHARE * side.sum()), N_SUBSAMPLES) for side in whole]
    return np.stack(drawn, axis=1).astype(float)


def _permuted(combinations: Combinations, rescorer: Rescorer) -> Floats:
    """[statistic and effects, model, permutation]"""
    worker, job = rescorer.worker, rescorer.worker.job
    values = np.empty((1 + len(EFFECTS), len(combinations), job.permutations.count))
    for batch in rescorer.batches:
        traits, resamples = worker.traits(batch), np.arange(len(batch), dtype=np.int32)
        for model, combination in enumerate(combinations):
            tables = worker.backend.tabulate(traits, np.tile(combination, (len(batch), 1)), resamples)
            statistics = job.statistic.score(tables)[:, 0]
            values[:, model, batch.start : batch.stop] = [statistics, *effects(tables.counts.sum(axis=1))]
    return values


def predisposing_columns(found: Findings, rescorer: Rescorer) -> dict[str, Floats]:
    """[model] each: `p_fixed`, and each effect over the permuted one at its own quantile among subsamples."""
    job = rescorer.worker.job
    p_fixed, corrected = np.empty(len(found.statistics)), np.empty((len(EFFECTS), len(found.statistics)))
    step = max(1, _VALUES_AT_ONCE // (job.permutations.count + 3**found.order * job.statistic.coding.n_classes))
    for start in range(0, len(p_fixed), step):
        rows = slice(start, start + step)
        permuted = _permuted(found.combinations[rows], rescorer)
        reached = (permuted[0] >= within_rounding(found.statistics[rows, None])).sum(axis=1)
        p_fixed[rows] = (reached + 1) / (job.permutations.count + 1)
        tables = observed_tables(job.genotypes, job.statistic.coding, found.combinations[rows]).counts.sum(axis=1)
        for model, (table, observed) in enumerate(zip(tables, effects(tables).T, strict=True)):
            shares = (effects(_subsamples(table, job.seed)) <= observed[:, None]).mean(axis=1)
            by_chance = np.quantile(permuted[1:, model], shares, axis=1).diagonal()
            corrected[:, start + model] = cells.ratio(observed, by_chance, np.nan)
    return {"p_fixed": p_fixed} | {
        f"predisposing_{name}": values for name, values in zip(EFFECTS, corrected, strict=True)
    }


class RiskScore(NamedTuple):
    scores: NDArray[np.int64]
    """[sample]: the models with p of at most `alpha` that put it in a high-risk cell."""
    alpha: float | None = None
    """None if no model reaches `LARGEST_ALPHA`."""
    area: float | None = None


def _area(scores: NDArray[np.int64], is_case: NDArray[np.bool_]) -> float:
    """Under the ROC curve: the chance that a case outscores a control, with ties counted half."""
    controls, cases = (np.bincount(scores[side], minlength=scores.max() + 1) for side in (~is_case, is_case))
    return float(np.sum(cases * (controls.cumsum() - controls / 2)) / (cases.sum() * controls.sum()))


def risk_score(job: Job, combinations: list[NDArray[np.int32]], p_values: Floats) -> RiskScore:
    """At the level that gives the largest area, or the lowest of several. The models may be of any orders."""
    is_case = job.scores == 1
    scores = np.zeros(len(is_case), np.int64)
    best = RiskScore(scores.copy())
    for alpha in np.unique(p_values[p_values <= LARGEST_ALPHA]).tolist():
        for model in np.flatnonzero(p_values == alpha):
            cell, n_cells = cells_of(job.genotypes, combinations[model][None])[0], 3 ** len(combinations[model])
            sides = (np.bincount(cell[side], minlength=n_cells)[:n_cells].astype(float) for side in (~is_case, is_case))
            scores += np.append(cells.excess(*sides) > 0, False)[cell]
        if (area := _area(scores, is_case)) > (best.area or -1):
            best = RiskScore(scores.copy(), alpha, area)
    return best
