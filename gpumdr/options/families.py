"""Designs that compare relatives with each other."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import TRAIT
from gpumdr.options.parsing import Options, option


@dataclass(frozen=True, eq=False)
class FamilyOptions(Options):
    trios: bool = option(TRAIT, parse.flag, "Match children with pseudo-controls of untransmitted alleles.", False)
    sib_pairs: bool = option(TRAIT, parse.flag, "Match affected children with their unaffected siblings.", False)
    sibships: bool = option(TRAIT, parse.flag, "Scan the children alone, and permute within sibships.", False)

    def check(self) -> None:
        if self.sibships and self.matching:
            raise InputError(f"--sibships and {self.matching} are different designs. Drop one.")

    @property
    def matching(self) -> str | None:
        """An option that makes matched pairs, as messages name it."""
        return "--trios" if self.trios else "--sib-pairs" if self.sib_pairs else None


@dataclass(frozen=True, eq=False)
class SubgroupOption(Options):
    subgroup_name: str | None = option(TRAIT, parse.text, "Column of the children's subgroups, for MDR-Phenomics.")
