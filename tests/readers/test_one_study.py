"""One study gives one result, in however many files and whichever format."""

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.readers import progress
from tests.study.files import as_frame, doses_of, example, ids, load, write_bed, write_sheet

DOSES, STATUS = example(44)
DOSES[:, :3] = [0, 1, 2]
CHROMOSOMES = np.repeat(np.arange(1, 23), 2).astype(str)
SITES = pd.DataFrame({"id": [f"rs{k}" for k in range(44)], "chr": CHROMOSOMES, "pos": 1000 * np.arange(1, 45)})
DOSAGES = np.where(DOSES == 3, np.nan, DOSES + np.random.default_rng(0).choice([-0.3, 0, 0.3], DOSES.shape)).clip(0, 2)


@pytest.fixture
def pheno(tmp_path):
    return write_sheet(tmp_path / "y.tsv", y=STATUS)


@pytest.fixture
def whole(tmp_path):
    return write_bed(tmp_path / "whole", DOSES, STATUS + 1, chromosome=CHROMOSOMES)


def assert_is_the_study(study):
    """Formats differ in the allele that they count."""
    assert study.snps[["id", "chr", "pos"]].to_numpy().tolist() == SITES.to_numpy().tolist()
    swapped = (study.snps["allele1"] == "G").to_numpy()[:, None]
    np.testing.assert_array_equal(doses_of(study), np.where(swapped & (DOSES < 3), 2 - DOSES, DOSES))
    np.testing.assert_array_equal(study.trait.outcome, STATUS)


def write_imputed(path, field, spell, filters="." * 44):
    head = ["##fileformat=VCFv4.3", f'##FORMAT=<ID={field},Number=.,Type=Float,Description="x">']
    head += [
        '##FILTER=<ID=q,Description="x">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids()]),
    ]
    rows = [
        "\t".join(
            [
                f"{site.chr}\t{site.pos}\t{site.id}\tG\tA\t.\t{verdict}\t.\t{field}",
                *("." if d != d else spell(d) for d in row),
            ]
        )
        for site, row, verdict in zip(SITES.itertuples(), DOSAGES, filters, strict=True)
    ]
    path.write_text("\n".join(head + rows) + "\n")
    return path


def split_by_chromosome(folder):
    """The samples of every other file are in reverse."""
    for number in range(1, 23):
        rows, order = slice(2 * number - 2, 2 * number), slice(None, None, 1 if number % 2 else -1)
        sites = {"sid": SITES["id"][rows], "chromosome": CHROMOSOMES[rows], "bp_position": SITES["pos"][rows]}
        write_bed(
            folder / f"chr{number}", DOSES[rows, order], STATUS[order] + 1, fid=ids()[order], iid=ids()[order], **sites
        )
    return sorted(folder.glob("chr*"))


def test_a_file_for_each_chromosome(tmp_path):
    files = split_by_chromosome(tmp_path)
    assert_is_the_study(load(files))
    (tmp_path / "list").write_text("\n".join(ids()[5:50]))
    study = load(files, keep=tmp_path / "list", extract="rs3,rs20")
    np.testing.assert_array_equal(doses_of(study), DOSES[[3, 20], 5:50])
    write_bed(tmp_path / "chr9", DOSES[:2, 1:], STATUS[1:] + 1, chromosome=["9", "9"])
    with pytest.raises(InputError, match=r"chr1.fam and .*chr9.fam must list the same samples.* 'P61 P61'"):
        load(files)


@pytest.mark.parametrize(
    ("arguments", "suffix"),
    [
        ([], ".vcf"),
        (["--make-pgen", "vzs"], ".pgen"),
        (["--export", "bgen-1.2", "ref-first"], ".bgen"),
        (["--export", "bgen-1.3", "bits=8", "ref-first"], ".bgen"),
        (["--export", "vcf", "vcf-dosage=DS"], ".vcf"),
    ],
)
def test_dosages_are_scanned_as_their_nearest_genotypes(tmp_path, plink, pheno, arguments, suffix):
    path = write_imputed(tmp_path / "imputed.vcf", "DS", "{:.2f}".format)
    if arguments:
        path = plink("plink2", "--vcf", path, "dosage=DS", *arguments).with_suffix(suffix)
    study = load(path, pheno=pheno)
    assert_is_the_study(study)
    assert f"{100 * np.mean(np.abs(DOSAGES - DOSES) > 0.1):.3g}% of the calls are uncertain" in " ".join(study.notes)
    study = load(path, pheno=pheno, exclude="rs0")
    np.testing.assert_allclose(study.dosages([30, 2]), DOSAGES[[31, 3]], atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "suffix"), [(["--make-pgen"], ".pgen"), (["--export", "vcf", "vcf-dosage=DS"], ".vcf")]
)
def test_hard_calls_on_request(tmp_path, plink, pheno, arguments, suffix):
    imputed = write_imputed(tmp_path / "imputed.vcf", "DS", "{:.2f}".format)
    study = load(
        plink("plink2", "--vcf", imputed, "dosage=DS", *arguments).with_suffix(suffix), pheno=pheno, hard_calls=True
    )
    np.testing.assert_array_equal(doses_of(study), np.where(DOSAGES == DOSES, DOSES, 3))


def test_genotype_probabilities_and_failed_sites(tmp_path, pheno, whole):
    def chances(dosage):
        return f"{max(0, 1 - dosage):.2f},{1 - abs(1 - dosage):.2f},{max(0, dosage - 1):.2f}"

    path = write_imputed(tmp_path / "s.vcf", "GP", chances, ["q", "PASS", *"." * 42])
    study = load(path, pheno=pheno)
    np.testing.assert_array_equal(doses_of(study), DOSES[1:])
    assert study.dropped["snps"] == {"that fail FILTER (see --keep-filtered)": 1}
    assert_is_the_study(load(path, pheno=pheno, keep_filtered=True))
    with pytest.raises(InputError, match="--keep-filtered is for a VCF"):
        load(whole, keep_filtered=True)


def test_a_bgen_with_its_samples_elsewhere_or_cut_short(whole, plink, tmp_path):
    path = plink("plink2", "--bfile", whole, "--export", "bgen-1.1").with_suffix(".bgen")
    listing = path.with_suffix(".sample").rename(tmp_path / "people.sample")
    with pytest.raises(InputError, match="Name that file with --sample"):
        load(path)
    assert_is_the_study(load(path, sample=listing))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"plink\.bgen.* again"):
        load(path, sample=listing)


def test_haploid_and_phased_bgen(tmp_path):
    from bgen import BgenWriter

    with BgenWriter(tmp_path / "s.bgen", 4, ids(4)) as file:
        chances = np.array([[1, 0, np.nan], [0, 1, np.nan], [0, 1, 0], [0, 0, 1]])
        file.add_variant("a", "a", "1", 1, ["G", "A"], chances, ploidy=np.array([1, 1, 2, 2], np.uint8))
        haplotypes = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1]], float)
        file.add_variant("b", "b", "1", 2, ["G", "A"], haplotypes, phased=True)
    assert doses_of(load(tmp_path / "s.bgen", pheno=[0, 1, 0, 1])).tolist() == [[0, 2, 1, 2], [0, 1, 1, 2]]


@pytest.mark.parametrize("spellings", [("GG", "AG", "AA", "NN"), ("G", "R", "A", "N"), ("gg", "ag", "aa", "nn")])
def test_hapmap(tmp_path, pheno, spellings):
    notes = dict.fromkeys(["strand", "assembly#", "center", "protLSID", "assayLSID", "panelLSID", "QCcode"], "NA")
    sites = pd.DataFrame({"rs#": SITES["id"], "alleles": "G/A", "chrom": CHROMOSOMES, "pos": SITES["pos"]} | notes)
    table = sites.join(pd.DataFrame(np.array(spellings)[DOSES], columns=ids()))
    table.to_csv(tmp_path / "s.hmp.txt", sep="\t", index=False)
    assert_is_the_study(study := load(tmp_path / "s.hmp.txt", pheno=pheno))
    assert set(study.snps["allele1"]) == {"A"}
    table.loc[4, "P7"] = "T" * len(spellings[0])
    table.to_csv(tmp_path / "s.hmp.txt", sep="\t", index=False)
    assert load(tmp_path / "s.hmp.txt", pheno=pheno).dropped["snps"] == {
        "with more than two alleles, or other codes": 1
    }


def test_marker_rows_are_known_by_their_samples(tmp_path, pheno):
    as_frame(DOSES).set_axis(ids()).T.to_csv(tmp_path / "s.csv")
    np.testing.assert_array_equal(doses_of(load(tmp_path / "s.csv", pheno=pheno)), DOSES)
    np.testing.assert_array_equal(doses_of(load(tmp_path / "s.csv", pheno=STATUS, marker_rows=True)), DOSES)


@pytest.mark.parametrize("program", ["plink1.9", "plink2"])
def test_plinks_transposed_table(whole, plink, pheno, program):
    verb = "--recode" if program == "plink1.9" else "--export"
    assert_is_the_study(load(plink(program, "--bfile", whole, verb, "A-transpose").with_suffix(".traw"), pheno=pheno))


@pytest.mark.parametrize(
    ("style", "suffix"),
    [("AD", ".raw"), ("12", ".ped"), ("transpose", ".tped"), ("lgen", ".lgen"), ("oxford", ".gen"), ("list", ".list")],
)
def test_plinks_other_exports_are_refused_with_a_command(whole, plink, style, suffix):
    with pytest.raises(InputError, match=r"`plink2? --"):
        load(plink("plink1.9", "--bfile", whole, "--recode", style).with_suffix(suffix))


@pytest.mark.parametrize(
    ("spellings", "options"),
    [
        (("A", "H", "B", "-"), {}),
        (("a", "h", "b", "u"), {}),
        (("A", "H", "B", "C"), {}),
        (("S", "H", "R", "NA"), {}),
        (("NN", "NS", "SS", "NA"), {}),
        (("CC", "CB", "BB", "not CC"), {}),
        (("1/1", "1/2", "2/2", "NA"), {}),
        (("AA", "AB", "BB", "NC"), {}),
        (("-1", "0", "1", "NA"), {}),
        (("0", "1", "2", "-1"), {"missing_genotype": -1}),
        (("0", "1", "2", "9"), {"missing_genotype": "9,5"}),
    ],
)
def test_codes_of_crosses_and_other_programs(tmp_path, whole, spellings, options):
    as_frame(DOSES, spellings).assign(Class=STATUS).to_csv(tmp_path / "s.csv", index=False)
    doses = doses_of(load(tmp_path / "s.csv", **options))
    assert ((doses == DOSES).all(axis=1) | (doses == np.where(DOSES < 3, 2 - DOSES, 3)).all(axis=1)).all()


def test_a_rare_minus_one_is_asked_about():
    calls = np.where(DOSES == 3, -1, DOSES > 0).T
    with pytest.raises(InputError, match="--missing-genotype=-1"):
        load(calls, pheno=STATUS)
    np.testing.assert_array_equal(
        doses_of(load(calls, pheno=STATUS, missing_genotype=-1)), np.where(calls < 0, 3, calls).T
    )
    np.testing.assert_array_equal(doses_of(load(calls, pheno=STATUS, missing_genotype="NA")), calls.T + 1)


def test_a_column_of_letters_is_no_snp_for_sharing_a_table_with_some():
    for spellings in (("0", "1", "2", "NA"), ("GG", "AG", "AA", "NA"), ("A", "H", "B", "-")):
        frame = as_frame(DOSES, spellings).assign(arm=["X", "Y"] * 31, ok=["no", "on"] * 31, Class=STATUS)
        with pytest.raises(InputError, match="cannot be scanned as genotypes: 'arm', 'ok'"):
            load(frame)


def test_long_reads_say_how_far_they_are(whole, monkeypatch, caplog):
    caplog.set_level("INFO", "gpumdr")
    load(whole, mind=0.5)
    assert not caplog.messages
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    load(whole, mind=0.5)
    assert caplog.messages == ["Counting missing calls: 44 of 44 SNPs.", "Reading and filtering: 44 of 44 SNPs."]
