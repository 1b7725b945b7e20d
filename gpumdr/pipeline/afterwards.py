"""What some MDR variants add to a finished result."""

from __future__ import annotations

import numpy as np

from gpumdr.analyses import aggregate
from gpumdr.analyses.correction import Rescorer
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.simplify import remaining_terms
from gpumdr.pipeline.plan import Plan
from gpumdr.results.tables import ResultTables
from gpumdr.tables.counting import observed_tables
from gpumdr.words import counted


def extend(result: ResultTables, plan: Plan, findings: list[Findings], rescorer: Rescorer) -> list[str]:
    """Add what follows the scan to its result. Returns notes for the user."""
    notes = []
    if plan.genes:
        result.extras["genes"] = plan.genes.table
    if plan.options.simplify:
        notes.append(_simplify(result, plan, findings))
    if plan.options.aggregate:
        notes.append(_aggregate(result, plan, findings, rescorer))
    result.summary["notes"] += notes
    return notes


def _simplify(result: ResultTables, plan: Plan, findings: list[Findings]) -> str:
    final, job = result.summary["final_model"], plan.job
    combination = next(found for found in findings if found.order == final["order"]).combinations[[final["rank"] - 1]]
    table = observed_tables(job.genotypes, job.statistic.coding, combination).counts[0].sum(axis=0)
    assert plan.options.simplify
    terms = remaining_terms(table, final["order"], plan.options.simplify)
    snps = [snp for place, snp in enumerate(final["snps"]) if any(place in term for term in terms)]
    named = [[final["snps"][place] for place in term] for term in terms]
    result.summary["pruned_model"] = {"order": len(snps), "snps": snps, "terms": named}
    return f"Pruning the final model leaves {', '.join(' x '.join(term) for term in named) or 'no SNP'}."


def _aggregate(result: ResultTables, plan: Plan, findings: list[Findings], rescorer: Rescorer) -> str:
    by_order = [aggregate.predisposing_columns(found, rescorer) for found in findings]
    columns = {name: np.concatenate([each[name] for each in by_order]) for name in by_order[0]}
    combinations = [combination for found in findings for combination in found.combinations]
    scores, alpha, area = aggregate.risk_score(plan.job, combinations, columns["p_fixed"])
    columns["in_risk_score"] = (columns["p_fixed"] <= (alpha or 0)).astype(np.int64)
    for name, values in columns.items():
        result.models[name] = values
    n_models, status = int(columns["in_risk_score"].sum()), plan.null.scores.astype(np.int64)
    result.summary["risk_score"] = {"alpha": alpha, "area": area, "models": n_models}
    result.extras["scores"] = plan.study.samples[["fid", "iid"]].assign(case=status, risk_score=scores)
    if area is None:
        return f"No model has a p_fixed of {aggregate.LARGEST_ALPHA} or less, so every risk score is 0."
    return (
        f"The risk score counts {counted(n_models, 'model')} with p_fixed up to {alpha:.3g}. Its area under the ROC "
        f"curve, {area:.3f}, is too hopeful, because the same samples chose those models."
    )
