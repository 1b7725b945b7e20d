"""Combine several cohorts' estimates of each pair's dose x dose term, weighted by their inverse variances."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.atomic import exclusively, replacing
from gpumdr.confirm.linkage import CORRELATED, NEARBY
from gpumdr.confirm.meta_cohorts import PAIR, Cohort, check_cohorts, orient, reference_snps
from gpumdr.errors import InputError
from gpumdr.options.meta import MetaOptions
from gpumdr.options.parsing import recorded
from gpumdr.results import files
from gpumdr.results.tables import FORMAT_VERSION, ResultTables
from gpumdr.results.tsv import write_tsv
from gpumdr.tables.tails import chi2_minus_log10_p
from gpumdr.version import __version__

SUFFIXES = (".tsv", ".pairs.txt", ".json")
VERDICTS = ("significant", "linked", "unconfirmed", "not_significant", "incomplete")


@dataclass(frozen=True, eq=False)
class MetaAnalysis:
    """The output files, in memory. docs/meta-analysis.md describes every column and key."""

    models: pd.DataFrame
    summary: dict[str, Any]

    @property
    def pairs(self) -> pd.DataFrame:
        """Every pair that any cohort reports: the list for `--pairs`."""
        return self.models[["rank", *PAIR]]


def meta_analyse(results: Sequence[ResultTables | str | Path], options: MetaOptions) -> MetaAnalysis:
    if len(results) < 2:
        raise InputError("A meta-analysis needs the results of at least two cohorts.")
    prefixes = [None if isinstance(each, ResultTables) else files.result_prefix(each) for each in results]
    if options.out:
        _check_destination(options.out, options.force, [prefix for prefix in prefixes if prefix])
    cohorts = [
        Cohort.of(prefix or f"result {number}", each if isinstance(each, ResultTables) else files.load(each))
        for number, (prefix, each) in enumerate(zip(prefixes, results, strict=True), 1)
    ]
    check_cohorts(cohorts)
    reference = reference_snps(cohorts)
    orientations = [orient(cohort, reference) for cohort in cohorts]
    pairs = pd.concat([cohort.pairs[PAIR] for cohort in cohorts])
    pairs = pairs[~pairs.index.duplicated()]
    n_tests = _n_tests(cohorts, pairs.index, options.tests)
    models = _table(cohorts, pairs, reference, orientations, n_tests, options.alpha)
    summary = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "options": recorded(options),
        "cohorts": [_record(*each, len(pairs)) for each in zip(cohorts, prefixes, orientations, strict=True)],
        "beta_measure": cohorts[0].measure,
        "tests": n_tests,
        "alpha": options.alpha,
        "verdicts": {verdict: int(np.sum(models["verdict"] == verdict)) for verdict in VERDICTS},
    }
    meta = MetaAnalysis(models, summary)
    if options.out:
        targets = files.output_paths(options.out, SUFFIXES)
        with exclusively(options.out, targets), replacing(*targets) as (table, listed, record):
            write_tsv(models, table)
            write_tsv(meta.pairs, listed)
            record.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return meta


def _check_destination(out: Path, force: bool, prefixes: list[str]) -> None:
    if Path(f"{out}.cells.tsv").exists():
        raise InputError(f"--out {out} would overwrite a scan, which a meta-analysis never does. Choose another --out.")
    files.check_destination(out, force, [path for prefix in prefixes for path in files.output_paths(prefix)], SUFFIXES)


def _n_tests(cohorts: list[Cohort], pairs: pd.Index, given: int | None) -> int:
    """A list that came from the cohorts' own best pairs stands for their whole search, however short it is."""
    if given is not None:
        if given < len(pairs):
            raise InputError(f"--tests is {given:,}, but the cohorts report {len(pairs):,} pairs. Give at least that.")
        return given
    searching = [cohort for cohort in cohorts if not cohort.was_given_pairs]
    explained = searching and np.any([pairs.isin(cohort.pairs.index) for cohort in searching], axis=0).all()
    return max(len(pairs), *(cohort.n_searched for cohort in (searching if explained else cohorts)))


def pooled(beta: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of [pair, cohort] estimates, and its standard error. A NaN is left out."""
    weights = np.where(np.isnan(beta), 0, se**-2.0)
    total = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
    return np.nansum(weights * beta, axis=1) / total, total**-0.5


def combine(beta: Floats, se: Floats) -> dict[str, Floats]:
    """Fixed effects, Cochran's Q, Higgins and Thompson's I², and DerSimonian and Laird's random effects."""
    mean, error = pooled(beta, se)
    weights, df = np.where(np.isnan(beta), 0, se**-2.0), np.isfinite(beta).sum(axis=1) - 1
    q = np.where(df > 0, np.nansum(weights * (beta - mean[:, None]) ** 2, axis=1), np.nan)
    excess = np.maximum(q - df, 0)
    between = excess / np.where(df > 0, error**-2 - (weights**2).sum(axis=1) * error**2, np.nan)
    random = pooled(np.where(df[:, None] > 0, beta, np.nan), np.sqrt(se**2 + between[:, None]))
    return {
        "beta": mean,
        "se": error,
        "minus_log10_p": np.where(np.isnan(mean), np.nan, chi2_minus_log10_p(np.nan_to_num(mean / error) ** 2, 1)),
        "i2": excess / np.maximum(q, 1),
        "p_heterogeneity": np.where(df > 0, 10 ** -chi2_minus_log10_p(np.nan_to_num(q), np.maximum(df, 0)), np.nan),
        **dict(zip(("beta_random", "se_random"), random, strict=True)),
    }


def _table(
    cohorts: list[Cohort],
    pairs: pd.DataFrame,
    reference: pd.DataFrame,
    orientations: list[pd.DataFrame],
    n_tests: int,
    alpha: float,
) -> pd.DataFrame:
    rows = [cohort.pairs.reindex(pairs.index) for cohort in cohorts]

    def by_cohort(column: str, kind: type = float) -> NDArray:
        return np.column_stack([its[column].to_numpy(kind, na_value=np.nan) for its in rows])

    signs = [its["sign"].reindex(pairs[snp]).to_numpy(float) for snp in PAIR for its in orientations]
    beta, se = by_cohort("beta") * np.reshape(signs, (2, len(cohorts), -1)).prod(axis=0).T, by_cohort("se")
    usable, reported = np.isfinite(beta) & np.isfinite(se) & (se > 0), np.isfinite(by_cohort("rank"))
    beta, se = np.where(usable, beta, np.nan), np.where(usable, se, np.nan)
    cut = np.array([cohort.is_cut for cohort in cohorts])
    # A cohort that tested a pair and left it out found it small, so the others alone would overstate it.
    complete = ~(cut & ~reported).any(axis=1) & (usable.sum(axis=1) > 1)
    combined = combine(np.where(complete[:, None], beta, np.nan), se)
    unselected = pooled(np.where(complete[:, None] & cut.any() & ~cut, beta, np.nan), se)
    p_adjusted = np.minimum(10 ** np.maximum(np.log10(float(n_tests)) - combined["minus_log10_p"], -300), 1)

    one, other = (reference.loc[pairs[snp]].reset_index(drop=True) for snp in PAIR)
    placed = (one["chr"] == other["chr"]) & (one["chr"] != "0") & (one["pos"] > 0) & (other["pos"] > 0)
    nearby = (placed & ((one["pos"] - other["pos"]).abs() <= NEARBY)).to_numpy(bool)
    verdicts = by_cohort("verdict", object)
    linked = nearby | (by_cohort("r2") > CORRELATED).any(axis=1)
    doubted = (verdicts == "unconfirmed") | (usable & [cohort.ignores_relatives for cohort in cohorts])
    reasons = [~complete, p_adjusted > alpha, doubted.any(axis=1), linked]
    names = np.array([cohort.name for cohort in cohorts], object)
    facts = ["chr", "pos", "allele", "other_allele", *["gene"] * bool(reference["gene"].notna().any())]
    table = pd.DataFrame(
        {
            **{snp: pairs[snp].to_numpy() for snp in PAIR},
            **{name: combined.pop(name) for name in ("beta", "se", "minus_log10_p")},
            "p_adjusted": p_adjusted,
            "studies": usable.sum(axis=1),
            "i2": combined.pop("i2"),
            "verdict": np.select(reasons, ["incomplete", "not_significant", "unconfirmed", "linked"], "significant"),
            "n": np.where(usable, by_cohort("n"), 0).sum(axis=1).astype(np.int64),
            "direction": list(map("".join, np.select([beta > 0, beta < 0, beta == 0], list("pn0"), "?"))),
            **combined,
            **dict(zip(("beta_unselected", "se_unselected"), unselected, strict=True)),
            **{f"{fact}{place}": snps[fact] for place, snps in ((1, one), (2, other)) for fact in facts},
            **{
                f"study{index + 1}_{name}": values[:, index]
                for index in range(len(cohorts))
                for name, values in (("beta", beta), ("se", se))
            },
            "lacking": [", ".join(names[absent]) or None for absent in ~reported],
        }
    )
    table = table.sort_values(["minus_log10_p", "studies"], ascending=False, kind="stable", ignore_index=True)
    table.insert(0, "rank", table.index + 1)
    return table


def _record(cohort: Cohort, prefix: str | None, orientation: pd.DataFrame, n_pairs: int) -> dict[str, Any]:
    changed = orientation[orientation["status"] != "same"]
    return {
        "name": cohort.name,
        "prefix": prefix,
        "trait": cohort.summary["trait"]["name"],
        "samples": cohort.summary["samples"],
        "pairs": len(cohort.pairs),
        "cut": cohort.is_cut,
        "ignores_relatives": cohort.ignores_relatives,
        "lacks": n_pairs - len(cohort.pairs),
        "alignment": {status: its.index.tolist() for status, its in changed.groupby("status")},
        "fingerprints": cohort.summary["fingerprints"],
    }
