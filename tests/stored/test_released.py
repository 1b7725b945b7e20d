"""Checkpoints and shards of a released version go on to that version's answer.

The files must never be written again: they stand for users' unfinished runs.
"""

import logging
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gpumdr

STORED = Path(__file__).parent / "format1"
INPUTS = Path(__file__).parents[1] / "reference" / "inputs"
JOBS = {
    "covariates": ("cont_cov.txt", {"covar_name": "age,sex", "top": 6, "permutations": 39}),
    "search": ("bin_miss.txt", {"search": "relief", "order": 3, "evaluations": 100, "top": 4, "permutations": 9}),
    "folds": ("bin_miss.txt", {"method": "mdr", "order": "1-2", "top": 5, "permutations": 19}),
}


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in STORED.glob("*.npz"):
        shutil.copy(file, tmp_path)


def scan(name, **more):
    source, options = JOBS[name]
    return gpumdr.scan(INPUTS / source, out=name, pheno_name="Y", **options, **more)


def assert_released_answer(name):
    """Later releases may add columns."""
    released, now = (pd.read_csv(folder / f"{name}.tsv", sep="\t", dtype=str) for folder in (STORED, Path()))
    pd.testing.assert_frame_equal(now[released.columns], released)


@pytest.mark.parametrize("name", JOBS)
def test_a_half_done_checkpoint_resumes(name, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    with caplog.at_level(logging.INFO, "gpumdr"), pytest.raises(KeyboardInterrupt):
        scan(name, progress=interrupt)
    assert "the scan goes on" in caplog.text
    scan(name)
    assert_released_answer(name)


@pytest.mark.parametrize("name", ["covariates", "search"])
def test_shards_merge(name, caplog):
    with caplog.at_level(logging.INFO, "gpumdr"):
        scan(name, shard="1/2")  # records where the study is now
    assert "the scan has finished" in caplog.text
    gpumdr.merge(name, out=name)
    assert_released_answer(name)
