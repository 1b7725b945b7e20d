"""A scan of listed combinations only."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.options import parsing as parse
from gpumdr.options.common import FILTERS
from gpumdr.options.parsing import Options, option


@dataclass(frozen=True, eq=False)
class PairOptions(Options):
    pairs: Path | None = option(FILTERS, parse.path, "Only these combinations, one a line; or a result's .tsv.")
