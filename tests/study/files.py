"""Write small studies in each format, without the project's own code."""

import gzip

import numpy as np
import pandas as pd
from bed_reader import to_bed

from gpumdr.options.scan import ScanOptions
from gpumdr.study.load import load_study
from tests.studies import plan_of, random_doses

N_SNPS, N_SAMPLES = 14, 62


def load(source, **options):
    return load_study(source, ScanOptions.parse(**options))


def planned(source, **options):
    """With the named covariates fitted, and the groups for permutations chosen."""
    return plan_of(load(source, **options), null_model="glm", **options)


def doses_of(study):
    return study.genotypes.doses(slice(None))


def example(n_snps=N_SNPS, n_samples=N_SAMPLES, missing=0.03, seed=0):
    """[SNP, sample] doses, and a 0/1 status."""
    rng = np.random.default_rng(seed)
    return random_doses(rng, n_snps, n_samples, missing, (0.25, 0.5)), np.arange(n_samples) % 3 // 2


def ids(n=N_SAMPLES):
    return [f"P{index}" for index in range(n)]


def write_bed(prefix, doses, trait, **properties):
    """`properties` are bed-reader's: fid, iid, father, mother, sex, sid, chromosome and bp_position."""
    n_snps, n_samples = doses.shape
    defaults = {
        "fid": ids(n_samples),
        "iid": ids(n_samples),
        "pheno": [str(value) for value in trait],
        "sid": [f"rs{index}" for index in range(n_snps)],
        "chromosome": ["1"] * n_snps,
        "bp_position": 1000 * np.arange(1, n_snps + 1),
        "allele_1": ["A"] * n_snps,
        "allele_2": ["G"] * n_snps,
    }
    to_bed(f"{prefix}.bed", np.where(doses == 3, np.nan, doses).T, defaults | properties)
    return prefix


def as_frame(doses, spellings=("0", "1", "2", "NA")):
    return pd.DataFrame(np.array(spellings)[doses.T], columns=[f"rs{index}" for index in range(len(doses))])


def write_vcf(path, records, samples):
    """`records` are (chromosome, id, alternate alleles, calls)."""
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    for position, (chromosome, name, alternates, calls) in enumerate(records, 1):
        lines.append("\t".join([chromosome, str(position), name, "G", alternates, ".", ".", ".", "GT", *calls]))
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.write("\n".join(lines) + "\n")
    return path


def write_sheet(path, **columns):
    n = len(next(iter(columns.values())))
    pd.DataFrame({"FID": ids(n), "IID": ids(n)} | columns).to_csv(path, sep="\t", index=False, na_rep="NA")
    return path
