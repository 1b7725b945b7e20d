"""No input is written over, limits come before the work, and ids stay text."""

import subprocess
import sys
from pathlib import Path

import pytest

import gpumdr
from gpumdr import InputError
from gpumdr.cli.common import stdout
from gpumdr.results.files import check_destination
from gpumdr.simulation import study as simulation


def test_an_input_under_the_home_folder_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "second.tsv").write_text("genotypes")
    with pytest.raises(InputError, match="would overwrite the input"):
        check_destination(tmp_path / "second", True, ["~/second.tsv"])


def test_a_replication_never_replaces_a_list_that_it_reads(bed, tmp_path):
    (listed := tmp_path / "known.tsv").write_text("rs3\n")
    result = Path(__file__).parents[1] / "results/format1/result"
    with pytest.raises(InputError, match="would overwrite the input"):
        gpumdr.replicate(result, bed, condition=listed, out=tmp_path / "known", force=True)
    assert listed.read_text() == "rs3\n"


def test_a_simulation_never_replaces_its_model(tmp_path):
    (model := tmp_path / "m.pheno").write_text(table := "0 .1 0 .1 0 .1 0 .1 0")
    with pytest.raises(InputError, match="would overwrite the input"):
        gpumdr.simulate(model=model, out=tmp_path / "m", force=True)
    assert model.read_text() == table


@pytest.mark.parametrize("to_files", [False, True])
def test_an_oversized_simulation_is_refused_before_it_is_designed(tmp_path, monkeypatch, to_files):
    monkeypatch.delattr(simulation, "synthetic_design")
    with pytest.raises(InputError, match="MiB"):
        gpumdr.simulate(samples=2_000_000, snps=10_000_000, out=tmp_path / "s" if to_files else None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_address_space_counts_as_the_jobs_memory():
    script = "from gpumdr.resources import *; print(memory_budget(None) // MIB)"
    run = subprocess.run(["sh", "-c", 'ulimit -v 512000; "$0" -c "$1"', sys.executable, script], capture_output=True)
    assert 300 < int(run.stdout) <= 500


def test_control_characters_stay_text_in_the_terminal():
    with stdout.capture() as captured:
        stdout.print("rs1\x1b[2J\x9b\r")
    assert captured.get() == "rs1\\x1b[2J\\x9b\\r\n"
