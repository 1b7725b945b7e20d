"""Real files, as other programs wrote them."""

import numpy as np
import pytest

import gpumdr
from gpumdr import InputError
from gpumdr.nulls.groups import permutation_groups
from tests.studies import null_of
from tests.study.files import doses_of, load


def test_asthma_is_one_study_as_plink_files_and_as_letters(public_data):
    covariates = "country,gender,age,bmi,smoke"
    folder = public_data / "asthma"
    plink = load(folder / "asthma", covar=folder / "asthma.covar.tsv", covar_name=covariates)
    table = load(folder / "asthma.csv", pheno_name="casecontrol", covar_name=covariates)
    np.testing.assert_array_equal(table.genotypes.planes, plink.genotypes.planes)
    np.testing.assert_allclose(null_of(table).scores, null_of(plink).scores, atol=1e-9)
    assert table.snps["allele1"].tolist() == plink.snps["allele1"].tolist()


def test_a_bed_decodes_as_bed_reader_recorded(public_data):
    expected = np.load(public_data / "bed_small/some_missing.val.npy")
    study = load(public_data / "bed_small/some_missing", pheno=np.arange(100.0))
    chunks = [chunk for name in study.snps["chr"].unique() for chunk in study.background(name)]
    doses = np.vstack([genotypes.doses(slice(None)) for _, genotypes in chunks])
    np.testing.assert_array_equal(doses, np.nan_to_num(expected, nan=3).T)


def test_regenies_bed_and_pgen_agree(public_data):
    folder = public_data / "regenie"
    options = {
        "pheno": folder / "phenotype_bin_wNA.txt",
        "pheno_name": "Y1",
        "covar": folder / "covariates.txt.gz",
        "remove": folder / "fid_iid_to_remove.txt",
        "exclude": folder / "snplist_rm.txt",
    }
    bed, pgen = load(folder / "example.bed", **options), load(folder / "example.pgen", **options)
    np.testing.assert_array_equal(doses_of(bed), doses_of(pgen))
    assert bed.dropped == pgen.dropped
    assert bed.dropped["samples"] == {"in --remove": 6, "without a trait": 50}


def test_a_real_vcf_has_its_published_genotyping_rate(public_data):
    study = load(public_data / "vcf/CEU_Exon.vcf.gz", pheno=np.arange(90.0))
    chunks = [genotypes for name in study.snps["chr"].unique() for _, genotypes in study.background(name)]
    missing = np.concatenate([genotypes.level_counts[:, 3] for genotypes in chunks])
    assert study.dropped["snps"]["with more than two alleles"] == 2
    # The published rate includes those two sites.
    assert 1 - missing.mean() / 90 == pytest.approx(0.929047, abs=2 / len(missing))


def test_pruning_dense_human_linkage_matches_plink(public_data, plink):
    prefix = public_data / "hapmap_chr22/ceu_yri"
    kept = plink("plink1.9", "--bfile", prefix, "--indep-pairwise", 50, 5, 0.75).with_suffix(".prune.in")
    study = load(prefix, pheno=np.arange(180.0), prune_r2=0.75)
    assert study.snps["id"].tolist() == kept.read_text().split()


def test_real_pedigrees_get_their_grouping(public_data):
    mice = public_data / "mouse"
    albino = load(mice / "mouse_hs1940", pheno=mice / "coat_pheno.tsv", pheno_name="albino", chr="7")
    assert permutation_groups(albino).name == "sibships"
    assert permutation_groups(load(public_data / "t1d_families/families")).name == "families"


def test_every_simulated_table_loads_or_says_why_not(public_data):
    refusals = {"3class": "--trait ordinal", "mixed_continuous_predictors": "'N4', 'N5'", "simSNP": "'X'"}
    paths = [*public_data.glob("gametes/*.gz"), *public_data.glob("r_m*/*")]
    assert len(paths) > 15
    for path in paths:
        if reason := refusals.get(path.name.split(".")[0]):
            with pytest.raises(InputError, match=reason):
                load(path)
        else:
            assert load(path).trait.name in ("Class", "class", "Response", "Y")


def test_rqtl_crosses_load_as_they_are(public_data):
    hyper, listeria = (load(public_data / f"rqtl/{name}.csv") for name in ("hyper", "listeria"))
    assert (hyper.trait.name, len(hyper.samples), len(hyper.snps) + sum(hyper.dropped["snps"].values())) == (
        "bp",
        250,
        174,
    )
    assert (listeria.trait.name, len(listeria.samples), len(listeria.snps)) == ("T264", 116, 130)
    plants = load(public_data / "rqtl/multitrait.csv", pheno_name="X3.Hydroxypropyl")
    best = gpumdr.scan(plants, backend="numpy", threads=1, permutations=0, null_model="glm").models.iloc[0]
    assert {best["chr1"], best["chr2"]} == {"4", "5"}
