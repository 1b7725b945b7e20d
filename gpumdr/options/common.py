"""Limits, help panels, and the few options that several stages share."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.options import parsing as parse
from gpumdr.options.parsing import Options, option

MAX_ORDER = 5
MAX_TOP = 1_000_000
MAX_PERMUTATIONS = 1_000_000

OUTPUT = "Output"
TRAIT = "Trait and covariates"
FILTERS = "Filters"
NULL_MODEL = "Null model"
METHOD = "Method"
SEARCH = "Search"
SIGNIFICANCE = "Significance"
HARDWARE = "Hardware and batch runs"
VARIANTS = "MDR and its variants (docs/mdr.md)"
PANELS = (OUTPUT, TRAIT, FILTERS, NULL_MODEL, METHOD, SEARCH, SIGNIFICANCE, HARDWARE, VARIANTS)
"""They arrange `--help`, and decide nothing else."""


@dataclass(frozen=True, eq=False)
class SeedOption(Options):
    seed: int = option(SIGNIFICANCE, parse.integer(0), "Fixes permutations, folds and searches.", 1, compared=True)


@dataclass(frozen=True, eq=False)
class MemoryOption(Options):
    memory: int | None = option(HARDWARE, parse.integer(1), "In MiB. Default: what the job was given.", per_run=True)


@dataclass(frozen=True, eq=False)
class StrataOption(Options):
    strata: str | None = option(
        SIGNIFICANCE, parse.text, "Permute within this column's groups, or 'none'. Default: relatives."
    )
