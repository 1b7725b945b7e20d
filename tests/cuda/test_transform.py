"""The transform kernel against sums over the permutations themselves."""

from functools import partial

import numpy as np
import pytest

from cuda_tools.emulator import EmulatedGpu
from gpumdr.backends.cuda import CudaBackend, backend
from gpumdr.backends.cuda.costs import choose_transform
from gpumdr.backends.cuda.runner import Runner
from gpumdr.backends.cuda.selfcheck import check_transform
from gpumdr.backends.cuda.variants import TransformVariant
from gpumdr.backends.protocol import Tile
from gpumdr.backends.spectra import Spectra
from gpumdr.errors import BackendError
from gpumdr.nulls.orbits import Orbits
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables import bounds
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, MainEffect, Screen
from tests.cuda import test_kernels
from tests.cuda.variants import SOME_TRANSFORMS
from tests.engine import test_brute_force
from tests.studies import random_doses

gpu = test_kernels.gpu
each_source = pytest.mark.parametrize("stored", [False, True], ids=["formed", "stored"])


def spectra_of(values, n_permutations, first=0):
    binary = values.dtype == bool
    coding = Coding(values.astype(int), 2) if binary else Coding(np.zeros(len(values), int), 1, values)
    orbits = Orbits.deal(coding.tallied, np.arange(len(values)) % 3, n_permutations, seed=0)
    return Spectra(coding, orbits, range(first, orbits.end_of_coset(first)))


def excess(gpu, doses, spectra, tile, stored):
    """Of each of the tile's bounds over its definition, for the trait without any rounding."""
    continuous = spectra.coding.values is not None
    screen = (Bound.T_RATIO, MainEffect.LEVELS) if continuous else (Bound.PEARSON, MainEffect.NONE)
    variant = TransformVariant(*screen, missing=bool((doses == 3).any()), stored=stored)
    runner = Runner(gpu, Genotypes.from_doses(doses), np.arange(len(doses), dtype=np.int32))
    thresholds = np.full((len(spectra.elements), 1), -np.inf, np.float32)
    found = runner.transform(variant, spectra, tile, thresholds, 10**6)
    entries = [(a, b, c) for a in tile.anchors for b in tile.partners if a < b for c in tile.resamples]
    order = np.lexsort(found[2::-1])
    assert np.array_equal(np.transpose(found[:3])[order], entries)
    traits = spectra.tallied[[spectra.orbits.sources(spectra.elements[index]) for index in tile.resamples]]
    at_level, exact = doses[:, None] == np.arange(3)[:, None], []
    for anchor, partner, _ in entries[:: len(tile.resamples)]:
        cells = (at_level[anchor, :, None] & at_level[partner]).astype(float)
        sums = np.einsum("ijs,rs->rij", cells, traits)[:, None]
        sizes, squares = np.broadcast_to(cells.sum(axis=-1), sums.shape), traits**2 @ cells.sum(axis=(0, 1))
        if continuous:
            exact.append(bounds.t_ratio(sizes, sums, squares, MainEffect.LEVELS, 0, joint=True))
        else:
            exact.append(bounds.pearson(sizes - sums, sums))
    return found.bound[order] - np.concatenate(exact)


@pytest.mark.parametrize("variant", SOME_TRANSFORMS, ids=str)
def test_variants_pass_their_self_check(gpu, variant):
    check_transform(gpu, variant)


def test_turing_counts_the_same():
    check_transform(EmulatedGpu(75), TransformVariant(Bound.PEARSON))


@each_source
@pytest.mark.parametrize(("missing", "n_permutations", "first"), [(0, 1023, 0), (0.05, 3000, 1500), (0.05, 50, 0)])
def test_every_element_of_a_coset(gpu, stored, missing, n_permutations, first):
    """Rare cases make orbits of 16, and lists of several rounds."""
    rng = np.random.default_rng(0)
    spectra = spectra_of(rng.random(6001) < 0.05, n_permutations, first)
    tile = Tile((), range(1, 2), range(4), range(len(spectra.elements)))
    over = excess(gpu, random_doses(rng, 4, 6001, missing), spectra, tile, stored)
    assert over.min() >= 0 and over.max() < 0.01


@each_source
def test_a_shards_tile_streams_through_a_small_gpu(gpu, stored):
    gpu.memory, rng = 2**23, np.random.default_rng(1)
    spectra, tile = spectra_of(rng.normal(size=300), 99), Tile((), range(115, 140, 6), range(120, 139), range(5, 60))
    over = excess(gpu, random_doses(rng, 140, 300, 0.02), spectra, tile, stored)
    assert over.min() >= 0 and over.max() < 0.5


def test_stored_buckets_of_many_anchors(gpu):
    rng = np.random.default_rng(2)
    spectra, tile = spectra_of(rng.random(200) < 0.5, 63), Tile((), range(9, 45), range(70, 72), range(2))
    over = excess(gpu, random_doses(rng, 72, 200, 0), spectra, tile, stored=True)
    assert over.min() >= 0 and over.max() < 0.01


@pytest.mark.parametrize(("outlier", "most"), [(0, 0.2), (1e6, 5)])
def test_coefficients_fit_two_bytes_among_many_samples(gpu, outlier, most):
    rng = np.random.default_rng(3)
    values = rng.exponential(size=40_000) + 5
    values[0] += outlier
    tile = Tile((), range(1), range(3), range(20))
    over = excess(gpu, random_doses(rng, 3, len(values), 0), spectra_of(values, 999), tile, stored=True)
    assert over.min() >= 0 and over.max() < most


@pytest.mark.parametrize(
    ("scenario", "method", "stored"),
    [
        ("few-cases", "k2", False),
        ("main-effects", "mbmdr", False),
        ("outliers", "mbmdr", False),
        ("normal", "mbmdr", True),
    ],
)
def test_scans_equal_brute_force(gpu, monkeypatch, scenario, method, stored):
    chosen = []

    def always(screen, _, missing, __):
        chosen.append(TransformVariant(screen.bound, screen.main_effect, missing, stored))
        return chosen[-1]

    monkeypatch.setattr(backend, "choose_transform", always)
    study = test_brute_force.awkward_study(scenario, n_snps=9)
    test_brute_force.check(study, partial(CudaBackend, device=gpu), method=method, permutations=70, shuffle="group")
    assert (gpu.name, chosen[-1]) in backend._checked


@pytest.mark.parametrize(
    ("n_samples", "binary", "n_permutations", "architecture", "stored"),
    [
        (4000, True, 999, 90, None),
        (4000, True, 999, 120, False),
        (4000, False, 999, 90, False),
        (4000, False, 999, 70, None),
        (4000, False, 99, 90, None),
        (100_000, True, 999, 90, True),
    ],
)
def test_the_choice_of_kernel(n_samples, binary, n_permutations, architecture, stored):
    values = np.random.default_rng(0).normal(size=n_samples)
    spectra = spectra_of(values > 0 if binary else values, n_permutations)
    variant = choose_transform(Screen(Bound.PEARSON), spectra, False, architecture)
    assert (variant and variant.stored) is stored


def test_a_missing_barrier_is_caught():
    gpu = test_kernels.FaultyGpu("__syncthreads();  // the previous", "//", "transform")
    with pytest.raises(BackendError, match=r"transform.*disagrees"):
        check_transform(gpu, TransformVariant(Bound.PEARSON))
