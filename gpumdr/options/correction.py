"""How p-values allow for the search."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    SIGNIFICANCE,
)
from gpumdr.options.parsing import Options, option

CORRECTIONS = {
    "maxt": "gpumdr.analyses.maxt:MaxT",
    "omnibus": "gpumdr.analyses.omnibus:Omnibus",
    "fixed": "gpumdr.analyses.fixed:Fixed",
    "gamma": "gpumdr.analyses.gamma:Gamma",
    "explicit": "gpumdr.analyses.explicit:Explicit",
    "evd": "gpumdr.analyses.extreme_values:ExtremeValues",
    "fdr": "gpumdr.analyses.fdr:FalseDiscoveryRate",
}


@dataclass(frozen=True, eq=False)
class CorrectionOptions(Options):
    correction: str = option(
        SIGNIFICANCE, parse.registered(CORRECTIONS), "Correction for the search.", "maxt", compared=True
    )
    alpha: float = option(
        SIGNIFICANCE,
        parse.probability,
        "Level of the verdict: family-wise, or under fdr the false discovery rate.",
        0.05,
        compared=True,
    )
