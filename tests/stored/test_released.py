"""Checkpoints and shards of a released version go on to that version's answer.

The files must never be written again: they stand for users' unfinished runs.
"""

import logging
import shutil
from pathlib import Path

import numpy as np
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


def assert_released_search(search):
    """The released `ants` and `cuckoo` were other algorithms, and their runs keep to them."""
    maxima = np.loadtxt(STORED / f"{search}.maxima.txt")
    np.testing.assert_allclose(gpumdr.load(search).summary["permutation_maxima"], maxima)
    released, now = (pd.read_csv(folder / f"{search}.tsv", sep="\t").loc[:, :"n"] for folder in (STORED, Path()))
    pd.testing.assert_frame_equal(now[released.columns], released)


def scan_by(search, **more):
    options = {"pheno_name": "Y", "order": 4, "evaluations": 150, "top": 4, "permutations": 9, "threads": 1}
    return gpumdr.scan(INPUTS / "bin_miss.txt", search=search, out=search, **options, **more)


@pytest.mark.parametrize("search", ["ants", "cuckoo"])
def test_a_half_done_search_resumes_to_the_released_answer(search):
    scan_by(search)
    assert_released_search(search)


def test_finished_shards_of_a_search_merge_but_not_with_new_ones():
    scan_by("ants", shard="1/2")  # records where the study is now
    gpumdr.merge("ants", out="ants")
    assert_released_search("ants")
    Path("ants.shard-2-of-2.npz").unlink()
    scan_by("ants", shard="2/2", null_model="glm", shuffle="random")
    with pytest.raises(gpumdr.InputError, match="the search's algorithm"):
        gpumdr.merge("ants")
