"""Each format gives the same study, and a damaged file gets a message."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.readers import limits, source
from tests.study.files import as_frame, doses_of, example, ids, load, write_bed, write_sheet, write_vcf

DOSES, STATUS = example()


def assert_is_example(study):
    np.testing.assert_array_equal(doses_of(study), DOSES)
    np.testing.assert_array_equal(study.trait.outcome, STATUS)
    assert study.trait.kind == "binary"


def edit_lines(path, change):
    path = Path(path)
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))), newline="")


@pytest.mark.parametrize("suffix", ["", ".bed", ".fam"])
def test_bed(bed, suffix):
    study = load(f"{bed}{suffix}")
    assert_is_example(study)
    assert study.snps.iloc[1].tolist() == ["rs1", "1", 2000, "A", "G", None]
    assert study.samples["iid"].tolist() == ids()


@pytest.mark.parametrize("n_samples", [5, 63, 64, 65, 513])
def test_awkward_sizes_in_many_chunks(tmp_path, monkeypatch, n_samples):
    monkeypatch.setattr(source, "CALLS_IN_CHUNK", 1)
    doses, status = example(11, n_samples)
    doses[:, :2] = [0, 2]
    np.testing.assert_array_equal(doses_of(load(write_bed(tmp_path / "s", doses, status + 1))), doses)


@pytest.mark.parametrize(
    ("arguments", "suffix"),
    [(["--make-pgen"], ".pgen"), (["--export", "vcf", "bgz"], ".vcf.gz"), (["--export", "bcf"], ".bcf")],
)
def test_what_plink2_converts(bed, plink, tmp_path, arguments, suffix):
    converted = plink("plink2", "--bfile", bed, *arguments)
    study = load(f"{converted}{suffix}", pheno=write_sheet(tmp_path / "y.tsv", y=STATUS))
    assert_is_example(study)
    pd.testing.assert_frame_equal(study.snps, load(bed).snps)


def test_plinks_additive_table(bed, plink):
    assert_is_example(load(f"{plink('plink1.9', '--bfile', bed, '--keep-allele-order', '--recode', 'A')}.raw"))


def test_multiallelic_sites_are_counted_and_left_out(tmp_path, plink):
    calls = ["0/0", "0|1", "1/1", "./.", "./1", "1|0"]
    records = [("chr1", "a", "A", calls), ("chr1", "b", "A,T", ["0/2"] * 6), ("chr1", ".", "C", calls[::-1])]
    vcf = write_vcf(tmp_path / "s.vcf", records, ids(6))
    pgen = plink("plink2", "--vcf", vcf, "--vcf-half-call", "m", "--make-pgen")
    for study in (load(path, pheno=[0, 1] * 3) for path in (vcf, pgen)):
        assert doses_of(study).tolist() == [[0, 1, 2, 3, 3, 1], [1, 3, 3, 2, 1, 0]]
        assert study.snps["id"].tolist() == ["a", "1:3:G:C"]
        assert study.dropped["snps"] == {"with more than two alleles": 1}
        assert sum(len(snps) for snps, _ in study.background("1")) == 2


def test_haploid_vcf(tmp_path):
    vcf = write_vcf(tmp_path / "s.vcf.gz", [("scaffold_3", "a", "A", ["0", "1", ".", "1"])], ids(4))
    assert doses_of(load(vcf, pheno=[0, 1, 0, 1])).tolist() == [[0, 2, 3, 2]]


def test_haploid_dosages_count_double(tmp_path):
    vcf = write_vcf(tmp_path / "s.vcf", [("1", "a", "A", ["0:0.1", "1:0.9", "0|1:0.9", "1|1:."])], ids(4))
    field = '##FORMAT=<ID=DS,Number=1,Type=Float,Description="Dosage">\n'
    edit_lines(vcf, lambda lines: [lines[0], field, *lines[1:-1], lines[-1].replace("GT", "GT:DS")])
    assert doses_of(load(vcf, pheno=[0, 1, 0, 1])).tolist() == [[0, 2, 1, 2]]


def test_a_cut_vcf_is_refused(tmp_path):
    records = [("1", "a", "A", ["0/0", "0/1", "1/1"]), ("1", "b", "A", ["0/0"])]
    with pytest.raises(InputError, match="malformed at the record after 1:1"):
        load(write_vcf(tmp_path / "s.vcf", records, ids(3)), pheno=[0, 1, 0])


@pytest.mark.parametrize("blank", ["\n", "\n\n\n", "  \n", "\t" * 11 + "\n"])
def test_a_vcf_may_end_in_blank_lines_but_not_in_half_a_site(tmp_path, blank):
    vcf = write_vcf(tmp_path / "s.vcf", [("1", "a", "A", ["0/0", "0/1", "1/1"])], ids(3))
    edit_lines(vcf, lambda lines: [*lines, blank])
    assert doses_of(load(vcf, pheno=[0, 1, 0])).tolist() == [[0, 1, 2]]
    edit_lines(vcf, lambda lines: [*lines, "1\t5\tb"])
    with pytest.raises(InputError, match="malformed at the record after 1:1"):
        load(vcf, pheno=[0, 1, 0])


def test_a_bcf_without_its_last_block_is_refused(bed, plink):
    path = plink("plink2", "--bfile", bed, "--export", "bcf").with_suffix(".bcf")
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(InputError, match="truncated"):
        load(path, pheno=STATUS)


def test_vcf_without_its_extra_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match=r"pip install 'gpumdr\[vcf\]'"):
        load(write_vcf(tmp_path / "s.vcf", [], ids(3)))


def test_odd_ids_and_a_bim_with_spaces_and_crlf(tmp_path):
    odd = ["NA", "007", "7", "10E1", "chr19:10707416:G:A", '"q', "nan"]
    prefix = write_bed(tmp_path / "s", DOSES, STATUS + 1, sid=odd + odd, iid=odd + ids()[7:])
    edit_lines(f"{prefix}.bim", lambda lines: [line.replace("\t", "  ").strip() + "\r\n" for line in lines])
    study = load(prefix)
    assert_is_example(study)
    assert study.snps["id"].tolist() == odd + odd
    assert study.samples["iid"].tolist()[:7] == odd
    assert any("share an id" in note for note in study.notes)


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bim", lambda lines: lines[:-1], "the .bim should have 14 lines"),
        (".bim", lambda lines: lines + lines[:1], "the .bim should have 14 lines"),
        (".fam", lambda lines: lines[:-5], "the .fam should have 61 to 64 lines"),
        (".fam", lambda lines: lines[:-1], "calls for more than the 61 samples"),
        (".fam", lambda lines: [*lines, "X X 0 0 1 1\n"], "more lines than"),
        (".fam", lambda lines: [*lines[:3], "X X 0 0 1\n", *lines[4:]], "line 4 has 5 fields"),
        (".bim", lambda lines: [*lines[:3], "1 rs3 0 5 A\n", *lines[4:]], "line 4 has 5 fields"),
        (".bim", lambda lines: [*lines[:3], "1 rs 3 0 5 A G\n", *lines[4:]], "line 4 has 7 fields"),
        (".bim", lambda lines: [*lines[:3], "1 rs3 0 x A G\n", *lines[4:]], "line 4: the position 'x'"),
        (".bim", lambda lines: [], "is empty"),
    ],
)
def test_wrong_lists_are_refused(bed, suffix, change, message):
    edit_lines(f"{bed}{suffix}", change)
    with pytest.raises(InputError, match=message):
        load(bed)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-3], "truncated"),
        (lambda data: b"", "does not start as"),
        (lambda data: data[:2] + b"\0" + data[3:], "sample-major"),
    ],
)
def test_a_damaged_bed_is_refused(bed, change, message):
    path = bed.with_suffix(".bed")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load(bed)


@pytest.mark.parametrize("suffix", [".pgen", ".psam", ".pvar"])
def test_a_damaged_pgen_set_is_refused(bed, plink, suffix):
    path = plink("plink2", "--bfile", bed, "--make-pgen").with_suffix(suffix)
    data = path.read_bytes()
    path.write_bytes(data[:-9] if suffix == ".pgen" else data[: data.rindex(b"\n", 0, -1) + 1])
    with pytest.raises(InputError, match=r"Cannot read .*plink\.pgen"):
        load(path)


def test_missing_files_are_named(bed, tmp_path):
    with pytest.raises(InputError, match="other does not exist"):
        load(tmp_path / "other")
    bed.with_suffix(".bim").unlink()
    with pytest.raises(InputError, match=r"study\.bim does not exist"):
        load(bed)


@pytest.mark.parametrize(("limit", "noun"), [("MAX_SAMPLES", "samples"), ("MAX_SNPS", "SNPs")])
def test_sizes_past_the_limits_are_refused(bed, tmp_path, monkeypatch, limit, noun):
    as_frame(DOSES).to_csv(tmp_path / "s.csv", index=False)
    records = [("1", "a", "A", ["0/1"] * 62)] * 14
    monkeypatch.setattr(limits, limit, 10)
    for given in (bed, DOSES.T, tmp_path / "s.csv", write_vcf(tmp_path / "s.vcf", records, ids())):
        with pytest.raises(InputError, match=f"more than 10 {noun}"):
            load(given, pheno=STATUS)


def test_genotypes_that_cannot_fit_go_to_disk_or_are_refused(tmp_path, monkeypatch):
    doses, status = example(9000, 40)
    doses[100:] = np.arange(40) == 0
    prefix = write_bed(tmp_path / "s", doses, status + 1)
    np.testing.assert_array_equal(doses_of(load(prefix, memory=1)), doses)
    np.testing.assert_array_equal(doses_of(load(prefix, memory=1, maf=0.05)), doses[:100])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"9,000 SNPs and 40 samples need up to 2 MiB.* Set TMPDIR"):
        load(prefix, memory=1)


WITH_NAN = np.where(DOSES == 3, np.nan, DOSES).T


@pytest.mark.parametrize(
    "array",
    [
        WITH_NAN,
        np.ascontiguousarray(WITH_NAN, np.float32),
        np.nan_to_num(WITH_NAN, nan=-9).astype(np.int8),
        np.ma.masked_equal(DOSES.T, 3),
        WITH_NAN.tolist(),
        pd.DataFrame(WITH_NAN),
        pd.DataFrame(WITH_NAN).astype("Int8"),
        as_frame(DOSES),
    ],
)
def test_arrays_and_frames(array):
    assert_is_example(load(array, pheno=STATUS))


@pytest.mark.parametrize("value", [0.5, 3, -1, 256, np.inf])
def test_an_array_with_another_value_is_refused(value):
    array = WITH_NAN.copy()
    array[4, 2] = value
    with pytest.raises(InputError, match="In 'snp3', row 5"):
        load(array, pheno=STATUS)


def test_an_array_the_wrong_way_round_is_refused():
    with pytest.raises(InputError, match="samples x SNPs"):
        load(WITH_NAN.T, pheno=STATUS)


@pytest.mark.parametrize("index", [ids(), range(62), range(100, 162)])
def test_a_series_is_matched_to_a_frame_by_index(index):
    status = pd.Series(STATUS, index).sample(frac=1, random_state=0)
    assert_is_example(load(pd.DataFrame(WITH_NAN, index), pheno=status))


def test_python_data_is_matched_to_a_file_by_id(bed):
    frame = pd.DataFrame({"IID": ids(), "y": STATUS.astype(bool)}).iloc[::-1]
    assert_is_example(load(bed, pheno=frame))
    assert_is_example(load(bed, pheno=frame.set_index("IID")["y"]))


def test_a_frame_may_hold_its_trait_and_covariates():
    frame = as_frame(DOSES).assign(site=pd.Categorical(np.arange(62) // 21), y=STATUS)
    study = load(frame, covar_name="site")
    np.testing.assert_array_equal(doses_of(study), DOSES)
    assert study.covariates.columns.tolist() == ["site=1", "site=2"]


def test_pandas_plinks_array(bed):
    """pandas-plink pins NumPy 1, so this runs only where it was installed without its pins."""
    array = pytest.importorskip("pandas_plink").read_plink1_bin(f"{bed}.bed", verbose=False)
    assert_is_example(study := load(array))
    pd.testing.assert_frame_equal(study.snps, load(bed).snps)
    np.testing.assert_array_equal(doses_of(load(array[::-1, 3:9].T)), DOSES[3:9, ::-1])


def test_an_array_labelled_as_pandas_plink_labels_it(bed):
    people = {"fid": ids(), "iid": ids(), "father": ["0"] * 62, "mother": ["0"] * 62, "gender": ["0"] * 62}
    snps = load(bed).snps
    sites = dict(zip(["snp", "chrom", "pos", "a0", "a1"], snps.to_numpy().T[:5], strict=True))
    coords = people | sites | {"trait": (STATUS + 1).astype(str)}
    study = load(Labelled(2 - WITH_NAN, {name: np.array(values) for name, values in coords.items()}))
    assert_is_example(study)
    pd.testing.assert_frame_equal(study.snps, snps)


class Labelled:
    """The part of xarray's interface that the reader uses."""

    def __init__(self, values, coords=None):
        self.values, self.coords, self.shape, self.ndim = values, coords, values.shape, values.ndim

    def transpose(self, *dimensions):
        assert dimensions == ("sample", "variant")
        return self

    def __getitem__(self, key):
        return Labelled(self.coords[key] if isinstance(key, str) else self.values[key])


def test_fingerprints_follow_the_content(bed, tmp_path):
    pheno = write_sheet(tmp_path / "y.tsv", y=STATUS)
    before = load(bed, pheno=pheno).fingerprints
    assert set(before) == {f"{bed}.bed", f"{bed}.bim", f"{bed}.fam", str(pheno)}
    assert load(bed, pheno=pheno).fingerprints == before
    changed = DOSES.copy()
    changed[5, 7] = (changed[5, 7] + 1) % 3
    write_bed(bed, changed, STATUS + 1)
    after = load(bed, pheno=pheno).fingerprints
    assert [path for path in before if before[path] != after[path]] == [f"{bed}.bed"]
    assert load(WITH_NAN, pheno=STATUS).fingerprints != load(WITH_NAN, pheno=1 - STATUS).fingerprints


def test_loading_imports_no_slow_library(bed):
    script = (
        "import sys; from gpumdr.study.load import *; load_study(sys.argv[1], StudyOptions()); "
        "assert not {'scipy', 'statsmodels', 'numba', 'cyvcf2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, bed], check=True)
