"""Screening, tiling and threading must change nothing: each backend's scan against the brute-force answer."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpumdr
from gpumdr.backends.cpu import CpuBackend
from gpumdr.backends.protocol import Tile
from gpumdr.engine import candidates, pools, scheduler, worker
from gpumdr.engine.maxima import StepDownMaxima, Steps
from gpumdr.engine.tiles import Shape
from gpumdr.engine.top import TopModels
from tests.backends.available import each_backend
from tests.engine.brute_force import brute_force
from tests.methods.variants import VARIANTS, study_of
from tests.studies import make_study, plan_of, random_doses

BINARY = ["plain", "missing", "rare", "duplicates", "few-cases", "main-effects"]
CONTINUOUS = ["normal", "heavy-tails", "ties", "outliers", "strong-effects"]


def awkward_study(scenario, n_snps=14, n_samples=257, seed=0):
    rng = np.random.default_rng([seed, n_samples, len(scenario)])
    missing = 0 if scenario in ("plain", "normal") else 0.06
    doses = random_doses(rng, n_snps, n_samples, missing, (0.01, 0.12) if scenario == "rare" else (0.1, 0.5))
    if scenario == "duplicates":
        doses[-1], doses[-2], doses[-3] = doses[0], doses[1], np.where(doses[0] < 3, 2 - doses[0], 3)
    dose = doses % 3.0
    liability = rng.normal(size=n_samples) + 0.6 * ((dose[0] == 1) ^ (dose[1] == 1))
    if "effects" in scenario:
        liability += 2 * dose[2] - 1.5 * (dose[3] == 1) + dose[0]
    if scenario in BINARY:
        return make_study(doses, liability > np.quantile(liability, 0.95 if scenario == "few-cases" else 0.5))
    if scenario == "heavy-tails":
        liability += rng.standard_cauchy(n_samples)
    elif scenario == "ties":
        liability = np.round(liability)
    elif scenario == "outliers":
        liability[:3] = 1e4, -300, 50
    return make_study(doses, liability + 1000, "continuous")


def check(study, make_backend, shape=None, capacity=None, **given):
    given = {"top": 9, "permutations": 13, "threads": 2, "null_model": "glm"} | given
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pools, "open_backends", lambda _name, _devices, *data: [make_backend(*data)])
        if shape:
            patch.setattr(scheduler, "choose_shape", lambda *_: shape)
        if capacity:
            patch.setattr(worker, "MOST_SURVIVORS", capacity)
            patch.setattr(candidates, "FIRST_ROUND", 2)
        result = gpumdr.scan(study, **given)
    job = plan_of(study, **given).job
    permutations = [job.permutations[index] for index in range(given["permutations"])]
    for order in job.orders:
        answer, models = (
            brute_force(study, job.statistic, order, given["top"], permutations),
            result.models_of(order),
        )
        ids = models[[f"snp{place + 1}" for place in range(order)]].to_numpy()
        assert ids.tolist() == study.snps["id"].to_numpy()[answer.combinations].tolist()
        assert result.summary["orders"][str(order)]["combinations"] == job.n_combinations(order)
        np.testing.assert_allclose(models["statistic"], answer.statistics, 1e-9, 1e-9)
        np.testing.assert_allclose(result.for_order("permutation_maxima", order), answer.maxima, 1e-9, 1e-9)
        np.testing.assert_array_equal(models["p_adjusted"], answer.p_adjusted)
        if "p_fixed" in models:
            np.testing.assert_array_equal(models["p_fixed"], answer.p_fixed)
        if given.get("folds"):
            np.testing.assert_array_equal(models["consistency"], (answer.training == 0).sum(axis=1))
            np.testing.assert_array_equal(models["top_k_consistency"], (answer.training < 10).sum(axis=1))
    return result


@each_backend
@pytest.mark.parametrize("scenario", BINARY + CONTINUOUS)
def test_mbmdr_pairs(make_backend, scenario):
    for n_samples, adjust in [(257, "codominant"), (191, "additive"), (64, "none")]:
        check(awkward_study(scenario, n_samples=n_samples), make_backend, Shape(5, 512, 7), adjust=adjust)


@each_backend
@pytest.mark.parametrize("scenario", ["missing", "duplicates", "outliers"])
def test_a_full_survivor_buffer_loses_nothing(make_backend, scenario):
    check(awkward_study(scenario, n_snps=9), make_backend, capacity=5, permutations=7, threads=3)


@each_backend
@pytest.mark.parametrize("scenario", ["main-effects", "strong-effects"])
def test_mbmdr_at_every_order(make_backend, scenario):
    check(awkward_study(scenario, n_snps=7), make_backend, order="1-5", top=3, permutations=5, min_cell=3)


@each_backend
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_method_and_order(make_backend, variant):
    rng = np.random.default_rng(4)
    doses = random_doses(rng, 8, 203, 0.04, (0.1, 0.5))
    study = study_of(doses, rng.standard_t(4, 203) + (doses[0] == 1), variant.kind)
    for folds in [0, 3] if variant.has_folds else [0]:
        options = variant.options(folds, order="1-3", top=4, permutations=5)
        check(study, make_backend, Shape(3, 512, 5), **options)


def test_the_three_way_split_and_the_fixed_test():
    study = awkward_study("missing")
    check(study, CpuBackend, method="mdr", three_way_split=True)
    assert "p_fixed" in check(study, CpuBackend, correction="fixed").models


def test_partners_in_several_blocks():
    study = awkward_study("missing", n_snps=530, n_samples=60)
    check(study, CpuBackend, Shape(200, 512, 2), permutations=3, top=50, min_cell=5)


@given(
    scenario=st.sampled_from(BINARY + CONTINUOUS),
    n_samples=st.integers(30, 600),
    seed=st.integers(0, 1000),
    shape=st.builds(Shape, st.integers(1, 12), st.integers(1, 12), st.integers(1, 14)),
    top=st.integers(1, 70),
    threads=st.integers(1, 4),
    order=st.integers(1, 3),
    n_required=st.integers(0, 9),
)
def test_any_tiling_of_any_study(scenario, n_samples, seed, shape, top, threads, order, n_required):
    study = awkward_study(scenario, 9, n_samples, seed)
    if n_required:
        study = replace(study, required=np.random.default_rng(seed).permutation(9) < n_required)
    check(study, CpuBackend, shape, top=top, threads=threads, order=order, seed=seed)


def test_permutations_in_several_batches(monkeypatch):
    monkeypatch.setattr("gpumdr.engine.memory._LARGEST_BATCH", 4)
    check(awkward_study("heavy-tails"), CpuBackend, correction="fixed")


def test_a_clock_that_has_just_started(monkeypatch):
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: 1.0))
    check(awkward_study("plain"), CpuBackend, Shape(3, 512, 5))


def test_a_tile_of_ties_returns_no_more_than_is_reported():
    job = plan_of(awkward_study("plain", n_snps=60), min_cell=1000, top=4).job
    sweeper = worker.Worker(job, [CpuBackend(job.genotypes, job.scan_order)])
    top = TopModels.empty(2, (4,))
    found = sweeper.sweep(Tile((), range(60), range(60), range(1)), top)
    assert sorted(found.combinations.tolist()) == [[0, 1], [0, 2], [0, 3], [0, 4]]
    stairs = StepDownMaxima(top.add(found), range(3), Steps.empty())
    assert len(sweeper.sweep(Tile((), range(60), range(60), range(3)), stairs).scores) <= 3 * 5
