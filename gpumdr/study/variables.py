"""The trait, covariates, factors and strata that the options ask for, over every sample of the input."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from gpumdr.errors import InputError
from gpumdr.options.null_model import CovariateKinds
from gpumdr.options.study import ALL_TRAITS, StudyOptions
from gpumdr.readers.columns import Column, spelled_as, to_number
from gpumdr.readers.ids import plain
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import FEMALE, MALE
from gpumdr.readers.sheets import Sheet, expand_ranges, find_column, meant
from gpumdr.readers.source import Source
from gpumdr.readers.text import MAX_TITLE_LINES, read_lines
from gpumdr.readers.trait_files import SheetReader
from gpumdr.study import repeats, traits
from gpumdr.study.covariates import as_declared
from gpumdr.study.missing_codes import check_codes
from gpumdr.study.model import Trait


@dataclass(frozen=True, eq=False)
class Sheets:
    """Where columns are looked for. They are read once, however many traits are scanned."""

    pheno: Sheet | None
    covar: Sheet | None
    own: Sheet

    @classmethod
    def read(cls, source: Source, options: StudyOptions, ledger: Ledger) -> Sheets:
        reader, wanted = SheetReader(source.samples, source.index, options.id_name, ledger), options.named_columns
        pheno = covar = None
        if options.pheno is not None:
            pheno = reader.load(options.pheno, "pheno", wanted, options.pheno_name not in (None, ALL_TRAITS))
            if pheno.owners is not None and not options.repeats:
                repeats.refuse(pheno, source.samples, holds_trait=True)
        elif options.repeats:
            raise InputError("--repeats averages the rows of a trait file. Give one with --pheno.")
        one_file = (
            isinstance(options.covar, Path) and isinstance(options.pheno, Path) and options.covar == options.pheno
        )
        if options.covar is not None and not (one_file and options.covar_name):
            covar = reader.load(options.covar, "covar", wanted, bool(options.covar_name))
            if covar.owners is not None:
                repeats.refuse(covar, source.samples, holds_trait=False)
        headers = [name for sheet in (pheno, covar, source.sheet) if sheet for name in sheet.header]
        if options.id_name and not meant([options.id_name], headers):
            lists = (islice(read_lines(path), MAX_TITLE_LINES + 1) for path in (options.keep, options.remove) if path)
            if not any(plain(options.id_name) in plain(line) for lines in lists for _, line in lines):
                raise InputError(f"--id-name names {options.id_name!r}, but no table has such a column.")
        return cls(pheno, covar, source.sheet)

    def trait_names(self, options: StudyOptions) -> list[str]:
        """What `--pheno-name` stands for. A column of that very name comes before a list, or `all`."""
        sheet, given = self.pheno or self.own, options.pheno_name
        if given is None or spelled_as(given, sheet.data):
            return [given] if given else []
        if given != ALL_TRAITS:
            return [spelled_as(name, sheet.data) or name for name in expand_ranges(options.listed_traits, sheet.names)]
        if not (names := traits.unused_columns(sheet, options)):
            raise InputError(f"--pheno-name all finds no trait in {sheet.origin}. List the traits' columns instead.")
        return names


@dataclass(frozen=True, eq=False)
class Variables:
    trait_column: Column
    trait: Trait
    covariates: list[Column]
    factors: list[Column]
    strata: Column | None
    subgroup: Column | None = None

    @classmethod
    def of(cls, sheets: Sheets, chosen: Mask, options: StudyOptions, ledger: Ledger) -> Variables:
        """Where rows are averaged, only those of the `chosen` samples count."""
        several = sheets.pheno and sheets.pheno.owners is not None and repeats.Measurements(sheets.pheno, chosen)
        trait_sheets = [sheet for sheet in (several.sheet if several else sheets.pheno, sheets.own) if sheet]
        covariate_sheets = [sheets.covar] if sheets.covar else []
        # As in PLINK the trait's missing codes hold here too, except 0, which most covariates need.
        codes = tuple(code for code in options.missing_phenotype if to_number(code) != 0)

        def find(name: str, option: str) -> Column:
            return find_column(name, option, [*covariate_sheets, *trait_sheets], codes)

        column = traits.find_trait(trait_sheets, options)
        names = list(options.covar_name) or [name for sheet in covariate_sheets for name in sheet.names]
        for sheet in (*covariate_sheets, *trait_sheets):
            names = expand_ranges(names, sheet.names)
        found = {(each.origin, each.name): each for each in (find(name, "--covar-name") for name in names)}
        categories = [find(name, "--covar-cat") for name in options.covar_cat]
        lines = [find(name, "--covar-linear") for name in options.covar_linear]
        factors = [find(name, "--env-name") for name in dict.fromkeys(options.env_name)]
        # Of a factor, --covar-cat says only that its numbers are levels.
        added = (each for each in categories if all(each.name != factor.name for factor in factors))
        found |= {(each.origin, each.name): each for each in (*added, *lines)}
        declared = CovariateKinds(tuple(each.name for each in categories), tuple(each.name for each in lines))
        covariates = [as_declared(each, declared) for each in found.values()]
        factors = [as_declared(each, declared) for each in factors]
        strata = find(options.strata, "--strata") if options.strata not in (None, "none") else None
        subgroup = find(options.subgroup_name, "--subgroup-name") if options.subgroup_name else None
        if any(factor.name == column.name for factor in factors):
            raise InputError(f"--env-name names {column.name!r}, which is the trait. Name another column.")

        trait = traits.read_trait(column, [*trait_sheets, *covariate_sheets], options)
        measured = [column] if traits.may_hide_codes(trait) else []
        check_codes([*measured, *covariates, *factors], len(measured), options.missing_phenotype)
        if several:
            if trait.kind != "continuous":
                raise InputError(
                    f"--repeats mean needs a continuous trait, but the {column} is {trait.kind}. Keep one row for "
                    "each sample, or pass --trait continuous to scan the means of its numbers."
                )
            column, covariates = several.average(column, covariates, declared.covar_linear, ledger)
            trait = replace(trait, outcome=column.numbers())
            factors, strata = [several.by_sample(each) for each in factors], strata and several.by_sample(strata)
            subgroup = subgroup and several.by_sample(subgroup)
        return cls(column, trait, covariates, factors, strata, subgroup)

    def with_sex(self, source: Source, birds: bool, ledger: Ledger) -> Variables:
        """Add the covariate that a scan of sex chromosomes needs."""
        sex = source.samples.sex
        names, haploid = ("Z and W", "females") if birds else ("X and Y", "males")
        coding = f"On {names}, {haploid} count as 0 or 2 copies"
        if sex.any():
            ledger.notes.append(f"{coding}, their heterozygous calls are missing, and sex is a covariate.")
            male = np.select([sex == MALE, sex == FEMALE], [1.0, 0.0], np.nan)
            return replace(self, covariates=[*self.covariates, Column("male", source.samples.origin, male)])
        if not any(column.name.lower() in ("sex", "gender") for column in self.covariates):
            raise InputError(
                f"Scanning {names} needs each sample's sex, which {source.samples.origin} does not give. "
                "Add a covariate named 'sex', or leave them out of --chr."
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
