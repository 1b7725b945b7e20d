"""The test of frozen labels: its values, and its level where a plain regression would fail."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from gpumdr.confirm.frozen import FrozenTester
from gpumdr.study.model import Trait
from tests.studies import make_study, null_of, random_doses, strata_of

CHEQUER = np.array([-1.0, 1, -1, 1, -1, 1, -1, 1, 0])
RECESSIVE = np.array([0.0] * 8 + [1])


def frozen_test(study, signs=CHEQUER, interaction=True, chromosomes=(), transform="none"):
    null = null_of(study, transform=transform)
    return FrozenTester(study, null, null.groups(study, None)).test(
        study.genotypes.doses([0, 1]), signs, chromosomes, interaction
    )


def pair(rng, n_samples, maf=(0.3, 0.5)):
    return rng.binomial(2, rng.uniform(*maf, (2, 1)), (2, n_samples)).astype(np.uint8)


def survival_study(doses, log_hazard, rng):
    time, event = rng.exponential(np.exp(-log_hazard)), rng.random(len(log_hazard)) < 0.7
    return replace(make_study(doses, time), trait=Trait("y", "survival", time, event))


@pytest.mark.parametrize("kind", ["binary", "continuous", "survival"])
@pytest.mark.parametrize("interaction", [True, False])
def test_the_effect_and_its_direction_agree_with_statsmodels(kind, interaction):
    rng = np.random.default_rng(1)
    doses, age = pair(rng, 3000), rng.normal(size=3000)
    contrast = CHEQUER[3 * doses[0] + doses[1]] / 2
    risk = 0.3 * contrast + 0.2 * doses[0] + 0.5 * age
    design = np.column_stack([contrast, age, *([*(doses == 1), *(doses == 2)] if interaction else [])])
    with_intercept = sm.add_constant(design, prepend=False)
    if kind == "survival":
        study = survival_study(doses, risk, rng)
        fit = sm.PHReg(study.trait.outcome, design, study.trait.event).fit()
    elif kind == "binary":
        study = make_study(doses, rng.random(3000) < expit(risk))
        fit = sm.Logit(study.trait.outcome, with_intercept).fit(disp=0)
    else:
        study = make_study(doses, risk + rng.normal(size=3000), kind)
        fit = sm.OLS(study.trait.outcome, with_intercept).fit(cov_type="HC3")
    study = replace(study, covariates=pd.DataFrame({"age": age}))
    tested, expected = frozen_test(study, interaction=interaction), [fit.params[0], *fit.conf_int()[0]]
    assert tested.effect == pytest.approx(expected if kind == "continuous" else np.exp(expected), rel=1e-6)
    assert tested.z == pytest.approx(fit.tvalues[0], rel=0.03)
    assert frozen_test(study, -CHEQUER, interaction).z == pytest.approx(-fit.tvalues[0], rel=0.03)


def test_a_contrast_that_separates_the_classes_replicates():
    doses = pair(np.random.default_rng(2), 300)
    assert frozen_test(make_study(doses, CHEQUER[3 * doses[0] + doses[1]] > 0)).z > 10


def test_what_the_study_cannot_tell_is_not_tested():
    rng = np.random.default_rng(3)
    doses, values = pair(rng, 200), rng.normal(size=200)
    study = make_study(doses, values, "continuous")
    assert np.isnan(frozen_test(study, np.repeat([-1.0, 0, 1], 3)).z)
    assert np.isnan(frozen_test(make_study(np.minimum(doses, 1), values, "continuous"), RECESSIVE).z)
    assert np.isnan(frozen_test(make_study(doses, doses[0] * 0.1, "continuous")).z)
    assert np.isnan(frozen_test(replace(study, strata=strata_of(3 * doses[0] + doses[1]))).z)


def no_effect(rng):
    return frozen_test(make_study(random_doses(rng, 2, 500, 0.05, (0.2, 0.5)), rng.random(500) < 0.3))


def binary_main_effects(rng):
    doses = pair(rng, 500)
    return frozen_test(make_study(doses, rng.random(500) < expit(1.2 * doses.sum(axis=0) - 4)), RECESSIVE)


def cox_main_effects(rng):
    doses = pair(rng, 500)
    return frozen_test(survival_study(doses, doses.sum(axis=0) * 1.0, rng), RECESSIVE)


def skewed_trait_and_small_set(rng):
    return frozen_test(make_study(pair(rng, 500, (0.3, 0.35)), rng.lognormal(size=500), "continuous"), RECESSIVE)


def skewed_against_the_set(rng):
    study = make_study(pair(rng, 500, (0.3, 0.35)), rng.lognormal(size=500), "continuous")
    return frozen_test(study, -RECESSIVE)


def unequal_variances(rng):
    doses = pair(rng, 500)
    return frozen_test(make_study(doses, rng.normal(size=500) * (1 + doses[0]), "continuous"), RECESSIVE)


def ranks_of_main_effects(rng):
    doses = pair(rng, 500)
    study = make_study(doses, 2.0 * doses.sum(axis=0) + rng.standard_t(2, 500), "continuous")
    return frozen_test(study, RECESSIVE, transform="rank")


def siblings(rng, kind="continuous", grouped=True):
    """Twenty sibships of 25 that differ in their means."""
    family = np.repeat(np.arange(20), 25)
    doses = rng.binomial(1, pair(rng, 40).reshape(2, 2, 20)[..., family] / 2).sum(axis=1).astype(np.uint8)
    values = 2 * rng.normal(size=20)[family] + rng.normal(size=500)
    study = make_study(doses, values > 0 if kind == "binary" else values, kind, groups=family if grouped else None)
    return frozen_test(study, interaction=False)


def affected_siblings(rng):
    return siblings(rng, "binary")


def tagged_variant(rng, chromosomes=("0",)):
    """The trait follows a third SNP, which sits on one haplotype of the pair."""
    haplotypes = rng.random((2, 2, 500)) < 0.4
    doses = np.vstack([haplotypes.sum(axis=1), haplotypes.all(axis=0).sum(axis=0)]).astype(np.uint8)
    study = make_study(doses, doses[2] + rng.normal(size=500), "continuous")
    return frozen_test(study, np.array([1.0, 0, -1, 0, 0, 0, -1, 0, 1]), chromosomes=chromosomes)


NULLS = [
    no_effect, binary_main_effects, cox_main_effects, skewed_trait_and_small_set, skewed_against_the_set,
    unequal_variances, ranks_of_main_effects, siblings, affected_siblings, tagged_variant,
]  # fmt: skip


def passing_share(scenario, n_studies, **options):
    rng = np.random.default_rng(4)
    return np.mean([scenario(rng, **options).z > 1.6449 for _ in range(n_studies)])


@pytest.mark.parametrize("scenario", NULLS)
def test_null_models_replicate_at_no_more_than_the_nominal_rate(scenario):
    assert passing_share(scenario, 400) < 0.075


def test_the_plain_case_is_not_conservative():
    assert 0.035 < passing_share(no_effect, 1500) < 0.065


def test_the_scenarios_would_mislead_without_their_remedies():
    assert passing_share(siblings, 400, grouped=False) > 0.1
    assert passing_share(tagged_variant, 50, chromosomes=()) > 0.9


if __name__ == "__main__":
    for null in NULLS:
        print(f"{null.__name__}: {passing_share(null, 5000):.1%}")
    print(f"siblings, ungrouped: {passing_share(siblings, 5000, grouped=False):.1%}")
