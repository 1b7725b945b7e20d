"""Who is analysed: each sample's trait, covariates and factors, and the filters on samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.columns import Column, to_number
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import FEMALE, MALE
from gpumdr.readers.sheets import Sheet, expand_ranges, find_column, load_sheet
from gpumdr.readers.source import Indices, Source
from gpumdr.study import covariates, traits
from gpumdr.study.model import Strata, Trait
from gpumdr.study.trios import Trios


@dataclass(frozen=True, eq=False)
class Variables:
    """The columns that the options ask for, over every sample of the input."""

    trait_column: Column
    trait: Trait
    covariates: list[Column]
    factors: list[Column]
    strata: Column | None

    @classmethod
    def read(cls, source: Source, options: StudyOptions, ledger: Ledger) -> Variables:
        stratum = options.strata if options.strata != "none" else None
        names = [options.pheno_name, options.event_name, stratum, *options.covar_name, *options.env_name]
        wanted = [name for name in names if name]

        def sheet(option: str, is_named: bool) -> list[Sheet]:
            if (given := getattr(options, option)) is None:
                return []
            return [load_sheet(given, option, wanted if is_named else None, source.samples, source.index, ledger)]

        trait_sheets = [*sheet("pheno", options.pheno_name is not None), source.sheet]
        covariate_sheets = sheet("covar", bool(options.covar_name))
        sheets = [*covariate_sheets, *trait_sheets]

        def find(name: str, option: str) -> Column:
            # As in PLINK the trait's missing code holds here too, except 0, which most covariates need.
            is_zero = to_number(options.missing_phenotype or "") == 0
            return find_column(name, option, sheets, None if is_zero else options.missing_phenotype)

        column = traits.find_trait(trait_sheets, options)
        covariate_names = list(options.covar_name) or [name for s in covariate_sheets for name in s.names]
        for each in sheets:
            covariate_names = expand_ranges(covariate_names, each.names)
        if column.name in options.env_name:
            raise InputError(f"--env-name names {column.name!r}, which is the trait. Name another column.")
        return cls(
            column,
            traits.read_trait(column, [*trait_sheets, *covariate_sheets], options),
            [find(name, "--covar-name") for name in covariate_names],
            [find(name, "--env-name") for name in dict.fromkeys(options.env_name)],
            find(stratum, "--strata") if stratum else None,
        )

    def with_sex(self, source: Source, ledger: Ledger) -> Variables:
        """Add the covariate that a scan of X or Y needs."""
        sex = source.samples.sex
        coding = "On X and Y, males count as 0 or 2 copies"
        if sex.any():
            ledger.notes.append(f"{coding}, their heterozygous calls are missing, and sex is a covariate.")
            male = np.select([sex == MALE, sex == FEMALE], [1.0, 0.0], np.nan)
            return replace(self, covariates=[*self.covariates, Column("male", source.samples.origin, male)])
        if not any(column.name.lower() in ("sex", "gender") for column in self.covariates):
            raise InputError(
                f"Scanning X or Y needs each sample's sex, which {source.samples.origin} does not give. "
                "Add a covariate named 'sex', or leave them out of --chr. For autosomes, set --autosome-num."
            )
        ledger.notes.append(f"{coding} where their calls are haploid or homozygous, and sex is a covariate.")
        return self

    def drop_incomplete(self, kept: Mask, ledger: Ledger) -> None:
        def drop_absent(column: Column) -> None:
            if column.absent is not None:
                ledger.drop("samples", kept, column.absent, f"not in {column.origin}")

        drop_absent(self.trait_column)
        ledger.drop("samples", kept, np.isnan(self.trait.outcome), "without a trait")
        for column in [*self.covariates, *filter(None, [self.strata])]:
            drop_absent(column)
            ledger.drop("samples", kept, column.missing, f"without {column.name!r}")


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
