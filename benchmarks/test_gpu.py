"""benchmarks/gpu.py at a tiny scale, with the emulator for a GPU. Its timings mean nothing here."""

import os
import time
from functools import partial

import pytest

from benchmarks import gpu, gpu_scans
from cuda_tools.emulator import EmulatedGpu
from gpumdr.backends import cuda
from gpumdr.backends.cuda import backend
from gpumdr.errors import BackendError


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cuda, "probe", lambda: [cuda.Device(0, "emulator", 90)])
    monkeypatch.setattr(backend, "open_gpu", lambda _: EmulatedGpu())

    def run(*parts):
        gpu.main([*parts, "--folder", str(tmp_path), "--scale", "1e-5"])
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", ["realistic", "k2-triples"])
def test_a_timed_row(run, monkeypatch, name):
    row = gpu_scans.ROWS[name]._replace(samples=600, permutations=min(30, gpu_scans.ROWS[name].permutations))
    monkeypatch.setitem(gpu.PARTS, name, partial(gpu_scans.timed, row, name))
    assert "equal to the cpu backend on 12 SNPs | passed" in run(name)


def test_the_table_keeps_earlier_parts(run, monkeypatch):
    monkeypatch.setattr(gpu_scans, "GENOME", gpu_scans.GENOME._replace(samples=600, permutations=30))
    run("ceilings", "genome-1", "genome-2", "genome-3")
    table = run("genome-4", "genome-merge")
    assert all(text in table for text in ("Bit products", "shard 1 of 4", "ranks first | passed"))


def test_it_carries_on_past_an_error_a_crash_and_a_hang(run, monkeypatch, capsys):
    def error(_):
        raise BackendError("No GPU.")

    def crash(_):
        yield gpu_scans.Line("before the crash", "passed")
        os._exit(3)

    parts = {"error": error, "crash": crash, "hang": lambda _: time.sleep(60)}
    monkeypatch.setattr(gpu, "PARTS", parts | {"last": lambda _: [gpu_scans.Line("last", "passed")]})
    monkeypatch.setattr(gpu_scans, "FIRST", ["hang"])
    monkeypatch.setattr(gpu, "FIRST_SECONDS", 0.1)
    with pytest.raises(SystemExit, match="1"):
        run("error", "crash", "first", "last")
    table = capsys.readouterr().out
    for text in ("| error | FAILED |  | No GPU. |", "before the crash", "status 3", "too long", "| last | passed"):
        assert text in table
