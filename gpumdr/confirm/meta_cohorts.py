"""The cohorts of a meta-analysis: their pairs, with every effect turned to one set of alleles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumdr.confirm.alignment import doubt_about, look_reversed, readings_of
from gpumdr.errors import InputError
from gpumdr.results.tables import ResultTables

PAIR = ["snp1", "snp2"]


@dataclass(frozen=True, eq=False)
class Cohort:
    name: str
    summary: dict[str, Any]
    pairs: pd.DataFrame
    """The result's rows, indexed by their two ids in sorted order, with `beta` as the cohort wrote it."""
    snps: pd.DataFrame
    """By id: chr, pos, gene, allele, other_allele, the counted allele's frequency, levels, and repeated."""

    @classmethod
    def of(cls, name: str, result: ResultTables) -> Cohort:
        if 2 not in result.orders:
            raise InputError(f"{name} has no pairs, and a meta-analysis combines pairs. Scan it with --order 2.")
        if result.summary["options"].get("collapse"):
            raise InputError(
                f"{name} was scanned with --collapse, whose levels stand for other genotypes in each cohort. "
                "Scan it again without that option."
            )
        models = result.models_of(2).reset_index(drop=True)
        if "beta" not in models or not result.summary["orders"]["2"]["tests_interaction"]:
            raise InputError(
                f"{name} has no beta and se. Scan it again with this version of gpumdr and a test of interaction, "
                "such as --method regression."
            )
        cells = result.cells[result.cells["order"] == 2] if "order" in result.cells else result.cells
        places = pd.concat([_snps_at(place, models, cells, result.summary["factors"]) for place in (1, 2)])
        distinct = places.drop_duplicates(["id", "chr", "pos", "allele", "other_allele"])
        snps = distinct.assign(repeated=distinct["id"].duplicated(keep=False)).drop_duplicates("id").set_index("id")
        ids = np.sort(models[PAIR].to_numpy(object), axis=1)
        pairs = models.set_axis(pd.MultiIndex.from_arrays(list(ids.T), names=["first", "second"]))
        twice = pairs.index.duplicated()
        return cls(name, result.summary, pairs[~twice], snps)

    @property
    def is_cut(self) -> bool:
        """Whether it reports only its best pairs, so that a pair's presence or absence says how large it was."""
        return len(self.pairs) < self.summary["orders"]["2"]["combinations"] or not (
            self.summary["exhaustive"] or self.was_given_pairs
        )

    @property
    def was_given_pairs(self) -> bool:
        return self.summary["options"].get("pairs") is not None

    @property
    def n_searched(self) -> int:
        """The pairs from which its own could have been chosen."""
        if self.summary["exhaustive"] and not self.was_given_pairs:
            return self.summary["orders"]["2"]["combinations"]
        unlisted = sum(count for reason, count in self.summary["dropped"]["snps"].items() if "--pairs" in reason)
        return math.comb(self.summary["snps"] + unlisted + len(self.summary["factors"]), 2)

    @property
    def ignores_relatives(self) -> bool:
        """Its own p-values came from permuting within families, which does nothing for its standard errors."""
        summary, options = self.summary, self.summary["options"]
        by_design = any(map(options.get, ("strata", "trios", "sib_pairs")))
        return summary["grouping"] != "none" and not by_design and summary["null_model"]["kind"] != "polygenic"

    @property
    def measure(self) -> str:
        return self.summary["beta_measure"]


def _snps_at(place: int, models: pd.DataFrame, cells: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    facts = {name: models.get(f"{name}{place}") for name in ("chr", "pos", "gene", "allele", "other_allele")}
    n, doses = (cells[name].to_numpy(float).reshape(-1, 9) for name in ("n", f"dose{place}"))
    ids, levels = models[f"snp{place}"], np.full(len(models), None)
    # The last SNP's dose varies fastest among a model's cells.
    names = cells[f"genotype{place}"].to_numpy(object).reshape(-1, 9)[:, :: 3 ** (2 - place)][:, :3]
    for row in np.flatnonzero(ids.isin(factors)):
        levels[row] = tuple(name for name in names[row] if pd.notna(name))
        if levels[row][0].startswith("<= ") and levels[row][-1].startswith("> "):
            # Each cohort cuts an exposure into its own thirds, but beta is of the exposure as measured.
            levels[row] = ("as measured",)
    frequency = (n * doses).sum(axis=1) / np.maximum(2 * n.sum(axis=1), 1)
    return pd.DataFrame({"id": ids, **facts, "frequency": frequency, "levels": levels})


def check_cohorts(cohorts: list[Cohort]) -> None:
    for one, other in combinations(cohorts, 2):
        if one.measure != other.measure:
            raise InputError(
                f"The beta of {one.name} is a {one.measure}, and that of {other.name} a {other.measure}. "
                "Scan every cohort with the same kind of trait, --scale and --transform."
            )
        # The digest of a whole file proves nothing, since two cohorts may be different samples of it.
        shared = set(one.summary["fingerprints"].values()) & set(other.summary["fingerprints"].values())
        if any(digest.startswith("values:") for digest in shared):
            raise InputError(
                f"{one.name} and {other.name} scanned the same genotypes, so they are one cohort. Give only one."
            )
        ours, theirs = (pairs[["beta", "se", "n"]].dropna() for pairs in (one.pairs, other.pairs))
        ours, theirs = (its.abs().to_numpy(float) for its in ours.align(theirs, "inner", axis=0))
        if len(ours) and np.isclose(ours, theirs, rtol=1e-4, atol=0).all(axis=1).mean() > 0.5:
            raise InputError(
                f"{one.name} and {other.name} have the same estimates from as many samples, so they are one "
                "cohort. Give one result for each cohort: the later, if it was run again with --pairs."
            )


class Orientation(NamedTuple):
    status: str
    sign: float
    """What turns the cohort's effect to the reference's allele. NaN if the SNP cannot be used."""


def reference_snps(cohorts: list[Cohort]) -> pd.DataFrame:
    """Each SNP as the first cohort that has it wrote it, or the first in which its id is not shared."""
    snps = pd.concat([cohort.snps for cohort in cohorts]).sort_values("repeated", kind="stable")
    return snps[~snps.index.duplicated()]


def orient(cohort: Cohort, reference: pd.DataFrame) -> pd.DataFrame:
    """The `Orientation` of each of the cohort's SNPs, by id."""
    both = zip(reference.loc[cohort.snps.index].itertuples(), cohort.snps.itertuples(), strict=True)
    return pd.DataFrame([_orient(*each) for each in both], cohort.snps.index, Orientation._fields)


def _orient(ours: Any, theirs: Any) -> Orientation:
    if theirs.repeated:
        return Orientation("repeated", np.nan)
    if ours.levels or theirs.levels:
        readings = {ours.levels[::-1]: "swapped", ours.levels: "same"} if ours.levels else {}
        status, doubt = readings.get(theirs.levels), None
    else:
        alleles = ours.allele.upper(), ours.other_allele.upper()
        status = readings_of(alleles).get((theirs.allele.upper(), theirs.other_allele.upper()))
        doubt = doubt_about(alleles)
    if status is None:
        return Orientation("mismatched", np.nan)
    sign = -1.0 if status.endswith("swapped") else 1.0
    if doubt and look_reversed(ours.frequency, 0.5 + sign * (theirs.frequency - 0.5)):
        return Orientation("reversed", np.nan)
    return Orientation("ambiguous" if doubt else status, sign)
