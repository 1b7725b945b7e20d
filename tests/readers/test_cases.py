"""Small made-up copies of files that users have, each of which was once misread or refused.

Where a trait has a planted pair, it is m1 x m2.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import gpumdr
from gpumdr import InputError
from gpumdr.readers.lists import listed_genes
from tests.study.files import doses_of, load

CASES = Path(__file__).with_name("cases")


@pytest.fixture
def case(monkeypatch):
    """Takes a folder and a command line, and gives the input and options."""

    def parse(line):
        folder, *words = shlex.split(line.replace("=", " "))
        monkeypatch.chdir(CASES / folder)
        n_inputs = next((place for place, word in enumerate(words) if word.startswith("--")), len(words))
        names, values = words[n_inputs::2], words[n_inputs + 1 :: 2]
        return words[:n_inputs], {name[2:].replace("-", "_"): value for name, value in zip(names, values, strict=True)}

    return parse


@pytest.fixture
def read(case):
    def run(line):
        inputs, options = case(line)
        return load(inputs, **options)

    return run


@pytest.mark.parametrize(
    ("line", "n_samples", "note"),
    [
        ("sentinel_trait geno.txt --pheno trait.txt --missing-phenotype=-999", 144, "-999 = missing.* mean of 31"),
        ("codes geno.txt --pheno traits.txt --pheno-name two_codes --missing-phenotype=-99,-999", 152, "Trait"),
        ("dosages imp --pheno trait.txt", 160, r"nearest genotypes; \d+.*% of the calls are uncertain"),
        ("dosages imputed.vcf --pheno trait.txt", 160, r"nearest genotypes; \d+.*% of the calls are uncertain"),
        ("lists geno.txt --pheno trait.txt --remove remove.txt", 158, "2 in --remove"),
        ("lists geno.txt --pheno trait.txt --exclude exclude.csv", 160, "Dropped 2 SNPs: 2 in --exclude"),
        ("row_numbers_as_ids geno.txt --pheno plain.txt", 160, "Trait"),
        ("row_numbers_as_ids geno.txt --pheno trait.txt --pheno-name y", 160, "by their 'Taxa'"),
        ("row_numbers_as_ids geno.txt --pheno ranked.txt --pheno-name y", 160, "by their 'Taxa'"),
        ("unknown_id_header geno.txt --pheno trait.txt", 160, "by their 'Animal'"),
        ("mixed_whitespace study --pheno pasted.txt", 160, "column 'y'"),
        ("replicates geno.txt --pheno trait.txt --pheno-name y --covar-name trial --repeats mean", 160, "'trial'"),
        ("marker_rows geno.hmp.txt --pheno trait.txt", 160, "a row for each marker"),
        ("marker_rows genes.tsv --pheno trait.txt", 160, "a row for each marker"),
        ("cross_codes ahb.txt --pheno trait.txt", 160, "Trait"),
        ("cross_codes founders.txt --pheno trait.txt", 160, "Trait"),
        ("cross_codes centred.txt --pheno trait.txt", 160, "-1, 0 and 1"),
        ("per_chromosome chr2.bed chr1.bed", 160, "chr1.fam"),
        ("species_chromosomes sheep", 160, "Trait"),
        ("species_chromosomes bird", 160, "NC_000023.11 as X.*Took Z and W for sex chromosomes"),
        ("species_chromosomes dog_chr24.vcf --pheno trait.txt --autosome-num 38", 160, "Trait"),
        ("polyploid one_tetraploid.vcf --pheno trait.txt --remove drop.txt", 159, "1 in --remove"),
    ],
)
def test_the_planted_pair_is_found(read, line, n_samples, note):
    study = read(line)
    assert len(study.samples) == n_samples
    assert re.search(note, " ".join(study.notes))
    assert not (doses_of(study) == 3).any()
    best = gpumdr.scan(study, backend="numpy", threads=1, permutations=0, null_model="glm").models.iloc[0]
    assert {best["snp1"], best["snp2"]} == {"m1", "m2"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sentinel_trait geno.txt --pheno trait.txt", "holds -999 for 16 samples"),
        ("codes geno.txt --pheno traits.txt --pheno-name two_codes", "holds -999, -99 for 8 samples"),
        ("codes geno.txt --pheno traits.txt --pheno-name two_codes --missing-phenotype=-999", "holds -99 for 4"),
        ("codes geno.txt --pheno traits.txt --pheno-name clean --covar-name two_codes", "'two_codes' .* holds -999"),
        ("codes geno.txt --pheno traits.txt --pheno-name status", "holds 8, 9 for 14 samples"),
        ("codes geno.txt --pheno traits.txt --pheno-name change", "holds -9, .* from -20 to 12"),
        ("codes geno.txt --pheno traits.txt --pheno-name grade", "13 zeros"),
        ("replicates geno.txt --pheno trait.txt --pheno-name y --covar-name trial", "more than once"),
        ("species_chromosomes dog_chr24.vcf --pheno trait.txt", "has chromosome 24"),
    ],
)
def test_every_answer_that_a_question_offers_settles_it(read, line, message):
    with pytest.raises(InputError, match=message) as asked:
        read(line)
    answers = re.findall(r"--[a-z-]+[ =](?:[\d,-]+(?:none)?|none|mean|binary|ordinal|continuous)", str(asked.value))
    assert answers
    for answer in answers:
        if "chromosome" in message and answer.endswith("22"):
            with pytest.raises(InputError, match="6 not on autosomes"):
                read(f"{line} {answer}")
        else:
            assert len(read(f"{line} {answer}").samples) >= 144


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("unknown_id_header named.txt --pheno other.txt --pheno-name y", r"other.txt \('l001'.*named.txt \('L001'"),
        ("no_ids geno.txt --pheno trait.txt", "geno.txt has no sample ids.* Add a first column named IID"),
        ("no_ids study --covar covar.txt", "covar.txt has no column of sample ids.* Add a first column named IID"),
        ("plink_text text", "`plink --file text --make-bed --out text`"),
        ("plink_text trans.tped", "`plink --tfile trans --make-bed --out trans`"),
        ("polyploid tetra.vcf --pheno trait.txt", "polyploid calls for 160 samples"),
        ("polyploid one_tetraploid.vcf --pheno trait.txt", r"polyploid calls for 1 sample \('L001'\).* --remove"),
        ("vcf_no_fileformat calls.vcf --pheno trait.txt", "first line should be ##fileformat"),
    ],
)
def test_a_refusal_names_its_cause(read, line, message):
    with pytest.raises(InputError, match=message):
        read(line)


def test_the_values_are_right(read):
    plain = read("row_numbers_as_ids geno.txt --pheno plain.txt")
    for line in (
        "row_numbers_as_ids geno.txt --pheno ranked.txt --pheno-name y",
        "mixed_whitespace study --pheno pasted.txt",
    ):
        np.testing.assert_array_equal(read(line).trait.outcome, plain.trait.outcome)
    np.testing.assert_array_equal(doses_of(read("cross_codes centred.txt --pheno trait.txt")), doses_of(plain))
    for name in ("ahb", "founders"):
        study = read(f"cross_codes {name}.txt --pheno trait.txt")
        np.testing.assert_array_equal(study.genotypes.planes, plain.genotypes.planes)
    assert len(read("species_chromosomes sheep").snps) == 6
    assert read("species_chromosomes bird").snps["id"].tolist() == ["m1", "m2", "m3"]
    change = read("codes geno.txt --pheno traits.txt --pheno-name change --missing-phenotype none")
    assert np.sum(change.trait.outcome == -9) == 8


def test_genes_from_a_spreadsheet():
    genes = listed_genes(CASES / "lists/genes.csv", [f"m{number}" for number in range(1, 7)])
    assert [genes[f"m{number}"] for number in range(1, 7)] == ["G1", "G1", "G2", "G2", "G3", "G3"]
