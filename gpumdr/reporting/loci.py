"""Hits grouped by their loci, so that linked SNPs count once."""

from __future__ import annotations

from typing import Any, NamedTuple

import pandas as pd

from gpumdr.results.tables import HITS, ResultTables

Row = dict[str, Any]


class Locus(NamedTuple):
    lead: str
    """The id of its SNP in the best model."""
    chromosome: str
    first: int
    last: int
    n_snps: int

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


def snp_locus(model: Row, place: int) -> Locus:
    position = int(model[f"pos{place}"])
    return Locus(model[f"snp{place}"], model[f"chr{place}"], position, position, 1)


def group_hits(result: ResultTables, order: int) -> list[Group]:
    """Groups with a `significant` model come first, and then the stronger."""
    models, places = result.models_of(order), range(1, order + 1)
    hits = rows_of(models[models["verdict"].isin(HITS) & models["locus1"].notna()])
    members: dict[int, dict[Locus, None]] = {}
    grouped: dict[tuple[int, ...], list[Row]] = {}
    for hit in hits:
        for place in places:
            members.setdefault(hit[f"locus{place}"], {})[snp_locus(hit, place)] = None
        grouped.setdefault(tuple(sorted(hit[f"locus{place}"] for place in places)), []).append(hit)
    loci = {number: _merged(list(snps)) for number, snps in members.items()}

    def precedence(model: Row) -> tuple[int, int]:
        return HITS.index(model["verdict"]), model["rank"]

    groups = []
    for group in grouped.values():
        best = min(group, key=precedence)
        groups.append(Group(tuple(loci[best[f"locus{place}"]] for place in places), best, len(group)))
    return sorted(groups, key=lambda group: precedence(group.best))


def _merged(snps: list[Locus]) -> Locus:
    positions = [snp.first for snp in snps if snp.first] or [0]
    return snps[0]._replace(first=min(positions), last=max(positions), n_snps=len(snps))
