"""Triples whose common prefix cell is subtracted from the pairs' stored counts."""

from functools import partial

import numpy as np
import pytest

from cuda_tools.emulator import EmulatedGpu, emulated_backend
from gpumdr.backends.cuda import CudaBackend, stored_pairs
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Tile
from gpumdr.engine.tiles import Shape
from gpumdr.errors import BackendError
from gpumdr.study.genotypes import MISSING, Genotypes
from tests.backends.test_screens import check, prepare, survivors
from tests.cuda import test_kernels
from tests.engine import test_brute_force

gpu = test_kernels.gpu
TILE = Tile((0,), range(1, 9), range(9), range(1))


@pytest.fixture(autouse=True)
def few_samples_suffice(monkeypatch):
    monkeypatch.setattr(stored_pairs, "FEWEST_SAMPLES", 50)


def launches(backend, name):
    return sum(kernel.name == name for kernel in backend._runner.gpu.launched)


@pytest.mark.parametrize("missing", [0, 0.03])
def test_windows_find_their_place_in_the_stored_spans(gpu, monkeypatch, missing):
    """Anchors and partners start in the second block of a span of 128, and end in a shorter span."""
    monkeypatch.setattr(stored_pairs, "longest_span", lambda _: 128)
    study = prepare("pearson", 300, 520, 2, missing)
    backend = CudaBackend(*study[:2], gpu)
    for prefix, anchors in [(5, range(141, 280, 2)), (4, range(140, 280, 2)), (3, range(120, 135))]:
        check(lambda *_: backend, "pearson", Tile((prefix,), anchors, range(240, 290), range(2)), *study)


def test_bounds_equal_those_from_counting_every_prefix_cell(monkeypatch):
    """Bounds that were merely too high would pass the other tests."""
    genotypes, scan_order, traits = prepare("pearson", 200, 520, 1, 0.03)
    tile, backend = Tile((2,), range(70, 140), range(130, 200), range(1)), emulated_backend(genotypes, scan_order)
    subtracted = survivors(backend, "pearson", traits, tile)
    monkeypatch.setattr(stored_pairs, "pay_off", lambda *_: False)
    assert subtracted == pytest.approx(survivors(backend, "pearson", traits, tile), rel=1e-5)
    assert launches(backend, "last_prefix_cell") == 2


@pytest.mark.parametrize("dose", [0, 1, MISSING])
def test_a_prefix_with_every_sample_in_one_prefix_cell(gpu, dose):
    genotypes, _, traits = prepare("pearson", 9, 300, 1, 0.03)
    doses = genotypes.doses(slice(None))
    doses[0] = dose
    study = Genotypes.from_doses(doses), np.arange(9, dtype=np.int32), traits
    check(partial(CudaBackend, device=gpu), "pearson", TILE, *study)


def test_pairs_are_counted_once_for_each_batch_of_traits():
    genotypes, scan_order, traits = prepare("pearson", 9, 300, 1)
    backend = emulated_backend(genotypes, scan_order)
    for batch in range(1, 3):
        traits = DigitPlanes.build(traits.coding, [np.random.default_rng(batch).permutation(300)], 1)
        for prefix in (4, 2, 0):
            tile = TILE._replace(prefix=(prefix,), anchors=range(prefix + 1, 9))
            check(lambda *_: backend, "pearson", tile, genotypes, scan_order, traits)
        assert launches(backend, "margins") == batch


@pytest.mark.parametrize(
    ("n_samples", "memory", "stored"), [(50, 2**19, True), (49, 2**19, False), (50, 2**19 - 1, False)]
)
def test_pairs_are_stored_only_for_many_samples_and_if_all_fit(n_samples, memory, stored):
    genotypes, scan_order, traits = prepare("pearson", 9, n_samples, 1)
    backend = CudaBackend(genotypes, scan_order, EmulatedGpu(memory=memory))
    backend._check_once = lambda *_: None
    survivors(backend, "pearson", traits, TILE)
    assert launches(backend, "margins") == stored


@pytest.mark.parametrize(("scenario", "method"), [("plain", "chi2"), ("missing", "k2")])
def test_scans_equal_brute_force(scenario, method):
    gpu, study = EmulatedGpu(), test_brute_force.awkward_study(scenario, n_snps=9)
    options = {"method": method, "order": 3, "permutations": 3}
    test_brute_force.check(study, partial(CudaBackend, device=gpu), Shape(3, 512, 2), **options)
    assert any(("SUBTRACTS", 1) in kernel.macros for kernel in gpu.launched)


def test_a_faulty_subtraction_is_caught_before_its_first_use():
    genotypes, scan_order, traits = prepare("pearson", 9, 100, 1)
    backend = CudaBackend(genotypes, scan_order, test_kernels.FaultyGpu("left -= count;", ""))
    with pytest.raises(BackendError, match="subtracts=1"):
        survivors(backend, "pearson", traits, TILE)
