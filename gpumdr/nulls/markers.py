"""SNPs as markers of ancestry and relatedness: autosomal, common, well called, and spread over the genome."""

from __future__ import annotations

import hashlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from gpumdr.readers.progress import Meter
from gpumdr.study.chromosomes import NOT_AUTOSOMES
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Genome, Study

LEAST_FREQUENCY, MOST_MISSING = 0.01, 0.2

Markers = tuple[pd.DataFrame, Genotypes]
_REMEMBERED: WeakKeyDictionary[Genotypes, dict[Any, Any]] = WeakKeyDictionary()


def genome_of(study: Study) -> Genome:
    if study.genome and len(study.genome.sample_rows) == study.genotypes.n_samples:
        return study.genome
    snps, genotypes, n = study.snps, study.genotypes, study.genotypes.n_samples
    is_snp = snps["labels"].isna().to_numpy()
    return Genome(snps, is_snp, lambda rows: iter([(snps.iloc[rows], take(genotypes, rows))]), np.arange(n), n)


def remembered(study: Study) -> dict[Any, Any]:
    """A store for what depends on the genotypes alone, so that all traits of the same samples share it."""
    return _REMEMBERED.setdefault(study.genotypes, {})


def take(genotypes: Genotypes, rows: NDArray | slice) -> Genotypes:
    return Genotypes(genotypes.planes[rows], genotypes.flipped[rows], genotypes.n_samples)


def joined(chunks: list[Genotypes], n_samples: int) -> Genotypes:
    chunks = chunks or [Genotypes.from_doses(np.empty((0, n_samples), np.uint8))]
    planes, flipped = [chunk.planes for chunk in chunks], [chunk.flipped for chunk in chunks]
    return Genotypes(np.concatenate(planes), np.concatenate(flipped), n_samples)


def spread(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def autosomal(snps: pd.DataFrame) -> NDArray[np.bool_]:
    return ~snps["chr"].isin(NOT_AUTOSOMES).to_numpy()


def informative(genotypes: Genotypes, least_frequency: float = LEAST_FREQUENCY) -> NDArray[np.bool_]:
    counts, n = genotypes.level_counts, genotypes.n_samples
    varies = (counts[:, :MISSING] > 0).sum(axis=1) > 1
    return varies & (genotypes.minor_frequencies >= least_frequency) & (counts[:, MISSING] <= MOST_MISSING * n)


def read_markers(study: Study, most: int) -> Markers:
    """Up to `most` of the input's SNPs, scanned or not."""
    genome = genome_of(study)
    rows = spread(np.flatnonzero(genome.readable & autosomal(genome.snps)), most)
    frames, chunks, meter = [study.snps[:0]], [], Meter("Reading for the null model", "SNPs", len(rows))
    for snps, genotypes in genome.read(rows) if len(rows) else ():
        kept = np.flatnonzero(informative(genotypes))
        frames.append(snps.iloc[kept])
        chunks.append(take(genotypes, kept))
        meter.add(len(snps))
    genotypes = joined(chunks, study.genotypes.n_samples)
    remembered(study)["digest", most] = hashlib.sha256(genotypes.planes.data).hexdigest()
    return pd.concat(frames[len(frames) > 1 :], ignore_index=True), genotypes


def digest_of_markers(study: Study, most: int) -> str:
    if ("digest", most) not in remembered(study):
        read_markers(study, most)
    return remembered(study)["digest", most]


def frequencies_of(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    return (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * counts[:, :MISSING].sum(axis=1), 1)


def scales_of(frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """One over a dose's standard deviation under Hardy-Weinberg; 0 for a SNP that does not vary."""
    variances = 2 * frequencies * (1 - frequencies)
    return np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0)


def standardised(levels: NDArray[np.uint8], frequencies: NDArray[np.float64], dtype: DTypeLike = float) -> NDArray:
    """[SNP, sample], as GCTA and PLINK standardise. A missing call is 0."""
    values = levels.astype(dtype)
    values -= (2 * frequencies[:, None]).astype(dtype)
    values *= scales_of(frequencies)[:, None].astype(dtype)
    values *= levels != MISSING
    return values
