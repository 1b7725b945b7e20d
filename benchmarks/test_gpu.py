"""benchmarks/gpu.py at a tiny scale, with the emulator for a GPU. Its timings mean nothing here."""

import pytest

from benchmarks import gpu, gpu_code, gpu_scans
from cuda_tools import nvrtc
from cuda_tools.emulator import EmulatedGpu
from gpumdr.backends import cuda
from gpumdr.backends.cuda import backend
from gpumdr.errors import BackendError


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cuda, "probe", lambda: [cuda.Device(0, "emulator", 2**30)])
    monkeypatch.setattr(backend, "open_gpu", lambda _: EmulatedGpu())

    def run(*parts):
        gpu.main([*parts, "--folder", str(tmp_path), "--scale", "1e-5"])
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", ["realistic", "k2-triples"])
def test_a_timed_row(run, monkeypatch, name):
    row = gpu_scans.ROWS[name]
    monkeypatch.setitem(gpu_scans.ROWS, name, row._replace(samples=600, permutations=min(30, row.permutations)))
    assert "equal to the cpu backend on 12 SNPs | passed" in run(name)


def test_the_table_keeps_earlier_parts(run, monkeypatch):
    monkeypatch.setattr(gpu_scans, "GENOME", gpu_scans.GENOME._replace(samples=600, permutations=30))
    run("ceilings", "genome-1", "genome-2", "genome-3")
    table = run("genome-4", "genome-merge")
    assert all(text in table for text in ("Bit products", "shard 1 of 4", "ranks first | passed"))


def test_a_part_that_cannot_run_is_not_passed(run, monkeypatch, capsys):
    def no_gpu():
        raise BackendError("No GPU.")

    monkeypatch.setattr(cuda, "probe", no_gpu)
    with pytest.raises(SystemExit, match="1"):
        run("tests")
    assert "| tests | NOT RUN |  | No GPU. |" in capsys.readouterr().out


@pytest.mark.skipif(not (nvrtc.library() and gpu_code.disassembler()), reason="needs NVRTC and nvdisasm")
@pytest.mark.parametrize(
    "name",
    ["binary", "missing", "covariates", "realistic", "pairs", "chi2-triples", "pairs-biobank", "triples-biobank"],
)
def test_the_machine_code_allows_the_target(name):
    row = gpu_scans.ROWS[name]
    counted = gpu_code.estimate(row.variant, row.samples, row.permutations or 1)
    assert counted.matrix_instructions > 0
    assert min(counted.rates.values()) > (1.1 if "biobank" in name else 1.5) * row.target
