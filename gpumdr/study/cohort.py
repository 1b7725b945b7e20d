"""Who is analysed, with each sample's trait, covariates and stratum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.source import Indices, Source
from gpumdr.study import covariates, traits
from gpumdr.study.families import Pairs, sibships
from gpumdr.study.model import Families, Strata, Trait
from gpumdr.study.variables import Variables
from gpumdr.words import counted, some


def _refuse_polyploids(source: Source, rows: Indices) -> None:
    if source.polyploid is None or not (found := rows[source.polyploid[rows]]).size:
        return
    advice = "List them in a file for --remove" if len(found) < len(rows) else "Recode the calls as diploid"
    raise InputError(
        f"{source.name} has polyploid calls for {counted(len(found), 'sample')} "
        f"({some(source.samples.iid[found], 3)}), and a scan has room for three genotypes. {advice}."
    )


@dataclass(frozen=True, eq=False)
class Cohort:
    """The analysed samples."""

    rows: Indices
    """[sample]: its row in the input. A pseudo-control has its case's."""
    samples: pd.DataFrame
    trait: Trait
    covariates: pd.DataFrame
    strata: Strata | None
    families: Families | None
    pairs: Pairs | None = None

    @classmethod
    def of(cls, source: Source, variables: Variables, kept: Mask, options: StudyOptions, ledger: Ledger) -> Cohort:
        if options.matching:
            pairs = Pairs.find(source, variables, kept, options, ledger)
            _refuse_polyploids(source, pairs.rows)
            trait, design = pairs.trait_and_covariates(variables, ledger)
            return cls(pairs.rows, pairs.samples(source), trait, design, pairs.strata, pairs.families, pairs)
        strata, families = sibships(source, kept, ledger) if options.sibships else (None, None)
        rows, column = np.flatnonzero(kept), variables.trait_column
        ledger.require("samples", len(rows), 2, source.name)
        _refuse_polyploids(source, rows)
        trait = traits.select(variables.trait, rows, column)
        if named := variables.strata:
            strata = Strata(named.categories()[0][rows], f"strata of {named.name}", str(named))
        ledger.notes.append(traits.describe(trait, column))
        design = covariates.build_design(variables.covariates, rows, ledger)
        return cls(rows, source.samples.frame(rows), trait, design, strata, families)
