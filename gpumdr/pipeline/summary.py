"""The record of a run that becomes PREFIX.json."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import Columns
from gpumdr.methods import method_class
from gpumdr.nulls.regression import effect_measure
from gpumdr.pipeline.plan import Plan
from gpumdr.pipeline.plot_data import single_snp_points
from gpumdr.results.tables import FORMAT_VERSION, VERDICTS
from gpumdr.study.model import Trait
from gpumdr.study.single_snps import inflation_factor
from gpumdr.tables.statistic import Statistic
from gpumdr.version import __version__


def _trait(trait: Trait, adjusted: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": trait.name, "kind": trait.kind, "coding": trait.coding}
    facts["adjusted"] = adjusted
    if trait.kind == "binary":
        facts |= {"cases": int(np.sum(trait.outcome == 1)), "controls": int(np.sum(trait.outcome == 0))}
    elif trait.event is not None:
        facts["events"] = int(trait.event.sum())
    return facts


def _chromosomes(snps: pd.DataFrame, is_snp: np.ndarray) -> list[dict[str, Any]]:
    """In file order, with their extents: the axes of the report's map."""
    codes, names = pd.factorize(snps["chr"])
    codes, positions = codes[is_snp], snps["pos"].to_numpy(np.int64)[is_snp]
    first, last = np.full(len(names), np.iinfo(np.int64).max), np.zeros(len(names), np.int64)
    np.minimum.at(first, codes, positions)
    np.maximum.at(last, codes, positions)
    counts = np.bincount(codes, minlength=len(names))
    rows = zip(names, counts.tolist(), first.tolist(), last.tolist(), strict=True)
    return [{"name": name, "snps": n, "first": low, "last": high} for name, n, low, high in rows if n]


def _order(method: Statistic, found: Findings, models: Columns) -> dict[str, Any]:
    counts = {verdict: int(np.sum(models["verdict"] == verdict)) for verdict in VERDICTS}
    numbered = found.p_adjusted is not None and method.claim(found.order).interaction
    return {
        "combinations": int(found.n_tried),
        "models": len(found.statistics),
        "null_hypothesis": method.claim(found.order).null_hypothesis,
        "tests_interaction": method.claim(found.order).interaction,
        "verdicts": None if found.p_adjusted is None else counts,
        "findings": int(np.nanmax(models["finding"], initial=0)) if numbered else None,
    }


def _null_hypothesis(orders: dict[str, dict[str, Any]]) -> str:
    hypotheses = {order: facts["null_hypothesis"] for order, facts in orders.items()}
    if len(set(hypotheses.values())) == 1:
        return next(iter(hypotheses.values()))
    return "; ".join(f"order {order}: {words}" for order, words in hypotheses.items())


def summarise(
    plan: Plan,
    findings: list[Findings],
    models: list[Columns],
    trend: Floats,
    run: dict[str, Any],
) -> dict[str, Any]:
    def by_order(values: list[Any]) -> Any:
        return dict(zip(orders, values, strict=True)) if len(orders) > 1 else values[0]

    study, method, options = plan.study, plan.job.statistic, plan.options
    orders = {str(found.order): _order(method, found, its) for found, its in zip(findings, models, strict=True)}
    for facts in orders.values() if options.correction == "explicit" else ():
        facts["null_hypothesis"] = "the SNPs are independent of each other within each class of the trait"
    is_snp = study.snps["labels"].isna().to_numpy()
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        **run,
        "method": {
            "name": options.method,
            "title": method.title,
            "citation": method.citation,
            "settings": {
                name: getattr(options, name) for name in method_class(options.method, options.measure).defaults
            },
        },
        "trait": _trait(study.trait, plan.null.adjusted),
        "covariates": [str(name) for name in study.covariates],
        "null_model": plan.null.facts(study) | {"requested": options.null_model},
        "factors": study.snps["id"][~is_snp].tolist(),
        "samples": study.genotypes.n_samples,
        "snps": int(is_snp.sum()),
        "combinations": sum(facts["combinations"] for facts in orders.values()),
        "dropped": study.dropped,
        "notes": [*plan.notes, *run.get("notes", [])],
        "grouping": plan.groups.name,
        "inflation_factor": inflation_factor(trend[is_snp]),
        "null_hypothesis": _null_hypothesis(orders),
        "effect_measure": effect_measure(study.trait, plan.null.scale(study)),
        "alpha": options.alpha,
        "orders": orders,
        "threshold": by_order([None if f.threshold is None else float(f.threshold) for f in findings]),
        "fingerprints": study.fingerprints,
        "chromosomes": _chromosomes(study.snps, is_snp | (study.snps["pos"] > 0).to_numpy()),
        "single_snps": single_snp_points(study.snps[is_snp], trend[is_snp]),
        "permutation_maxima": by_order([found.permutation_maxima.tolist() for found in findings]),
    }
