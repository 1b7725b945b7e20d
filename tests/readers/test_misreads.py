"""Ordinary files that could pass for something else. Each is read rightly or asked about."""

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from tests.readers.test_ids import DOSES, NUMBERS, STATUS, VALUES, sheet
from tests.study.files import as_frame, doses_of, ids, load, write_bed, write_sheet, write_vcf

WORDS = NUMBERS.astype(str)
SNPS = [f"rs{index}" for index in range(14)]


def bed_with(folder, iid, fid=None):
    return write_bed(folder / "s", DOSES, STATUS + 1, iid=iid, fid=iid if fid is None else fid)


def written(path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    return path


def saved(path, frame):
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("own", "theirs"), [([f"{n:02}" for n in NUMBERS], WORDS), (ids(), [*map(str.lower, ids(9)), *ids()[9:]])]
)
def test_ids_that_a_spreadsheet_respelled_in_part_are_refused(tmp_path, own, theirs):
    bed = bed_with(tmp_path, own)
    with pytest.raises(InputError, match="Spell them alike"):
        load(bed, pheno=sheet(tmp_path / "y.txt", FID=theirs, IID=theirs, y=VALUES))
    with pytest.raises(InputError, match="Spell them alike"):
        load(bed, remove=written(tmp_path / "list", f"{theirs[6]}\n{theirs[30]}\n"))


@pytest.mark.parametrize("animals", [NUMBERS + 20, NUMBERS[::-1]])
def test_a_row_count_named_id_does_not_outvote_the_ids(tmp_path, animals):
    bed = bed_with(tmp_path, animals.astype(str))
    pheno = saved(tmp_path / "y.csv", pd.DataFrame({"ID": NUMBERS, "animal": animals, "y": VALUES}))
    with pytest.raises(InputError, match=r"could both be the sample ids.* --id-name"):
        load(bed, pheno=pheno, pheno_name="y")
    np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="y", id_name="animal").trait.outcome, VALUES)


def test_the_column_named_as_in_the_genotypes_holds_the_ids(tmp_path):
    table = saved(tmp_path / "s.csv", pd.DataFrame({"taxa": NUMBERS}).join(as_frame(DOSES)))
    pheno = sheet(tmp_path / "y.txt", ID=NUMBERS[::-1], taxa=NUMBERS, y=VALUES)
    np.testing.assert_array_equal(load(table, pheno=pheno, pheno_name="y").trait.outcome, VALUES)


def test_a_named_row_count_beside_numbered_ids_is_asked_about(tmp_path):
    table = saved(tmp_path / "s.csv", pd.DataFrame({"No": NUMBERS, "taxa": NUMBERS[::-1]}).join(as_frame(DOSES)))
    pheno = sheet(tmp_path / "y.txt", taxa=NUMBERS[::-1], y=VALUES)
    with pytest.raises(InputError, match=r"'No' and 'taxa' .* --id-name"):
        load(table, pheno=pheno, exclude="taxa")
    np.testing.assert_array_equal(load(table, pheno=pheno, id_name="taxa").trait.outcome, VALUES)


def test_numbered_families_are_not_taken_for_samples(tmp_path):
    bed = bed_with(tmp_path, WORDS, (NUMBERS // 2 + 1).astype(str))
    study = load(bed, remove=written(tmp_path / "list", "4 7\n40 80\n41 82\n42 84\n"))
    assert set(WORDS) - set(study.samples["iid"]) == {"7"}


@pytest.mark.parametrize("text", ["17 2\n23 3\n", "17 900\n23 901\n", "17 40\n23 41\n90 42\n91 43\n"])
def test_two_columns_of_numbers_in_a_list_are_asked_about(tmp_path, text):
    bed = bed_with(tmp_path, WORDS)
    with pytest.raises(InputError, match="Add a first line"):
        load(bed, remove=written(tmp_path / "list", text))
    study = load(bed, remove=written(tmp_path / "list", "IID batch\n" + text))
    assert set(WORDS) - set(study.samples["iid"]) == {"17", "23"}


def test_comments_and_remarks_in_lists_name_nothing(bed, tmp_path):
    study = load(bed, remove=written(tmp_path / "list", "P3 P3\n#P5 P5\nP7 P7\n"))
    assert set(ids()) - set(study.samples["iid"]) == {"P3", "P7"}
    study = load(bed, extract=written(tmp_path / "list", "#not rs1\nrs3\tlinked to rs5\nrs7 rs99 rs8\n"))
    assert study.snps["id"].tolist() == ["rs3", "rs7", "rs8"]


def test_decimal_commas_between_commas_are_not_row_names(bed, tmp_path):
    rows = "".join(f"{name},{value:.4f}\n".replace(".", ",") for name, value in zip(ids(), VALUES, strict=True))
    with pytest.raises(InputError, match="one more field than its header"):
        load(bed, pheno=written(tmp_path / "y.csv", "IID,y\n" + rows), pheno_name="y")


@pytest.mark.parametrize("name", ["Zoë", "Łódź", "北京", "β", "Ø", "×"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ids_in_any_script(tmp_path, name, encoding):
    bed = bed_with(tmp_path, [name, *ids()[1:]])
    assert load(bed, remove=written(tmp_path / "list", name + "\n", encoding)).samples["iid"].tolist() == ids()[1:]


def marker_table(folder, order=None, **sites):
    frame = pd.DataFrame({"marker": SNPS, "chr": [1] * 7 + [2] * 7} | sites).join(
        as_frame(DOSES).set_axis(ids()).T, "marker"
    )
    return load(saved(folder / "s.csv", frame[order or frame.columns]), pheno=write_sheet(folder / "y.tsv", y=VALUES))


@pytest.mark.parametrize(
    "order",
    [["marker", *ids(), "chr", "pos"], [*ids(), "marker", "chr", "pos"], ["pos", *ids(9), "chr", "marker", *ids()[9:]]],
)
def test_columns_that_describe_markers_may_stand_anywhere(tmp_path, order):
    study = marker_table(tmp_path, order, pos=100 * NUMBERS[:14])
    np.testing.assert_array_equal(doses_of(study), DOSES)
    assert study.snps[["id", "chr", "pos"]].iloc[-1].tolist() == ["rs13", "2", 1400]


@pytest.mark.parametrize(
    ("name", "spelling", "last"),
    [("pos", "{}00.0", 1400), ("Position (bp)", "{}", 14), ("pos", "{}.5", 14_500_000), ("cM", "{}.000", 14_000_000)],
)
def test_units_of_marker_positions(tmp_path, name, spelling, last):
    assert marker_table(tmp_path, **{name: list(map(spelling.format, WORDS[:14]))}).snps["pos"].iloc[-1] == last


def test_a_position_that_may_have_a_thousands_separator_is_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"'1\.000' could be .* name the column cM"):
        marker_table(tmp_path, pos=[f"{n}.000" for n in NUMBERS[:14]])


@pytest.mark.parametrize("order", [["y", "id", *SNPS], [*SNPS, "y", "id"], ["id", *SNPS[:3], "y", *SNPS[3:]]])
def test_a_cross_may_have_its_traits_anywhere(tmp_path, order):
    markers = pd.DataFrame([["1"] * 7 + ["2"] * 7, [f"{2.5 * k}" for k in range(14)]], columns=SNPS)
    frame = pd.concat([markers, as_frame(DOSES, ("A", "H", "B", "-")).assign(y=VALUES, id=ids())])
    study = load(saved(tmp_path / "s.csv", frame[order]))
    np.testing.assert_array_equal(doses_of(study) % 2, DOSES % 2)
    np.testing.assert_array_equal(study.trait.outcome, VALUES)
    assert study.snps[["id", "chr", "pos"]].iloc[-1].tolist() == ["rs13", "2", 32_500_000]


def test_two_samples_without_a_trait_are_no_map_of_a_cross(tmp_path):
    frame = pd.DataFrame({"y": [None, None, *VALUES[2:]]}).join(as_frame(DOSES, ("0", "1", "2", "-9")))
    frame.loc[1, "rs4"] = "-9"
    assert set(load(saved(tmp_path / "s.csv", frame)).snps["chr"]) == {"0"}


def test_stray_spaces_in_a_vcf(tmp_path):
    calls = ["0/0", "0/1", "1/1", "0/1"]
    records = [("1", " a", "A ", calls), ("1", "c ", "A", calls)]
    vcf = write_vcf(tmp_path / "s.vcf", records, ["P0", "P1 ", " P2", "P3 "])
    study = load(vcf, pheno=write_sheet(tmp_path / "y.tsv", y=[0, 1, 0, 1]))
    assert study.snps[["id", "chr", "allele1"]].to_numpy().tolist() == [["a", "1", "A"], ["c", "1", "A"]]
    assert study.samples["iid"].tolist() == ids(4)
    clean = vcf.read_text()
    for old, new in (
        ("\n1\t", "\nX \t"),
        ("\tGT\t", "\tGT \t"),
        ("\t1/1", "\t1/1 "),
        ("\t1/1", "\t 1/1"),
        ("\t1/1", " 1/1"),
    ):
        with pytest.raises(InputError, match="stray spaces"):
            load(written(vcf, clean.replace(old, new, 1)), pheno=[0, 1, 0, 1])


def test_numbered_trials_are_removed_as_categories(bed, tmp_path):
    rows = pd.DataFrame({"IID": ids() * 2, "trial": [1] * 62 + [2, 3] * 31, "y": [*VALUES, *VALUES]})
    rows["y"] += 5 * (rows["trial"] == 2)
    options = {"pheno_name": "y", "covar_name": "trial", "repeats": "mean"}
    numbered = load(bed, pheno=saved(tmp_path / "y.csv", rows), **options).trait.outcome
    named = load(bed, pheno=saved(tmp_path / "y.csv", rows.assign(trial="t" + rows["trial"].astype(str))), **options)
    np.testing.assert_allclose(numbered, named.trait.outcome)


def test_asking_for_x_does_not_turn_an_autosome_into_it(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, chromosome=["23"] * 6 + ["24"] + ["X"] * 7, sex=1 + NUMBERS % 2)
    assert load(bed, chr="X").snps["id"].tolist() == SNPS[7:]


def test_a_status_with_small_negative_codes_is_asked_about(bed, tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=[-1, -3, *STATUS[2:]])
    with pytest.raises(InputError, match="--missing-phenotype=-9,-3,-1"):
        load(bed, pheno=pheno)
    np.testing.assert_array_equal(load(bed, pheno=pheno, missing_phenotype="-9,-3,-1").trait.outcome, STATUS[2:])


def test_a_point_between_thousands_is_no_decimal_point(bed, tmp_path):
    weights = [f"{grams:,}".replace(",", ".") for grams in 900 + 7 * NUMBERS]
    with pytest.raises(InputError, match=r"'1\.005' seems to have a thousands separator"):
        load(bed, pheno=write_sheet(tmp_path / "y.tsv", y=weights))


def test_a_rank_beside_numbered_ids_is_no_iid(tmp_path):
    covar = sheet(tmp_path / "c.txt", False, iid=NUMBERS, rank=NUMBERS[::-1], age=VALUES)
    np.testing.assert_array_equal(load(bed_with(tmp_path, WORDS), covar=covar).covariates["COVAR2"], VALUES)


def test_a_sire_that_looks_like_a_family_member_is_no_iid(tmp_path):
    bed = bed_with(tmp_path, WORDS, (NUMBERS // 2 + 1).astype(str))
    pheno = sheet(tmp_path / "y.txt", animal=NUMBERS, sire=NUMBERS // 9 + 1, y=VALUES)
    np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="y").trait.outcome, VALUES)


def test_fid_and_iid_under_other_names_are_no_trait(bed, tmp_path):
    pheno = sheet(tmp_path / "y.txt", herd=ids(), cow=ids(), y=VALUES)
    np.testing.assert_array_equal(load(bed, pheno=pheno).trait.outcome, VALUES)


def test_marker_rows_by_their_samples_alone(tmp_path):
    table, pheno = as_frame(DOSES).set_axis(ids()).T, write_sheet(tmp_path / "y.tsv", y=VALUES)
    study = load(saved(tmp_path / "s.csv", table.assign(probe=SNPS)), pheno=pheno)
    np.testing.assert_array_equal(doses_of(study), DOSES)
    assert study.snps["id"].tolist() == SNPS
    with pytest.raises(InputError, match=r"has '0\.98' under 'P0'"):
        load(saved(tmp_path / "s.csv", table.assign(P0=0.98).reset_index(names="marker")), pheno=pheno)


def test_plinks_lists_serve_where_families_are_unknown_or_iids_repeat(tmp_path):
    study = load(bed_with(tmp_path, ids(), ["0"] * 62), remove=written(tmp_path / "list", "P0 P1\nP3 P4\nP6 Q\n"))
    assert set(ids()) - set(study.samples["iid"]) == {"P1", "P4"}
    bed = bed_with(tmp_path, (NUMBERS % 2 + 1).astype(str), (NUMBERS // 2 + 1).astype(str))
    study = load(bed, remove=written(tmp_path / "list", "4 1\n80 1\n81 2\n82 1\n"))
    np.testing.assert_array_equal(doses_of(study), np.delete(DOSES, 5, axis=1))


def test_a_row_count_beside_a_members_number_is_no_family(tmp_path):
    members = NUMBERS % 3 + 1
    bed = bed_with(tmp_path, members.astype(str), (NUMBERS // 3 + 1).astype(str))
    with pytest.raises(InputError, match="give both files FID and IID"):
        load(bed, pheno=saved(tmp_path / "y.csv", pd.DataFrame({"No": NUMBERS, "cow": members, "y": VALUES})))


def test_whole_numbers_that_pandas_wrote_with_a_point(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, chromosome=["1.0"] * 7 + ["23.0"] * 7)
    fam = "".join(f"{name} {name} 0.0 0.0 {1 + k % 2}.0 {1 + STATUS[k]}.0\n" for k, name in enumerate(ids()))
    written(tmp_path / "s.fam", fam)
    study = load(bed, autosome_num=22)
    assert study.snps["chr"].tolist() == ["1"] * 7
    assert study.samples[["father", "sex"]].to_numpy().tolist() == [["0", 1], ["0", 2]] * 31


def test_a_full_width_zero_names_no_parent(tmp_path):
    bed = write_bed(tmp_path / "s", DOSES, STATUS + 1, father=["\N{FULLWIDTH DIGIT ZERO}"] * 62)
    assert set(load(bed).samples["father"]) == {"0"}


def test_a_header_on_a_fam_is_no_sample(bed, tmp_path):
    fam = tmp_path / f"{bed.name.removesuffix('.bed')}.fam"
    written(fam, "fid iid pat mat sex status\n" + fam.read_text())
    study = load(bed, pheno=write_sheet(tmp_path / "y.tsv", y=VALUES))
    np.testing.assert_array_equal(doses_of(study), DOSES)


def test_a_short_first_sheet_is_not_passed_over_for_a_longer(bed, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "list.xlsx") as book:
        pd.DataFrame({"IID": ["P3"]}).to_excel(book, sheet_name="withdrawn", index=False)
        pd.DataFrame({"IID": ids(20)}).to_excel(book, sheet_name="wave 1", index=False)
    with pytest.raises(InputError, match="sheet 'withdrawn' or 'wave 1'"):
        load(bed, remove=path)


def test_a_remark_may_hold_a_line_break_but_a_ditto_mark_takes_no_rows(bed, tmp_path):
    remarks = ["moved\nto Oslo, in May", *["5'10\""] * 30, "one\n\ntwo", *[""] * 30]
    pheno = saved(tmp_path / "y.csv", pd.DataFrame({"IID": ids(), "y": VALUES, "remark": remarks}))
    np.testing.assert_array_equal(load(bed, pheno=pheno, pheno_name="y").trait.outcome, VALUES)
    rows = "".join(f"{name},{chr(34) * (k in (20, 30))},{VALUES[k]}\n" for k, name in enumerate(ids()))
    with pytest.raises(InputError, match="line 22 has 2 fields"):
        load(bed, pheno=written(pheno, "IID,remark,y\n" + rows), pheno_name="y")


@pytest.mark.parametrize("shown", ["1,027.5", "1 027,5", "(3.5)"])
def test_formatted_numbers_are_no_categories(bed, tmp_path, shown):
    covar = write_sheet(tmp_path / "c.tsv", grams=[shown, shown.replace("5", "6")] * 31)
    with pytest.raises(InputError, match="Write it plainly"):
        load(bed, covar=covar)


def test_a_tables_ids_and_a_markers_remarks_may_come_last(tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=VALUES)
    by_marker = as_frame(DOSES).set_axis(ids()).T.reset_index(names="marker").assign(remark="checked")
    for table in (as_frame(DOSES).assign(line=ids()), by_marker):
        np.testing.assert_array_equal(doses_of(load(saved(tmp_path / "s.csv", table), pheno=pheno)), DOSES)


def test_quotes_in_a_bim_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"s\.bim line 1 has quotes"):
        load(write_bed(tmp_path / "s", DOSES, STATUS + 1, chromosome=['"1"'] * 7 + ['"X"'] * 7))


def test_zeros_below_a_measurement_are_asked_about(bed, tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=[0, 0, *(27 + 5 * VALUES[2:])])
    with pytest.raises(InputError, match="--missing-phenotype=0"):
        load(bed, pheno=pheno)
    assert len(load(bed, pheno=pheno, missing_phenotype="0").samples) == 60


def test_a_list_with_its_samples_on_one_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="several samples on a line"):
        load(bed_with(tmp_path, ids(), ["0"] * 62), remove=written(tmp_path / "list", "P3, P7, P9\n"))
