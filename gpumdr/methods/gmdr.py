"""Generalised MDR: MDR on each sample's score, its residual from the null model.

Lou XY et al. (2007). A generalized combinatorial approach for detecting gene-by-gene and gene-by-environment
interactions with application to nicotine dependence. American Journal of Human Genetics 80:1125.
Lee S et al. (2012). Bioinformatics 28:i582 (Cox-MDR, whose scores are martingale residuals).
Gui J et al. (2011). Human Genetics 129:101 (Surv-MDR, which is `--measure log-rank`).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import NOISE, Floats
from gpumdr.errors import InputError
from gpumdr.methods import qmdr
from gpumdr.tables import cells, measures
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.folds import Sizes
from gpumdr.tables.measures import BALANCED_ACCURACY, Confusion
from gpumdr.tables.screens import Bound, Screen

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

LOG_RANK = "log-rank"


def _high_risk(tables: Tables) -> cells.Flags:
    negative, positive = cells.weighted_sides(tables)
    noise = 0.0 if tables.sums is None else NOISE * negative * cells.total(positive)
    return cells.excess(negative, positive) > noise


class Gmdr(Classifier):
    title = "GMDR"
    citation = "Lou et al. 2007, Am J Hum Genet 80:1125"
    traits = ("binary", "continuous")
    defaults = Classifier.defaults | {"measure": BALANCED_ACCURACY}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.log_rank = measures.checked_measure(options, (BALANCED_ACCURACY, LOG_RANK)) == LOG_RANK
        if self.log_rank and (study.trait.kind != "survival" or null.transform != "none"):
            raise InputError(
                f"--measure {LOG_RANK} needs a survival trait (--event-name) without --transform. "
                f"For {study.trait.name}, choose --measure {BALANCED_ACCURACY} or --method qmdr."
            )
        if self.log_rank:
            self.coding = cells.continuous_coding(null.scores)
        elif null.kind == "binary":
            # Every case has one score and every control another, and balanced accuracy cancels both.
            self.coding = cells.case_control_coding(null.scores)
        else:
            scores = null.scores - null.scores.mean()
            self.coding = Coding((scores > 0).astype(np.int8), 2, np.abs(scores))

    def judge(self, training: Tables, tested: Tables) -> Floats:
        if not self.log_rank:
            return measures.balanced_accuracy(Confusion.of(_high_risk(training), *cells.weighted_sides(tested)))
        # The scores of the H cells sum to the log-rank test's observed less expected events.
        between, spread, _, size = qmdr.contrast(training, tested)
        return between * np.sqrt(cells.ratio(np.maximum(size - 1, 0), spread))

    def label(self, whole: Tables) -> NDArray[np.str_]:
        high = qmdr.above_mean(whole) if self.log_rank else _high_risk(whole)
        return cells.letters(high, cells.occupied(whole))

    @property
    def deciding(self) -> str:
        return "statistic" if self.log_rank else "accuracy"

    def screen(self, order: int) -> Screen:
        return Screen(Bound.T_RATIO if self.log_rank else Bound.ACCURACY)

    def to_bound(self, statistics: Floats, sizes: Sizes) -> Floats:
        if not self.log_rank:
            return statistics
        # t² = z² (N - 2) / (N - 1 - z²). With two samples nothing is left over, and the bound is infinite.
        return statistics * np.sqrt(1 - 1 / max(sizes.least_samples - 1, 2))
