"""What is fitted to the trait before the scan."""

from __future__ import annotations

from dataclasses import dataclass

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
    "glm": "gpumdr.nulls.glm:Glm",
}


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
    null_model: str = option(NULL_MODEL, parse.registered(NULL_MODELS), "What is removed from the trait.", "glm")
    transform: str = option(
        NULL_MODEL, parse.choice("none", "rank", "rank-normal"), "Applied after covariates are removed.", "none"
    )
