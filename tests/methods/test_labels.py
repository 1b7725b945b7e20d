"""Other labels, weights and contrasts, and what is added to reported models, each against its definition."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import gpumdr
from gpumdr.analyses.simplify import remaining_terms
from tests.engine.brute_force import brute_force
from tests.methods import definitions
from tests.methods.test_definitions import describe, study_with_cells
from tests.methods.variants import Variant, random_study, scores, set_up, tables_of
from tests.studies import make_study, plan_of, random_doses


def votes(training, levels):
    """For each of the [sample, SNP] levels: its H margins less its L margins."""
    total = np.zeros(len(levels), int)
    for pair, (row, own) in product(map(list, combinations(range(levels.shape[1]), 2)), enumerate(levels)):
        if len(y := training.y[(training.levels[:, pair] == own[pair]).all(axis=1)]):
            total[row] += 1 if definitions.exact_mean(y) > definitions.exact_mean(training.y) else -1
    return total


@pytest.mark.parametrize("combination", [(0, 1), (0, 1, 2), (0, 1, 2, 3)])
def test_pairwise_labels(combination):
    study = random_study(1, "binary", 90)
    method = set_up(study, method="mdr", labels="pairwise", folds=2)
    halves = [definitions.samples_of(study, combination, method.coding.part == fold) for fold in (1, 0)]
    training = [definitions.balanced_accuracy(half.y, votes(half, half.levels) > 0) for half in halves]
    assert scores(method, tables_of(study, method.coding, [combination]))[0, 1:] == pytest.approx(training)
    every_cell = np.array(list(product(range(3), repeat=len(combination))))
    expected = votes(definitions.samples_of(study, combination), every_cell) > 0
    assert ((describe(study, method, combination).labels[0] == "H") == expected).all()


def logistic(samples, terms):
    """The fit of these codominant terms, and its log odds in every cell."""

    def design(levels):
        indicators = [
            (levels[:, term] == doses).all(axis=1) for term in terms for doses in product((1, 2), repeat=len(term))
        ]
        return np.column_stack([np.ones(len(levels)), *indicators])

    fit = sm.GLM(samples.y, design(samples.levels), sm.families.Binomial()).fit()
    return fit, design(np.array(list(product(range(3), repeat=samples.levels.shape[1])))) @ fit.params


def backwards(samples, cost):
    """`cost` takes the saturated, the present and a smaller fit."""
    order = samples.levels.shape[1]
    terms = [term for size in range(1, order + 1) for term in combinations(range(order), size)]
    saturated = logistic(samples, terms)[0]
    while True:
        highest = [term for term in terms if not any(set(term) < set(other) for other in terms)]
        now = logistic(samples, terms)[0]
        costs = {top: cost(saturated, now, logistic(samples, [t for t in terms if t != top])[0]) for top in highest}
        if min(costs.values(), default=np.inf) == np.inf:
            return terms, highest
        terms.remove(min(costs, key=costs.get))


def lr_p(larger, smaller):
    return stats.chi2.sf(2 * (larger.llf - smaller.llf), max(larger.df_model - smaller.df_model, 1e-9))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("seed", "combination"), [(0, (0, 1)), (1, (0, 2)), (2, (0, 1, 2)), (3, (1, 2, 3)), (4, (0, 1, 3))]
)
def test_log_linear_labels(seed, combination):
    study = random_study(seed, "binary", 500, maf=(0.2, 0.4))
    samples = definitions.samples_of(study, combination)
    terms, highest = backwards(samples, lambda full, _, less: -less.llf if lr_p(full, less) > 0.05 else np.inf)
    described = describe(study, set_up(study, method="mdr", labels="log-linear"), combination)
    names = {"*".join(f"snp{place + 1}" for place in term) for term in highest}
    assert set(described.columns["terms"][0].split("+")) == (names or {"none"})
    if len(terms[-1:] and terms[-1]) == len(combination):
        assert (described.labels == describe(study, set_up(study, method="mdr"), combination).labels).all()
        return
    fit, log_odds = logistic(samples, terms)
    cells = sm.GLM(samples.y, pd.get_dummies(samples.cell, dtype=float), sm.families.Binomial()).fit()
    assert described.columns["fit_p"] == pytest.approx([lr_p(cells, fit)], rel=1e-3)
    assert ((described.labels[0] == "H") == (log_odds > np.log(samples.y.sum() / (1 - samples.y).sum()) + 1e-6)).all()


def test_log_linear_labels_an_empty_cell_by_its_margins():
    study = study_with_cells([160, 80, 20, 80, 20, 5, 20, 5, 0], [40, 40, 20, 40, 20, 10, 20, 10, 0])
    described = describe(study, set_up(study, method="mdr", labels="log-linear"), (0, 1))
    assert ("".join(described.labels[0]), described.columns["terms"][0]) == ("LLHLHHHHH", "snp2+snp1")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("criterion", ["bic", 0.01, 0.4])
def test_pruning_is_backward_logistic_regression(criterion):
    def cost(_, now, less):
        if criterion == "bic":
            return less.bic_llf if less.bic_llf < now.bic_llf else np.inf
        return -lr_p(now, less) if lr_p(now, less) > criterion else np.inf

    for seed, effect in enumerate([0, 0.4, 1]):
        study = random_study(seed, "binary", 700, effect=effect, maf=(0.4, 0.5))
        table = tables_of(study, set_up(study, method="chi2").coding, [(0, 1, 2)]).counts[0, 0]
        assert set(remaining_terms(table, 3, criterion)) == set(
            backwards(definitions.samples_of(study, (0, 1, 2)), cost)[1]
        )


def test_pruning_leaves_the_planted_pair():
    study = random_study(1, "binary", 800, 5, effect=1.5, maf=(0.3, 0.5))
    summary = gpumdr.scan(study, method="mdr", order=4, three_way_split=True, simplify="bic", permutations=0).summary
    assert summary["pruned_model"] == {"order": 2, "snps": ["S0", "S1"], "terms": [["S0", "S1"]]}


@pytest.mark.parametrize("how", ["over", "under"])
@pytest.mark.parametrize("measure", ["classification-error", "balanced-accuracy", "chi-square"])
def test_balancing_is_mdr_on_the_resampled_study(how, measure):
    study = random_study(2, "binary", 200, 7, missing=0.01 * (how == "over"), case_share=0.2)
    options = {"method": "mdr", "measure": measure, "balance": how, "folds": 0, "top": 3, "permutations": 19}
    job = plan_of(study, **options).job
    taken = np.arange(200).repeat(job.statistic.coding.values.astype(int))
    status = study.trait.outcome
    assert np.bincount(status[taken].astype(int)).tolist() == [160 if how == "over" else 40] * 2
    assert set(np.flatnonzero(status)) <= set(taken)
    resampled = make_study(study.genotypes.doses(slice(None))[:, taken], status[taken])
    found = gpumdr.scan(study, **options).models
    expected = brute_force(study, job.statistic, 2, 3, [job.permutations[index] for index in range(19)])
    assert found["statistic"].tolist() == pytest.approx(
        [definitions.statistic(Variant("mdr", measure=measure), resampled, pair) for pair in expected.combinations]
    )
    assert found["p_adjusted"].tolist() == pytest.approx(expected.p_adjusted)


@pytest.mark.parametrize("adjust", ["none", "codominant"])
@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_high_against_low(kind, adjust):
    study = random_study(3, kind, 400, effect=0.7, maf=(0.3, 0.5))
    method = set_up(study, contrast="high-low", adjust=adjust)
    samples = definitions.samples_of(study, (0, 1))
    labels = describe(study, method, (0, 1)).labels[0][samples.cell]
    assert set(labels) == {"H", "L", "O"}
    design = np.ones((len(labels), 1))
    if adjust == "codominant":
        design = np.column_stack([design, samples.levels == 1, samples.levels == 2])
    null = sm.GLM(samples.y, design, sm.families.Binomial()).fit() if kind == "binary" else None
    weights = null.mu * (1 - null.mu) if null else np.ones(len(labels))
    contrast = (labels == "H") / weights[labels == "H"].sum() - (labels == "L") / weights[labels == "L"].sum()
    if null:
        expected = null.score_test(exog_extra=contrast[:, None] * 100)[0][0]
    else:
        expected = sm.OLS(samples.y, np.column_stack([design, contrast])).fit().tvalues[-1] ** 2
    assert scores(method, tables_of(study, method.coding, [(0, 1)]))[0] == pytest.approx([expected], rel=1e-5)


def test_high_against_low_needs_both():
    study = study_with_cells([200] * 8 + [10], [200] * 8 + [30])
    methods = [set_up(study, contrast=contrast, adjust="none") for contrast in ("rest", "high-low")]
    rest, high_low = (scores(method, tables_of(study, method.coding, [(0, 1)]))[0, 0] for method in methods)
    assert (rest > 9, high_low) == (True, 0)


def test_the_unexplained_share():
    study = random_study(4, "continuous")
    study = replace(study, trait=replace(study.trait, outcome=study.trait.outcome + 40))
    method, shares = set_up(study, method="qmdr", folds=3), []
    for fold in range(3):
        training, tested = (
            definitions.samples_of(study, (0, 1), (method.coding.part == fold) == out) for out in (0, 1)
        )
        high = definitions.above_average(training, training)
        predicted = np.where(
            definitions.above_average(training, tested), training.y[high].mean(), training.y[~high].mean()
        )
        shares.append(np.sum((tested.y - predicted) ** 2) / np.sum((tested.y - study.trait.outcome.mean()) ** 2))
    assert describe(study, method, (0, 1)).columns["unexplained"] == pytest.approx([np.mean(shares)])


def resampled(samples, sizes, rng, replace=True):
    sides = [rng.choice(np.flatnonzero(samples.y == side), size, replace) for side, size in enumerate(sizes)]
    return samples.where(np.concatenate(sides))


def test_the_bootstrap_error():
    study, rng = random_study(5, "binary", 200, missing=0), np.random.default_rng(0)
    samples, errors = definitions.samples_of(study, (0, 1)), []
    for _ in range(1000):
        drawn = resampled(samples, [180, 20], rng)
        high = np.isin(drawn.cell, [cell for cell, y in drawn.groups().items() if 10 * y.sum() > len(y)])
        errors.append(np.mean(high != drawn.y))
    found = describe(study, set_up(study, method="mdr", prevalence=0.1, bootstrap=20_000), (0, 1)).columns
    assert found["bootstrap_error"] == pytest.approx([np.mean(errors)], abs=4 * stats.sem(errors))


def test_bootstrap_intervals():
    study, rng = (
        study_with_cells([50, 20, 10, 10, 5, 0, 5, 0, 0], [20, 20, 0, 30, 5, 5, 0, 0, 0]),
        np.random.default_rng(0),
    )
    samples = definitions.samples_of(study, (0, 1))
    drawn = [resampled(samples, [100, 80], rng) for _ in range(4000)]
    odds = [np.mean(each.cell[100:] == 3) / max(np.mean(each.cell[:100] == 3), 0.005) for each in drawn]
    columns = describe(study, set_up(study, method="ormdr", bootstrap=20_000), (0, 1)).cell_columns
    found = [columns[f"relative_odds_{end}"][0] for end in ("low", "high")]
    assert [end[3] for end in found] == pytest.approx(np.quantile(odds, [0.025, 0.975]), rel=0.06)
    assert np.isnan(found[0][7])


def two_pairs(seed):
    """Each of two pairs makes its own share of the cases."""
    rng = np.random.default_rng(seed)
    doses = random_doses(rng, 7, 400, 0.02, (0.4, 0.5))
    risk = 0.2 + 0.3 * ((doses[0] == 1) ^ (doses[1] == 1)) + 0.3 * ((doses[2] == 1) ^ (doses[3] == 1))
    return make_study(doses, rng.random(400) < risk)


def test_the_aggregated_risk_score(tmp_path):
    study, options = two_pairs(6), {"method": "mdr", "folds": 0, "permutations": 199}
    gpumdr.scan(study, aggregate=True, out=tmp_path / "out", **options)
    result = gpumdr.load(tmp_path / "out")
    models, y = result.models, study.trait.outcome
    assert models["p_fixed"].tolist() == pytest.approx(
        gpumdr.scan(study, correction="fixed", **options).models["p_fixed"].tolist()
    )
    high = np.zeros((len(models), 400), int)
    for row, pair in enumerate(models[["snp1", "snp2"]].map(lambda name: int(name[1])).to_numpy()):
        samples = definitions.samples_of(study, pair)
        high[row, (study.genotypes.levels(pair) < 3).all(axis=0)] = definitions.above_average(samples, samples)
    by_alpha = {alpha: high[models["p_fixed"] <= alpha].sum(axis=0) for alpha in models["p_fixed"] if alpha <= 0.05}
    areas = {
        a: stats.mannwhitneyu(s[y == 1], s[y == 0]).statistic / (y.sum() * (1 - y).sum()) for a, s in by_alpha.items()
    }
    alpha = max(areas, key=areas.get)
    assert len(areas) > 1
    assert result.summary["risk_score"] == pytest.approx(
        {"alpha": alpha, "area": areas[alpha], "models": models["in_risk_score"].sum()}
    )
    assert result.extras["scores"]["risk_score"].tolist() == by_alpha[alpha].tolist()
    assert set(models["snp1"][:2] + models["snp2"][:2]) == {"S0S1", "S2S3"}


def test_the_predisposing_effects():
    def effects(samples):
        table = stats.contingency.crosstab(definitions.above_average(samples, samples), samples.y).count
        risks = table[:, 1] / table.sum(axis=1)
        odds_ratio = table[1, 1] * table[0, 0] / (table[0, 1] * table[1, 0])
        return odds_ratio, risks[1] / risks[0], stats.chi2_contingency(table, correction=False).statistic

    study, rng = two_pairs(7), np.random.default_rng(0)
    best = gpumdr.scan(study, method="mdr", folds=0, aggregate=True, top=1).models.iloc[0]
    samples = definitions.samples_of(study, [int(best[name][1]) for name in ("snp1", "snp2")])
    sizes, observed = np.rint(0.8 * np.bincount(samples.y.astype(int))).astype(int), np.array(effects(samples))
    subsampled = np.array([effects(resampled(samples, sizes, rng, replace=False)) for _ in range(150)])
    permuted = np.array([effects(samples._replace(y=rng.permutation(samples.y))) for _ in range(150)])
    expected = observed / np.quantile(permuted, (subsampled <= observed).mean(axis=0), axis=0).diagonal()
    found = best[[f"predisposing_{name}" for name in ("odds_ratio", "relative_risk", "chi_square")]].to_numpy(float)
    assert (np.abs(found / expected - 1) < [0.06, 0.04, 0.25]).all()
    assert (found < observed / 1.1).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "mdr", "bootstrap": 100}, "needs"),
        ({"method": "mdr", "simplify": "bic"}, "three.way.split"),
        ({"method": "mdr", "simplify": "aic", "three_way_split": True}, "bic, or a level"),
        ({"method": "mdr", "aggregate": True, "permutations": 0}, "permutes"),
        ({"method": "mdr", "labels": "log-linear", "order": 5}, "up to 4"),
        ({"method": "optmdr", "labels": "pairwise"}, "does not use"),
        ({"method": "mdr", "contrast": "high-low"}, "does not use"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(gpumdr.InputError, match=words):
        gpumdr.scan(random_study(8, "binary", n_snps=5), **options)
