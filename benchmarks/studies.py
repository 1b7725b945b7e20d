"""Write each case's input files once."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import gpumdr
from benchmarks.cases import STANDARD

_EXPORTS = {
    "pgen": ["--make-pgen"],
    "vcf.gz": ["--export", "vcf", "bgz", "id-paste=iid"],
    "bcf": ["--export", "bcf", "id-paste=iid"],
}


class Unavailable(Exception):
    """A case needs a program or data set that is not here."""


def simulated(folder: Path, **options) -> Path:
    options = STANDARD | options
    prefix = folder / f"study-{hashlib.sha256(repr(sorted(options.items())).encode()).hexdigest()[:10]}"
    if not Path(f"{prefix}.bed").exists():
        gpumdr.simulate(out=prefix, force=True, **options)
    return prefix


def _mice():
    if not os.environ.get("GPUMDR_TEST_DATA"):
        raise Unavailable("GPUMDR_TEST_DATA is not set")
    mice = Path(os.environ["GPUMDR_TEST_DATA"], "mouse")
    options = {"pheno": mice / "coat_pheno.tsv", "pheno_name": "black", "extract": mice / "pruned_snps.txt"}
    return mice / "mouse_hs1940", options


def _converted(prefix, suffix):
    file = Path(f"{prefix}.{suffix}")
    if suffix == "tsv":
        from gpumdr.options.scan import ScanOptions
        from gpumdr.study.load import load_study

        study = load_study(prefix, ScanOptions())
        table = pd.DataFrame(study.genotypes.doses(slice(None)).T, columns=study.snps["id"])
        table.assign(Class=study.trait.outcome.astype(int)).to_csv(file, sep="\t", index=False)
        return file, {}
    if suffix != "bed" and not file.exists():
        if not shutil.which("plink2"):
            raise Unavailable("plink2, which converts the study, is not installed")
        subprocess.run(
            ["plink2", "--bfile", prefix, *_EXPORTS[suffix], "--out", prefix], check=True, capture_output=True
        )
    return file, {"pheno": Path(f"{prefix}.pheno")}


def prepare(folder, study):
    """The input of a case, and the scan options that go with it."""
    options = dict(study)
    if options.pop("mice", False):
        return _mice()
    suffix, covariates, ordinal = (options.pop(name, None) for name in ("format", "covariates", "ordinal"))
    prefix = simulated(folder, **options)
    if suffix:
        return _converted(prefix, suffix)
    table, file = pd.read_csv(f"{prefix}.pheno", sep="\t"), Path(f"{prefix}.{'covar' if covariates else 'classes'}.tsv")
    if covariates:
        rng, trait = np.random.default_rng(0), table.pop("trait")
        table = table.assign(age=rng.normal(50 + 3 * trait, 10), sex=rng.choice(["F", "M"], len(table)))
        if not file.exists():
            table.to_csv(file, sep="\t", index=False)
        return f"{prefix}.bed", {"covar": file}
    if ordinal:
        table.assign(trait=pd.qcut(table["trait"], 4, labels=False)).to_csv(file, sep="\t", index=False)
        return f"{prefix}.bed", {"pheno": file, "trait": "ordinal"}
    return f"{prefix}.bed", {}
