"""MaxT holds its level for every method, over orders 1 to 3."""

import numpy as np
import pytest
from scipy import stats

from gpumdr.analyses.correction import Rescorer
from gpumdr.engine.pools import local_pool, open_worker
from gpumdr.engine.scheduler import Scheduler
from tests.methods.variants import VARIANTS, Variant, random_study
from tests.studies import plan_of

EVERY_METHOD = [Variant("mbmdr"), Variant("mbmdr", "continuous"), *VARIANTS]
N_STUDIES, N_PERMUTATIONS = 120, 19
MOST_ALARMS = 14


def p_value(variant, seed, effect=0):
    """Of the best model. The stages after the correction are left out, since they take most of the time."""
    study = random_study(seed, variant.kind, 120, 4, missing=0.02, effect=effect)
    options = variant.options(3, order=2 if effect else 1 + seed % 3, permutations=N_PERMUTATIONS, top=1, seed=seed)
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
