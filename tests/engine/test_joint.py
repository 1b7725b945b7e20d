"""A large study's observed trait shares its pass with the permutations, while the top models keep changing."""

import math
from pathlib import Path

import pytest

import gpumdr
from gpumdr.backends.cpu import CpuBackend
from gpumdr.engine import joint, scheduler, storage
from gpumdr.engine.tiles import Shape
from gpumdr.engine.worker import Worker
from tests.backends.available import each_fast_backend
from tests.cli.test_long_runs import assert_same_as_one_run, interrupt_after
from tests.engine.test_brute_force import awkward_study, check


@pytest.fixture(autouse=True)
def swept(monkeypatch):
    """The batch of each unit of work."""
    batches, sweep = [], Worker.sweep

    def recording(worker, unit, collector):
        batches.append(collector.batch)
        return sweep(worker, unit, collector)

    monkeypatch.setattr(joint, "LEAST_SAMPLES", 0)
    monkeypatch.setattr(Worker, "sweep", recording)
    return batches


@each_fast_backend
@pytest.mark.parametrize("scenario", ["duplicates", "strong-effects"])
def test_it_equals_brute_force_in_one_pass(swept, monkeypatch, make_backend, scenario):
    # A GPU would not transform so small a study.
    monkeypatch.setattr("gpumdr.backends.cuda.costs._product_cost", lambda *_: math.inf)
    check(awkward_study(scenario, 11), make_backend, Shape(3, 512, 7), shuffle="group", permutations=40)
    assert set(swept) == {range(-1, 40)} and len(swept) > 3


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("main-effects", {"top": 1}),
        ("ties", {"top": 1000}),
        ("missing", {"capacity": 8, "permutations": 19}),
        ("normal", {"permutations": 1100, "top": 3}),
        ("few-cases", {"order": "1-3", "min_cell": 3}),
        ("duplicates", {"method": "mdr", "folds": 0}),
    ],
    ids=str,
)
def test_any_top_order_and_split(swept, scenario, options):
    check(awkward_study(scenario, 9), CpuBackend, Shape(2, 512, 99), shuffle="group", **{"permutations": 50} | options)
    assert None not in swept


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scheduler, "choose_shape", lambda *_: Shape(4, 512, 99))
    gpumdr.simulate(out="study", snps=40, samples=300, model="xor")
    return "study"


OPTIONS = {"shuffle": "group", "permutations": 63, "top": 30, "backend": "cpu"}


@pytest.mark.parametrize("less_memory", [False, True])
def test_it_resumes(study, swept, monkeypatch, less_memory):
    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, out="result", progress=interrupt_after(4), **OPTIONS)
    facts = storage.read(Path("result.checkpoint.npz")).states[2].facts
    assert (facts["observed"], facts["units_done"], facts["batch_size"]) == (False, 5, 63)
    if less_memory:
        monkeypatch.setattr("gpumdr.engine.memory._LARGEST_BATCH", 40)
    # The checkpoint decides, and not the rule for a new scan.
    monkeypatch.setattr(joint, "LEAST_SAMPLES", 10**6)
    swept.clear()
    gpumdr.scan(study, out="result", **OPTIONS)
    assert None in swept if less_memory else swept == 5 * [range(-1, 63)]
    assert_same_as_one_run("result", study, OPTIONS)


def test_its_shards_merge_with_those_of_separate_passes(study, monkeypatch):
    for number, least in enumerate([0, 0, 10**6], 1):
        monkeypatch.setattr(joint, "LEAST_SAMPLES", least)
        gpumdr.scan(study, out="part", shard=f"{number}/3", **OPTIONS)
    gpumdr.merge(["part"], out="result")
    assert_same_as_one_run("result", study, OPTIONS)
