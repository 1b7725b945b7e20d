"""Hits grouped into findings, so that linked SNPs and shadows count once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import pandas as pd

from gpumdr.options.common import MAX_ORDER
from gpumdr.results.tables import HITS, ResultTables

Row = dict[str, Any]


class Locus(NamedTuple):
    lead: str
    """The id of its SNP in the best model."""
    chromosome: str
    first: int
    last: int
    n_snps: int
    gene: str | None = None
    """Of the lead, or of the best SNP that has one."""

    @property
    def name(self) -> str:
        return self.gene or self.lead

    @property
    def place(self) -> str:
        """Such as `chr4: 78.1–82.5 Mb`, as far as it is known."""
        if self.chromosome == "0":
            return ""
        name = f"chr{self.chromosome}" if len(self.chromosome) <= 2 else self.chromosome
        ends = dict.fromkeys(f"{position / 1e6:.1f}" for position in (self.first, self.last))
        return f"{name}: {'–'.join(ends)} Mb" if self.first else name


class Group(NamedTuple):
    loci: tuple[Locus, ...]
    """In the order of `best`'s SNPs."""
    best: Row
    """Its first `significant` model, or else its first."""
    n_models: int


def rows_of(models: pd.DataFrame) -> list[Row]:
    """Plain values, with None for a missing one."""
    return models.astype(object).where(models.notna(), None).to_dict("records")


def snp_ids(model: Row) -> list[str]:
    return [name for place in range(1, MAX_ORDER + 1) if (name := model.get(f"snp{place}")) is not None]


def snp_locus(model: Row, place: int) -> Locus:
    position = int(model[f"pos{place}"])
    return Locus(model[f"snp{place}"], model[f"chr{place}"], position, position, 1, model.get(f"gene{place}"))


def group_hits(result: ResultTables, order: int) -> list[Group]:
    """Groups with a `significant` model come first, and then the stronger."""
    models, places = result.models_of(order), range(1, order + 1)
    hits = rows_of(models[models["verdict"].isin(HITS) & models["locus1"].notna()])
    members: dict[int, dict[Locus, None]] = {}
    grouped: dict[Hashable, list[Row]] = {}
    for hit in hits:
        for place in places:
            members.setdefault(hit[f"locus{place}"], {})[snp_locus(hit, place)] = None
        its_loci = tuple(sorted(hit[f"locus{place}"] for place in places))
        grouped.setdefault(hit.get("finding") or its_loci, []).append(hit)
    loci = {number: _merged(list(snps)) for number, snps in members.items()}

    def precedence(model: Row) -> tuple[int, int]:
        return HITS.index(model["verdict"]), model["rank"]

    groups = []
    for group in grouped.values():
        best = min(group, key=precedence)
        groups.append(Group(tuple(loci[best[f"locus{place}"]] for place in places), best, len(group)))
    return sorted(groups, key=lambda group: precedence(group.best))


def confirmed(groups: list[Group]) -> list[Group]:
    return [group for group in groups if group.best["verdict"] == "significant"]


def network_links(result: ResultTables, order: int) -> list[Group]:
    """The confirmed findings; or with `--aggregate`, the models of the risk score."""
    models = result.models_of(order)
    if "in_risk_score" not in models:
        return confirmed(group_hits(result, order))
    chosen = rows_of(models[models["in_risk_score"] == 1])
    return [Group(tuple(snp_locus(model, place + 1) for place in range(order)), model, 1) for model in chosen]


def _merged(snps: list[Locus]) -> Locus:
    positions = [snp.first for snp in snps if snp.first] or [0]
    gene = next((snp.gene for snp in snps if snp.gene), None)
    return snps[0]._replace(first=min(positions), last=max(positions), n_snps=len(snps), gene=gene)
