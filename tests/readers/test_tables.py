"""Tables of genotypes, and trait and covariate files, as users' programs save them."""

import csv

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from tests.study.files import as_frame, doses_of, example, ids, load, write_bed, write_sheet

DOSES, STATUS = example()
DOSES[:, :3] = [0, 1, 2]
VALUES = np.random.default_rng(1).normal(size=len(STATUS)).round(4)
TABLE = as_frame(DOSES)


def save(frame, path, **style):
    frame.to_csv(path, **{"index": False} | style)
    return path


def with_first(name, values, frame=TABLE):
    return pd.concat([pd.DataFrame({name: values}), frame], axis=1)


@pytest.mark.parametrize(
    ("frame", "style"),
    [
        (with_first("Y", STATUS), {"sep": " "}),
        (TABLE.assign(Class=STATUS), {"sep": "\t"}),
        (with_first("t2d", np.array(["Control", "case"])[STATUS]), {"sep": ";"}),
        (with_first("Y", STATUS), {"index": True, "quoting": csv.QUOTE_NONNUMERIC}),
        (
            with_first("Y", STATUS),
            {"index": True, "index_label": False, "sep": " ", "quoting": csv.QUOTE_ALL},
        ),
        (with_first("Sample ID", np.arange(62), TABLE.assign(status=STATUS)), {}),
        (with_first("mouse", ids(), with_first("Response", STATUS)), {}),
        (with_first("Y", STATUS, as_frame(DOSES, ("0.0", "1.0", "2.0", ""))), {}),
        (with_first("Y", STATUS, as_frame(DOSES, ("0", "1", "2", "-9"))), {"sep": " "}),
        (with_first("Y", STATUS, as_frame(DOSES, ("0/0", "1|0", "1/1", "./."))), {"sep": "\t"}),
    ],
)
@pytest.mark.parametrize("name", ["s.txt", "s.csv.gz"])
def test_table_layouts(tmp_path, frame, style, name):
    study = load(save(frame, tmp_path / name, **style))
    np.testing.assert_array_equal(doses_of(study), DOSES)
    np.testing.assert_array_equal(study.trait.outcome, STATUS)
    assert study.snps["id"].tolist() == TABLE.columns.tolist()


@pytest.mark.parametrize("spellings", [("GG", "GA", "AA", "NA"), ("G/G", "A/G", "A/A", "--")])
def test_letters_count_the_minor_allele(tmp_path, spellings):
    study = load(save(with_first("Y", STATUS, as_frame(DOSES, spellings)), tmp_path / "s.csv"))
    a_is_major = (DOSES == 2).sum(axis=1) > (DOSES == 0).sum(axis=1)
    assert 0 < a_is_major.sum() < len(DOSES)
    assert study.snps["allele1"].tolist() == np.where(a_is_major, "G", "A").tolist()
    np.testing.assert_array_equal(doses_of(study), np.where(a_is_major[:, None] & (DOSES < 3), 2 - DOSES, DOSES))


def test_columns_that_are_no_genotypes_are_refused_until_they_have_a_role(tmp_path):
    frame = with_first("Y", STATUS).assign(age=VALUES, sex=np.arange(62) % 2, last=DOSES[0] % 3)
    path = save(frame, tmp_path / "s.csv")
    with pytest.raises(InputError, match=r"'age', 'sex'\. In 'age', line 2 has .* --exclude age,sex"):
        load(path)
    (tmp_path / "list").write_text("age\nsex\n")
    for options in ({"exclude": "age,sex"}, {"exclude": tmp_path / "list"}, {"covar_name": "age,sex"}):
        assert load(path, **options).snps["id"].tolist() == [*TABLE.columns, "last"]
    assert load(path, extract="rs3,rs1").snps["id"].tolist() == ["rs1", "rs3"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (TABLE, "not clear which column .* 'rs0' or 'rs13'"),
        (with_first("t2d", STATUS).assign(age=VALUES), "not clear which column"),
        (with_first("rare", STATUS), "not clear which column"),
        (with_first("number", np.arange(1, 63)), "not clear which column"),
        (TABLE.assign(Class=np.arange(62) % 20 % 3), "Pass --trait binary"),
        (with_first("Y", STATUS).assign(rs3=["AG", "AC"] * 31), "In 'rs3', line 2 has 'AG'|line 3 has 'AC'"),
        (with_first("Y", STATUS, as_frame(DOSES, ("GG", "AG", "AA", "NA"))).assign(rs3=STATUS), "numbers"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, frame, message):
    with pytest.raises(InputError, match=message):
        load(save(frame, tmp_path / "s.csv"))


def test_a_table_needs_a_header(tmp_path):
    with pytest.raises(InputError, match="line 1 holds data"):
        load(save(with_first("Y", STATUS), tmp_path / "s.csv", header=False))


def test_a_trait_file_replaces_a_tables_trait_but_only_by_id(tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=VALUES)
    study = load(save(with_first("IID", ids()).assign(Class=STATUS)[::-1], tmp_path / "s.csv"), pheno=pheno)
    np.testing.assert_array_equal(doses_of(study), DOSES[:, ::-1])
    np.testing.assert_array_equal(study.trait.outcome, VALUES[::-1])
    for index in (False, True):
        with pytest.raises(InputError, match="never matched by order"):
            load(save(TABLE, tmp_path / "s.csv", index=index), pheno=pheno)


UNTIDY = {
    "semicolons and decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "spaces and decimal commas": lambda text: text.replace("\t", "   ").replace(".", ","),
    "commas and spaces": lambda text: text.replace("\t", ", "),
    "spaces in the header only": lambda text: text.replace("\t", " ", text.split("\n")[0].count("\t")),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\t\t\n", 3) + "\n\n",
    "title": lambda text: "Study of 2024, second wave\n\n" + text,
    "title of three words": lambda text: "Second wave report\n" + text,
    "labelled lines": lambda text: "Exported:\t2025-04-01\nBy:\tme\n" + text,
    "spaces for tabs further down": lambda text: text[:-200] + text[-200:].replace("\t", " "),
    "padded title": lambda text: "Study" + "\t" * text.split("\n")[0].count("\t") + "\n" + text,
    "trailing separators": lambda text: text.replace("\n", "\t\n"),
    "quotes": lambda text: '"' + text.strip().replace("\t", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("change", UNTIDY)
def test_untidy_files_give_the_clean_result(tmp_path, change):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1)
    pheno = write_sheet(tmp_path / "y.tsv", y=VALUES)
    table = save(with_first("y", VALUES), tmp_path / "s.tsv", sep="\t")
    for path in (pheno, table):
        path.write_text(UNTIDY[change](path.read_text()), "utf-8", newline="")
    for study in (load(bed, pheno=pheno), load(table)):
        np.testing.assert_array_equal(study.trait.outcome, VALUES)
        np.testing.assert_array_equal(doses_of(study), DOSES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "not plain text"),
        (b"FID IID y\nP0 P0 1.5\nP1 P1\nP2 P2 2\n", "line 3 has 2 fields"),
        (b"IID;y\nP0;1,234\nP1;12,500\nP2;7\n", "line 2, column 'y': '1,234' could have a decimal comma"),
        (b"IID y\nP0 1.5\nP1 <0.1\nP2 7\n", "line 3, column 'y': '<0.1' is not a finite number"),
        (b"IID y\nP0 1.5\nP1 1_3\nP2 7\n", "'1_3' is not a finite number"),
        (b"IID y\nP0 1.5\nP1 inf\nP2 7\n", "'inf' is not a finite number"),
        (b"IID y\nP0 1\nP0 2\n", "'P0' is in .*y.txt more than once"),
        (b"IID y\nQ0 1\nQ1 2\n", r"No sample id in .*\('Q0', 'Q1'\)"),
        (b'"","y"\n"1",1\n"2",2\n', "has no column of sample ids"),
        (b"IID a b\nP0 1 1\nP1 2 2\n", "several columns: 'a', 'b'. Choose with --pheno-name"),
    ],
)
def test_bad_trait_files_get_their_cause(bed, tmp_path, content, message):
    (tmp_path / "y.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(bed, pheno=tmp_path / "y.txt")


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        (["FID", "IID", "y"], ["#FID", "IID", "y"]),
        (["FID", "IID", "y"], False),
        (["IID", "y"], ["#IID", "y"]),
        (["IID", "y"], ["mouse", "y"]),
        (["IID", "y"], False),
        (["y", "IID"], ["y", "sample_id"]),
    ],
)
def test_rows_are_matched_by_id(bed, tmp_path, caplog, columns, header):
    caplog.set_level("INFO", "gpumdr")
    frame = pd.DataFrame({"FID": ids(), "IID": ids(), "y": VALUES})[3:]
    frame.loc[99] = ["stranger", "stranger", 0.5]
    path = save(frame[columns].sample(frac=1, random_state=0), tmp_path / "y.txt", sep=" ", header=header)
    study = load(bed, pheno=path)
    np.testing.assert_array_equal(study.trait.outcome, VALUES[3:])
    assert study.dropped["samples"] == {f"not in {path}": 3}
    notes = " ".join(study.notes)
    assert "lacks 3 samples" in notes and "1 row" in notes
    assert all(name in caplog.text and name not in notes for name in ("P2", "stranger"))


def test_ids_are_text_and_may_repeat_across_families(tmp_path):
    fid, iid = np.repeat(["NA", "007", "7", "10E1", "100"], 13)[:62], (np.arange(62) % 13).astype(str)
    prefix = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=fid, iid=iid)
    frame = pd.DataFrame({"FID": fid, "IID": iid, "y": VALUES})[::-1]
    for header in (True, False):
        study = load(prefix, pheno=save(frame, tmp_path / "y.csv", header=header))
        np.testing.assert_array_equal(study.trait.outcome, VALUES)
    with pytest.raises(InputError, match="FID and IID"):
        load(prefix, pheno=save(frame[["IID", "y"]][:13], tmp_path / "y.csv"))


@pytest.mark.parametrize("program", ["plink1.9", "plink2"])
def test_plinks_principal_components(bed, plink, program):
    eigenvec = plink(program, "--bfile", bed, "--pca", "4").with_suffix(".eigenvec")
    study = load(bed, covar=eigenvec, covar_name="PC2-PC4")
    assert study.covariates.columns.tolist() == ["PC2", "PC3", "PC4"]
    expected = np.loadtxt(eigenvec, usecols=(3, 4, 5))
    np.testing.assert_array_equal(study.covariates, expected)
