"""The permutations of `--shuffle group`: that they are a group, and when `auto` draws them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpumdr.engine.shuffle import with_shuffle
from gpumdr.nulls.orbits import Orbits, within_strata
from gpumdr.study.model import Families
from tests.studies import make_study, plan_of, random_doses

TRAITS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n),
    "half cases": lambda rng, n: 1.0 * (rng.random(n) < 0.5),
    "5% cases": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "1% cases, adjusted": lambda rng, n: (rng.random(n) < 0.01) - rng.uniform(0, 0.02, n),
}


@given(st.integers(2, 300), st.integers(1, 40), st.sampled_from([1, 63, 999, 2500]), st.sampled_from(list(TRAITS)))
def test_the_permutations_are_a_group_within_strata_and_the_terms_give_them(n_samples, n_strata, count, trait):
    rng = np.random.default_rng([n_samples, n_strata])
    values, strata = TRAITS[trait](rng, n_samples), rng.integers(0, n_strata, n_samples)
    orbits = Orbits.deal(values, strata, count, seed=n_samples)
    assert len(set(orbits.elements) - {0}) == count and orbits.elements.max() < 2**orbits.n_bits
    assert len(set(orbits.elements >> 10) | {0}) == count // 1024 + 1
    first, second = rng.integers(0, 2**orbits.n_bits, 2)
    sources = orbits.sources(first)
    assert sorted(sources) == orbits.sources(0).tolist() == list(range(n_samples))
    np.testing.assert_array_equal(strata[sources], strata)
    np.testing.assert_array_equal(sources[orbits.sources(second)], orbits.sources(first ^ second))
    terms = orbits.terms(values)
    signs = (-1.0) ** np.bitwise_count(terms.words & np.uint32(first))
    rebuilt = terms.means + np.bincount(terms.samples, signs * terms.coefficients, n_samples)
    np.testing.assert_allclose(rebuilt, values[sources], atol=1e-12)


def test_the_group_acts_on_ranks_whichever_samples_hold_them():
    """The condition for an exact test."""
    rng = np.random.default_rng(1)
    values, strata = rng.permutation(np.geomspace(1, 30, 90)), np.zeros(90, np.int64)
    moved = values[rng.permutation(90)]
    before, after = (Orbits.deal(each, strata, 99, seed=3) for each in (values, moved))
    np.testing.assert_array_equal(values[before.members], moved[after.members])
    np.testing.assert_array_equal(before.words, after.words)


@pytest.mark.parametrize("trait", TRAITS)
def test_little_variance_stays_put_and_last_bits_change_nothing(trait):
    rng = np.random.default_rng(2)
    values, strata = TRAITS[trait](rng, 5001), rng.integers(0, 3, 5001)
    orbits, centred = Orbits.deal(values, strata, 999, seed=1), within_strata(values, strata)
    terms = orbits.terms(centred)
    assert np.sum(terms.means**2) < 0.12 * np.sum(centred**2) and len(terms.words) < 4 * len(values)
    elsewhere = Orbits.deal(values + rng.normal(0, 1e-14, 5001), strata, 999, seed=1)
    np.testing.assert_array_equal(elsewhere.members, orbits.members)


def shuffled(study, shuffle="auto", coin_per_child=False, **given):
    job = plan_of(study, shuffle="random", **given).job
    job = replace(job, permutations=replace(job.permutations, blocks=None))
    return with_shuffle(job, study, shuffle, coin_per_child).permutations


@pytest.mark.parametrize(
    ("n_snps", "n_cases", "options", "expected"),
    [
        (300, 1000, {}, "group"),
        (300, 20, {}, "group"),
        (300, 1, {}, "random"),
        (20, 1000, {}, "random"),
        (300, 1000, {"method": "mdr", "folds": 5}, "random"),
        (300, 1000, {"search": "cuckoo"}, "random"),
    ],
)
def test_auto_takes_the_group_where_it_is_sound_and_pays(n_snps, n_cases, options, expected):
    study = make_study(random_doses(np.random.default_rng(0), n_snps, 2000), np.arange(2000) < n_cases)
    assert shuffled(study, **options).shuffle == expected


@pytest.mark.parametrize("shuffle", ["group", "random"])
def test_the_pairs_of_a_family_swap_together(shuffle):
    doses, pairs = random_doses(np.random.default_rng(0), 5, 80), np.arange(80) // 2
    study = make_study(doses, np.arange(80) % 2 == 0, groups=pairs, matched=True, families=Families(pairs // 4))
    for coin_per_child in (False, True):
        permutations = shuffled(study, shuffle, coin_per_child, permutations=63)
        swapped = np.array([permutations[index] != np.arange(80) for index in range(63)]).reshape(63, 10, 8)
        assert (swapped == swapped[..., :1]).all() != coin_per_child
        assert 0.4 < swapped.mean() < 0.6
