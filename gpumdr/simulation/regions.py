"""Genes of rare variants. Each is drawn as one SNP, whose allele 1 is then shared out among its variants."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation.genome import Alleles

_STEP = 10


def variants_of(genes: pd.DataFrame, size: int) -> pd.DataFrame:
    snps = genes.loc[genes.index.repeat(size)].reset_index(drop=True)
    return snps.assign(
        id=[f"snp{number + 1}" for number in snps.index],
        pos=snps["pos"] + _STEP * (snps.index % size),
        gene=[f"gene{number // size + 1}" for number in snps.index],
    )


def shared_out(alleles: Alleles, options: SimulateOptions, rng: np.random.Generator) -> Alleles:
    """A haplotype with allele 1 gets one of the variants, and each of the others with probability `--ld`."""
    size = options.gene_size or 1
    gene, haplotype, sample = np.nonzero(alleles)
    carried = rng.random((len(gene), size)) < (options.ld or 0)
    carried[np.arange(len(gene)), rng.integers(size, size=len(gene))] = True
    variants = np.zeros((len(alleles), size, *alleles.shape[1:]), np.uint8)
    variants[gene, :, haplotype, sample] = carried
    return variants.reshape(-1, *alleles.shape[1:])
