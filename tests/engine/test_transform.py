"""Scans under `--shuffle group` against brute force over the same permutations."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import gpumdr
from gpumdr.backends import spectra
from gpumdr.backends.cpu import CpuBackend, transform
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Tile
from gpumdr.engine.tiles import Shape
from gpumdr.engine.worker import Worker
from gpumdr.options.study import StudyOptions
from gpumdr.study.load import load_study
from gpumdr.tables.label_bound import pooled_t
from tests.backends.available import each_backend
from tests.engine.brute_force import count_tables
from tests.engine.test_brute_force import BINARY, CONTINUOUS, awkward_study, check
from tests.studies import make_study, plan_of, random_doses


@each_backend
@pytest.mark.parametrize("scenario", BINARY + CONTINUOUS)
def test_mbmdr_pairs(make_backend, scenario):
    check(awkward_study(scenario, 11), make_backend, Shape(5, 512, 21), shuffle="group", permutations=40)


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("normal", {"permutations": 1100, "top": 3}),
        ("few-cases", {"permutations": 300, "capacity": 700}),
        ("strong-effects", {"order": "1-4", "min_cell": 3}),
        ("main-effects", {"order": "1-3", "min_cell": 3}),
        ("heavy-tails", {"adjust": "additive"}),
        ("ties", {"method": "qmdr", "folds": 0}),
        ("missing", {"method": "mdr", "folds": 0}),
        ("missing", {"method": "mdr", "folds": 3}),
        ("few-cases", {"method": "boost"}),
        ("missing", {"method": "k2"}),
        ("few-cases", {"method": "k2"}),
        ("outliers", {"correction": "fixed"}),
    ],
    ids=str,
)
def test_other_orders_methods_and_numbers_of_permutations(scenario, options):
    check(awkward_study(scenario, 8), CpuBackend, shuffle="group", **{"permutations": 50} | options)


def test_a_large_study_is_counted_in_bundles_and_pieces_without_a_table_of_permutations(monkeypatch):
    monkeypatch.setattr(spectra, "_STORED_BYTES", 0)
    monkeypatch.setattr(spectra, "_PLACES_AT_ONCE", 2000)
    monkeypatch.setattr(transform, "_LEAST_FOR_BUNDLES", 0)
    monkeypatch.setattr(transform, "_MARGIN_BYTES", 0)
    monkeypatch.setattr(transform, "_LEAST_FOR_LABELS", 0)
    for scenario in ("few-cases", "normal", "strong-effects"):
        check(awkward_study(scenario, 37, 150), CpuBackend, shuffle="group", permutations=20)


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("few-cases", {}),
        ("heavy-tails", {"order": 3}),
        ("normal", {"method": "regression"}),
        ("plain", {"permutations": 200}),
    ],
    ids=str,
)
def test_buckets_that_are_added_up_in_runs(monkeypatch, scenario, options):
    monkeypatch.setattr(transform, "_LEAST_FOR_RUNS", 0)
    monkeypatch.setattr(transform, "_sieve_pays", lambda *_: False)
    check(awkward_study(scenario, 9), CpuBackend, shuffle="group", **{"permutations": 50} | options)


@pytest.mark.parametrize("least_for_runs", [0, np.inf])
@pytest.mark.parametrize("trait", ["rare", "skewed", "huge effect"])
def test_no_sum_overflows_and_no_entry_is_lost_in_a_biobank(monkeypatch, trait, least_for_runs):
    monkeypatch.setattr(transform, "_LEAST_FOR_RUNS", least_for_runs)
    rng = np.random.default_rng(5)
    doses = random_doses(rng, 4, 300_000, 0.01)
    values = {
        "rare": 1.0 * (rng.random(300_000) < 0.1),
        "skewed": rng.lognormal(0, 1.5, 300_000),
        "huge effect": (doses[0] == 1) * (doses[1] == 1) + rng.normal(0, 0.01, 300_000),
    }[trait]
    study = make_study(doses, values, "binary" if trait == "rare" else "continuous")
    job = plan_of(study, shuffle="group", permutations=6, null_model="glm").job
    backend, method = CpuBackend(job.genotypes, job.scan_order), job.statistic
    traits, tile = Worker(job, [backend]).traits(range(6)), Tile((), range(4), range(4), range(6))
    found = backend.screen(method.screen(2), traits, tile, np.full((6, 1), -np.inf, np.float32), 36)
    pairs = np.sort(job.scan_order[np.column_stack(found[:2])], axis=1)
    tables = backend.tabulate(traits, pairs, found.resample)
    expected = count_tables(
        job.genotypes.levels(slice(None)), method.coding, pairs[:1], job.permutations[found.resample[0]]
    )
    np.testing.assert_allclose(method.score(tables)[0], method.score(expected)[0], 1e-7)
    needed = method.to_bound(method.score(tables))[:, 0]
    assert len(needed) == 36 and (found.bound >= needed).all()
    assert np.median(found.bound - needed) < (8 if trait == "rare" else 3)
    floors = np.zeros((6, 1), np.float32)
    np.maximum.at(floors[:, 0], found.resample, needed * (1 - 1e-6))
    kept = backend.screen(method.screen(2), traits, tile, floors, 36)
    best = found.take(needed >= floors[found.resample, 0])
    assert set(zip(*kept[:3], strict=True)) >= set(zip(*best[:3], strict=True))


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("adjust", ["codominant", "additive", "none"])
@pytest.mark.parametrize("error", [1e-4, 0.1, 0.4])
def test_the_bound_on_labels_holds_for_any_rounding_and_is_tight_without(order, adjust, error):
    rng, study = np.random.default_rng(order), awkward_study("ties", 12, 700)
    method, levels = plan_of(study, adjust=adjust, null_model="glm").job.statistic, study.genotypes.levels(slice(None))
    chosen, everyone = np.array(list(combinations(range(12), order))), np.arange(700)
    needed = method.to_bound(method.score(count_tables(levels, method.coding, chosen, everyone)))[:, 0]
    # An error that lines up with cells moves their tests the most.
    noise = rng.normal(size=(4, 4))[levels[0], levels[rng.integers(1, 12)]]
    values = method.coding.values + error * noise / np.linalg.norm(noise)
    tables = count_tables(levels, replace(method.coding, values=values), chosen, everyone)
    squares = tables.squares[:, 0, 0]
    bounds = pooled_t(method.screen(order), tables.counts[:, 0, 0], tables.sums[:, 0, 0], (squares, squares), error)
    assert (bounds >= needed).all()
    assert error > 0.01 or np.quantile(bounds - 1.05 * needed, 0.9) < 0.01


def test_saved_permutations_give_the_same_bytes(tmp_path):
    study = awkward_study("heavy-tails", 20)
    first = gpumdr.scan(study, shuffle="group", permutations=70, save_permutations=True, out=tmp_path / "a")
    again = gpumdr.scan(study, permutation_file=tmp_path / "a.permutations.npy", backend=NumpyBackend.name)
    assert (first.summary["shuffle"], again.summary["shuffle"]) == ("group", "file")
    assert first.models.equals(again.models)
    assert first.for_order("permutation_maxima", 2) == again.for_order("permutation_maxima", 2)


def test_genotypes_on_disk_give_the_same_result(tmp_path, monkeypatch):
    gpumdr.simulate(out=tmp_path / "s", snps=1100, samples=150, missing=0.01)
    options = {"shuffle": "group", "permutations": 7, "top": 20, "backend": "cpu"}
    in_memory = gpumdr.scan(tmp_path / "s", **options)
    monkeypatch.setattr("gpumdr.study.quality.memory_budget", lambda _: 1000)
    monkeypatch.setattr("gpumdr.backends.cpu._SLAB_BYTES", 0)
    assert load_study(tmp_path / "s", StudyOptions()).genotypes.on_disk
    assert gpumdr.scan(tmp_path / "s", **options).models.equals(in_memory.models)
