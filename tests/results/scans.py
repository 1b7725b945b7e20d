"""Results of chosen combinations, without the engine, so that a test sets what passes MaxT."""

from itertools import combinations

import numpy as np

from gpumdr import Result
from gpumdr.analyses.findings import Findings
from gpumdr.nulls.glm import Glm
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.assemble import assemble
from gpumdr.pipeline.plan import Plan
from gpumdr.tables.counting import observed_tables

RUN = {
    "options": {"search": "exhaustive", "correction": "maxt", "transform": "none"},
    "input": "study",
    "backend": "numpy",
    "timings": {},
    "exhaustive": True,
}


def findings_of(study, method, order, threshold, chosen=None):
    chosen = list(combinations(range(study.genotypes.n_snps), order)) if chosen is None else chosen
    chosen = np.array(chosen, np.int32).reshape(-1, order)
    tables = observed_tables(study.genotypes, method.coding, chosen)
    statistics = method.score(tables)[:, 0]
    statistics = np.array([float(f"{value:.11g}") for value in statistics])
    best_first = np.argsort(-statistics, kind="stable")
    chosen, statistics = chosen[best_first], statistics[best_first]
    if threshold is None:
        return Findings(order, chosen, statistics, len(chosen))
    p_adjusted = np.where(statistics >= threshold, 0.001, 0.5)
    return Findings(order, chosen, statistics, len(chosen), p_adjusted, threshold, np.array([threshold]))


def result_of(study, threshold=None, chosen=None, scores=None, **given):
    """Every statistic from `threshold` up passes MaxT. `scores` take the place of the null model's."""
    options = ScanOptions.parse(null_model="glm", **given)
    null = None if scores is None else Glm(scores, "continuous", True).saved()
    plan = Plan.of(study, options, null)
    findings = [findings_of(study, plan.job.statistic, order, threshold, chosen) for order in plan.job.orders]
    return Result.of(assemble(plan, findings, RUN))
