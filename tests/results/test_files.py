import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpumdr
from gpumdr import InputError
from gpumdr.results import files, tsv
from gpumdr.results.files import check_destination, load, save
from tests.results.scans import result_of
from tests.studies import make_study, random_doses

PLAIN_IDS = ["NA", "007", "10E1", "chr19:10707416:G:A", "-1", "5'UTR", "nan"]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "'=x", '="a\tb"']
STORED = Path(__file__).parent / "format1"


def awkward_result(**options):
    rng = np.random.default_rng(0)
    ids = [*PLAIN_IDS, *FORMULAS]
    study = make_study(random_doses(rng, len(ids), 200, missing=0.02), rng.integers(0, 2, 200))
    study.snps["id"] = ids
    study.snps.loc[:1, ["chr", "allele1", "allele0"]] = [["NA", "NA", "T"], ["01", "T", "-"]]
    study.snps.at[len(ids) - 1, "labels"] = ("never", "=now")
    return result_of(study, **options)


@pytest.mark.parametrize("options", [{}, {"threshold": 6}, {"threshold": 6, "order": "1-3"}, {"chosen": []}])
def test_a_result_survives_the_round_trip(tmp_path, options):
    result = awkward_result(**options)
    save(result, tmp_path / "r.v1")
    loaded = load(tmp_path / "r.v1")
    assert loaded.summary == result.summary
    for read, written in ((loaded.models, result.models), (loaded.cells, result.cells)):
        pd.testing.assert_frame_equal(read.isna(), written.isna())
        present = [name for name in written if written[name].notna().any()]
        pd.testing.assert_frame_equal(read[present], written[present], check_dtype=False)
    assert loaded.models["statistic"].tolist() == pytest.approx(result.models["statistic"], rel=1e-15)


def test_ordinary_ids_are_written_as_given_and_formulas_as_text(tmp_path):
    save(awkward_result(order=1), tmp_path / "r")
    for name in ("r.tsv", "r.cells.tsv"):
        with (tmp_path / name).open(newline="") as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        assert {row["snp1"] for row in rows} == {*PLAIN_IDS, *("'" + text for text in FORMULAS)}
    assert {"'-/T", "'=now"} <= {row["genotype1"] for row in rows}


@given(st.text("'=+-@ \t1a.", max_size=5))
def test_the_guard_can_be_undone(text):
    assert tsv.unguard(tsv.guard(text)) == text


def test_long_tables_are_written_in_parts(tmp_path, monkeypatch):
    result = awkward_result(order="1-2")
    save(result, tmp_path / "whole")
    monkeypatch.setattr(tsv, "ROWS_AT_ONCE", 7)
    save(result, tmp_path / "parts")
    assert (tmp_path / "parts.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


def test_a_failed_write_leaves_the_old_result(tmp_path, monkeypatch):
    save(awkward_result(), tmp_path / "r")
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}

    def fill_the_disk(frame, file):
        if "label" in frame:
            raise OSError("No space left on device")
        tsv.write_tsv(frame, file)

    monkeypatch.setattr(files, "write_tsv", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save(awkward_result(order=1), tmp_path / "r")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_destinations_that_are_refused(tmp_path):
    table = tmp_path / "study.tsv"
    table.write_text("data")
    (tmp_path / "link.tsv").symlink_to(table)
    for prefix, force, inputs, message in [
        (tmp_path / "absent" / "r", False, [], "does not exist"),
        (tmp_path / ("r" * 300), False, [], "Cannot write"),
        (tmp_path / "..", False, [], "is a folder"),
        (tmp_path / "study", False, [], "--force"),
        (tmp_path / "study", True, [table], "overwrite the input"),
        (tmp_path / "study", True, [tmp_path / "link.tsv"], "overwrite the input"),
    ]:
        with pytest.raises(InputError, match=message):
            check_destination(prefix, force, inputs)
    check_destination(tmp_path / "study", True)
    check_destination(tmp_path / "other", False, [table])
    assert sorted(file.name for file in tmp_path.iterdir()) == ["link.tsv", "study.tsv"]


def test_results_that_cannot_be_read(tmp_path):
    prefix = shutil.copytree(STORED, tmp_path / "copy") / "result"
    models, _, summary = files.output_paths(prefix)
    models.write_text("".join(models.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match=r"result\.tsv has 5 rows"):
        load(prefix)
    for text, message in [
        (json.dumps({"format_version": 2}), "Upgrade gpumdr"),
        ("[]", "not the summary of a scan"),
        ("{", "Cannot read"),
    ]:
        summary.write_text(text)
        with pytest.raises(InputError, match=message):
            load(prefix)
    with pytest.raises(InputError, match="finished scan"):
        load(tmp_path / "absent")


def test_a_result_that_a_spreadsheet_saved_again(tmp_path):
    prefix = shutil.copytree(STORED, tmp_path / "copy") / "result"
    expected, (models, cells, _) = load(prefix), files.output_paths(prefix)

    def turn_over(file):
        header, *rows = file.read_text().splitlines(keepends=True)
        file.write_text("".join([header, *rows[::-1]]))

    turn_over(models)
    pd.testing.assert_frame_equal(load(prefix).models, expected.models)
    text = models.read_text()
    for old, new, message in [("\t", ",", "no column 'rank'"), ("\t1000\t", "\t1,000\t", "'pos1' holds more than")]:
        models.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=rf"result\.tsv: .*{message}"):
            load(prefix)
    models.write_text(text)
    turn_over(cells)
    with pytest.raises(InputError, match=r"ranks in .*result\.cells\.tsv do not follow"):
        load(prefix)


def test_format_1_still_opens(tmp_path):
    """The stored files are what version 0.1.0 wrote. Never regenerate them."""
    result = gpumdr.load(STORED / "result.json")
    best = result.models_of(2).iloc[0]
    assert best[["snp1", "snp2", "verdict", "allele1", "pos1"]].tolist() == [
        "NA",
        "007",
        "significant",
        "A",
        1000,
    ]
    assert result.cells_of(1, 2)["n"].sum() == best["n"]
    assert "NA × 007" in gpumdr.report(result, tmp_path / "page").read_text(encoding="utf-8")


def test_every_column_and_key_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "output.md").read_text(encoding="utf-8")
    rng = np.random.default_rng(0)
    doses = rng.integers(0, 3, (200, 3))
    for trait, options in ((rng.integers(0, 2, 200), {}), (rng.normal(size=200), {"transform": "rank"})):
        result = gpumdr.scan(doses, pheno=trait, order="1-2", permutations=19, correction="fixed", **options)
        columns = [re.sub(r"(?<!^r)2$", "1", name) for name in [*result.models, *result.cells]]
        assert [name for name in [*columns, *result.summary] if f"`{name}`" not in page] == []
