import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numba.core.errors import NumbaError

import gpumdr
from gpumdr.atomic import exclusively
from gpumdr.backends.cpu import CpuBackend
from gpumdr.engine.tiles import Shape
from gpumdr.options.scan import ScanOptions
from tests.cli.commands import run

CONFIGS = Path(__file__).parents[2] / "configs"


def files_here():
    return sorted(path.name for path in Path().iterdir())


def test_a_scan_finds_the_planted_pair_and_leaves_three_files(study):
    done = run("scan", study, "--out", "result", "--backend", "cpu")
    assert files_here() == ["result.cells.tsv", "result.json", "result.tsv"]
    models, summary = pd.read_csv("result.tsv", sep="\t"), json.loads(Path("result.json").read_text())
    assert models.iloc[0, :6].tolist()[:3] == [1, "snp1", "snp120"]
    assert models["verdict"][0] == "significant"
    assert (len(models), len(summary["permutation_maxima"]), summary["combinations"]) == (1000, 999, 7140)
    assert f"{summary['threshold']:.5g}" in done.stdout
    assert "snp120" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    np.testing.assert_array_equal(gpumdr.scan(study).models["statistic"], models["statistic"])


def test_names_print_as_text(study):
    for suffix in (".bed", ".fam"):
        shutil.copy(f"{study}{suffix}", f"odd{suffix}")
    bim = Path(f"{study}.bim").read_text().replace("snp120", "[bold]").replace("snp1\t", "[/red]:smile:\t")
    Path("odd.bim").write_text(bim)
    printed = run("scan", "odd", "--out", "result", "--permutations", 19).stdout
    assert "[bold]" in printed
    assert "[/red]:smile:" in printed


def test_the_command_line_overrides_a_config(study):
    Path("settings.toml").write_text('top = 3\npermutations = 19\nadjust = "none"\nmin-cell = 4\nout = "result"')
    run("scan", study, "--config", "settings.toml", "--top", 5)
    result = gpumdr.load("result")
    assert (len(result.models), result.summary["permutations"]) == (5, 19)
    assert result.summary["method"]["settings"] == {
        "adjust": "none",
        "min_cell": 4,
        "cell_alpha": 0.1,
        "contrast": "rest",
    }


@pytest.mark.parametrize("name", ["candidate-gene", "genome-wide"])
def test_the_example_configs_parse(name):
    assert ScanOptions.parse(CONFIGS / f"{name}.toml").maf > 0


def test_a_dry_run_counts_and_writes_nothing(study):
    printed = run("scan", study, "--dry-run", "--order", "2-3", "--permutations", 9).stdout
    assert "7,140" in printed
    assert "280,840" in printed
    assert files_here() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutation": 3}, "Did you mean 'permutations'"),
        ({"top": 0}, "from 1 to 1,000,000"),
        ({"top": 2.5}, "whole number"),
        ({"order": 6}, "from 1 to 5"),
        ({"permutations": 10**7}, "1,000,000"),
        ({"method": "lasso"}, "one of mbmdr, regression, mdr"),
        ({"folds": 5}, "does not use `folds`.*mdr"),
        ({"shard": "3/2", "out": "x"}, "K from 1 to N"),
        ({"memory": 1}, r"needs about \d+ MiB.*`memory`"),
        ({"out": "absent/result"}, "does not exist"),
        ({"out": "/proc/result"}, "Cannot write|does not exist"),
        ({"out": "./"}, "not a folder"),
        ({"config": "absent.toml"}, "Cannot read absent.toml"),
        ({"devices": 0, "backend": "cpu"}, "names GPUs"),
    ],
)
def test_bad_options_are_refused_by_name(study, options, message):
    with pytest.raises(gpumdr.InputError, match=message):
        gpumdr.scan(study, **options)
    assert files_here() == []


def test_too_many_combinations_are_refused_with_a_way_out():
    with pytest.raises(gpumdr.InputError, match=r"2.0e\+15 combinations.*search="):
        gpumdr.scan(gpumdr.simulate(snps=3000, samples=200), order=5)


def test_bad_input_gets_one_message_and_status_2(study):
    for suffix in (".bim", ".fam"):
        shutil.copy(f"{study}{suffix}", f"short{suffix}")
    Path("short.bed").write_bytes(Path(f"{study}.bed").read_bytes()[:-10])
    assert "short.bed" in run("scan", "short", "--out", "result", status=2).stderr
    assert files_here() == ["short.bed", "short.bim", "short.fam"]


def test_a_result_is_replaced_only_by_force(study):
    gpumdr.scan(study, out="result", permutations=0, top=2)
    before = Path("result.tsv").read_bytes()
    with pytest.raises(gpumdr.InputError, match="force=True"):
        gpumdr.scan(study, out="result")
    assert Path("result.tsv").read_bytes() == before
    gpumdr.scan(study, out="result", permutations=0, top=3, force=True)
    assert len(gpumdr.load("result").models) == 3


def test_a_replication_never_replaces_a_scan(study):
    result = gpumdr.scan(study, out="result", permutations=19)
    with pytest.raises(gpumdr.InputError, match="overwrite a scan"):
        gpumdr.replicate(result, study, out="result", force=True)
    assert gpumdr.load("result").models["statistic"].equals(result.models["statistic"])


@pytest.mark.parametrize("options", [{}, {"pheno_name": "T"}])
def test_a_survival_table_s_event_is_not_taken_for_a_snp(options):
    table = Path(__file__).parents[1] / "reference" / "inputs" / "surv_cov.txt"
    with pytest.raises(gpumdr.InputError, match='pheno_name="T" event_name="E"'):
        gpumdr.scan(table, covar_name="age,sex", **options)


def test_plus_and_minus_are_two_classes_and_an_empty_fid_is_none(study):
    table = pd.read_csv(f"{study}.pheno", sep="\t")
    table.assign(FID="", trait=table["trait"].map({1: "-", 2: "+"})).to_csv("signs.csv", index=False)
    by_signs = gpumdr.scan(study, pheno="signs.csv", case="+", permutations=0)
    assert by_signs.models.equals(gpumdr.scan(study, permutations=0).models)


def test_the_report_states_filters_and_restrictions(study):
    gpumdr.report(gpumdr.scan(study, maf=0.06, with_="snp1", permutations=0), "page.html")
    page = Path("page.html").read_text()
    assert "minor allele frequency below 0.06" in page
    assert "Only combinations that held" in page


def test_two_runs_cannot_share_a_prefix(study):
    with exclusively(Path("result"), []):
        assert "Another run" in run("scan", study, "--out", "result", "--force", status=2).stderr


def test_auto_falls_back_and_says_why_but_cuda_does_not(study, monkeypatch, caplog):
    def no_gpu():
        raise gpumdr.BackendError("The NVIDIA driver is too old.")

    monkeypatch.setattr("gpumdr.backends.cuda.probe", no_gpu)
    monkeypatch.setattr("gpumdr.engine.pools.GPU_START_SECONDS", 0)
    with caplog.at_level("INFO", "gpumdr"):
        assert gpumdr.scan(study, permutations=0).summary["backend"] == "cpu"
    assert "driver is too old" in caplog.text
    for options in ({"backend": "cuda"}, {"devices": 0}):
        with pytest.raises(gpumdr.BackendError, match="driver is too old"):
            gpumdr.scan(study, **options)


def test_a_machine_without_a_driver_is_told_nothing_unless_it_asks_for_a_gpu(study, monkeypatch, caplog):
    monkeypatch.setattr("gpumdr.backends.cuda.devices.DRIVER_LIBRARY", "libabsent.so")
    monkeypatch.setattr("gpumdr.engine.pools.GPU_START_SECONDS", 0)
    with caplog.at_level("INFO", "gpumdr"):
        gpumdr.scan(study, permutations=0)
    assert "NVIDIA" not in caplog.text
    with pytest.raises(gpumdr.BackendError, match="No NVIDIA driver"):
        gpumdr.scan(study, backend="cuda")


def test_numpy_is_the_last_fallback(study, monkeypatch):
    expected = gpumdr.scan(study, permutations=0).models
    monkeypatch.setattr("gpumdr.backends.cuda.probe", Mock(side_effect=gpumdr.BackendError("No GPU.")))
    monkeypatch.setattr("gpumdr.backends.cpu.sample_major", Mock(side_effect=NumbaError("unsupported")))
    result = gpumdr.scan(study, permutations=0)
    assert result.summary["backend"] == "numpy"
    assert result.models.equals(expected)


def test_every_gpu_shares_the_work(study, monkeypatch):
    expected, used = gpumdr.scan(study, permutations=99).models, set()

    class Gpu(CpuBackend):
        name = "cuda"

        def __init__(self, genotypes, scan_order, index):
            super().__init__(genotypes, scan_order)
            self.index = index

        def screen_stack(self, *arguments):
            used.add(self.index)
            time.sleep(0.002)  # as on a real GPU, the thread waits and lets others in
            return super().screen_stack(*arguments)

    monkeypatch.setattr("gpumdr.backends.cuda.probe", lambda: [Mock(index=index) for index in range(3)])
    monkeypatch.setattr("gpumdr.backends.cuda.CudaBackend", Gpu)
    monkeypatch.setattr("gpumdr.engine.scheduler.choose_shape", lambda *_: Shape(8, 512, 20))
    for devices, wanted in [(None, {0, 1, 2}), ("0,2", {0, 2})]:
        used.clear()
        assert gpumdr.scan(study, permutations=99, backend="cuda", devices=devices, threads=1).models.equals(expected)
        assert used == wanted
    with pytest.raises(gpumdr.BackendError, match="names GPU 7"):
        gpumdr.scan(study, devices=7)


def test_doctor_names_every_backend():
    printed = run("doctor").stdout
    assert "cpu: works" in printed
    assert "numpy: works" in printed
    assert "cuda: " in printed


def test_help_loads_nothing_heavy():
    code = "import sys, gpumdr.cli.app; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert "Trait and covariates" in run("scan", "--help").stdout
