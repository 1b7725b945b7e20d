"""Principal components of pruned, standardised SNPs. Unrelated samples define them, and the rest are projected."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import kinship, markers, pedigree
from gpumdr.nulls.kernels import LARGEST_EXACT
from gpumdr.nulls.lanczos import WIDTH, leading_eigenvectors
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.genotypes import Genotypes, pack_bits
from gpumdr.study.model import Study
from gpumdr.study.pruning import prune

PRUNED_AT = 0.2
"""As `--indep-pairwise 50 5 0.2`, so that no region of long linkage becomes a component."""


def principal_components(study: Study, count: int, n_threads: int = 1) -> tuple[Floats, str]:
    """[sample, component], each with variance 1, and where they come from in words."""
    store, key = markers.remembered(study), ("components", count)
    if key not in store:
        store[key] = _compute(study, count, n_threads)
    return store[key]


def _compute(study: Study, count: int, n_threads: int) -> tuple[Floats, str]:
    snps, genotypes = markers.read_markers(study, kinship.n_markers(study))
    if len(snps):
        genotypes = markers.take(genotypes, prune(genotypes, snps, np.zeros(len(snps), bool), PRUNED_AT))
    defining = pedigree.unrelated(study.samples)
    # With nearly as many components as SNPs, the covariates would reproduce the SNPs that are scanned.
    if count > (most := min(genotypes.n_snps // 2, int(defining.sum()) // 2)):
        raise InputError(
            f"--pcs {count} is too many for {defining.sum():,} unrelated samples and {genotypes.n_snps:,} pruned "
            f"SNPs, which allow {most}. Lower it, or give components from more SNPs with --covar."
        )
    frequencies = markers.frequencies_of(genotypes.level_counts_among(pack_bits(defining)))
    with one_blas_thread():
        if genotypes.n_snps < defining.sum() and len(defining) <= LARGEST_EXACT:
            values = markers.standardised(genotypes.levels(slice(None)), frequencies)
            components = values.T @ np.linalg.eigh(values[:, defining] @ values[:, defining].T)[1][:, : -count - 1 : -1]
        elif len(defining) <= LARGEST_EXACT:
            matrix = kinship.relationship_matrix(genotypes, frequencies)[:, defining]
            components = matrix @ np.linalg.eigh(matrix[defining])[1][:, : -count - 1 : -1]
        else:
            components = _from_products(genotypes, frequencies, defining, count, n_threads)
    components -= components.mean(axis=0)
    signs = np.sign(components[np.argmax(abs(components), axis=0), np.arange(count)])
    samples = "all samples" if defining.all() else f"{defining.sum():,} unrelated samples, and the rest are projected"
    return components * signs / components.std(axis=0), f"{genotypes.n_snps:,} pruned SNPs of {samples}"


def _from_products(
    genotypes: Genotypes, frequencies: Floats, defining: NDArray[np.bool_], count: int, n_threads: int
) -> Floats:
    from gpumdr.nulls.packed import PackedRelationships

    times = PackedRelationships(genotypes, frequencies, n_threads)

    def project(columns: Floats) -> Floats:
        padded = np.zeros((len(defining), WIDTH))
        padded[defining, : columns.shape[1]] = columns - columns.mean(axis=0)
        product = times(padded)[:, : columns.shape[1]]
        return product - product[defining].mean(axis=0)

    vectors = leading_eigenvectors(lambda columns: project(columns)[defining], int(defining.sum()), count)
    return np.hstack([project(vectors[:, start : start + WIDTH]) for start in range(0, count, WIDTH)])
