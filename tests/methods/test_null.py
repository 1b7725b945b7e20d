"""MaxT holds its level for every method, over orders 1 to 3."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gpumdr.analyses.combined_traits import combine_traits
from gpumdr.analyses.correction import Rescorer
from gpumdr.engine.pools import local_pool, open_worker
from gpumdr.engine.scheduler import Scheduler
from gpumdr.study.model import LEVELS_OF
from tests.methods.variants import VARIANTS, Variant, random_study, several_traits
from tests.studies import make_study, plan_of, random_doses

EVERY_METHOD = [Variant("mbmdr"), Variant("mbmdr", "continuous"), *VARIANTS]
N_STUDIES, N_PERMUTATIONS = 120, 19
MOST_ALARMS = 14


def p_value(variant, seed, effect=0):
    study = random_study(seed, variant.kind, 120, 4, missing=0.02, effect=effect)
    options = variant.options(3, order=2 if effect else 1 + seed % 3, permutations=N_PERMUTATIONS, top=1, seed=seed)
    return best_p_value(study, **options)


def best_p_value(study, **options):
    """The stages after the correction are left out, since they take most of the time."""
    plan = plan_of(study, null_model="glm", backend="cpu", **options)
    worker = open_worker(plan.job)
    with local_pool(worker, 1) as pool:
        states = Scheduler(plan.job, pool, N_PERMUTATIONS).run({})
    return plan.correction.conclude(states, Rescorer(worker, N_PERMUTATIONS))[0].p_adjusted[0]


def test_the_limit_tells_5_percent_from_20():
    assert stats.binom.sf(MOST_ALARMS, N_STUDIES, 0.05) < 0.001
    assert stats.binom.sf(MOST_ALARMS, N_STUDIES, 0.20) > 0.98


@pytest.mark.parametrize("variant", EVERY_METHOD, ids=str)
def test_family_wise_error(variant):
    p_values = np.array([p_value(variant, seed) for seed in range(N_STUDIES)])
    assert np.sum(p_values <= 0.05) <= MOST_ALARMS
    # A method that never fires would pass that. Ties make p-values somewhat larger than uniform ones.
    assert 0.4 < p_values.mean() < 0.7
    assert p_value(variant, 0, effect=4) == 0.05


OPTIONS = {
    "brier": ("survival", {"method": "gmdr", "measure": "brier"}),
    "hotelling": ("pc1", {"method": "qmdr", "measure": "hotelling"}),
    "gee": ("gee", {"method": "gmdr"}),
    "missing level": ("binary", {"method": "mdr", "missing_level": True}),
    "five levels": ("binary", {"method": "mdr"}),
    "pairwise": ("binary", {"method": "mdr", "labels": "pairwise", "order": 3}),
    "log-linear": ("binary", {"method": "mdr", "labels": "log-linear"}),
    "three-way split": ("binary", {"method": "mdr", "three_way_split": True}),
    "over": ("binary", {"method": "mdr", "measure": "classification-error", "balance": "over"}),
    "under": ("binary", {"method": "mdr", "measure": "classification-error", "balance": "under"}),
    "high-low": ("continuous", {"contrast": "high-low", "cell_alpha": 0.3}),
    "testing": ("binary", {"method": "mdr", "test": "testing"}),
    "consistency": ("binary", {"method": "mdr", "test": "consistency"}),
    "explicit": ("main effects", {"method": "chi2", "correction": "explicit", "permutations": 9}),
    "cluster": ("continuous", {"method": "qmdr", "collapse": "cluster"}),
    "best": ("binary", {"method": "chi2", "collapse": "best", "permutations": 9}),
}
"""Those that scan once for each permutation get few, and are judged at 10% on half as many studies."""


def p_value_with(name, seed, folder, effect=0):
    kind, options = OPTIONS[name]
    n_snps = 20 if name == "consistency" else 6
    made = {"pc1": "continuous", "gee": "continuous", "main effects": "binary"}.get(kind, kind)
    study = random_study(seed, made, 120, n_snps, 0.02, effect, maf=(0.3, 0.5))
    if kind in ("pc1", "gee"):
        study = combine_traits(several_traits(study, seed), kind)
    if kind == "main effects" and not effect:
        rng = np.random.default_rng(seed)
        study = make_study(np.hstack([random_doses(rng, n_snps, 60) for _ in range(2)]), np.arange(120) >= 60)
    if name == "five levels":
        site = pd.Categorical(np.random.default_rng(seed).integers(5, size=120))
        snps = study.snps.assign(labels=[*[None] * 5, ("0", "1", "2")])
        study = replace(study, snps=snps, samples=study.samples.assign(**{LEVELS_OF + snps["id"].iat[5]: site}))
    if "collapse" in options:
        genes = list("AABBCC" if name == "best" else "ABCCDD")
        study, options = replace(study, snps=study.snps.assign(gene=genes)), options | {"genes": folder}
    return best_p_value(study, **{"permutations": N_PERMUTATIONS, "top": 1, "seed": seed} | options)


@pytest.mark.parametrize("name", OPTIONS)
def test_family_wise_error_of_the_variants(name, tmp_path):
    least = 1 / (1 + OPTIONS[name][1].get("permutations", N_PERMUTATIONS))
    p_values = np.array([p_value_with(name, seed, tmp_path) for seed in range(round(3 / least))])
    assert stats.binomtest(np.sum(p_values <= least), len(p_values), least, "greater").pvalue > 0.001
    assert 0.35 < p_values.mean() < 0.75
    # Chance alone makes about one first model in ten fully consistent, which limits that test.
    assert p_value_with(name, 0, tmp_path, effect=4) <= (0.2 if name == "consistency" else least)
