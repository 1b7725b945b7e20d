"""Write a simulated study as PLINK files, a chunk of SNPs at a time."""

from __future__ import annotations

import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.atomic import replacing
from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.resources import MIB
from gpumdr.results.files import output_paths
from gpumdr.results.tsv import write_tsv
from gpumdr.simulation.design import StudyDesign
from gpumdr.simulation.genome import Doses

_SNP_MAJOR_BED = bytes([0x6C, 0x1B, 0x01])


def _bed_rows(doses: Doses) -> NDArray[np.uint8]:
    """Four calls a byte, lowest bits first: 3, 2 and 0 for doses 0, 1 and 2, and 1 for a missing call."""
    codes = np.zeros((len(doses), -(-doses.shape[1] // 4) * 4), np.uint8)
    codes[:, : doses.shape[1]] = doses ^ (doses >> 1) ^ 3
    quads = codes.view("<u4")
    quads |= quads >> 6
    quads |= quads >> 12
    return quads.astype(np.uint8)


def suffixes(options: SimulateOptions) -> tuple[str, ...]:
    return (".bed", ".bim", ".fam", ".pheno", *[".genes"] * bool(options.gene_size), ".truth.tsv")


def check_space(n_samples: int, n_snps: int, prefix: Path) -> None:
    needed, free = n_snps * -(-n_samples // 4), shutil.disk_usage(prefix.parent).free
    if needed > free:
        raise InputError(
            f"{prefix}.bed needs {needed // MIB:,} MiB, but its disk has {free // MIB:,} MiB free. "
            "Choose another --out, or fewer --samples or --snps."
        )


def _check_names(design: StudyDesign) -> None:
    for name in (*design.samples.fid, *design.samples.iid, *design.snps["id"]):
        if len(name.split()) != 1:
            raise InputError(
                f"{design.options.genotypes} has the id {name!r}, but an id in PLINK files must be one word. Rename it."
            )


def _write_fields(frame: pd.DataFrame, file: Path, header: bool = False) -> None:
    """PLINK splits lines at white space and knows no quoting."""
    frame.to_csv(file, sep="\t", header=header, index=False, quoting=csv.QUOTE_NONE)


def write_study(design: StudyDesign, prefix: Path) -> None:
    check_space(len(design.samples), len(design.snps), prefix)
    samples = design.samples
    if design.options.genotypes:
        _check_names(design)
    traits = design.pheno()
    with replacing(*output_paths(prefix, suffixes(design.options))) as (bed, bim, fam, pheno, *genes, truth):
        with bed.open("wb") as file:
            file.write(_SNP_MAJOR_BED)
            for doses in design.chunks():
                file.write(_bed_rows(doses).data)
        snps = design.snps.assign(cm=0)[["chr", "id", "cm", "pos", "allele1", "allele0"]]
        _write_fields(snps, bim)
        pedigree = traits[["FID", "IID"]].assign(father=samples.father, mother=samples.mother, sex=samples.sex)
        pedigree["trait"] = traits.get("trait", -9)
        _write_fields(pedigree, fam)
        _write_fields(traits, pheno, header=True)
        for path in genes:
            _write_fields(design.snps[["id", "gene"]], path)
        write_tsv(design.truth(), truth)
