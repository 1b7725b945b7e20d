"""The statistic, and the settings that some statistics take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    MAX_ORDER,
    MAX_TOP,
    METHOD,
    SEARCH,
    VARIANTS,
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
    "gmdr": {
        "brier": "gpumdr.methods.brier:Brier",
        "pdt": "gpumdr.methods.families:Pdt",
        "phenomics": "gpumdr.methods.families:Phenomics",
    },
    "qmdr": {"hotelling": "gpumdr.methods.hotelling:Hotelling"},
}
"""By method, the measures that need each sample's cell. Each has a class of its own, in place of the method's."""
MAX_FOLDS = 20


def _criterion(value: Any) -> str | float:
    return "bic" if str(value).lower() == "bic" else parse.probability.convert(value)


def _variant(parser: parse.Parser, help: str, default: Any = None) -> Any:
    return option(VARIANTS, parser, help, default, compared=True)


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
    rule_gain: float | None = option(
        SEARCH, parse.number(0, 100), "Share by which a rule must beat its parts. Default: 0.2.", compared=True
    )
    folds: int | None = _variant(parse.integer(0, MAX_FOLDS), "Folds of cross-validation; 0 for none. Default: 10.")
    three_way_split: bool = _variant(parse.flag, "Train, test and validate on a 2:2:1 split.", False)
    consistency_top: int | None = _variant(parse.integer(1, MAX_TOP), "The K of top-K consistency. Default: 10.")
    measure: str | None = _variant(parse.text, "How MDR scores a model. Default: balanced-accuracy.")
    time_points: int | None = _variant(parse.integer(2, 1000), "Most steps of --measure brier's curves. Default: 10.")
    labels: str = _variant(parse.choice("ratio", "pairwise", "log-linear"), "How MDR labels the cells.", "ratio")
    contrast: str = _variant(parse.choice("rest", "high-low"), "What MB-MDR tests its H cells against.", "rest")
    balance: str | None = _variant(parse.choice("over", "under"), "Resample to as many cases as controls.")
    missing_level: bool = _variant(parse.flag, "Make a missing call a fourth genotype.", False)
    test: str = _variant(parse.choice("training", "testing", "consistency"), "What the p-value is of.", "training")
    explicit_test: bool = _variant(parse.flag, "Add Greene's explicit test of each reported model.", False)
    prevalence: float | None = _variant(parse.probability, "Add MDR's error in a population with this prevalence.")
    bootstrap: int | None = _variant(parse.integer(10, 100_000), "Resamples for that error and ormdr's intervals.")
    simplify: str | float | None = _variant(
        parse.Parser(_criterion, "bic|P", "bic, or a level between 0 and 1", "str | float"),
        "Prune the final model of a three-way split.",
    )
    aggregate: bool = _variant(parse.flag, "Add up the significant models to a risk score.", False)

    def check(self) -> None:
        if self.three_way_split and self.folds is not None:
            raise InputError("--three-way-split takes the place of --folds. Drop one.")
        if self.folds == 0 and self.consistency_top:
            raise InputError("--consistency-top counts training sets, and --folds 0 has none. Drop one.")
        if self.test != "training" and (self.folds == 0 or (self.test == "consistency" and self.three_way_split)):
            raise InputError(f"--test {self.test} needs cross-validation. Choose 2 or more --folds.")
        if self.simplify and not self.three_way_split:
            raise InputError("--simplify prunes the final model of --three-way-split. Add that option.")
        if self.explicit_test and (self.missing_level or self.balance):
            raise InputError("--explicit-test takes neither --missing-level nor --balance. Use --correction explicit.")
        if self.aggregate and (self.missing_level or self.balance or self.labels != "ratio"):
            raise InputError("--aggregate needs MDR's plain labels. Drop --labels, --balance and --missing-level.")


@dataclass(frozen=True, eq=False)
class MethodOptions(MethodSettings, SeedOption):
    method: str = option(METHOD, parse.registered(METHODS), "The statistic.", "mbmdr", compared=True)
    order: tuple[int, ...] = option(METHOD, parse.span(1, MAX_ORDER), "SNPs in a model: K or A-B.", (2,), compared=True)
    combine: str | None = _variant(parse.choice("pc1", "gee"), "Scan one score of the traits in --pheno-name.")
    collapse: str | None = _variant(parse.choice("cluster", "best"), "Scan the genes of --genes, each as one factor.")
