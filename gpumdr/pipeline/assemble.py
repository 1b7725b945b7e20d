"""From the engine's findings to a `ResultTables`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.analyses.explicit import explicit_test
from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Floats
from gpumdr.confirm import cell_counts
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.dose_terms import BETA_MEASURES, dose_terms
from gpumdr.confirm.linkage import Places, find_linkage, number_loci
from gpumdr.confirm.recheck import Rechecker
from gpumdr.confirm.verdict import ALWAYS_SIZED, DETAILED_HITS, Judge
from gpumdr.engine.checkpoint import Checkpoint
from gpumdr.methods.rule import rule_column
from gpumdr.nulls.model import NullModel
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.family_effects import matched_effects
from gpumdr.pipeline.plan import Plan
from gpumdr.pipeline.summary import summarise
from gpumdr.pipeline.wide_factors import with_all_levels
from gpumdr.resources import available_cores
from gpumdr.results.tables import HITS, ResultTables
from gpumdr.study.model import Study
from gpumdr.study.single_snps import trend_chi_squares
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.final_model import consistency_columns
from gpumdr.tables.statistic import Description, Statistic
from gpumdr.tables.tails import chi2_minus_log10_p

CELLS_AT_ONCE = 2**17
"""Tables with folds are many times larger than what is kept of them, so they are described in batches."""
EXPLICIT_SHUFFLES = 999
"""For an explicit test in a scan without permutations."""


def assemble(
    plan: Plan, findings: list[Findings], run: dict[str, Any], checkpoint: Checkpoint | None = None
) -> ResultTables:
    """`run` is what only the caller knows, such as timings. It is copied into the summary."""
    study, null, method, options = plan.study, plan.null, plan.job.statistic, plan.options
    trend = trend_chi_squares(study.genotypes, null.marginal, null.kind == "binary")
    freely = plan.groups.codes is None and options.permutation_file is None
    judge = Judge(Rechecker(study, null), options.alpha, freely, options.threads or available_cores(), checkpoint)
    scan = _Scan(study, null, method, options, trend, judge, len(findings) > 1, list(null.cautions))
    tables = [_tables(scan, found) for found in findings]
    models, cells = _stack([table for table, _ in tables]), _stack([table for _, table in tables])
    summary = summarise(plan, findings, [table for table, _ in tables], trend, run) | {"cautions": scan.cautions}
    summary["beta_measure"] = BETA_MEASURES[null.scale(study)] if "beta" in models else None
    summary["final_model"] = _final_model(method, models, findings[0].order)
    return ResultTables(models, cells, summary)


class _Scan(NamedTuple):
    """What the orders share."""

    study: Study
    null: NullModel
    method: Statistic
    options: ScanOptions
    trend: Floats
    judge: Judge
    several_orders: bool
    cautions: list[str]
    """Each order adds its own."""


class _Snps(NamedTuple):
    """[model, place] each, but for the genotypes' names, which are [model, place, dose]."""

    ids: NDArray
    chromosomes: NDArray
    positions: NDArray
    counted: NDArray
    other: NDArray
    frequencies: Floats
    is_snp: NDArray[np.bool_]
    genotypes: NDArray

    @classmethod
    def of(cls, study: Study, combinations: NDArray[np.int32]) -> _Snps:
        rows, index = np.unique(combinations, return_inverse=True)
        snps = study.snps.iloc[rows]
        is_snp = snps["labels"].isna().to_numpy()
        facts: tuple[NDArray, ...] = (
            snps["id"].to_numpy(object),
            snps["chr"].to_numpy(object),
            snps["pos"].to_numpy(np.int64),
            *(np.where(is_snp, snps[name].to_numpy(object), np.array(None)) for name in ("allele1", "allele0")),
            np.where(is_snp, study.genotypes.minor_frequencies[rows], np.nan),
            is_snp,
            cell_counts.genotype_names(snps),
        )
        return cls(*(fact[index.reshape(combinations.shape)] for fact in facts))


def _describe(scan: _Scan, found: Findings) -> Description:
    """The method's labels and columns, with those of cross-validation and the explicit test."""
    method, options, step = scan.method, scan.options, CELLS_AT_ONCE // 3**found.order
    parts = []
    for start in range(0, max(1, len(found.combinations)), step):
        batch = found.combinations[start : start + step]
        parts.append(method.describe_models(scan.study.genotypes, batch))
        if options.explicit_test:
            tables = observed_tables(scan.study.genotypes, method.coding, batch)
            n_shuffles = options.permutations or EXPLICIT_SHUFFLES
            parts[-1].columns["p_explicit"] = explicit_test(method, tables, n_shuffles, options.seed)
    description = Description.join(parts)
    if found.training_ranks is not None and options.consistency_top:
        description.columns |= consistency_columns(found.training_ranks, options.consistency_top)
    return description


def _by_place(**columns: NDArray) -> Columns:
    """Split [row, place] arrays into columns such as chr1, pos1, chr2, pos2."""
    places = range(next(iter(columns.values())).shape[1])
    return {f"{name}{place + 1}": values[:, place] for place in places for name, values in columns.items()}


def _tables(scan: _Scan, found: Findings) -> tuple[Columns, Columns]:
    """The models and the cells of one order."""
    study, combinations, n_cells = scan.study, found.combinations, 3**found.order
    snps, description = _Snps.of(study, combinations), _describe(scan, found)
    counts = cell_counts.count_cells(study, combinations)
    places = Places(snps.chromosomes, snps.positions, snps.is_snp)
    linkage = find_linkage(study, counts, places)
    claim = scan.method.claim(found.order)
    verdicts, reasons, cautions = scan.judge.judge(found, description.labels, linkage, claim)
    scan.cautions.extend(cautions)

    by_dose = cell_counts.cells_by_dose(study, combinations)
    by_cell = cell_counts.trait_columns(study, scan.null, combinations, counts)
    by_cell |= {"label": description.labels} | description.cell_columns
    by_cell = {name: np.take_along_axis(values, by_dose, 1).ravel() for name, values in by_cell.items()}
    ranks = np.arange(1, len(combinations) + 1)
    order = {"order": np.full(len(ranks), found.order)} if scan.several_orders else {}
    models: Columns = {
        "rank": ranks,
        **_by_place(snp=snps.ids),
        "statistic": found.statistics,
        "p_adjusted": np.full(len(ranks), np.nan) if found.p_adjusted is None else found.p_adjusted,
        "verdict": verdicts,
        "model": by_cell["label"].view(f"U{n_cells}"),
        "n": counts.n.sum(axis=1).astype(np.int64),
        **order,
        **_by_place(chr=snps.chromosomes, pos=snps.positions, allele=snps.counted, maf=snps.frequencies),
        **_by_place(minus_log10_p=chi2_minus_log10_p(scan.trend[combinations], 1)),
        "r2": linkage.r2,
        "smallest_cell": counts.smallest_cell,
        **description.columns,
        **found.columns,
        **_by_place(other_allele=snps.other),
        **_loci(study, combinations, places, verdicts),
        **reasons,
        **_dose_terms(scan, combinations),
    }
    models |= matched_effects(study, combinations, description.labels, claim.interaction, models)
    doses = cell_counts.cell_levels(found.order).T
    cells: Columns = {
        **{name: values.repeat(n_cells) for name, values in {"rank": ranks, **order}.items()},
        **_by_place(snp=snps.ids.repeat(n_cells, axis=0)),
        **_by_place(genotype=snps.genotypes[:, np.arange(found.order), doses].reshape(-1, found.order)),
        **_by_place(dose=np.tile(doses, (len(ranks), 1))),
        **by_cell,
    }
    if "in_rule" in cells:
        genotypes = np.column_stack([cells[f"genotype{place + 1}"] for place in range(found.order)])
        models["rule"] = rule_column(snps.ids, genotypes, cells["in_rule"])
    if study.wide_factors:
        sized = ranks <= np.where(found.passes(scan.options.alpha), DETAILED_HITS, ALWAYS_SIZED)
        return with_all_levels(scan.judge.rechecker, BySample.around(scan.method), found, sized, models, cells)
    return models, cells


def _dose_terms(scan: _Scan, combinations: NDArray[np.int32]) -> Columns:
    if combinations.shape[1] != 2 or not scan.method.claim(2).interaction:
        return {}
    n_threads = scan.options.threads or available_cores()
    return dose_terms(scan.study, scan.null, scan.judge.rechecker.designs, combinations, n_threads)


def _loci(study: Study, combinations: NDArray[np.int32], places: Places, verdicts: NDArray) -> Columns:
    hits = np.flatnonzero(np.isin(verdicts[:DETAILED_HITS], HITS))
    loci = np.full(combinations.shape, np.nan)
    loci[hits] = number_loci(study, combinations[hits], places.at(hits))
    return _by_place(locus=loci)


def _final_model(method: Statistic, models: pd.DataFrame, lowest_order: int) -> dict[str, Any] | None:
    # One order has no column for it, and a search keeps no ranks in the training sets.
    implied = {"order": lowest_order, "consistency": 0}
    models = models.assign(**{name: value for name, value in implied.items() if name not in models})
    position = method.final_model(models) if len(models) else None
    if position is None:
        return None
    row = models.iloc[position]
    snps = [row[f"snp{place + 1}"] for place in range(row["order"])]
    return {"order": int(row["order"]), "rank": int(row["rank"]), "snps": snps}


def _stack(tables: list[Columns]) -> pd.DataFrame:
    """One frame for all orders, in the column order of the highest."""
    frames = [pd.DataFrame(table, copy=False) for table in tables]
    if len(frames) == 1:
        return frames[0]
    dtypes = {name: dtype for frame in frames[::-1] for name, dtype in frame.dtypes.items()}
    stacked = pd.concat(frames, ignore_index=True)[list(dtypes)].infer_objects()
    # Whole numbers stay whole where a lower order leaves gaps.
    gapped = [name for name, dtype in dtypes.items() if dtype.kind == "i" and stacked[name].hasnans]
    return stacked.astype(dict.fromkeys(gapped, "Int64"))
