"""Filters and chromosome rules, against PLINK 1.9 where it has the same."""

from math import comb

import numpy as np
import pandas as pd
import pytest

from gpumdr import InputError
from gpumdr.study.hardy_weinberg import exact_test
from tests.study.files import doses_of, example, ids, load, write_bed, write_vcf

DOSES, STATUS = example()


def untidy_study(prefix, missing=0.04):
    """Linked SNPs on two chromosomes, some out of equilibrium, with uneven missing calls."""
    rng = np.random.default_rng(3)
    n_snps, n_samples = 400, 301
    latent = rng.normal(size=(n_snps, 2, n_samples))
    for snp in range(1, n_snps):
        latent[snp] = 0.97 * latent[snp - 1] + 0.243 * latent[snp]
    alleles = latent > rng.uniform(-1, 1.9, (n_snps, 1, 1))
    inbred = rng.random((n_snps, n_samples)) < rng.uniform(0, 0.3, (n_snps, 1))
    doses = np.where(inbred, 2 * alleles[:, 0], alleles.sum(axis=1))
    doses[rng.random(doses.shape) < missing * rng.exponential(size=(n_snps, 1)) * rng.uniform(0, 2, n_samples)] = 3
    chromosomes = np.repeat(["1", "2"], [273, 127])
    return write_bed(prefix, doses, 1 + np.arange(n_samples) % 2, chromosome=chromosomes, sex=[1] * n_samples)


@pytest.mark.parametrize(
    "filters",
    [
        {"maf": 0.1},
        {"geno": 0.05},
        {"mind": 0.05},
        {"hwe": 0.01},
        {"chr": "2"},
        {"maf": 0.1, "geno": 0.05, "mind": 0.06, "hwe": 1e-3},
    ],
    ids=str,
)
def test_filters_match_plink(tmp_path, plink, filters):
    prefix = untidy_study(tmp_path / "s")
    arguments = [part for name, value in filters.items() for part in (f"--{name}", value)]
    expected = load(plink("plink1.9", "--bfile", prefix, *arguments, "--keep-allele-order", "--make-bed"))
    study = load(prefix, **filters)
    assert study.snps["id"].tolist() == expected.snps["id"].tolist()
    np.testing.assert_array_equal(doses_of(study), doses_of(expected))
    assert doses_of(study).size < 0.95 * 400 * 301
    assert len(study.snps) + sum(study.dropped["snps"].values()) == 400
    assert len(study.samples) + sum(study.dropped["samples"].values()) == 301


@pytest.mark.parametrize("missing", [0, 0.04])
@pytest.mark.parametrize("limit", [0.2, 0.5])
def test_pruning_matches_plink(tmp_path, plink, limit, missing):
    prefix = untidy_study(tmp_path / "s", missing)
    kept = plink("plink1.9", "--bfile", prefix, "--indep-pairwise", 50, 5, limit).with_suffix(".prune.in")
    study = load(prefix, prune_r2=limit)
    assert study.snps["id"].tolist() == kept.read_text().split()
    assert study.dropped["snps"]["by --prune-r2"] > 20
    np.testing.assert_array_equal(doses_of(study), doses_of(load(prefix, extract=kept)))


def test_pruning_spares_the_snps_of_with(tmp_path):
    prefix = write_bed(tmp_path / "s", DOSES[[0, 0, 0, 1]], STATUS + 1)
    assert load(prefix, prune_r2=0.9).snps["id"].tolist() == ["rs0", "rs3"]
    study = load(prefix, prune_r2=0.9, with_="rs1,rs2")
    assert study.snps["id"].tolist() == ["rs1", "rs2", "rs3"]
    assert study.required.tolist() == [True, True, False]


@pytest.mark.parametrize(
    "counts",
    [(57, 14, 50), (10, 0, 0), (0, 30, 0), (90, 9, 1), (1, 2, 1), (600, 0, 700), (1200, 900, 140)],
    ids=str,
)
def test_hardy_weinberg_matches_exact_arithmetic(counts):
    n, copies = sum(counts), counts[1] + 2 * counts[2]
    weights = {
        both: 2**both * comb(n, both) * comb(n - both, (copies - both) // 2)
        for both in range(copies % 2, min(copies, 2 * n - copies) + 1, 2)
    }
    expected = sum(weight for weight in weights.values() if weight <= weights[counts[1]]) / sum(weights.values())
    assert exact_test(np.array([counts]))[0] == pytest.approx(expected, rel=1e-9, abs=1e-299)


def test_snps_that_say_nothing_are_counted_among_the_analysed_samples(tmp_path):
    doses = DOSES.copy()
    doses[0], doses[1], doses[2, 1:] = 3, 1, 2
    doses[2, 0] = 0
    positions = [1, 2, 3, -9, *range(5, 15)]
    study = load(write_bed(tmp_path / "s", doses, [-9, *STATUS[1:] + 1], bp_position=positions))
    assert study.dropped["snps"] == {
        "with a negative position": 1,
        "without calls": 1,
        "without variation": 2,
    }
    assert any(note.startswith("Dropped 4 SNPs") for note in study.notes)
    counts = study.genotypes.level_counts
    assert (counts[:, 0] >= counts[:, 2]).all() and (counts.sum(axis=1) == 61).all()


@pytest.mark.parametrize("line", ["{0} {0}", "{0}", "{0},{0}", '"{0}"\t"{0}"\tnote'])
@pytest.mark.parametrize("has_header", [False, True])
def test_keep_and_remove(bed, tmp_path, line, has_header):
    header = [line.replace("{0}", "FID", line.count("{0}") - 1).format("IID")] * has_header
    (tmp_path / "list").write_text("\n".join(header + [line.format(name) for name in ["other", *ids()[20:]]]))
    assert load(bed, keep=tmp_path / "list").samples["iid"].tolist() == ids()[20:]
    study = load(bed, remove=tmp_path / "list")
    assert study.samples["iid"].tolist() == ids()[:20]
    assert any("1 id not in" in note and "other" not in note for note in study.notes)


def test_extract_and_exclude(bed, tmp_path):
    (tmp_path / "list").write_text("rs9\r\nrs2 rs4\nother\n")
    study = load(bed, extract=tmp_path / "list", exclude="rs4")
    np.testing.assert_array_equal(doses_of(study), DOSES[[2, 9]])
    assert study.dropped["snps"] == {"not in --extract": 11, "in --exclude": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extract": "absent.txt"}, "there is no such file"),
        ({"chr": "5"}, "has no SNP there. Its chromosomes are '1'"),
        ({"extract": "rs1", "exclude": "rs1"}, "leaves 0 SNPs"),
        ({"with_": "rs1", "exclude": "rs1"}, "drop every SNP of --with"),
    ],
)
def test_filters_that_leave_nothing_are_refused(bed, options, message):
    with pytest.raises(InputError, match=message):
        load(bed, **options)


NAMES = ["0", "1", "chr1", "chr2", "3", "X", "chrX", "23", "Y", "XY", "chrM", "26", "scaffold_3", "2L"]
SEX = 1 + np.arange(62) % 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"autosome_num": 22}, "0 1 1 2 3 scaffold_3 2L"),
        ({"chr": "chr1-2,X"}, "1 1 2 X X X"),
        ({"chr": "3-23", "autosome_num": 22}, "3 X X X"),
        ({"chr": "scaffold_3,MT"}, "MT MT scaffold_3"),
        ({"autosome_num": 26}, "0 1 1 2 3 23 26 scaffold_3 2L"),
    ],
)
def test_chromosomes(tmp_path, options, expected):
    study = load(write_bed(tmp_path / "s", DOSES, STATUS + 1, chromosome=NAMES, sex=SEX), **options)
    assert study.snps["chr"].tolist() == expected.split()
    assert study.covariates.columns.tolist() == ["male"] * ("X" in expected)


def test_numbers_past_26_mark_another_species(tmp_path):
    numbers = [str(number) for number in range(16, 30)]
    assert load(write_bed(tmp_path / "s", DOSES, STATUS + 1, chromosome=numbers)).snps["chr"].tolist() == numbers


def test_x_has_no_heterozygous_males_and_tests_equilibrium_in_females(tmp_path):
    doses, status = example(6, 400)
    sex = 1 + np.arange(400) % 2
    doses[:, 10::2] = np.random.default_rng(0).choice([0, 2], (6, 195))
    sex[1] = 0
    study = load(write_bed(tmp_path / "s", doses, status + 1, chromosome=["X"] * 6, sex=sex), chr="X", hwe=1e-4)
    np.testing.assert_array_equal(doses_of(study), np.where((doses == 1) & (sex == 1), 3, doses)[:, sex > 0])
    assert any("males count as 0 or 2" in note for note in study.notes)


def test_x_from_a_vcf_needs_a_sex_covariate(tmp_path):
    vcf = write_vcf(tmp_path / "s.vcf", [("chrX", "a", "A", ["0", "0/1", "1", "0/0"] * 3)], ids(12))
    status = np.arange(12) // 7
    with pytest.raises(InputError, match="covariate named 'sex'"):
        load(vcf, pheno=status, chr="X")
    assert doses_of(load(vcf, pheno=status, chr="X", covar={"sex": ["M", "F"] * 6})).tolist() == [[0, 1, 2, 0] * 3]


def test_the_background_holds_unscanned_snps_over_the_analysed_samples(tmp_path):
    prefix = write_bed(tmp_path / "s", DOSES, [-9, *STATUS[1:] + 1], chromosome=["1", "chr2"] * 7)
    study = load(prefix, extract="rs0,rs1")
    frames, chunks = zip(*study.background("2"), strict=True)
    assert pd.concat(frames)["id"].tolist() == [f"rs{index}" for index in range(1, 14, 2)]
    np.testing.assert_array_equal(np.vstack([chunk.doses(slice(None)) for chunk in chunks]), DOSES[1::2, 1:])
    assert not list(study.background("0"))
