"""The options of a replication. Those shared with a scan mean what they do there, applied to the second study."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpumdr.options import parsing as parse
from gpumdr.options.common import MAX_TOP, SIGNIFICANCE
from gpumdr.options.parsing import option
from gpumdr.options.scan import ScanOptions
from gpumdr.options.study import TraitOptions


def as_in_a_scan(name: str) -> Any:
    return copy(ScanOptions.__dataclass_fields__[name])


@dataclass(frozen=True, eq=False)
class ReplicateOptions(TraitOptions):
    out: Path | None = as_in_a_scan("out")
    force: bool = as_in_a_scan("force")
    null_model: str = as_in_a_scan("null_model")
    kinship: Path | str | None = as_in_a_scan("kinship")
    pcs: int = as_in_a_scan("pcs")
    condition: Path | tuple[str, ...] | None = as_in_a_scan("condition")
    transform: str = as_in_a_scan("transform")
    keep: Path | None = as_in_a_scan("keep")
    remove: Path | None = as_in_a_scan("remove")
    chr: tuple[str, ...] = as_in_a_scan("chr")
    autosome_num: int | None = as_in_a_scan("autosome_num")
    autosomes: tuple[str, ...] = as_in_a_scan("autosomes")
    maf: float | None = as_in_a_scan("maf")
    geno: float | None = as_in_a_scan("geno")
    hwe: float | None = as_in_a_scan("hwe")
    alpha: float = as_in_a_scan("alpha")
    top: int | None = option(
        SIGNIFICANCE,
        parse.integer(1, MAX_TOP),
        "Test the best N models of each order. Default: those that were significant or linked.",
    )
    strata: str | None = option(
        SIGNIFICANCE, parse.text, "Compare samples within this column's groups, or 'none'. Default: relatives."
    )
    allow_overlap: bool = option(
        SIGNIFICANCE, parse.flag, "Keep samples that were in the scan, as for a new trial of the same lines.", False
    )
