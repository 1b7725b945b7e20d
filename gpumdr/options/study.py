"""What to read, and which samples and SNPs to keep."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    FILTERS,
    TRAIT,
    MemoryOption,
    StrataOption,
)
from gpumdr.options.parsing import Options, option


@dataclass(frozen=True, eq=False)
class TraitOptions(Options):
    pheno: Any = option(TRAIT, parse.path_or_data, "Trait file. Default: the input's own trait.")
    pheno_name: str | None = option(TRAIT, parse.text, "Column of the trait (for survival, the time).")
    event_name: str | None = option(TRAIT, parse.text, "Column of the event, for a survival trait.")
    trait: str | None = option(
        TRAIT, parse.choice("binary", "continuous", "survival", "ordinal"), "Trait type. Default: inferred."
    )
    one: bool = option(TRAIT, parse.flag, "The trait codes controls as 0 and cases as 1.", False, name="1")
    case: str | None = option(TRAIT, parse.text, "The trait value that marks a case.")
    missing_phenotype: str | None = option(TRAIT, parse.text, "Code of a missing trait. Default: -9.")
    covar: Any = option(TRAIT, parse.path_or_data, "Covariate file.")
    covar_name: tuple[str, ...] = option(TRAIT, parse.names, "Covariate columns. Default: all.", ())
    env_name: tuple[str, ...] = option(TRAIT, parse.names, "Discrete factors to combine with SNPs.", ())
    trios: bool = option(TRAIT, parse.flag, "Match affected children with pseudo-controls.", False)


@dataclass(frozen=True, eq=False)
class FilterOptions(Options):
    keep: Path | None = option(FILTERS, parse.path, "Keep only the listed samples.")
    remove: Path | None = option(FILTERS, parse.path, "Drop the listed samples.")
    extract: Path | tuple[str, ...] | None = option(FILTERS, parse.file_or_ids, "Keep only the listed SNPs.")
    exclude: Path | tuple[str, ...] | None = option(FILTERS, parse.file_or_ids, "Drop the listed SNPs.")
    chr: tuple[str, ...] = option(FILTERS, parse.names, "Chromosomes, as 1-4,X. Default: autosomes.", ())
    autosome_num: int | None = option(FILTERS, parse.integer(1), "Autosomes of the species. Default: 22.")
    maf: float | None = option(FILTERS, parse.number(0, 0.5), "Least minor allele frequency.")
    geno: float | None = option(FILTERS, parse.number(0, 1), "Largest missing share of a SNP.")
    mind: float | None = option(FILTERS, parse.number(0, 1), "Largest missing share of a sample.")
    hwe: float | None = option(FILTERS, parse.number(0, 1), "Least Hardy-Weinberg p-value (in controls).")
    prune_r2: float | None = option(FILTERS, parse.number(0, 1), "Thin nearby SNPs above this r².")
    with_: Path | tuple[str, ...] | None = option(
        FILTERS, parse.file_or_ids, "Only combinations that hold a listed SNP.", name="with"
    )


@dataclass(frozen=True, eq=False)
class ReadingOptions(TraitOptions, FilterOptions, StrataOption):
    """They shape a study while it is read, so a ready-made study refuses them."""


@dataclass(frozen=True, eq=False)
class StudyOptions(ReadingOptions, MemoryOption):
    """All that loading a study needs."""
