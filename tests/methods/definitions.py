"""The papers' definitions, sample by sample, with SciPy's tests in place of the product's formulas.

Each takes a training and a tested `Samples`, and returns the statistic of the tested ones.
"""

import math
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from tests.studies import null_of


class Samples(NamedTuple):
    cell: np.ndarray
    y: np.ndarray
    levels: np.ndarray

    def where(self, chosen):
        return Samples(self.cell[chosen], self.y[chosen], self.levels[chosen])

    def groups(self):
        return {cell: self.y[self.cell == cell] for cell in np.unique(self.cell)}


def samples_of(study, combination, chosen=True, n_levels=3):
    levels = study.genotypes.levels(combination).T.astype(int)
    cell = levels @ n_levels ** np.arange(len(combination))[::-1]
    return Samples(cell, null_of(study).scores, levels).where((levels < n_levels).all(axis=1) & chosen)


def exact_mean(values):
    return sum(map(Fraction, values)) / len(values)


def above_average(training, tested):
    """For a binary trait, this is a case:control ratio above the sample's."""
    overall = exact_mean(training.y)
    return np.isin(tested.cell, [cell for cell, y in training.groups().items() if exact_mean(y) > overall])


def balanced_accuracy(y, high, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    if not (weights[y == 1].any() and weights[y == 0].any()):
        return 0.5
    sensitivity = np.average(high[y == 1], weights=weights[y == 1])
    return (sensitivity + np.average(~high[y == 0], weights=weights[y == 0])) / 2


def contingency(first, second, **options):
    table = stats.contingency.crosstab(first, second).count
    return stats.chi2_contingency(table, correction=False, **options).statistic


def direction(y, high):
    return np.sign(round(balanced_accuracy(y, high) - 0.5, 12))


def entropy(*variables):
    return stats.entropy(np.unique(np.column_stack(variables), axis=0, return_counts=True)[1])


def kendall(first, second, variant="b"):
    if len(set(first)) == 1 or len(set(second)) == 1:
        return 0
    return stats.kendalltau(first, second, variant=variant).statistic


def fisher_p(y, everyone):
    inside = np.array([y.sum(), len(y) - y.sum()], int)
    return stats.fisher_exact([inside, [everyone.sum(), len(everyone) - everyone.sum()] - inside]).pvalue


def share(hits):
    return np.mean(hits) if len(hits) else 0


def rates(y, high):
    """Sensitivity and specificity."""
    return np.array([share(high[y == 1]), share(~high[y == 0])])


def goodman_kruskal(y, high):
    signs = np.sign(np.subtract.outer(y, y) * np.subtract.outer(high * 1, high * 1))
    return share(signs[signs != 0])


def information(y, high):
    return direction(y, high) * (entropy(y) + entropy(high) - entropy(y, high))


OF_PREDICTIONS = {
    "youden": lambda y, high: rates(y, high).sum() - 1,
    "f-measure": lambda y, high: stats.hmean([share(high[y == 1]), share(y[high])]),
    "gmean-precision": lambda y, high: math.sqrt(share(high[y == 1]) * share(y[high])),
    "gmean-specificity": lambda y, high: math.sqrt(rates(y, high).prod()),
    "roc-distance": lambda y, high: 1 - math.dist(rates(y, high), (1, 1)),
    "predictive-summary": lambda y, high: share(y[high]) + share(1 - y[~high]) - 1,
    "somers-d": lambda y, high: stats.somersd(high, y).statistic,
    "gamma": goodman_kruskal,
    "nmi-transpose": lambda y, high: information(y, high) / entropy(high),
    "balanced-accuracy": balanced_accuracy,
    "classification-error": lambda y, high: np.mean(y == high),
    "chi-square": lambda y, high: direction(y, high) * contingency(y, high),
    "likelihood-ratio": lambda y, high: direction(y, high) * contingency(y, high, lambda_="log-likelihood"),
    "nmi": lambda y, high: information(y, high) / entropy(y),
    "tau-b": kendall,
    "tau-c": lambda y, high: kendall(y, high, "c"),
}


def mdr(training, tested, measure="balanced-accuracy"):
    high, y = above_average(training, tested), tested.y
    if measure == "variance":
        return sum(len(cell) / len(y) * (cell.mean() - y.mean()) ** 2 for cell in tested.groups().values())
    if measure == "fisher":
        return sum(-2 * math.log(fisher_p(cell, y)) for cell in tested.groups().values())
    if measure == "weighted-balanced-accuracy":
        cells = [training.y[training.cell == cell] for cell in tested.cell]
        odds = np.array([(np.sum(cell == 1) + 0.5) / (np.sum(cell == 0) + 0.5) for cell in cells])
        overall = np.sum(training.y == 1) / np.sum(training.y == 0)
        return balanced_accuracy(y, high, np.abs(np.log(odds / overall)) ** 0.25)
    return OF_PREDICTIONS[measure](y, high)


def chi2(training, tested):
    return contingency(tested.cell, tested.y)


def k2(training, tested):
    def bcm(groups):
        factorial = math.factorial
        return math.prod(
            Fraction(factorial(int(y.sum())) * factorial(int((1 - y).sum())), factorial(len(y) + 1)) for y in groups
        )

    return math.log(bcm(tested.groups().values()) / bcm([tested.y]))


def boost(training, tested):
    y, levels = tested.y, tested.levels
    design = np.ones((len(y), 1))
    if levels.shape[1] > 1:
        design = np.column_stack([design, levels == 1, levels == 2])

    def loss(beta):
        linear = design @ beta
        return np.sum(np.logaddexp(0, linear) - y * linear), design.T @ (special.expit(linear) - y)

    null = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, options={"gtol": 1e-10}).fun
    return 2 * (null - sum(len(cell) * entropy(cell) for cell in tested.groups().values()))


def qmdr(training, tested):
    high = above_average(training, tested)
    return stats.ttest_ind(tested.y[high], tested.y[~high]).statistic if np.ptp(high.astype(int)) else 0


def gmdr(training, tested, measure=None):
    """`y` holds scores that sum to zero over the whole study."""
    if measure == "log-rank":
        high, y = above_average(training, tested), tested.y
        variance = high.sum() * (~high).sum() / len(y) * y.var(ddof=1)
        return np.sum(y[high] - y.mean()) / math.sqrt(variance) if variance else 0
    positive, negative = training.y[training.y > 0].sum(), -training.y[training.y < 0].sum()
    shares = {cell: y[y > 0].sum() / positive + y[y < 0].sum() / negative for cell, y in training.groups().items()}
    high = np.isin(tested.cell, [cell for cell, share in shares.items() if share > 1e-12])
    return balanced_accuracy(tested.y > 0, high, np.abs(tested.y))


def ordmdr(training, tested):
    def predict(cell):
        y = training.y[training.cell == cell]
        classes = np.unique(training.y)
        return max(classes, key=lambda kind: Fraction(int(np.sum(y == kind)), int(np.sum(training.y == kind))))

    predictions = {cell: predict(cell) for cell in np.unique(tested.cell)}
    return kendall([predictions[cell] for cell in tested.cell], tested.y)


def rmdr(training, tested):
    known = [cell for cell, y in training.groups().items() if fisher_p(y, training.y) <= 0.1 + 1e-12]
    covered = np.isin(tested.cell, known)
    accuracy = balanced_accuracy(tested.y[covered], above_average(training, tested)[covered])
    return 0.5 + (accuracy - 0.5) * math.sqrt(covered.mean())


def optmdr(training, tested):
    """Every split of up to nine cells; for more, every threshold."""
    groups = training.groups()
    if len(groups) <= 9:
        splits = [np.array(list(groups))[list(mask)] for mask in product([False, True], repeat=len(groups))]
    else:
        splits = [[cell for cell, y in groups.items() if y.mean() >= cut.mean()] for cut in groups.values()]
    highs = np.array([np.isin(training.cell, split) for split in splits], float)
    spread = highs.std(axis=1)
    correlation = highs @ (training.y - training.y.mean()) / np.where(spread, spread, np.inf)
    return OF_PREDICTIONS["chi-square"](tested.y, np.isin(tested.cell, splits[correlation.argmax()]))


def statistic(variant, study, combination, training=True, tested=True, n_levels=3):
    sets = [samples_of(study, combination, chosen, n_levels) for chosen in (training, tested)]
    if variant.method == "gmdr":
        sets = [samples._replace(y=samples.y - null_of(study).scores.mean()) for samples in sets]
    define = {
        "chi2": chi2, "k2": k2, "boost": boost, "mdr": mdr, "ormdr": mdr, "qmdr": qmdr, "gmdr": gmdr,
        "ordmdr": ordmdr, "rmdr": rmdr, "optmdr": optmdr,
    }[variant.method]  # fmt: skip
    return define(*sets, variant.measure) if variant.measure else define(*sets)
