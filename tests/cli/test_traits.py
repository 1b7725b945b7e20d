"""Several traits in one command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumdr
from tests.cli.commands import run
from tests.cli.test_long_runs import interrupt_after, tables

FILES = {"status": "status", "noise": "noise", "../gappy": ".._gappy"}
OPTIONS = {"pheno": "traits.tsv", "permutations": 99, "top": 10, "chr": "1,2,20"}


@pytest.fixture(autouse=True)
def traits(study, in_a_scratch_folder):
    own, rng = pd.read_csv(f"{study}.pheno", sep=r"\s+"), np.random.default_rng(0)
    gappy = np.where(rng.random(len(own)) < 0.3, np.nan, rng.normal(size=len(own)))
    columns = dict(zip(FILES, [own["trait"], rng.normal(size=len(own)), gappy], strict=True))
    own.iloc[:, :2].assign(**columns).to_csv("traits.tsv", sep="\t", index=False, na_rep="NA")


def assert_each_as_alone(prefix, study):
    for trait, name in FILES.items():
        gpumdr.scan(study, pheno_name=trait, out="alone", force=True, **OPTIONS)
        assert tables(f"{prefix}.{name}") == tables("alone")


def test_each_trait_gives_its_own_bytes_and_one_table_sums_them_up(study):
    printed = run("scan", study, "--pheno-name=all", "--out=all", *(f"--{k}={v}" for k, v in OPTIONS.items())).stdout
    assert_each_as_alone("all", study)
    assert "1 of 3, and 1 when corrected" in printed
    results = gpumdr.load_traits("all")
    first = results.table.iloc[0]
    assert first[["trait", "snp1", "snp2", "p_adjusted", "p_across_traits"]].tolist() == [
        "status",
        "snp1",
        "snp120",
        0.01,
        0.03,
    ]
    assert results.table["samples"][2] == results["../gappy"].summary["samples"] < 800
    assert not list(Path().glob("*.npz"))
    with pytest.raises(gpumdr.InputError, match="already exists"):
        gpumdr.scan(study, pheno_name="all", out="all", **OPTIONS)


def test_shards(study):
    for shard in ("1/2", "2/2"):
        gpumdr.scan(study, pheno_name=list(FILES), out="part", shard=shard, **OPTIONS)
    assert gpumdr.merge("part", out="merged").table["trait"].tolist() == list(FILES)
    assert_each_as_alone("merged", study)
    assert gpumdr.merge("part.noise").summary["trait"]["name"] == "noise"
    Path("part.noise.shard-2-of-2.npz").unlink()
    with pytest.raises(gpumdr.InputError, match="Missing shards"):
        gpumdr.merge("part")


def test_a_resumed_run_does_not_scan_finished_traits_again(study):
    def stop_in_the_second(progress, scanned):
        if scanned.trait.name == "noise":
            interrupt_after(0)()

    with pytest.raises(KeyboardInterrupt):
        gpumdr.scan(study, pheno_name="all", out="all", progress=stop_in_the_second, **OPTIONS)
    seen = set()
    gpumdr.scan(study, pheno_name="all", out="all", progress=lambda _, its: seen.add(its.trait.name), **OPTIONS)
    assert seen == {"noise", "../gappy"}
    assert_each_as_alone("all", study)


def test_traits_whose_files_would_clash_are_refused(study):
    for columns in ({"a b": 1, "a_b": 2}, {"a": 1, "traits": 2}):
        with pytest.raises(gpumdr.InputError, match="would both write"):
            gpumdr.scan(
                study, pheno={name: np.arange(1000.0) * k for name, k in columns.items()}, pheno_name="all", out="x"
            )


def test_too_few_permutations_for_so_many_traits_are_warned_of(study, caplog):
    gpumdr.scan(study, pheno_name="all", dry_run=True, **OPTIONS | {"permutations": 19})
    assert "use --permutations 239" in caplog.text


def test_a_prefix_that_holds_one_trait_s_scan_is_refused(study):
    gpumdr.scan(study, pheno_name="noise", out="both", **OPTIONS)
    with pytest.raises(gpumdr.InputError, match="scan of one trait"):
        gpumdr.scan(study, pheno_name="all", out="both", force=True, **OPTIONS)


@pytest.mark.parametrize("options", [{"method": "mdr"}, {"scale": "risk"}])
def test_an_option_that_a_later_trait_refuses_stops_the_run_at_once(study, options):
    with pytest.raises(gpumdr.InputError, match="noise"):
        gpumdr.scan(study, pheno_name="status,noise", progress=interrupt_after(0), **OPTIONS, **options)
