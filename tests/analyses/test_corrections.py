from dataclasses import replace
from itertools import permutations as arrangements

import numpy as np
import pytest
from scipy import stats

import gpumdr
from gpumdr.analyses.extreme_values import ExtremeValueLaw
from gpumdr.analyses.gamma import _fit_gamma
from tests.engine.test_brute_force import awkward_study
from tests.studies import make_study, plan_of, random_doses, strata_of


def null_study(seed, n_snps=12, n_samples=300):
    rng = np.random.default_rng(seed)
    return make_study(random_doses(rng, n_snps, n_samples, 0.02), rng.random(n_samples) < 0.4)


def test_family_wise_error_over_500_null_studies():
    best = [gpumdr.scan(null_study(seed), permutations=99, top=1, seed=seed).models for seed in range(500)]
    n_false = sum(models["p_adjusted"][0] <= 0.05 for models in best)
    assert stats.binomtest(n_false, 500, 0.05).pvalue > 0.01


def test_asthma_has_no_hit(public_data):
    result = gpumdr.scan(public_data / "asthma" / "asthma")
    assert result.summary["combinations"] == 1275
    assert set(result.models["verdict"]) == {"not_significant"}


def test_permutations_are_uniform_and_stay_in_their_groups():
    study = replace(null_study(0, n_samples=6), strata=strata_of([1, 0, 1, 2, 1, 0]))
    drawn = plan_of(study).job.permutations
    rows = np.array([drawn[index] for index in range(2400)])
    assert (study.strata.codes[rows] == study.strata.codes).all()
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    assert {tuple(row) for row in kinds[:, [0, 2, 4]]} == set(arrangements([0, 2, 4]))
    assert len(kinds) == 12
    assert stats.chisquare(counts).pvalue > 0.001


def test_fewer_permutations_are_the_first_of_more():
    few, more = (gpumdr.scan(null_study(1), permutations=n).summary["permutation_maxima"] for n in (5, 40))
    assert few == more[:5]
    assert few != gpumdr.scan(null_study(1), permutations=5, seed=2).summary["permutation_maxima"]


def test_a_permutation_file_gives_sample_i_the_trait_of_its_entry(tmp_path):
    study, rng = null_study(2), np.random.default_rng(0)
    rows = np.array([rng.permutation(300) for _ in range(3)])
    np.save(tmp_path / "rows.npy", rows)
    maxima = gpumdr.scan(study, permutation_file=tmp_path / "rows.npy").summary["permutation_maxima"]
    doses = study.genotypes.doses(slice(None))
    shuffled = [gpumdr.scan(make_study(doses, study.trait.outcome[row]), permutations=0) for row in rows]
    assert maxima == [result.models["statistic"][0] for result in shuffled]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.zeros((2, 300), int), "exactly once"),
        (np.zeros((2, 299), int), "300 analysed"),
        (np.ones((2, 300)), "integers"),
    ],
)
def test_bad_permutation_files(tmp_path, rows, message):
    np.save(tmp_path / "rows.npy", rows)
    with pytest.raises(gpumdr.InputError, match=message):
        gpumdr.scan(null_study(2), permutation_file=tmp_path / "rows.npy")


@pytest.mark.parametrize("correction", ["maxt", "omnibus"])
def test_the_threshold_separates_the_best_model_s_verdicts(correction):
    passes = []
    for seed in range(20):
        result = gpumdr.scan(null_study(seed, 7), order="1-2", permutations=39, alpha=0.4, correction=correction)
        for order in (1, 2):
            best = result.models_of(order).iloc[0]
            passes.append(best["p_adjusted"] <= 0.4)
            assert passes[-1] == (best["statistic"] > result.for_order("threshold", order))
    assert 0 < sum(passes) < len(passes)


def test_omnibus_is_the_smallest_p_value_of_each_permutation():
    options = {"order": "1-3", "permutations": 59, "top": 1, "method": "chi2"}
    for seed in range(5):
        result = gpumdr.scan(null_study(seed, 7), correction="omnibus", **options)
        draws = np.array(
            [[result.models["statistic"][k - 1], *result.for_order("permutation_maxima", k)] for k in (1, 2, 3)]
        )
        p = (draws[:, None, :] >= draws[:, :, None]).mean(axis=2)
        expected = [(1 + (p.min(axis=0)[1:] <= own).sum()) / 60 for own in p[:, 0]]
        np.testing.assert_allclose(result.models["p_adjusted"], expected)


def test_fits_agree_with_scipy():
    rng = np.random.default_rng(0)
    values = rng.gamma(0.9, 2.5, 10_000)
    np.testing.assert_allclose(_fit_gamma(values), stats.gamma.fit(values, floc=0)[::2], rtol=1e-6)
    truth = stats.genextreme(-0.1, 30, 2)
    law = ExtremeValueLaw.fit(truth.rvs(200_000, random_state=rng))
    np.testing.assert_allclose(law, [30, 2, 0.1], atol=0.02)
    np.testing.assert_allclose(law.tail(np.array([5.0, 31, 40])), truth.sf([5, 31, 40]), rtol=0.06)
    assert law.exceeded_with(0.05) == pytest.approx(truth.isf(0.05), rel=0.005)


def test_a_law_fitted_to_bounded_maxima_never_gives_zero():
    law = ExtremeValueLaw.fit(np.random.default_rng(0).uniform(0.52, 0.56, 20))
    assert 0 < law.tail(np.array([1.0]))[0] < 1e-6


def test_approximations_come_near_the_exact_threshold():
    study = awkward_study("plain", n_snps=400, n_samples=1000)
    exact = gpumdr.scan(study, top=5)
    for correction, n_permutations in [("gamma", 99), ("evd", 200)]:
        result = gpumdr.scan(study, top=5, correction=correction, permutations=n_permutations)
        assert result.summary["threshold"] == pytest.approx(exact.summary["threshold"], rel=0.1)
        assert result.models["statistic"].equals(exact.models["statistic"])
        assert result.models["p_adjusted"][0] <= 0.05
        assert "approximate" in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correction": "gamma"}, '"maxt", which is exact'),
        ({"correction": "gamma", "method": "k2"}, "mbmdr"),
        ({"correction": "evd", "permutations": 3}, "at least 10"),
    ],
)
def test_approximations_refuse_too_little(options, message):
    with pytest.raises(gpumdr.InputError, match=message):
        gpumdr.scan(null_study(0), **options)
