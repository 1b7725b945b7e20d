"""What is fitted to the trait before the scan."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    NULL_MODEL,
    SeedOption,
    StrataOption,
)
from gpumdr.options.parsing import option

NULL_MODELS = {
    "glm": "gpumdr.nulls.glm:Glm",
}


@dataclass(frozen=True, eq=False)
class NullOptions(StrataOption, SeedOption):
    null_model: str = option(NULL_MODEL, parse.registered(NULL_MODELS), "What is removed from the trait.", "glm")
    transform: str = option(
        NULL_MODEL, parse.choice("none", "rank", "rank-normal"), "Applied after covariates are removed.", "none"
    )
