"""The fast backends' screens against the NumPy backend's float64 definition."""

import numpy as np
import pytest

from gpumdr.backends import cpu
from gpumdr.backends.cuda.selfcheck import _SingleEffects
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import NO_SNP, Stack, Tile
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables import cells
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.screens import Bound, MainEffect, Screen
from tests.backends.available import each_backend, each_fast_backend, emulated
from tests.studies import random_doses

SCREENS = {
    "pearson": Screen(Bound.PEARSON),
    "t": Screen(Bound.T_RATIO),
    "t-dose": Screen(Bound.T_RATIO, MainEffect.DOSE),
    "t-levels": Screen(Bound.T_RATIO, MainEffect.LEVELS),
    "accuracy": Screen(Bound.ACCURACY),
    "weighted-accuracy": Screen(Bound.ACCURACY),
    "deviance": Screen(Bound.DEVIANCE),
    "deviance-levels": Screen(Bound.DEVIANCE, MainEffect.LEVELS),
    "k2": Screen(Bound.K2),
}


def prepare(name, n_snps, n_samples, n_resamples, missing=0.0, n_parts=1, n_held_out=0):
    rng = np.random.default_rng([n_snps, n_samples])
    doses = random_doses(rng, n_snps, n_samples, missing, maf=(0.02, 0.5))
    doses[::3] %= 3
    signal = rng.standard_t(4, n_samples) + doses[0] % 3 - 1
    folds = {"part": rng.integers(0, n_parts, n_samples), "n_parts": n_parts, "n_held_out": n_held_out}
    if SCREENS[name].bound == Bound.T_RATIO:
        coding = Coding(np.zeros(n_samples, int), 1, signal, **folds)
    else:
        coding = Coding((signal > 0).astype(int), 2, np.abs(signal) if "weighted" in name else None, **folds)
    permutations = [np.arange(n_samples)] + [rng.permutation(n_samples) for _ in range(n_resamples - 1)]
    scan_order = rng.permutation(n_snps).astype(np.int32)
    return Genotypes.from_doses(doses), scan_order, DigitPlanes.build(coding, permutations, n_resamples)


def survivors(backend, name, traits, tile, mean=-np.inf, each=np.inf):
    thresholds = np.full((traits.n_resamples, 1 + traits.coding.n_held_out), each, np.float32)
    thresholds[:, 0] = mean
    found = backend.screen(SCREENS[name], traits, tile, thresholds, tile.n_entries)
    bounds = dict(zip(zip(*(field.tolist() for field in found[:3]), strict=True), found.bound, strict=True))
    assert len(bounds) == len(found.bound)
    return bounds


def check(make_backend, name, tile, genotypes, scan_order, traits):
    definition, backend = NumpyBackend(genotypes, scan_order), make_backend(genotypes, scan_order)
    expected, found = survivors(definition, name, traits, tile), survivors(backend, name, traits, tile)
    assert found.keys() == expected.keys()
    assert len(found) == tile.n_entries
    exact, rounded = np.array([(bound, found[entry]) for entry, bound in expected.items()]).T
    assert (rounded >= exact - 2e-6 * (1 + np.abs(np.nan_to_num(exact)))).all()

    threshold = np.sort(exact)[len(exact) * 3 // 4]
    kept = survivors(backend, name, traits, tile, threshold)
    assert kept.keys() >= {entry for entry, bound in expected.items() if bound > threshold + 1e-4}
    if traits.coding.n_held_out:
        by_set = survivors(backend, name, traits, tile, np.inf, threshold)
        assert by_set.keys() >= survivors(definition, name, traits, tile, np.inf, threshold + 1e-4).keys()
        assert all(np.isinf(list(by_set.values())))
    return len(kept) / len(exact)


def check_stacks(make_backend, name, stacks, genotypes, scan_order, traits):
    """Each entry comes once, under its own tile, with its own bound."""
    backend, thresholds = make_backend(genotypes, scan_order), np.full((traits.n_resamples, 1), -np.inf, np.float32)
    expected, found = {}, []
    for stack in stacks:
        for tile in stack.tiles():
            alone = survivors(_SingleEffects(genotypes, scan_order), name, traits, tile)
            expected |= {(*tile.prefix, *entry): bound for entry, bound in alone.items()}
        tile_of, (*entries, bounds) = backend.screen_stack(SCREENS[name], traits, stack, thresholds, stack.n_entries)
        found += zip(map(tuple, np.column_stack([stack.prefixes[tile_of], *entries]).tolist()), bounds, strict=True)
    assert len(found) == len(expected)
    assert dict(found) == pytest.approx(expected, rel=2e-3)


@each_fast_backend
@pytest.mark.parametrize("name", SCREENS)
@pytest.mark.parametrize("missing", [0, 0.05])
def test_pairs_are_bounded_tightly(make_backend, name, missing):
    tile = Tile((), range(1, 20, 3), range(4, 37), range(1, 4))
    assert check(make_backend, name, tile, *prepare(name, 39, 577, 4, missing)) < 0.5


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t-levels", "accuracy", "deviance-levels", "k2"])
@pytest.mark.parametrize("prefix", [(0,), (0, 2), (0, 1, 2)], ids=["order3", "order4", "order5"])
def test_higher_orders(make_backend, name, prefix):
    check(make_backend, name, Tile(prefix, range(3, 6), range(11), range(2)), *prepare(name, 11, 300, 2, 0.03))


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t"])
def test_tiles_in_a_stack_keep_their_own_prefixes_and_anchors(make_backend, name, monkeypatch):
    """The anchors are a shard's, and a piece ends within a tile."""
    monkeypatch.setattr(cpu, "_ANCHORS", 4)
    tiles = [Tile(pair, range(pair[1] + 1, 11, 2), range(11), range(2)) for pair in [(0, 1), (0, 2), (1, 3), (2, 5)]]
    stacks = Stack.group(tiles)
    assert len(stacks) == 2
    check_stacks(make_backend, name, stacks, *prepare(name, 11, 300, 2, 0.03))


@each_fast_backend
def test_an_anchor_can_meet_every_partner(make_backend):
    genotypes, scan_order, traits = prepare("pearson", 70, 100, 1, 0.03)
    parents = np.array([[66, 3], [0, 68]], np.int32)
    stack = Stack(parents[:, :1], parents[:, 1] + np.array([[0], [1]], np.int32), 1, range(70), range(1), True)
    thresholds = np.full((1, 1), -np.inf, np.float32)
    tile, found = make_backend(genotypes, scan_order).screen_stack(SCREENS["pearson"], traits, stack, thresholds, 140)
    assert sorted(70 * tile + found.partner) == list(range(140))
    tables = observed_tables(genotypes, traits.coding, scan_order[np.column_stack([parents[tile], found.partner])])
    np.testing.assert_allclose(found.bound, cells.pearson(*cells.sides(tables.counts))[:, 0], rtol=2e-3)


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t", "accuracy", "deviance", "k2"])
def test_single_snps(make_backend, name):
    tile = Tile((), range(NO_SNP, 0), range(2, 21), range(3))
    check(make_backend, name, tile, *prepare(name, 21, 129, 3, 0.1))


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t", "accuracy", "weighted-accuracy", "deviance"])
@pytest.mark.parametrize(("prefix", "n_parts", "n_held_out"), [((), 5, 5), ((), 2, 1), ((0,), 3, 3)])
def test_training_sets(make_backend, name, prefix, n_parts, n_held_out):
    study = prepare(name, 12, 260, 2, 0.03, n_parts, n_held_out)
    check(make_backend, name, Tile(prefix, range(1, 6), range(12), range(2)), *study)


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t-levels"])
def test_tiles_that_span_blocks_and_many_resamples(make_backend, name):
    study = prepare(name, 1100, 70, 70, 0.02)
    check(make_backend, name, Tile((), range(509, 514, 2), range(490, 1030), range(2)), *study)
    check(make_backend, name, Tile((), range(1020, 1023), range(1021, 1027), range(3, 70)), *study)


@each_fast_backend
@pytest.mark.parametrize("name", ["pearson", "t-levels", "weighted-accuracy", "deviance-levels", "k2"])
def test_rounding_is_safe_in_a_biobank(make_backend, name):
    if make_backend is emulated:
        pytest.skip("too many samples to emulate")
    check(make_backend, name, Tile((), range(3), range(6), range(2)), *prepare(name, 6, 500_000, 2, 0.01))


@each_backend
def test_a_full_buffer_is_reported(make_backend):
    genotypes, scan_order, traits = prepare("pearson", 20, 100, 2)
    backend, tile = make_backend(genotypes, scan_order), Tile((), range(20), range(20), range(2))
    thresholds = np.zeros((2, 1), np.float32)
    assert backend.screen(SCREENS["pearson"], traits, tile, thresholds, 379) is None
    assert len(backend.screen(SCREENS["pearson"], traits, tile, thresholds, 380).bound) == 380
