"""BOOST on residuals: the statistic and the recheck against statsmodels, and the screen against brute force."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import gpumdr
from gpumdr.backends.cpu import CpuBackend
from tests.engine.test_brute_force import CONTINUOUS, awkward_study, check


def test_a_binary_trait_with_a_covariate():
    rng, n = np.random.default_rng(1), 1500
    doses, age = rng.binomial(2, 0.45, (n, 2)), rng.normal(size=n)
    status = 1.0 * (rng.random(n) < expit(1.5 * age + doses.sum(axis=1) % 2 - 0.5))
    best = gpumdr.scan(doses, pheno=status, covar=age, method="boost", null_model="glm", permutations=39).models.iloc[0]

    main = sm.add_constant(np.column_stack([own == dose for own in doses.T for dose in (1, 2)]).astype(float))
    designs = main, np.eye(9)[doses @ [3, 1]]
    residuals = sm.Logit(status, sm.add_constant(age)).fit(disp=0).resid_response
    smaller, larger = (sm.OLS(residuals, design).fit().ssr for design in designs)
    assert best["statistic"] == pytest.approx((n - 2) * np.log(smaller / larger))
    smaller, larger = (sm.Logit(status, np.column_stack([design, age])).fit(disp=0).llf for design in designs)
    assert best["recheck"] == pytest.approx(2 * (larger - smaller), rel=1e-5)
    assert (best["verdict"], best["df"], best["model"]) == ("significant", 4, "LHLHLHLHL")


@pytest.mark.parametrize("scenario", CONTINUOUS)
def test_the_screen_loses_nothing(scenario):
    check(awkward_study(scenario, n_snps=8), CpuBackend, method="boost", order="1-3", top=4)
