"""What is fitted to the trait before the scan."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    NULL_MODEL,
    TRAIT,
    SeedOption,
    StrataOption,
)
from gpumdr.options.parsing import Options, option

NULL_MODELS = {
    "auto": "gpumdr.nulls.auto:Auto",
    "glm": "gpumdr.nulls.glm:Glm",
    "polygenic": "gpumdr.nulls.auto:Polygenic",
    "svm": "gpumdr.nulls.svm:Svm",
}
MAX_COMPONENTS = 100

_KINSHIP = parse.path._replace(
    convert=lambda value: value if value in ("genotypes", "pedigree") else parse.path.convert(value),
    metavar="FILE|genotypes|pedigree",
)


@dataclass(frozen=True, eq=False)
class CovariateKinds(Options):
    covar_cat: tuple[str, ...] = option(TRAIT, parse.names, "Covariates that are categories, even if numbers.", ())
    covar_linear: tuple[str, ...] = option(TRAIT, parse.names, "Covariates that are always fitted as lines.", ())

    def check(self) -> None:
        for name in self.covar_cat:
            if name in self.covar_linear:
                raise InputError(f"--covar-cat and --covar-linear both name {name!r}. Drop one.")


@dataclass(frozen=True, eq=False)
class NullOptions(CovariateKinds, StrataOption, SeedOption):
    null_model: str = option(NULL_MODEL, parse.registered(NULL_MODELS), "What is removed from the trait.", "auto")
    kinship: Path | str | None = option(NULL_MODEL, _KINSHIP, "Relationships. Default: the likelier of the last two.")
    pcs: int = option(NULL_MODEL, parse.integer(0, MAX_COMPONENTS), "Principal components to add as covariates.", 0)
    condition: Path | tuple[str, ...] | None = option(NULL_MODEL, parse.file_or_ids, "SNPs to use as covariates.")
    scale: str | None = option(
        NULL_MODEL, parse.choice("logit", "risk"), "On which a binary trait's main effects add. Default: logit."
    )
    transform: str = option(
        NULL_MODEL, parse.choice("auto", "none", "rank", "rank-normal"), "Applied after covariates are removed.", "auto"
    )

    def check(self) -> None:
        if self.kinship and self.null_model not in ("auto", "polygenic"):
            raise InputError(f"--null-model {self.null_model} does not use --kinship. Drop one.")
