"""Time each reader on a usual study and on one ten times as large: `python -m benchmarks.readers [NAME...]`.

It needs plink2, and about 1 GB in TMPDIR. Times are CPU seconds for loading alone.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from gpumdr.options.study import StudyOptions
from gpumdr.study.load import load_study

SAMPLES, SNPS, TRAIT_ROWS = 2000, 4400, 10_000


def plink(*arguments, out):
    command = ["plink2", *map(str, arguments), "--threads", "1", "--memory", "1000", "--seed", "1", "--out", out]
    subprocess.run(command, check=True, capture_output=True)


def exported(suffix, *arguments):
    def write(folder, scale):
        plink("--dummy", SAMPLES, SNPS * scale, "acgt", "dosage-freq=0.3", *arguments, out=folder / "s")
        return folder / f"s{suffix}", {"pheno": np.arange(SAMPLES) % 2}

    return write


def by_chromosome(folder, scale):
    for number in range(22):
        plink("--dummy", SAMPLES, SNPS * scale // 22, "acgt", "--make-bed", out=folder / f"s{number}")
    return sorted(folder.glob("*.bed")), {}


def write_table(path, header, starts, spellings, width):
    rng, cells = np.random.default_rng(0), np.array([f"\t{word}" for word in spellings], "S")
    with path.open("wb") as file:
        file.write("".join("\t".join(row) + "\n" for row in header).encode())
        for start in starts:
            file.write(start.encode() + cells[rng.integers(0, 3, width)].tobytes() + b"\n")
    return path


def hapmap(folder, scale):
    header = ["rs#", "alleles", "chrom", "pos", *(f"P{k}" for k in range(SAMPLES))]
    starts = (f"rs{k}\tA/G\t1\t{k}" for k in range(SNPS * scale))
    path = write_table(folder / "s.hmp.txt", [header], starts, ["AA", "AG", "GG"], SAMPLES)
    return path, {"pheno": np.arange(SAMPLES) % 2}


def cross(folder, scale):
    markers = range(SNPS * scale)
    header = [["y", *(f"m{k}" for k in markers)], ["", *("1" for _ in markers)], ["", *(f"{k / 99}" for k in markers)]]
    return write_table(folder / "s.csv", header, (str(k) for k in range(SAMPLES)), "AHB", len(markers)), {}


def traits(suffix, n_rows, **options):
    def write(folder, scale):
        n = TRAIT_ROWS * scale
        plink("--dummy", n, 20, "--make-bed", out=folder / "s")
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows * n, 4)).round(3), columns=list("yabc"))
        frame.insert(2, "line", [f"per{k}" for k in range(n)] * n_rows)
        path = folder / f"y{suffix}"
        frame.to_excel(path, index=False) if suffix == ".xlsx" else frame.to_csv(path, index=False)
        return folder / "s", {"pheno": path, "pheno_name": "y", "covar_name": "a,b,c", **options}

    return write


READERS = {
    "bed": exported(".bed", "--make-bed"),
    "22-beds": by_chromosome,
    "dosage-pgen": exported(".pgen", "--make-pgen", "vzs"),
    "bgen": exported(".bgen", "--export", "bgen-1.3", "bits=8"),
    "dosage-vcf": exported(".vcf", "--export", "vcf", "vcf-dosage=DS-force"),
    "hapmap": hapmap,
    "rqtl": cross,
    "trait-csv": traits(".csv", 1),
    "trait-xlsx": traits(".xlsx", 1),
    "repeats": traits(".csv", 3, repeats="mean"),
}


def seconds(name, scale):
    with tempfile.TemporaryDirectory() as folder:
        given, options = READERS[name](Path(folder), scale)
        started = time.process_time()
        load_study(given, StudyOptions.parse(**options))
        return time.process_time() - started


if __name__ == "__main__":
    print(f"{SAMPLES:,} samples x {SNPS:,} SNPs, or a trait for {TRAIT_ROWS:,} samples; then ten times the last.")
    for name in sys.argv[1:] or READERS:
        usual, large = seconds(name, 1), seconds(name, 10)
        print(f"{name:12} {usual:6.2f} s {large:6.2f} s  x {large / usual:.1f}", flush=True)
