"""Find a discovery's SNPs in a second study, and say which genotype there is which."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.study.chromosomes import NOT_AUTOSOMES
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study

CLEARLY_MINOR = 0.4
"""An allele below this frequency in one study and as far above a half in the other may be two alleles."""

_COMPLEMENT = str.maketrans("ACGT", "TGCA")


@dataclass(frozen=True)
class Discovered:
    """A SNP or factor as the discovery reported it."""

    id: str
    chromosome: str
    alleles: tuple[str, str] | None
    """The counted one and the other. None for a factor."""
    genotypes: tuple[str | None, ...]
    """The names of doses 0, 1 and 2."""
    frequency: float = field(compare=False)
    """Of the counted allele, in one model's complete cases."""


class Aligned(NamedTuple):
    status: str
    note: str | None = None
    row: int | None = None
    """In the second study. None if the SNP cannot be used."""
    to_discovery: tuple[int, ...] = (0, 1, 2)
    """The discovery's dose for each dose of the second study."""

    def doses(self, study: Study) -> NDArray[np.uint8]:
        assert self.row is not None
        return np.array([*self.to_discovery, MISSING], np.uint8)[study.genotypes.doses(self.row)]


def align(discovered: Collection[Discovered], study: Study) -> dict[Discovered, Aligned]:
    named = study.snps.reset_index(drop=True)
    by_id = dict(iter(named[named["id"].isin([snp.id for snp in discovered])].groupby("id")))
    return {
        snp: (_align_snp if snp.alleles else _align_factor)(snp, by_id.get(snp.id, named[:0]), study)
        for snp in discovered
    }


def _align_factor(factor: Discovered, candidates: pd.DataFrame, study: Study) -> Aligned:
    candidates = candidates[candidates["labels"].notna()]
    if candidates.empty:
        return Aligned("absent", f"{factor.id} is a factor: name its column with --env-name.")
    labels = [*candidates["labels"].iloc[0], None, None][:3]
    known: dict[str | None, int] = {name: dose for dose, name in enumerate(factor.genotypes) if name}
    if sum(label in known for label in labels) < 2:
        ours, theirs = (", ".join(filter(None, names)) for names in (known, labels))
        return Aligned("mismatched", f"{factor.id} has levels {theirs}, but had {ours}.")
    new = [label for label in labels if label and label not in known]
    note = f"Samples at the new level {new[0]} of {factor.id} are left out." if new else None
    return Aligned("same", note, candidates.index[0], tuple(known.get(label, MISSING) for label in labels))


def _other_strand(alleles: tuple[str, ...]) -> tuple[str, ...] | None:
    """Only for single bases: the other strand's insertion or deletion is anchored on a different base."""
    single = all(allele in ("A", "C", "G", "T") for allele in alleles)
    return tuple(allele.translate(_COMPLEMENT) for allele in alleles) if single else None


def readings_of(alleles: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    """The alignment of each way in which another study may write these upper-case alleles."""
    flipped = _other_strand(alleles)
    # Later entries win, so that an A/T or C/G SNP is taken by name.
    readings = {flipped: "flipped", flipped[::-1]: "flipped_swapped"} if flipped else {}
    return readings | {alleles: "same", alleles[::-1]: "swapped"}


def doubt_about(alleles: tuple[str, ...]) -> str | None:
    """Why these names cannot prove an orientation."""
    if _other_strand(alleles) == alleles[::-1]:
        return f"is strand-ambiguous ({'/'.join(alleles)})"
    return None if any(map(str.isalpha, "".join(alleles))) else "has no allele names"


def look_reversed(frequency: float, other: float) -> bool:
    return min(frequency, other) < CLEARLY_MINOR and max(frequency, other) > 1 - CLEARLY_MINOR


def _align_snp(snp: Discovered, candidates: pd.DataFrame, study: Study) -> Aligned:
    assert snp.alleles
    candidates = candidates[candidates["labels"].isna()]
    if candidates.empty:
        advice = f" List {snp.chromosome} in --chr." if snp.chromosome in NOT_AUTOSOMES else ""
        return Aligned("absent", f"{snp.id} is absent, does not vary, or was filtered out.{advice}")
    ours = tuple(allele.upper() for allele in snp.alleles)
    readings = readings_of(ours)
    theirs = {row: (one.upper(), zero.upper()) for row, one, zero in candidates[["allele1", "allele0"]].itertuples()}
    matches = [row for row in theirs if theirs[row] in readings]
    if not matches:
        found = "/".join(next(iter(theirs.values())))
        return Aligned("mismatched", f"{snp.id} has alleles {found}, but had {'/'.join(ours)}.")
    if len(matches) > 1:
        return Aligned("repeated", f"{len(matches)} SNPs are named {snp.id}.")
    status = readings[theirs[matches[0]]]
    aligned = Aligned(status, None, matches[0], (2, 1, 0) if status.endswith("swapped") else (0, 1, 2))
    doubt = doubt_about(ours)
    return _check_frequency(snp, aligned, f"{snp.id} {doubt}", study) if doubt else aligned


def _check_frequency(snp: Discovered, aligned: Aligned, doubt: str, study: Study) -> Aligned:
    """Where names cannot prove the orientation, trust them unless the frequencies say otherwise."""
    doses = aligned.doses(study)
    frequency = float(doses[doses != MISSING].mean() / 2)
    facts = f"{doubt}; its counted allele has frequency {frequency:.2f}, and had {snp.frequency:.2f}."
    if look_reversed(frequency, snp.frequency):
        return Aligned("reversed", f"{facts} Flip it in the second study.")
    return aligned._replace(status="ambiguous", note=f"{facts} It is taken as written.")
