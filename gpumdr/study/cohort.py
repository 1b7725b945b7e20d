"""Who is analysed, with each sample's trait, covariates and stratum."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.source import Indices, Source
from gpumdr.study import covariates, traits
from gpumdr.study.model import Strata, Trait
from gpumdr.study.trios import Trios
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
    trios: Trios | None = None

    @classmethod
    def of(cls, source: Source, variables: Variables, kept: Mask, options: StudyOptions, ledger: Ledger) -> Cohort:
        samples, trait, column = source.samples, variables.trait, variables.trait_column
        trios = Trios.find(samples, kept, trait.outcome == 1, ledger) if options.trios else None
        rows = np.repeat(trios.children, 2) if trios else np.flatnonzero(kept)
        ledger.require("samples", len(rows), 2, source.name)
        _refuse_polyploids(source, rows)
        pedigree, strata = samples.frame(rows), None
        if trios:
            pedigree.loc[1::2, "iid"] += "_pseudo"
            trait = replace(trait, outcome=np.tile([1.0, 0.0], len(trios.children)))
            strata = Strata(np.arange(len(rows)) // 2, "case and pseudo-control pairs")
        else:
            trait = traits.select(trait, rows, column)
        if named := variables.strata:
            strata = Strata(named.categories()[0][rows], f"strata of {named.name}", str(named))
        ledger.notes.append(traits.describe(trait, column))
        return cls(rows, pedigree, trait, covariates.build_design(variables.covariates, rows, ledger), strata, trios)
