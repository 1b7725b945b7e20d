"""Greene's explicit test of epistasis."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from gpumdr.analyses.explicit import explicit_test, shuffled_tables
from tests.methods.variants import all_combinations, random_study, set_up, tables_of
from tests.studies import make_study, random_doses


def test_drawn_tables_are_distributed_as_shuffled_samples():
    rng, n_shuffles = np.random.default_rng(1), 6000
    levels = np.array([[0, 0, 1, 2], [0, 1, 1, 1], [0, 0, 2, 2]])

    def table(levels):
        return np.bincount(np.array([9, 3, 1]) @ levels, minlength=27)

    shuffled = Counter(table(rng.permuted(levels, axis=1)).tobytes() for _ in range(n_shuffles))
    drawn = shuffled_tables(np.stack([table(levels), np.zeros(27, int)]), 3, n_shuffles, rng)
    assert not drawn[:, 1].any()
    counted = Counter(cells.tobytes() for cells in drawn[:, 0])
    assert set(counted) == set(shuffled)
    assert stats.chi2_contingency([[shuffled[key], counted[key]] for key in shuffled]).pvalue > 0.01


@pytest.mark.parametrize("name", ["mdr", "chi2", "k2", "rmdr", "ormdr", "optmdr", "ordmdr"])
def test_an_interaction_is_found(name):
    study = random_study(2, "binary", n_samples=800, effect=2, maf=(0.4, 0.5))
    method = set_up(study, method=name, explicit_test=True)
    assert explicit_test(method, tables_of(study, method.coding, [(0, 1)]), 99, 1).tolist() == [0.01]


def test_main_effects_alone_give_uniform_p_values():
    rng = np.random.default_rng(3)
    doses = np.hstack([random_doses(rng, 25, 400, 0.02, (0.3, 0.5)) for _ in ("controls", "cases")])
    study = make_study(doses, np.arange(800) >= 400)
    method = set_up(study, method="chi2")
    tables = tables_of(study, method.coding, all_combinations(study, 2))
    assert np.median(method.score_whole(tables)) > 30
    assert stats.kstest(explicit_test(method, tables, 199, 1), "uniform").pvalue > 0.01


def test_a_p_value_depends_on_its_table_and_the_seed_alone():
    study = random_study(4, "binary", effect=0)
    method, pairs = set_up(study, method="mdr"), all_combinations(study, 2)

    def p_values(chosen, seed):
        return explicit_test(method, tables_of(study, method.coding, chosen), 999, seed)

    assert (p_values(pairs, 1)[3:] == p_values(pairs[3:], 1)).all()
    assert (p_values(pairs, 1) != p_values(pairs, 2)).any()
    assert np.isnan(p_values([(0,)], 1)).all()
