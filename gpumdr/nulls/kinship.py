"""The kernels that can say how a study's samples are related."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import markers, pedigree
from gpumdr.nulls.kernels import LARGEST_EXACT, Kernel, Spectrum
from gpumdr.nulls.lanczos import Implicit
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.genotypes import Genotypes
from gpumdr.study.model import Study

GENOTYPES, PEDIGREE, FAMILIES = "genotypes", "pedigree", "families"
FEWEST_SNPS, MOST_SNPS = 10, 50_000
ENOUGH_FOR_RELATIVES = 1000
"""Fewer SNPs can show populations, but not who is whose sibling."""
_MOST_CALLS = 2**32
_MOST_DOUBLES = 2**24
_SNPS_AT_ONCE = 1024


def n_markers(study: Study) -> int:
    """How many SNPs measure relatedness, at most. It depends on the study alone, never on the machine."""
    n = study.genotypes.n_samples
    return 20_000 if n <= LARGEST_EXACT else int(np.clip(_MOST_CALLS // n, 10_000, MOST_SNPS))


def relationship_matrix(genotypes: Genotypes, frequencies: Floats) -> Floats:
    """[sample, sample]: the sum over the standardised SNPs."""
    matrix = np.zeros((genotypes.n_samples,) * 2)
    with one_blas_thread():
        for start in range(0, genotypes.n_snps, _SNPS_AT_ONCE):
            rows = slice(start, start + _SNPS_AT_ONCE)
            values = markers.standardised(genotypes.levels(rows), frequencies[rows])
            matrix += values.T @ values
    return matrix


def genomic_kernel(genotypes: Genotypes, n_threads: int) -> Kernel:
    n, frequencies = genotypes.n_samples, genotypes.minor_frequencies
    if genotypes.n_snps < min(n, _MOST_DOUBLES // n):
        factor = markers.standardised(genotypes.levels(slice(None)), frequencies)
        return Spectrum.of_factor(factor / np.sqrt(np.sum(factor**2) / n))
    if n <= LARGEST_EXACT:
        matrix = relationship_matrix(genotypes, frequencies)
        return Spectrum.of(matrix / matrix.diagonal().mean())
    from gpumdr.nulls.packed import PackedRelationships

    return Implicit(PackedRelationships(genotypes, frequencies, n_threads))


def _from_genotypes(study: Study, n_threads: int) -> tuple[Kernel | None, str]:
    genotypes = markers.read_markers(study, n_markers(study))[1]
    enough = genotypes.n_snps >= FEWEST_SNPS
    return genomic_kernel(genotypes, n_threads) if enough else None, f"{genotypes.n_snps:,} SNPs"


def _from_file(study: Study, file: Path) -> Kernel:
    from gpumdr.nulls.kinship_files import read_kinship

    matrix = read_kinship(file, study)
    exact = Spectrum.of_blocks(matrix) if not isinstance(matrix, np.ndarray) else None
    if isinstance(matrix, np.ndarray) and len(matrix) <= LARGEST_EXACT:
        exact = Spectrum.of(matrix)
    return exact or Implicit(lambda columns: matrix @ columns)


def kernel_from(study: Study, source: str | Path, n_threads: int = 1) -> tuple[Kernel | None, str]:
    """The kernel, unless the source says too little, and the source in words."""
    if source == PEDIGREE:
        return pedigree.pedigree_kernel(study.samples), "the pedigree"
    if source == FAMILIES:
        return pedigree.family_kernel(study.samples), "the family ids"
    if source != GENOTYPES:
        return _from_file(study, Path(source)), Path(source).name
    store = markers.remembered(study)
    found = store.get(GENOTYPES) or _from_genotypes(study, n_threads)
    if isinstance(found[0], Spectrum):  # the other kind is large, and quick to build
        store[GENOTYPES] = found
    return found


def shows_relatives(study: Study, source: str | Path) -> bool:
    return source != GENOTYPES or bool(markers.genome_of(study).readable.sum() >= ENOUGH_FOR_RELATIVES)


def candidates(study: Study, asked: str | Path | None, n_threads: int) -> list[tuple[str | Path, Kernel, str]]:
    """The source, kernel and description of what the user asked for, or else of all that the study offers."""
    listed = PEDIGREE if pedigree.lists_parents(study.samples) else FAMILIES
    sources = [listed if asked == PEDIGREE else asked] if asked else [GENOTYPES, listed]
    found = [(source, *kernel_from(study, source, n_threads)) for source in sources]
    if asked and not found[0][1]:
        problem = (
            f"the input has fewer than {FEWEST_SNPS} common autosomal SNPs"
            if asked == GENOTYPES
            else f"the input lists no relatives, or a family of over {LARGEST_EXACT:,}"
        )
        raise InputError(f"--kinship {asked} cannot be used: {problem}. Give a file, or drop it.")
    if not asked and listed == PEDIGREE and found[1][1] and not shows_relatives(study, GENOTYPES):
        found = found[1:]
    return [(source, kernel, words) for source, kernel, words in found if kernel]
