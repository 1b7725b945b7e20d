"""The recheck against statsmodels, and the verdict on studies whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from gpumdr.confirm import signals
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Trait
from tests.results.scans import result_of
from tests.studies import make_study

N = 1500
THRESHOLD = 18


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def common(rng, n_snps, n_samples=N, frequency=0.45):
    return rng.binomial(2, frequency, (n_snps, n_samples)).astype(np.uint8)


def with_background(study, doses):
    """The input also holds these SNPs, one in each chunk, which the scan left out."""
    chunks = [
        (pd.DataFrame({"id": [f"unscanned{row}"]}), Genotypes.from_doses(doses[row : row + 1]))
        for row in range(len(doses))
    ]
    return replace(study, background=lambda chromosome: iter(chunks))


def best(study, **options):
    return result_of(study, THRESHOLD, **options).models.iloc[0]


def main_effects(doses):
    return np.column_stack([own == dose for own in doses for dose in (1, 2)]).astype(float)


@pytest.mark.parametrize("kind", ["binary", "continuous", "survival"])
def test_the_recheck_and_effect_match_statsmodels(rng, kind):
    doses, age = common(rng, 2), rng.normal(size=N)
    predictor = 0.9 * (doses.sum(axis=0) % 2) + 0.5 * age
    event = rng.random(N) < 0.8
    outcome = {
        "binary": rng.random(N) < expit(predictor - 0.5),
        "continuous": predictor + rng.normal(size=N) * (1 + doses[0]),
        "survival": np.ceil(20 * rng.exponential(np.exp(-predictor))),
    }[kind].astype(float)
    doses[rng.random(doses.shape) < 0.03] = MISSING
    study = with_background(make_study(doses, outcome, kind), doses[:0])
    study = replace(study, covariates=pd.DataFrame({"age": age}))
    if kind == "survival":
        study = replace(study, trait=replace(study.trait, event=event))
    model = best(study)

    used = (doses != MISSING).all(axis=0)
    null, y = np.column_stack([age, main_effects(doses)])[used], outcome[used]
    labels = np.array(list(model["model"]))[(3 * doses[0] + doses[1])[used]]
    expected = {}
    for name in "HL":
        full = np.column_stack([null, labels == name])
        if kind == "continuous":
            fit = sm.OLS(y, sm.add_constant(full)).fit(cov_type="HC3")
            expected[name] = [fit.tvalues[-1] ** 2, fit.params[-1], *fit.conf_int()[-1]]
            continue
        if kind == "binary":
            fit, base = (sm.Logit(y, sm.add_constant(design)).fit(disp=0) for design in (full, null))
        else:
            fit, base = (sm.PHReg(y, design, event[used]).fit() for design in (full, null))
        expected[name] = [2 * (fit.llf - base.llf), *np.exp([fit.params[-1], *fit.conf_int()[-1]])]
    assert model["verdict"] == "significant"
    assert expected[model["effect_cells"]][0] == pytest.approx(max(row[0] for row in expected.values()))
    found = model[["recheck", "effect", "effect_low", "effect_high"]].tolist()
    assert found == pytest.approx(expected[model["effect_cells"]], rel=1e-5)


def test_boost_is_rechecked_on_its_own_scale(rng):
    doses = common(rng, 2)
    study = make_study(doses, rng.random(N) < 0.3 + 0.3 * (doses.sum(axis=0) % 2))
    model = best(study, method="boost")
    assert model["recheck"] == pytest.approx(model["statistic"], abs=1e-4)


def tagged_study(rng, missing=0.0):
    """A causal allele sits on the haplotype that holds both scanned minor alleles."""
    haplotypes = rng.random((2, 2, 6000)) < 0.4
    causal = haplotypes.all(axis=0).sum(axis=0).astype(np.uint8)
    outcome = 3 * causal + rng.normal(size=6000)
    causal[rng.random(6000) < missing] = MISSING
    study = make_study(haplotypes.sum(axis=1).astype(np.uint8), outcome, "continuous")
    return study, causal


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_pair_that_tags_an_unscanned_snp_is_unconfirmed(rng, missing):
    study, causal = tagged_study(rng, missing)
    assert best(study)["verdict"] == "significant"
    model = best(with_background(study, np.vstack([common(rng, 12, 6000), causal])))
    assert model["verdict"] == "unconfirmed"
    assert model["note"].endswith("unscanned12.")


def test_stronger_signals_do_not_crowd_out_the_tagged_one(rng, monkeypatch):
    monkeypatch.setattr(signals, "KEPT_BYTES", 0)
    study, causal = tagged_study(rng)
    others = common(rng, 4, 6000)
    outcome = study.trait.outcome + 3 * others.sum(axis=0)
    study = replace(study, trait=Trait("y", "continuous", outcome))
    model = best(with_background(study, np.vstack([others, causal])))
    assert (model["verdict"], model["note"][-11:]) == ("unconfirmed", "unscanned4.")


def test_a_chromosome_without_signals_adds_none(rng):
    study = make_study(common(rng, 30), rng.normal(size=N), "continuous")
    assert signals.Signals(study, TraitRegression.of(study.trait, "none"), np.empty((N, 0))).on("0") == []


def test_main_effects_on_the_logit_scale_are_unconfirmed(rng):
    doses = common(rng, 2, 6000)
    outcome = (rng.random(6000) < expit(2.0 * doses.sum(axis=0) - 7)).astype(float)
    model = best(make_study(doses, outcome), scores=outcome - outcome.mean())
    assert model["verdict"] == "unconfirmed"
    assert "logit" in model["note"]


def test_a_dominant_main_effect_is_unconfirmed_under_additive_adjustment(rng):
    doses = common(rng, 2)
    study = make_study(doses, (doses[0] == 1) + rng.normal(size=N), "continuous")
    assert best(study, adjust="additive")["verdict"] == "unconfirmed"


def test_ranks_neither_make_nor_hide_an_interaction(rng):
    doses = common(rng, 2, 4000)
    additive = 5.0 * (doses == 2).sum(axis=0) + rng.normal(size=4000)
    heavy_tailed = 0.8 * (doses.sum(axis=0) % 2) + rng.standard_t(1.3, 4000)
    for outcome, verdict in ((additive, "unconfirmed"), (heavy_tailed, "significant")):
        study = make_study(doses, outcome, "continuous")
        assert best(study, transform="rank")["verdict"] == verdict


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_a_recessive_interaction_with_few_carriers_survives(rng, kind):
    doses = common(rng, 2, frequency=0.38)
    carriers = (doses == 2).all(axis=0)
    assert 20 <= carriers.sum() <= 40
    outcome = carriers | (rng.random(N) < 0.3) if kind == "binary" else 2.5 * carriers + rng.normal(size=N)
    assert best(make_study(doses, outcome, kind))["verdict"] == "significant"


@pytest.mark.parametrize("kind", ["binary", "continuous"])
@pytest.mark.parametrize("order", [2, 3])
def test_a_perfect_fit_is_significant(rng, kind, order):
    doses = common(rng, order)
    model = best(make_study(doses, doses.sum(axis=0) % 2, kind), order=order)
    assert model["verdict"] == "significant"
    assert THRESHOLD < model["recheck"] < np.inf
    assert np.isnan(model["effect"]) if kind == "binary" else model["effect"] == pytest.approx(1)


def test_one_outlying_sample_confirms_nothing(rng):
    doses = rng.integers(0, 2, (2, 400)).astype(np.uint8)
    doses[1, doses[0] == 1] = 0
    doses[:, 0] = 1  # alone in its cell, so it has leverage 1
    outcome = rng.normal(size=400)
    outcome[0] = 30
    model = best(with_background(make_study(doses, outcome, "continuous"), doses[:0]), min_cell=1)
    assert (model["verdict"], model["recheck"]) == ("unconfirmed", 0)


@pytest.mark.parametrize("options", [{"order": 3}, {"order": 3, "method": "boost"}, {"order": 4}])
def test_a_model_that_merely_holds_a_strong_pair_is_unconfirmed(rng, options):
    doses = common(rng, 4)
    model = best(make_study(doses, rng.random(N) < 0.2 + 0.6 * ((doses[1] + doses[2]) % 2)), **options)
    assert model["verdict"] == "unconfirmed"
    assert model["note"].endswith("chiefly S1 x S2.")


@pytest.mark.parametrize("options", [{"adjust": "none"}, {"order": 1}, {"method": "chi2"}])
def test_joint_association_is_not_rechecked(rng, options):
    doses = common(rng, 2)
    model = best(make_study(doses, rng.random(N) < 0.2 + 0.3 * doses[0]), **options)
    assert model["verdict"] == "significant"
    assert np.isnan(model["recheck"]) and model["effect_low"] > 1


@pytest.mark.parametrize(
    ("chromosomes", "positions", "verdict"),
    [
        (["1", "1"], [5, 1_000_005], "linked"),
        (["1", "1"], [5, 1_000_006], "significant"),
        (["1", "2"], [5, 6], "significant"),
        (["0", "0"], [5, 6], "significant"),
        (["1", "1"], [0, 0], "significant"),
    ],
)
def test_neighbours_are_linked(rng, chromosomes, positions, verdict):
    doses = common(rng, 2)
    study = make_study(doses, rng.random(N) < 0.2 + 0.6 * (doses.sum(axis=0) % 2))
    study.snps["chr"], study.snps["pos"] = chromosomes, positions
    assert best(study)["verdict"] == verdict


def test_correlation_links_snps_only_if_controls_share_it(rng):
    doses, is_case = common(rng, 2), np.arange(N) % 2 == 0
    doses[1, is_case] = doses[0, is_case]
    model = best(make_study(doses, is_case))
    assert model["r2"] > 0.1 and model["verdict"] == "significant"
    doses[1, : N // 2] = doses[0, : N // 2]
    assert best(make_study(doses, is_case))["verdict"] == "linked"


def test_hits_of_correlated_snps_share_their_loci(rng):
    doses = common(rng, 4)[[0, 0, 1, 2, 3]]
    doses[1, :100] = common(rng, 1, 100)
    outcome = (doses[0] + doses[2]) % 2 + 0.5 * ((doses[3] + doses[4]) % 2) + rng.normal(size=N)
    models = result_of(make_study(doses, outcome, "continuous"), THRESHOLD).models
    hits = models[models["verdict"] == "significant"]
    assert hits[["snp1", "snp2", "locus1", "locus2"]].to_numpy().tolist() == [
        ["S0", "S2", 1, 2],
        ["S1", "S2", 1, 2],
        ["S3", "S4", 3, 4],
    ]
    assert models["locus1"].notna().sum() == 3
