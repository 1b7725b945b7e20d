"""The 16-bit sieve must lose no entry, least of all one whose sums wrap."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from gpumdr.backends.cpu import CpuBackend, transform
from gpumdr.backends.cpu.transform import sieve
from gpumdr.backends.cpu.transform.buckets import Form
from gpumdr.backends.digit_planes import GroupPlanes
from gpumdr.backends.protocol import Tile
from gpumdr.backends.spectra import Spectra
from tests.engine.brute_force import count_tables
from tests.studies import make_study, plan_of, random_doses

N_SAMPLES, N_PERMUTATIONS = 4000, 40


@pytest.fixture
def sieved(monkeypatch):
    """For each call of the kernel, whether it used the sieve."""
    calls, kernel = [], transform.screen_partners

    def recording(n_planes, terms, anchors, partners, *rest):
        calls.append(partners.form == Form.SHORT)
        return kernel(n_planes, terms, anchors, partners, *rest)

    monkeypatch.setattr(transform, "_SIEVE_GAIN", np.inf)
    monkeypatch.setattr(transform, "screen_partners", recording)
    return calls


def lost_and_kept(doses, values, floor):
    """The entries that reach the floor but were dropped, and the number kept. Resample 0 is the trait itself."""
    study = make_study(doses, values, "binary" if np.isin(values, (0, 1)).all() else "continuous")
    job = plan_of(study, shuffle="group", permutations=N_PERMUTATIONS, null_model="glm").job
    method, orbits, n_snps = job.statistic, job.permutations.orbits, len(doses)
    orbits = replace(orbits, elements=np.append(np.uint32(0), orbits.elements[1:]))
    pairs, levels = np.array(list(combinations(range(n_snps), 2))), job.genotypes.levels(slice(None))
    tables = (count_tables(levels, method.coding, pairs, orbits.sources(element)) for element in orbits.elements)
    statistics = np.array([method.to_bound(method.score(each))[:, 0] for each in tables])
    threshold = method.to_bound(np.array(floor)) if floor else np.quantile(statistics, 0.99)
    found = CpuBackend(job.genotypes, np.arange(n_snps, dtype=np.int32)).screen(
        method.screen(2),
        GroupPlanes(Spectra(method.coding, orbits, range(N_PERMUTATIONS))),
        Tile((), range(n_snps), range(n_snps), range(N_PERMUTATIONS)),
        np.full((N_PERMUTATIONS, 1), threshold, np.float32),
        10**6,
    )
    resamples, reaching = np.nonzero(statistics >= threshold * (1 + 1e-6))
    assert len(reaching)
    return set(zip(*pairs[reaching].T, resamples, strict=True)) - set(zip(*found[:3], strict=True)), len(found.bound)


@pytest.mark.parametrize("missing", [0, 0.02])
@pytest.mark.parametrize("trait", ["half", "rare", "normal", "skewed"])
def test_it_keeps_whatever_reaches_the_floor(sieved, trait, missing):
    rng = np.random.default_rng(3)
    doses, noise = random_doses(rng, 19, N_SAMPLES, missing), rng.normal(size=N_SAMPLES)
    values = {"half": 1.0 * (noise > 0), "rare": 1.0 * (noise > 1.5), "normal": noise, "skewed": np.exp(noise / 2)}
    lost, n_kept = lost_and_kept(doses, values[trait], None)
    assert sieved == [True] and not lost
    assert n_kept < 0.4 * 171 * N_PERMUTATIONS


@pytest.mark.parametrize("share", np.linspace(0.2, 1, 9))
@pytest.mark.parametrize("noise", [0, 0.3])
def test_it_notices_a_pure_interaction_whose_cells_wrap(sieved, share, noise):
    rng = np.random.default_rng(4)
    # Four equal cells, whose sums cancel in every margin, are the table that hides best.
    doses = np.array([np.arange(N_SAMPLES) % 2, np.arange(N_SAMPLES) // 2 % 2], np.uint8)
    signal = np.where(np.arange(N_SAMPLES) < share * N_SAMPLES, doses[0] ^ doses[1], np.arange(N_SAMPLES) // 4 % 2)
    lost, n_kept = lost_and_kept(doses, signal + rng.normal(0, noise, N_SAMPLES), 60.0)
    assert sieved == [True] and not lost and n_kept == 1


def test_a_grid_that_were_finer_would_hide_that_interaction(sieved, monkeypatch):
    monkeypatch.setattr(sieve, "_MOST_TOTAL", 4 * 2**16 + 1000)
    monkeypatch.setattr(sieve, "_LONGEST", 10**6)
    doses = np.array([np.arange(4096) % 2, np.arange(4096) // 2 % 2], np.uint8)
    assert lost_and_kept(doses, 1.0 * (doses[0] ^ doses[1]), 60.0)[0]


@pytest.mark.parametrize("fault", ["main effect", "missing calls"])
def test_margins_that_might_wrap_are_left_to_32_bits(sieved, fault):
    rng = np.random.default_rng(5)
    doses = random_doses(rng, 6, N_SAMPLES, 0.3 * (fault == "missing calls"))
    values = rng.normal(size=N_SAMPLES) + (doses[0] == 1) * (fault == "main effect")
    assert not lost_and_kept(doses, values, None)[0]
    assert sieved == [False]
