"""`beta` and `se` against statsmodels and PLINK."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import gpumdr
from tests.studies import make_study, random_doses

N = 700


def expected(kind, outcome, event, covariates, a, b):
    used = ~np.isnan(a * b)
    design = np.column_stack([covariates, a, b, a * b])[used]
    if kind == "survival":
        fit = sm.PHReg(outcome[used], design, event[used], ties="breslow").fit()
    else:
        fit = (sm.Logit if kind == "binary" else sm.OLS)(outcome[used], sm.add_constant(design)).fit(disp=0)
    return fit.params[-1], fit.bse[-1]


@pytest.mark.parametrize("imputed", [False, True], ids=["calls", "dosages"])
@pytest.mark.parametrize("n_covariates", [0, 2])
@pytest.mark.parametrize(
    ("kind", "method"), [("binary", "regression"), ("continuous", "mbmdr"), ("survival", "regression")]
)
def test_every_reported_pair_matches_statsmodels(kind, method, n_covariates, imputed):
    rng = np.random.default_rng(3)
    calls = random_doses(rng, 3, N, 0.03, (0.25, 0.45))
    calls[0] = np.where(calls[0] < 3, 2 - calls[0], 3)
    doses = np.where(calls == 3, np.nan, np.clip(calls + imputed * rng.uniform(-0.3, 0.3, calls.shape), 0, 2))
    covariates, event = rng.normal(size=(N, n_covariates)), rng.random(N) < 0.8
    effect = 0.4 * np.nan_to_num(doses[0] * doses[1]) + covariates.sum(axis=1) / 2
    outcome = {
        "binary": 1.0 * (rng.random(N) < expit(effect - 0.5)),
        "continuous": effect + rng.normal(size=N),
        "survival": np.ceil(20 * rng.exponential(np.exp(-effect))),
    }[kind]
    study = make_study(calls, outcome, kind, read_dosages=doses.__getitem__ if imputed else None)
    trait = replace(study.trait, event=event if kind == "survival" else None)
    study = replace(study, trait=trait, covariates=pd.DataFrame(covariates))
    models = gpumdr.scan(study, method=method, null_model="glm", permutations=0).models
    pairs = [doses[[int(a[1:]), int(b[1:])]] for a, b in zip(models["snp1"], models["snp2"], strict=True)]
    theirs = np.array([expected(kind, outcome, event, covariates, *pair) for pair in pairs])
    np.testing.assert_allclose(models[["beta", "se"]], theirs, rtol=1e-4)
    np.testing.assert_allclose(
        10 ** -models["minus_log10_p_beta"], 2 * stats.norm.sf(abs(theirs[:, 0] / theirs[:, 1])), rtol=1e-2
    )


def test_odds_ratios_match_plink(tmp_path, plink):
    study = tmp_path / "study"
    gpumdr.simulate(out=study, snps=8, samples=900, missing=0.02, maf="0.2-0.5", model="xor")
    out = plink("plink1.9", "--bfile", study, "--epistasis", "--epi1", 1, "--allow-no-sex", "--keep-allele-order")
    result = gpumdr.scan(study, method="boost", null_model="glm", permutations=0)
    both = result.models.merge(
        pd.read_csv(f"{out}.epi.cc", sep=r"\s+"), left_on=["snp1", "snp2"], right_on=["SNP1", "SNP2"]
    )
    assert len(both) == 28 and result.summary["beta_measure"] == "log odds ratio"
    np.testing.assert_allclose(np.exp(both["beta"]), both["OR_INT"], rtol=1e-3)


@pytest.mark.parametrize("covar", [None, np.arange(200.0) ** 2])
def test_a_term_that_cannot_be_estimated_is_missing(covar):
    carrier = np.arange(200) % 4
    doses = np.column_stack([carrier == 0, carrier == 1]).astype(int)
    models = gpumdr.scan(doses, pheno=np.random.default_rng(0).normal(size=200), covar=covar, permutations=0).models
    assert models[["beta", "se", "minus_log10_p_beta"]].isna().all(axis=None)
