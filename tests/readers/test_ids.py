"""Rows reach the right samples, and lists the right samples and SNPs, or the run stops."""

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from tests.study.files import as_frame, example, ids, load, write_bed

DOSES, STATUS = example()
VALUES = np.random.default_rng(1).normal(size=62).round(4)
NUMBERS = np.arange(1, 63)


def sheet(path, header=True, **columns):
    pd.DataFrame(columns)[::-1].to_csv(path, sep="\t", index=False, header=header)
    return path


def joined(left, right):
    return [f"{a}_{b}" for a, b in zip(left, right, strict=True)]


FAMILIES = [f"F{index // 2}" for index in range(62)]


@pytest.mark.parametrize(
    ("own", "columns"),
    [
        ((["0"] * 62, joined(FAMILIES, ids())), {"FID": FAMILIES, "IID": ids()}),
        ((["0"] * 62, joined(ids(), ids())), {"IID": ids()}),
        ((["0"] * 62, joined(["0"] * 62, ids())), {"line": ids()}),
        ((FAMILIES, ["1", "2"] * 31), {"line": joined(FAMILIES, ["1", "2"] * 31)}),
        ((FAMILIES, ["1", "2"] * 31), {"pedigree": FAMILIES, "member": ["1", "2"] * 31}),
        ((ids(), ids()), {"IID": joined(ids(), ids())}),
        ((FAMILIES, ids()), {"FID": ids(), "IID": ids()}),
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_ids_that_plink_joined_or_split(tmp_path, own, columns, header):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=own[0], iid=own[1])
    np.testing.assert_array_equal(
        load(bed, pheno=sheet(tmp_path / "y.txt", header, **columns, y=VALUES)).trait.outcome, VALUES
    )
    keep = sheet(tmp_path / "keep.txt", header, **{name: values[10:] for name, values in columns.items()})
    assert load(bed, keep=keep).samples["iid"].tolist() == list(own[1][10:])


def test_ids_are_found_in_any_column_whatever_the_names_say(bed, tmp_path):
    columns = {"ID": NUMBERS, "sire": ["P0", "P1"] * 31, "a": STATUS, "b": STATUS, "y": VALUES, "tag": ids()}
    for pheno in (sheet(tmp_path / "y.txt", **columns), pd.DataFrame(columns)[::-1]):
        np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="Y").trait.outcome, VALUES)


def test_two_columns_that_could_be_the_ids_are_asked_about(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=NUMBERS.astype(str), iid=NUMBERS.astype(str))
    pheno = sheet(tmp_path / "y.txt", plot=NUMBERS[::-1], animal=NUMBERS, y=VALUES)
    with pytest.raises(InputError, match=r"'plot' and 'animal' .* --id-name"):
        load(bed, pheno=pheno, pheno_name="y")
    np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="y", id_name="Animal").trait.outcome, VALUES)
    with pytest.raises(InputError, match="--id-name names 'beast'"):
        load(bed, pheno=sheet(pheno, animal=NUMBERS, y=VALUES), id_name="beast")
    with pytest.raises(InputError, match="has no column of sample ids"):
        load(bed, pheno=sheet(pheno, age=20 + NUMBERS % 9, y=VALUES), pheno_name="y")


@pytest.mark.parametrize("name", ["IID", "sample_id"])
def test_a_usual_name_decides_between_two_columns_that_match(tmp_path, name):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=NUMBERS.astype(str), iid=NUMBERS.astype(str))
    pheno = sheet(tmp_path / "y.txt", plot=NUMBERS[::-1], **{name: NUMBERS}, y=VALUES)
    np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="y").trait.outcome, VALUES)


def test_row_numbers_never_match_numbered_samples(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=NUMBERS.astype(str), iid=NUMBERS.astype(str))
    pd.DataFrame({"y": VALUES}, NUMBERS).to_csv(tmp_path / "y.csv")
    with pytest.raises(InputError, match="has no column of sample ids"):
        load(bed, pheno=tmp_path / "y.csv")


def test_another_family_is_another_sample(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=FAMILIES)
    with pytest.raises(InputError, match=r"No sample id in .*y.txt \('G P61'"):
        load(bed, pheno=sheet(tmp_path / "y.txt", FID="G", IID=ids(), y=VALUES))


def test_id_name_chooses_a_genotype_tables_ids(tmp_path):
    as_frame(DOSES).assign(line=ids()).to_csv(tmp_path / "s.csv", index=False)
    study = load(tmp_path / "s.csv", pheno=sheet(tmp_path / "y.txt", IID=ids(), y=VALUES), id_name="line")
    np.testing.assert_array_equal(study.trait.outcome, VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "P3\twithdrawn\nP7\n",
        "P3,asked to leave\nP7,same as P9\n",
        "P3 P3 0 0 1 -9\nP7 P7 0 0 2 -9\n",
        "Withdrawn by May\n\ndate;why;Subject\n2024-01-02;moved;P3\n2024-03-04;ill;P7\n",
        '"","x"\n"1","P3"\n"2","P7"\n',
    ],
)
def test_a_list_of_samples_may_have_other_columns(bed, tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert set(ids()) - set(load(bed, remove=tmp_path / "list").samples["iid"]) == {"P3", "P7"}


@pytest.mark.parametrize("text", ["rs3,linked to rs5\nrs7,\n", "1\trs3\t0\t5\tA\tG\n1\trs7\t0\t9\tA\tG\n", "rs3,rs7"])
def test_a_list_of_snps_may_have_other_columns(bed, tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert load(bed, extract=tmp_path / "list").snps["id"].tolist() == ["rs3", "rs7"]


@pytest.mark.parametrize("option", ["keep", "remove", "extract", "exclude"])
@pytest.mark.parametrize(("text", "message"), [("p3\nRS7\n", "No .*id in .*list"), ("\n", "list is empty")])
def test_a_list_that_matches_nothing_is_refused(bed, tmp_path, option, text, message):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match=message):
        load(bed, **{option: tmp_path / "list"})


@pytest.mark.parametrize(("option", "text"), [("remove", "P3\np7\n"), ("exclude", "rs3\nRS7\n")])
def test_an_id_in_the_wrong_letter_case_is_refused(bed, tmp_path, option, text):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match="Spell them alike"):
        load(bed, **{option: tmp_path / "list"})


@pytest.mark.parametrize("form", ["utf-16", "cp1252", "xlsx"])
def test_files_from_excel(tmp_path, form):
    names = [f"Zoë{index}" if index % 2 else str(index) for index in range(62)]
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, fid=names, iid=names)
    frame = pd.DataFrame({"Tier": [int(n) if n.isdecimal() else n for n in names], "Größe (µm)": VALUES})[::-1]
    if form == "xlsx":
        with pd.ExcelWriter(path := tmp_path / "y.xlsx") as book:
            frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
            pd.DataFrame({"Exported": ["in May"]}).to_excel(book, sheet_name="notes")
    else:
        frame.to_csv(path := tmp_path / "y.txt", index=False, sep="\t", encoding=form, lineterminator="\r\n")
    np.testing.assert_array_equal(load(bed, pheno=path, pheno_name="größe (µm)").trait.outcome, VALUES)
