"""A message names the true cause, and what it advises works."""

import shlex

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.options.scan import ScanOptions
from tests.readers.test_ids import DOSES, NUMBERS, STATUS, VALUES
from tests.readers.test_misreads import SNPS, saved, written
from tests.study.files import as_frame, ids, load, write_sheet

TABLE = as_frame(DOSES).assign(IID=ids(), status=STATUS)


def test_the_advised_exclude_can_be_pasted_into_a_shell(tmp_path):
    table = saved(tmp_path / "s.csv", TABLE.assign(**{"Body weight (kg)": VALUES, "owner's note": "fine"}))
    with pytest.raises(InputError) as refused:
        load(table, pheno_name="status")
    (names,) = shlex.split(str(refused.value).rpartition("--exclude")[2])
    assert load(table, pheno_name="status", exclude=names).snps["id"].tolist() == SNPS


def test_a_name_with_a_comma_cannot_be_typed_in_a_list(bed, tmp_path):
    table = saved(tmp_path / "s.csv", TABLE.assign(**{"Weight, kg": VALUES}))
    with pytest.raises(InputError, match=r"--exclude FILE$"):
        load(table, pheno_name="status")
    study = load(table, pheno_name="status", exclude=written(tmp_path / "list", "Weight, kg\n"))
    assert study.snps["id"].tolist() == SNPS
    with pytest.raises(InputError, match="rename a column that has one"):
        load(bed, covar=table, covar_name="Weight, kg")


def test_a_column_of_a_later_sheet(bed, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "y.xlsx") as book:
        for name in ("age", "y"):
            pd.DataFrame({"IID": ids(), name: VALUES}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="Only a workbook's first sheet is read"):
        load(bed, pheno=path, pheno_name="y")


def test_ages_are_not_quoted_as_ids(bed, tmp_path):
    with pytest.raises(InputError, match="has no column of sample ids"):
        load(bed, pheno=saved(tmp_path / "y.csv", pd.DataFrame({"age": 20 + NUMBERS % 45, "y": VALUES})))


def test_id_name_must_be_in_a_table_or_a_list(bed, tmp_path):
    remove = written(tmp_path / "list", "why,Ear tag\nill,P3\n")
    assert set(ids()) - set(load(bed, remove=remove, id_name="ear tag").samples["iid"]) == {"P3"}
    with pytest.raises(InputError, match="--id-name names 'Anmal'"):
        load(bed, pheno=write_sheet(tmp_path / "y.tsv", y=VALUES), remove=remove, id_name="Anmal")


def test_a_file_among_ids_is_not_said_to_be_absent(bed, tmp_path):
    with pytest.raises(InputError, match="--exclude takes one file, or a list of ids"):
        load(bed, exclude=[str(written(tmp_path / "list", "rs3\n"))])


def test_a_repeated_sample_is_noted(tmp_path):
    study = load(saved(tmp_path / "s.csv", pd.concat([TABLE, TABLE[:1]])))
    np.testing.assert_array_equal(study.trait.outcome, [*STATUS, STATUS[0]])
    assert "repeats 1 sample id" in " ".join(study.notes)


def test_a_gene_in_two_spellings_is_noted(bed, tmp_path):
    study = load(bed, genes=written(tmp_path / "genes", "rs0 APOE\nrs1 Apoe\nrs2 APOE\nrs3 CLU\n"))
    assert study.snps["gene"][:4].tolist() == ["APOE", "Apoe", "APOE", "CLU"]
    assert "taken for two genes: 'APOE and Apoe'." in " ".join(study.notes)


@pytest.mark.parametrize("count", [1, 2])
def test_trios_need_three_tables(tmp_path, count):
    with pytest.raises(InputError, match="Give three tables"):
        load([saved(tmp_path / f"{k}.csv", as_frame(DOSES)) for k in range(count)], trios=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('pheno = "C:\\Users\\y.csv"', "backslashes in single quotes"),
        ("[scan]\nmaf = 0.1", r"Unknown section \[scan\]"),
        ("geno = true", "--geno in .* must be a number"),
    ],
)
def test_mistakes_in_a_config_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ScanOptions.parse(written(tmp_path / "c.toml", text))


def test_a_config_file_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    written(tmp_path / "c.toml", "maf = 0.125")
    assert ScanOptions.parse("~/c.toml").maf == 0.125
