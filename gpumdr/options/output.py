"""Where a scan's result goes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    MAX_TOP,
    OUTPUT,
)
from gpumdr.options.parsing import Options, option


@dataclass(frozen=True, eq=False)
class OutputOptions(Options):
    out: Path | None = option(OUTPUT, parse.prefix, "Prefix of the output files.", per_run=True)
    top: int = option(OUTPUT, parse.integer(1, MAX_TOP), "Models reported for each order.", 1000)
    force: bool = option(OUTPUT, parse.flag, "Replace a finished result at the prefix.", False, per_run=True)
    dry_run: bool = option(OUTPUT, parse.flag, "Count the combinations; estimate time and memory.", False, per_run=True)
