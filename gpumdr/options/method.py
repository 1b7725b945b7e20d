"""The statistic, and the settings that some statistics take."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    MAX_ORDER,
    MAX_TOP,
    METHOD,
    SeedOption,
)
from gpumdr.options.parsing import Options, option

METHODS = {
    "mbmdr": "gpumdr.methods.mbmdr:MBMDR",
    "regression": "gpumdr.methods.regression:Regression",
    "mdr": "gpumdr.methods.mdr:Mdr",
    "boost": "gpumdr.methods.boost:Boost",
    "k2": "gpumdr.methods.k2:K2",
    "chi2": "gpumdr.methods.chi2:ChiSquare",
    "qmdr": "gpumdr.methods.qmdr:Qmdr",
    "gmdr": "gpumdr.methods.gmdr:Gmdr",
    "ordmdr": "gpumdr.methods.ordmdr:OrdinalMdr",
    "rmdr": "gpumdr.methods.rmdr:RobustMdr",
    "ormdr": "gpumdr.methods.ormdr:OddsRatioMdr",
    "optmdr": "gpumdr.methods.optmdr:OptimalMdr",
    "beam": "gpumdr.methods.beam:Beam",
    "rule": "gpumdr.methods.rule:Rule",
}
SAMPLE_MEASURES = {
    "gmdr": {"brier": "gpumdr.methods.brier:Brier"},
}
"""By method, the measures that need each sample's cell. Each has a class of its own, in place of the method's."""
MAX_FOLDS = 20


@dataclass(frozen=True, eq=False)
class MethodSettings(Options):
    """A statistic names those that it honours in its `defaults`, and the others are refused."""

    adjust: str | None = option(
        METHOD,
        parse.choice("codominant", "additive", "none"),
        "MB-MDR's correction for main effects. Default: codominant.",
        compared=True,
    )
    min_cell: int | None = option(
        METHOD, parse.integer(1, 10**7), "Smallest cell that MB-MDR tests. Default: 10.", compared=True
    )
    cell_alpha: float | None = option(
        METHOD, parse.probability, "Level of the cell tests. Default: 0.1.", compared=True
    )
    folds: int | None = option(
        METHOD, parse.integer(0, MAX_FOLDS), "Cross-validation of MDR methods; 0 for none. Default: 10.", compared=True
    )
    three_way_split: bool = option(
        METHOD, parse.flag, "Train, test and validate on a 2:2:1 split.", False, compared=True
    )
    consistency_top: int | None = option(
        METHOD, parse.integer(1, MAX_TOP), "The K of top-K consistency. Default: 10.", compared=True
    )
    measure: str | None = option(
        METHOD, parse.text, "How MDR scores a model. Default: balanced-accuracy.", compared=True
    )
    prevalence: float | None = option(METHOD, parse.probability, "Adds MDR's prevalence-adjusted error.", compared=True)
    rule_gain: float | None = option(
        METHOD, parse.number(0, 100), "Share by which a rule must beat its parts. Default: 0.2.", compared=True
    )
    missing_level: bool = option(METHOD, parse.flag, "Make a missing call a fourth genotype.", False, compared=True)
    time_points: int | None = option(
        METHOD, parse.integer(2, 1000), "Most steps of --measure brier's curves. Default: 20.", compared=True
    )
    explicit_test: bool = option(METHOD, parse.flag, "Add Greene's explicit test of epistasis.", False, compared=True)

    def check(self) -> None:
        if self.three_way_split and self.folds is not None:
            raise InputError("--three-way-split takes the place of --folds. Drop one.")
        if self.folds == 0 and self.consistency_top:
            raise InputError("--consistency-top counts training sets, and --folds 0 has none. Drop one.")
        if self.explicit_test and self.missing_level:
            raise InputError("--explicit-test shuffles complete cases. Drop it, or use --correction explicit.")


@dataclass(frozen=True, eq=False)
class MethodOptions(MethodSettings, SeedOption):
    method: str = option(METHOD, parse.registered(METHODS), "The statistic.", "mbmdr", compared=True)
    order: tuple[int, ...] = option(METHOD, parse.span(1, MAX_ORDER), "SNPs in a model: K or A-B.", (2,), compared=True)
