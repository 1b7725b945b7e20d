"""When `--backend auto` turns to a GPU, and what the host then does."""

from unittest.mock import Mock

import pytest

from cuda_tools.emulator import emulated_backend
from gpumdr.engine import pools
from gpumdr.engine.worker import Worker
from gpumdr.errors import NoDriverError
from tests.engine.test_brute_force import awkward_study
from tests.studies import plan_of


@pytest.mark.parametrize(("order", "screened", "tries_a_gpu"), [(2, True, False), (3, True, True), (3, False, False)])
def test_only_a_long_screened_scan_looks_for_a_gpu(monkeypatch, order, screened, tries_a_gpu):
    monkeypatch.setattr("gpumdr.backends.cuda.probe", probe := Mock(side_effect=NoDriverError))
    job = plan_of(awkward_study("plain", n_snps=400), threads=1, order=order).job
    if not screened:
        monkeypatch.setattr(type(job.statistic), "screen", lambda *_: None)
    assert pools.open_worker(job).backends[0].name == "cpu"
    assert probe.called == tries_a_gpu


def test_a_gpu_leaves_the_host_all_its_threads():
    job = plan_of(awkward_study("plain")).job
    with pools.local_pool(Worker(job, [emulated_backend(job.genotypes, job.scan_order)]), 12) as pool:
        assert pool.description == "cuda backend, 1 GPU and 12 threads"
