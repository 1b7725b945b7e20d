"""How MDR scores a model. Larger is stronger, and a model that predicts backwards scores below chance.

Velez DR et al. (2007). Genetic Epidemiology 31:306 (balanced accuracy).
Mei H et al. (2005). BMC Genetics 6:S145 (chi-square).
Bush WS et al. (2008). BMC Bioinformatics 9:328 (likelihood ratio, and measures of information, precision and ROC).
Namkung J et al. (2009). Bioinformatics 25:338 (weighted balanced accuracy, tau-b, tau-c, gamma, Somers' d).
Fisher JM et al. (2013). EvoBIO, 200 (the variance and Fisher metrics).
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.options.method import SAMPLE_MEASURES, MethodOptions
from gpumdr.tables import cells
from gpumdr.tables.cells import Flags, ratio, total
from gpumdr.tables.fisher import cell_log_p
from gpumdr.tables.folds import Sizes
from gpumdr.tables.screens import Bound

WEIGHT_POWER = 0.25
_TINY = 1e-12


class Confusion(NamedTuple):
    """A table of two cells: [..., (low-risk, high-risk)]."""

    controls: Floats
    cases: Floats

    @classmethod
    def of(cls, high: Flags, controls: Floats, cases: Floats) -> Confusion:
        def pool(side: Floats) -> Floats:
            inside = (side * high).sum(axis=-1)
            return np.stack([side.sum(axis=-1) - inside, inside], axis=-1)

        return cls(pool(controls), pool(cases))

    @property
    def concordance(self) -> Floats:
        """TP TN - FP FN: the concordant pairs of samples less the discordant ones."""
        return self.cases[..., 1] * self.controls[..., 0] - self.controls[..., 1] * self.cases[..., 0]

    @property
    def n_pairs(self) -> Floats:
        """Of a case with a control."""
        return self.cases.sum(axis=-1) * self.controls.sum(axis=-1)

    @property
    def label_sizes(self) -> Floats:
        return self.cases + self.controls

    @property
    def sensitivity(self) -> Floats:
        """Like `specificity`, it is at chance unless the table has both classes."""
        return ratio(self.cases[..., 1], self.cases.sum(axis=-1) * (self.n_pairs > 0), 0.5)

    @property
    def specificity(self) -> Floats:
        return ratio(self.controls[..., 0], self.controls.sum(axis=-1) * (self.n_pairs > 0), 0.5)

    @property
    def precision(self) -> Floats:
        return ratio(self.cases[..., 1], self.label_sizes[..., 1] * (self.n_pairs > 0))

    @property
    def n(self) -> Floats:
        return self.label_sizes.sum(axis=-1)


def balanced_accuracy(table: Confusion) -> Floats:
    # One division, so that equal accuracies are equal numbers.
    n_pairs = table.n_pairs
    return ratio(n_pairs + table.concordance, 2 * n_pairs, 0.5)


def error(table: Confusion) -> Floats:
    """Without both classes there is nothing to predict, which must not pass for a perfect model."""
    return ratio(table.controls[..., 1] + table.cases[..., 0], table.n * (table.n_pairs > 0), 0.5)


def chi_square(table: Confusion) -> Floats:
    return np.sign(table.concordance) * cells.pearson(*table)


def _entropy(controls: Floats, cases: Floats) -> Floats:
    return cells.entropy(total(controls), total(cases))


def likelihood_ratio(table: Confusion) -> Floats:
    return 2 * np.sign(table.concordance) * np.maximum(_entropy(*table) - cells.entropy(*table), 0)


def mutual_information(table: Confusion) -> Floats:
    return ratio(likelihood_ratio(table), 2 * _entropy(*table))


def tau_b(table: Confusion) -> Floats:
    return ratio(table.concordance, np.sqrt(table.n_pairs * table.label_sizes.prod(axis=-1)))


def tau_c(table: Confusion) -> Floats:
    return ratio(4 * table.concordance, table.n**2)


def f_measure(table: Confusion) -> Floats:
    sensitivity, precision = table.sensitivity, table.precision
    return ratio(2 * sensitivity * precision, sensitivity + precision)


def roc_distance(table: Confusion) -> Floats:
    return 1 - np.sqrt((1 - table.sensitivity) ** 2 + (1 - table.specificity) ** 2)


def predictive_summary(table: Confusion) -> Floats:
    """The two predictive values less 1, which is also Somers' d of the status given the label."""
    return ratio(table.concordance, table.label_sizes.prod(axis=-1))


def gamma(table: Confusion) -> Floats:
    return ratio(table.concordance, (table.cases * table.controls[..., ::-1]).sum(axis=-1))


def transposed_information(table: Confusion) -> Floats:
    return ratio(likelihood_ratio(table), 2 * cells.entropy(table.label_sizes[..., :1], table.label_sizes[..., 1:]))


def odds_weights(controls: Floats, cases: Floats) -> Floats:
    """Half a sample keeps the odds ratio of a cell without cases or controls finite."""
    odds_ratio = ratio((cases + 0.5) * total(controls), (controls + 0.5) * total(cases), 1.0)
    return np.abs(np.log(np.maximum(odds_ratio, _TINY))) ** WEIGHT_POWER


def variance_metric(controls: Floats, cases: Floats) -> Floats:
    n = controls + cases
    return ratio(ratio(cells.excess(controls, cases) ** 2, n).sum(axis=-1), n.sum(axis=-1) ** 3)


def fisher_metric(controls: Floats, cases: Floats) -> Floats:
    return 2 * np.abs(cell_log_p(controls, cases).sum(axis=-1))


# From a value of a measure to the least bound that its table can have. Each is convex, so by Jensen's
# inequality it holds for the means over training sets too. Pooling cells can only lower X² and G².


def _error_to_accuracy(correct: Floats, sizes: Sizes) -> Floats:
    """The error is at least the smaller class's share of 2 (1 - balanced accuracy)."""
    return 1 - (1 - correct) / max(2 * sizes.least_share, _TINY)


def _distance_to_accuracy(closeness: Floats, _: Sizes) -> Floats:
    """For a given balanced accuracy, the distance is least where sensitivity equals specificity."""
    return 1 - (1 - closeness) / np.sqrt(2)


def _information_to_deviance(information: Floats, sizes: Sizes) -> Floats:
    """G² = 2 NMI N H(trait), and N H grows with either class."""
    return information * max(2 * float(cells.entropy(*sizes.least_by_category[:, None])), _TINY)


def _tau_b_to_pearson(tau: Floats, sizes: Sizes) -> Floats:
    """X² = N tau²."""
    return np.maximum(tau, 0) ** 2 * sizes.least_samples


def _tau_c_to_accuracy(tau: Floats, sizes: Sizes) -> Floats:
    """tau = 4 q (1 - q) (2 balanced accuracy - 1), where q is a class's share."""
    return 0.5 + tau / (8 * sizes.most_share * (1 - sizes.most_share))


def _variance_to_pearson(variance: Floats, sizes: Sizes) -> Floats:
    """X² = N variance / (q (1 - q))."""
    return variance * sizes.least_samples / (sizes.most_share * (1 - sizes.most_share))


class Measure(NamedTuple):
    of_confusion: Callable[[Confusion], Floats] | None = None
    bound: Bound | None = None
    to_bound: Callable[[Floats, Sizes], Floats] = lambda statistics, _: statistics
    weights: Callable[[Floats, Floats], Floats] | None = None
    """Of the samples in each cell, learnt from the training set."""
    of_cells: Callable[[Floats, Floats], Floats] | None = None
    """In place of `of_confusion`, for a measure that needs no classification."""


BALANCED_ACCURACY = "balanced-accuracy"
MEASURES = {
    BALANCED_ACCURACY: Measure(balanced_accuracy, Bound.ACCURACY),
    "classification-error": Measure(lambda table: 1 - error(table), Bound.ACCURACY, _error_to_accuracy),
    "chi-square": Measure(chi_square, Bound.PEARSON),
    "likelihood-ratio": Measure(likelihood_ratio, Bound.DEVIANCE),
    "nmi": Measure(mutual_information, Bound.DEVIANCE, _information_to_deviance),
    "weighted-balanced-accuracy": Measure(balanced_accuracy, weights=odds_weights),
    "tau-b": Measure(tau_b, Bound.PEARSON, _tau_b_to_pearson),
    "tau-c": Measure(tau_c, Bound.ACCURACY, _tau_c_to_accuracy),
    "variance": Measure(None, Bound.PEARSON, _variance_to_pearson, of_cells=variance_metric),
    "fisher": Measure(of_cells=fisher_metric),
    "youden": Measure(lambda table: ratio(table.concordance, table.n_pairs), Bound.ACCURACY, lambda j, _: (j + 1) / 2),
    "f-measure": Measure(f_measure),
    "gmean-precision": Measure(lambda table: np.sqrt(table.sensitivity * table.precision)),
    "gmean-specificity": Measure(lambda table: np.sqrt(table.sensitivity * table.specificity), Bound.ACCURACY),
    "roc-distance": Measure(roc_distance, Bound.ACCURACY, _distance_to_accuracy),
    "predictive-summary": Measure(predictive_summary),
    "somers-d": Measure(predictive_summary),
    "gamma": Measure(gamma),
    "nmi-transpose": Measure(transposed_information),
}


def checked_measure(options: MethodOptions, choices: Collection[str]) -> str:
    name = str(options.measure).lower()
    if name not in choices:
        raise InputError(
            f"--measure is {options.measure!r}, but with --method {options.method} it must be one of "
            f"{', '.join([*choices, *SAMPLE_MEASURES.get(options.method, ())])}."
        )
    return name
