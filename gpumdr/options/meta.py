"""The options of a meta-analysis."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.options import parsing as parse
from gpumdr.options.common import SIGNIFICANCE
from gpumdr.options.parsing import Options, option
from gpumdr.options.replication import as_in_a_scan


@dataclass(frozen=True, eq=False)
class MetaOptions(Options):
    out: Path | None = as_in_a_scan("out")
    force: bool = as_in_a_scan("force")
    alpha: float = as_in_a_scan("alpha")
    tests: int | None = option(
        SIGNIFICANCE,
        parse.integer(1),
        "The number of pairs to correct for. Default: all that the cohorts' pairs could have been chosen from.",
    )
