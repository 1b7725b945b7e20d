"""What to read, and which samples and SNPs to keep."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    FILTERS,
    TRAIT,
    MemoryOption,
    StrataOption,
)
from gpumdr.options.families import FamilyOptions, SubgroupOption
from gpumdr.options.genes import GeneOptions
from gpumdr.options.null_model import CovariateKinds
from gpumdr.options.parsing import Options, option

ALL_TRAITS = "all"

_column_names = parse.Parser(
    lambda value: value if isinstance(value, str) else ",".join(parse.names.convert(value)),
    "NAME",
    "a column's name",
    parse.names.accepts,
)


@dataclass(frozen=True, eq=False)
class FormatOptions(Options):
    id_name: str | None = option(TRAIT, parse.text, "Column of sample ids in tables. Default: the one that matches.")
    sample: Path | None = option(TRAIT, parse.path, "The .sample file of a BGEN input. Default: beside it.")
    hard_calls: bool = option(TRAIT, parse.flag, "Use the calls of a .pgen or VCF, not its dosages.", False)
    marker_rows: bool = option(TRAIT, parse.flag, "The genotype table has a row for each marker.", False)
    missing_genotype: tuple[str, ...] = option(TRAIT, parse.names, "More codes of a missing call in a table.", ())
    keep_filtered: bool = option(FILTERS, parse.flag, "Scan VCF sites that fail FILTER.", False)
    keep_unplaced: bool = option(FILTERS, parse.flag, "Scan SNPs with a negative position, as unplaced.", False)


@dataclass(frozen=True, eq=False)
class TraitOptions(FamilyOptions, FormatOptions, CovariateKinds):
    pheno: Any = option(TRAIT, parse.path_or_data, "Trait file. Default: the input's own trait.")
    pheno_name: str | None = option(TRAIT, _column_names, "Column of the trait (for survival, the time).")
    event_name: str | None = option(TRAIT, parse.text, "Column of the event, for a survival trait.")
    trait: str | None = option(
        TRAIT, parse.choice("binary", "continuous", "survival", "ordinal"), "Trait type. Default: inferred."
    )
    one: bool = option(TRAIT, parse.flag, "The trait codes controls as 0 and cases as 1.", False, name="1")
    case: str | None = option(TRAIT, parse.text, "The trait value that marks a case.")
    missing_phenotype: tuple[str, ...] = option(
        TRAIT, parse.names, "Codes of a missing trait or covariate, or 'none'. Default: -9.", ()
    )
    repeats: str | None = option(TRAIT, parse.choice("mean"), "Average a sample's several trait rows.")
    covar: Any = option(TRAIT, parse.path_or_data, "Covariate file.")
    covar_name: tuple[str, ...] = option(TRAIT, parse.names, "Covariate columns. Default: all.", ())
    env_name: tuple[str, ...] = option(TRAIT, parse.names, "Factors or exposures to combine with SNPs.", ())


@dataclass(frozen=True, eq=False)
class FilterOptions(Options):
    keep: Path | None = option(FILTERS, parse.path, "Keep only the listed samples.")
    remove: Path | None = option(FILTERS, parse.path, "Drop the listed samples.")
    extract: Path | tuple[str, ...] | None = option(
        FILTERS, parse.file_or_ids, "Keep only these SNPs, genes or ranges."
    )
    exclude: Path | tuple[str, ...] | None = option(FILTERS, parse.file_or_ids, "Drop these SNPs, genes or ranges.")
    chr: tuple[str, ...] = option(FILTERS, parse.names, "Chromosomes, as 1-4,X. Default: autosomes.", ())
    autosome_num: int | None = option(FILTERS, parse.integer(1), "Autosomes of the species, 22 for humans.")
    autosomes: tuple[str, ...] = option(FILTERS, parse.names, "Scan these as autosomes too, as Z,W.", ())
    maf: float | None = option(FILTERS, parse.number(0, 0.5), "Least minor allele frequency.")
    geno: float | None = option(FILTERS, parse.number(0, 1), "Largest missing share of a SNP.")
    mind: float | None = option(FILTERS, parse.number(0, 1), "Largest missing share of a sample.")
    hwe: float | None = option(FILTERS, parse.number(0, 1), "Least Hardy-Weinberg p-value (in controls).")
    prune_r2: float | None = option(FILTERS, parse.number(0, 1), "Thin nearby SNPs above this r².")
    with_: Path | tuple[str, ...] | None = option(
        FILTERS, parse.file_or_ids, "Only combinations that hold a listed SNP.", name="with"
    )
    against: Path | tuple[str, ...] | None = option(
        FILTERS, parse.file_or_ids, "Only pairs of one SNP from this list and one from --with."
    )

    def check(self) -> None:
        if self.against is not None and self.with_ is None:
            raise InputError("--against pairs its SNPs with those of --with. Give both lists, or --with alone.")


@dataclass(frozen=True, eq=False)
class ReadingOptions(SubgroupOption, TraitOptions, FilterOptions, StrataOption):
    """They shape a study while it is read, so a ready-made study refuses them."""


@dataclass(frozen=True, eq=False)
class StudyOptions(ReadingOptions, GeneOptions, MemoryOption):
    """All that loading a study needs."""

    @property
    def listed_traits(self) -> tuple[str, ...]:
        return parse.names.convert(self.pheno_name or ())

    @property
    def named_columns(self) -> list[str]:
        """Every name that may stand for a column of a table."""
        single = [self.pheno_name, self.event_name, self.strata, self.subgroup_name]
        lists = [*self.listed_traits, *self.covar_name, *self.covar_cat, *self.covar_linear, *self.env_name]
        return [name for name in (*single, *lists) if name]
