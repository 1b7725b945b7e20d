"""A Dask scan goes on without a worker that fails. The cluster lives in this process."""

import logging

import pandas as pd
import pytest

import gpumdr
from gpumdr import BackendError
from tests.study.files import example

distributed = pytest.importorskip("distributed")
from gpumdr.engine import cluster  # noqa: E402

DOSES, STATUS = example(missing=0)


def scan(**options):
    return gpumdr.scan(DOSES.T, pheno=STATUS, backend="numpy", permutations=19, null_model="glm", **options)


@pytest.fixture
def local():
    settings = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **settings
    ) as started:
        yield started


def break_workers(monkeypatch, fails):
    """`fails` is asked before every call that a worker makes."""
    opened = cluster._JobPlugin.open

    def open(plugin):
        if fails(distributed.get_worker().name):
            raise MemoryError("no room")
        return opened(plugin)

    monkeypatch.setattr(cluster._JobPlugin, "open", open)


@pytest.mark.parametrize("failing_call", [1, 3])
def test_one_failing_worker_is_left_out(local, monkeypatch, caplog, failing_call):
    """The first two calls probe the workers, and the third is the scan's first unit."""
    callers = []

    def fails(name):
        callers.append(name)
        return len(callers) >= failing_call and name == callers[failing_call - 1]

    break_workers(monkeypatch, fails)
    pd.testing.assert_frame_equal(scan(scheduler=local.scheduler_address).models, scan().models)
    assert (
        sum("Going on without the Dask worker" in message and "no room" in message for message in caplog.messages) == 1
    )


def test_the_scan_ends_if_all_fail(local, monkeypatch):
    break_workers(monkeypatch, lambda name: True)
    with pytest.raises(BackendError, match=r"Every worker .* MemoryError: no room"):
        scan(scheduler=local.scheduler_address)


def test_the_scan_says_when_it_has_lost_every_worker(local, monkeypatch, caplog):
    probe = cluster._probe

    def probe_and_lose_them(workers):
        capacities = probe(workers)
        local.scale(0)
        while workers.client.nthreads():
            pass
        return capacities

    def start_one(record):
        if record.levelno == logging.WARNING and "has no worker" in record.getMessage():
            local.scale(1)
        return True

    monkeypatch.setattr(cluster, "_probe", probe_and_lose_them)
    monkeypatch.setattr(cluster._log, "filters", [start_one])
    pd.testing.assert_frame_equal(scan(scheduler=local.scheduler_address).models, scan().models)
    assert any("has no worker" in message for message in caplog.messages)
