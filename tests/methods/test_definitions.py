"""Each statistic and column against its paper's definition."""

import math

import numpy as np
import pytest
from scipy import special, stats
from statsmodels.duration.survfunc import survdiff
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from gpumdr.tables.fisher import cell_log_p
from gpumdr.tables.tails import chi2_minus_log10_p
from tests.methods import definitions
from tests.methods.variants import VARIANTS, Variant, random_study, scores, set_up, tables_of
from tests.studies import make_study

WITH_FOLDS = [variant for variant in VARIANTS if variant.has_folds]


def describe(study, method, combination):
    return method.describe(tables_of(study, method.description_coding, [combination]))


def study_with_cells(controls, cases):
    """Two SNPs with these counts in their nine cells."""
    cell = np.concatenate([np.repeat(np.arange(9), controls), np.repeat(np.arange(9), cases)])
    doses = np.stack([cell // 3, cell % 3]).astype(np.uint8)
    return make_study(doses, np.arange(len(cell)) >= sum(controls))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_whole_sample(variant):
    for seed, combination in enumerate([(0,), (0, 1), (2, 3), (0, 1, 2), (0, 1, 2, 3)]):
        study = random_study(seed, variant.kind)
        method = set_up(study, **variant.options())
        found = scores(method, tables_of(study, method.coding, [combination]))
        assert found.tolist() == [[pytest.approx(definitions.statistic(variant, study, combination), abs=1e-6)]]


def judged(variant, method, columns, role):
    """The statistic of held-out samples, or None for a measure that predicts nothing."""
    return None if variant.measure in ("variance", "fisher") else columns[f"{role}_{method.classifier.deciding}"][0]


@pytest.mark.parametrize("variant", WITH_FOLDS, ids=str)
def test_training_and_testing_sets(variant):
    study = random_study(5, variant.kind, n_samples=240)
    method = set_up(study, **variant.options(folds=3))
    held_out = [method.coding.part == fold for fold in range(3)]
    for combination in [(0, 1), (1, 2, 3)]:
        training = [definitions.statistic(variant, study, combination, ~out, ~out) for out in held_out]
        testing = [definitions.statistic(variant, study, combination, ~out, out) for out in held_out]
        found = scores(method, tables_of(study, method.coding, [combination]))[0]
        assert found == pytest.approx([np.mean(training), *training], abs=1e-9)
        columns = describe(study, method, combination).columns
        assert judged(variant, method, columns, "testing") in (
            None,
            pytest.approx(np.mean(testing), abs=1e-9),
        )


@pytest.mark.parametrize("variant", WITH_FOLDS, ids=str)
def test_three_way_split(variant):
    study = random_study(6, variant.kind, n_samples=300)
    method = set_up(study, **variant.options(folds=None, three_way_split=True))
    parts = [method.description_coding.part == part for part in range(3)]
    assert [part.sum() for part in parts] == [120, 120, 60]
    training, testing, validation = (definitions.statistic(variant, study, (0, 1), parts[0], part) for part in parts)
    assert scores(method, tables_of(study, method.coding, [(0, 1)]))[0] == pytest.approx([training] * 2)
    columns = describe(study, method, (0, 1)).columns
    assert judged(variant, method, columns, "testing") in (None, pytest.approx(testing))
    assert judged(variant, method, columns, "validation") in (None, pytest.approx(validation))


def test_errors_of_mdr():
    study = random_study(7, "binary")
    method = set_up(study, method="mdr", folds=4, prevalence=0.07)
    columns = describe(study, method, (0, 1)).columns
    correct = Variant("mdr", measure="classification-error")
    held_out = [method.coding.part == fold for fold in range(4)]
    training = np.mean([definitions.statistic(correct, study, (0, 1), ~out, ~out) for out in held_out])
    testing = np.mean([definitions.statistic(correct, study, (0, 1), ~out, out) for out in held_out])
    assert columns["classification_error"] == pytest.approx([1 - training])
    assert columns["prediction_error"] == pytest.approx([1 - testing])
    samples = definitions.samples_of(study, (0, 1))
    y, high = samples.y, definitions.above_average(samples, samples)
    weighted = 0.93 / (1 - y.mean()) * np.sum(high & (y == 0)) + 0.07 / y.mean() * np.sum(~high & (y == 1))
    assert columns["adjusted_error"] == pytest.approx([weighted / len(y)])


@pytest.mark.parametrize("name", ["mdr", "gmdr", "chi2", "k2", "boost"])
def test_a_tie_is_low_risk_and_an_empty_cell_has_no_label(name):
    study = study_with_cells([49, 14, 7, 21, 7, 0, 7, 0, 0], [21, 3, 6, 9, 5, 0, 1, 0, 0])
    labels = describe(study, set_up(study, method=name), (0, 1)).labels
    assert "".join(labels[0]) == "LLHLHOLOO"


@pytest.mark.parametrize("name", ["qmdr", "gmdr"])
def test_rounding_does_not_lift_a_cell_above_the_mean(name):
    doses = np.repeat([0, 1, 2], 30).astype(np.uint8)[None]
    for shift in np.arange(20) / 7:
        study = make_study(doses, shift + np.repeat([0.1, 0.1, 0.5, 0.5, 0.2, 0.4], 15), "continuous")
        assert "".join(describe(study, set_up(study, method=name, folds=0), (0,)).labels[0]) == "LHL"


def test_a_perfect_fit_is_a_large_number():
    doses = np.tile([0, 0, 1, 2], 20).astype(np.uint8)[None]
    study = make_study(doses, 0.3 + 1.7 * (doses[0] == 1), "continuous")
    method = set_up(study, method="qmdr", folds=0)
    assert 1e6 < scores(method, tables_of(study, method.coding, [(0,)]))[0, 0] < 1e8


def test_surv_mdr_is_the_log_rank_test():
    """Its variance is the permutation one, which meets the usual hypergeometric one for small effects."""
    study = random_study(8, "survival", n_samples=1000, missing=0, effect=0.2)
    method = set_up(study, method="gmdr", measure="log-rank", folds=0)
    high = describe(study, method, (0, 1)).labels[0][definitions.samples_of(study, (0, 1)).cell] == "H"
    expected = survdiff(study.trait.outcome, study.trait.event, high)[0]
    assert scores(method, tables_of(study, method.coding, [(0, 1)]))[0, 0] ** 2 == pytest.approx(expected, rel=0.05)


def test_boosts_residuals_are_those_of_a_logistic_fit():
    controls, cases = np.array([[50, 20, 10, 10, 5, 9, 5, 2, 1], [20, 20, 3, 30, 5, 5, 1, 0, 4]])
    study, cell = study_with_cells(controls, cases), np.arange(9)
    design = np.column_stack([np.eye(3)[cell // 3], np.eye(3)[cell % 3, 1:]])
    expected = GLM(np.column_stack([cases, controls]), design, Binomial()).fit().resid_pearson
    found = describe(study, set_up(study, method="boost"), (0, 1)).cell_columns["residual"]
    assert found[0] == pytest.approx(expected, abs=1e-5)


def test_cell_odds_and_intervals():
    study = study_with_cells([50, 20, 10, 10, 5, 0, 5, 0, 0], [20, 20, 0, 30, 5, 5, 0, 0, 0])
    columns = describe(study, set_up(study, method="ormdr"), (0, 1)).cell_columns
    found = np.column_stack([columns[f"relative_odds{end}"][0] for end in ("", "_low", "_high")])
    for cell, cases, controls in [(0, 20, 50), (3, 30, 10)]:
        risk = stats.contingency.relative_risk(cases, 80, controls, 100)
        assert found[cell] == pytest.approx([risk.relative_risk, *risk.confidence_interval()])
    assert found[5, 0] == pytest.approx(5.5 / 80.5 / (0.5 / 100.5))
    assert 0 < found[2, 1] < found[2, 0] < found[2, 2] < np.inf
    assert np.isnan(found[7]).all()


@pytest.mark.parametrize(
    ("occupied", "pearson", "boost"),
    [("111111111", 8, 4), ("111111110", 7, 3), ("110110000", 3, 1), ("100010001", 2, 0), ("110110001", 4, 1)],
)
def test_degrees_of_freedom_count_occupied_cells(occupied, pearson, boost):
    present = np.array(list(occupied), int)
    study = study_with_cells(present * [40, 9, 8, 7, 20, 5, 4, 3, 2], present * [30, 25, 3, 19, 5, 6, 7, 8, 2])
    for name, df in [("chi2", pearson), ("boost", boost)]:
        method = set_up(study, method=name)
        columns = describe(study, method, (0, 1)).columns
        statistic = scores(method, tables_of(study, method.coding, [(0, 1)]))[0, 0]
        assert columns["df"][0] == df
        assert 10 ** -columns["minus_log10_p"][0] == pytest.approx(stats.chi2.sf(statistic, df) if df else 1)


@pytest.mark.parametrize("statistic", [0.0, 3.0, 1300.0, 1500.0, 3e3, 1e6])
def test_tails_do_not_underflow(statistic):
    half = statistic / 2
    closed_forms = {1: math.log(2) + special.log_ndtr(-math.sqrt(statistic))} | {
        df: special.logsumexp(special.xlogy(np.arange(df // 2), half) - special.gammaln(np.arange(df // 2) + 1)) - half
        for df in (2, 8, 242)
    }
    found = chi2_minus_log10_p(statistic, list(closed_forms))
    assert found == pytest.approx(-np.array(list(closed_forms.values())) / math.log(10), rel=1e-9, abs=1e-12)


def test_fishers_exact_test():
    rng = np.random.default_rng(9)
    for largest in [2, 5, 30, 600] * 15:
        controls, cases = rng.integers(0, largest, (2, 4))
        if rng.random() < 0.3:
            cases = rng.permutation(controls)
        rest = [controls.sum(), cases.sum()] - np.column_stack([controls, cases])
        exact = np.array([stats.fisher_exact([[controls[i], cases[i]], rest[i]]).pvalue for i in range(4)])
        assert cell_log_p(controls * 1.0, cases * 1.0) == pytest.approx(np.log(exact), abs=1e-9)
        assert ((cell_log_p(controls * 1.0, cases * 1.0, 0.12) <= np.log(0.12)) == (exact <= 0.12)).all()


@pytest.mark.parametrize("enough", [1.0, 0.1])
def test_fishers_exact_test_gives_the_same_bits_in_any_batch(enough):
    rng = np.random.default_rng(10)
    controls, cases = rng.poisson(rng.choice([0.5, 8, 900], (300, 1)), (2, 300, 3)).astype(float)
    alone = np.array([cell_log_p(*table, enough) for table in zip(controls, cases, strict=True)])
    together, small = cell_log_p(controls, cases, enough), alone <= np.log(enough)
    assert small.sum() > 20 and (together[~small] > np.log(enough)).all()
    np.testing.assert_array_equal(together[small], alone[small])


def test_fishers_exact_test_far_in_the_tail():
    expected = math.log(2) - math.log(math.comb(6000, 3000))
    assert cell_log_p(np.array([3000.0, 0]), np.array([0, 3000.0])) == pytest.approx([expected] * 2)
