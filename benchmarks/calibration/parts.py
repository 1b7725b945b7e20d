"""What scenarios are built from: genotypes, a planted pair, and a study. Doses are [SNP, sample]."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from gpumdr.nulls.markers import spread, take
from gpumdr.options.scan import ScanOptions
from gpumdr.study.genotypes import Genotypes
from gpumdr.study.load import load_study
from gpumdr.study.model import Genome, Study, Trait

SAMPLES, SNPS, CHROMOSOMES, SIBSHIP = 1000, 200, 19, 40


class Drawn(NamedTuple):
    study: Study
    pair: tuple[int, ...]
    """The rows of the SNPs that interact, or would."""
    options: dict[str, Any] = {}  # noqa: RUF012
    ideal: Drawn | None = None
    """The same study without its fault, or with the remedy given by hand."""


class Scenario(NamedTuple):
    name: str
    draw: Callable[[Generator, bool], Drawn]
    """Its second argument says whether to plant the pair."""
    arms: tuple[str, ...] = ("null", "power")
    share: float = 1.0
    """Of `--studies`."""
    true_on_its_scale: bool = False
    """Its hits are real on the trait's own scale, and count as false only if they are not `scale_dependent`."""


def study_of(doses: np.ndarray, values: np.ndarray, scanned: int | None = None, **covariates: Any) -> Study:
    """SNPs lie in order on the chromosomes. With `scanned`, only about so many are, and the rest are background."""
    n_snps, n = doses.shape
    everything, chromosomes = (
        Genotypes.from_doses(doses.astype(np.uint8)),
        np.arange(n_snps) * CHROMOSOMES // n_snps + 1,
    )
    snps = pd.DataFrame({"id": [f"s{row}" for row in range(n_snps)], "chr": chromosomes.astype(str)})
    snps = snps.assign(pos=1 + 200_000 * np.arange(n_snps), allele1="A", allele0="G", labels=None)

    def read(rows):
        return iter([(snps.iloc[rows], take(everything, rows))])

    rows, people = spread(np.arange(n_snps), scanned or n_snps), np.arange(n).astype(str).astype(object)
    return Study(
        take(everything, rows),
        snps.iloc[rows].reset_index(drop=True),
        pd.DataFrame({"fid": people, "iid": people, "father": "0", "mother": "0", "sex": 0}),
        trait_of(values),
        pd.DataFrame(covariates, index=range(n), dtype=float),
        lambda chromosome: read(np.flatnonzero(snps["chr"] == chromosome)),
        genome=Genome(snps, np.ones(n_snps, bool), read, np.arange(n), n),
    )


def trait_of(values: np.ndarray) -> Trait:
    return Trait("y", "binary" if values.dtype == bool else "continuous", values.astype(float))


def cases(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    return rng.random(len(log_odds)) < expit(log_odds)


def survival(rng: Generator, log_hazard: np.ndarray) -> Trait:
    times, censoring = rng.exponential(np.exp(-log_hazard)), rng.exponential(2, len(log_hazard))
    return Trait("time", "survival", np.minimum(times, censoring), times <= censoring)


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def common_snps(rng: Generator, doses: np.ndarray, count: int) -> list[int]:
    """One from each of `count` stretches of the genome, with carriers as near to half of the samples as it has."""
    balance = np.abs((doses > 0).mean(axis=1) - 0.5) + 0.15 * rng.random(len(doses))
    stretches = np.array_split(np.arange(len(doses)), 2 * count)[::2]
    return [int(rows[np.argmin(balance[rows])]) for rows in stretches]


def epistasis(doses: np.ndarray, pair: Any, size: float) -> np.ndarray:
    """[sample]: carrying an allele at both SNPs, less its main effects, with standard deviation `size`."""
    first, second = doses[list(pair)]
    mains = np.column_stack([np.ones(len(first)), *(snp == dose for snp in (first, second) for dose in (1, 2))])
    both = ((first > 0) & (second > 0)) * 1.0
    return size * standard(both - mains @ np.linalg.lstsq(mains, both)[0])


def linked_alleles(rng: Generator, frequencies: np.ndarray, ld: float = 0.8) -> np.ndarray:
    """One haplotype for each column of [SNP, sample] frequencies. Neighbours in blocks of five have a D' of `ld`."""
    numbers, keeps = rng.random((2, *frequencies.shape), np.float32)
    for snp in np.flatnonzero(np.arange(len(numbers)) % 5):
        numbers[snp] = np.where(keeps[snp] < ld, numbers[snp - 1], numbers[snp])
    return (numbers < frequencies).astype(np.uint8)


def drifted(rng: Generator, frequencies: np.ndarray, fst: float, count: int) -> np.ndarray:
    """[SNP, ..., population]: Balding and Nichols's model."""
    mean = np.clip(frequencies, 0.01, 0.99)[..., None] * np.ones(count)
    return rng.beta(mean * (1 / fst - 1), (1 - mean) * (1 / fst - 1))


def populations(rng: Generator, population: np.ndarray, n_snps: int, ld: float = 0.8) -> np.ndarray:
    frequencies = drifted(rng, rng.uniform(0.15, 0.5, n_snps), 0.1, population.max() + 1)[:, population]
    return linked_alleles(rng, frequencies, ld) + linked_alleles(rng, frequencies, ld)


def sibships(rng: Generator, n_snps: int, n_samples: int) -> np.ndarray:
    """Unlinked SNPs in families of `SIBSHIP` children."""
    n_families = n_samples // SIBSHIP
    parents = rng.random((2, 2, n_snps, n_families, 1)) < rng.uniform(0.1, 0.5, (n_snps, 1, 1))
    chosen = np.unpackbits(rng.integers(256, size=(2, n_snps, n_families, SIBSHIP // 8), dtype=np.uint8), axis=-1)
    alleles = parents[:, 0] ^ (parents[:, 0] ^ parents[:, 1]) & chosen
    return (alleles[0] + alleles[1]).reshape(n_snps, -1)


@cache
def load_mice(folder: Path) -> tuple[Study, np.ndarray, np.ndarray]:
    """A study that scans 200 of the SNPs, and the levels and chromosomes of all common SNPs."""
    given = {"pheno": folder / "additive_only_rs3692459.pheno"}  # it only selects the samples
    whole = load_study(folder / "mouse_hs1940", ScanOptions.parse(**given))
    common = np.flatnonzero(whole.genotypes.minor_frequencies >= 0.1)
    runs = spread(common[:-4], SNPS // 2)[:, None] + [0, 4]
    ids = whole.snps["id"].iloc[runs.ravel()].tolist()
    scanned = load_study(folder / "mouse_hs1940", ScanOptions.parse(**given, extract=ids))
    return scanned, whole.genotypes.levels(common) % 3, whole.snps["chr"].to_numpy()[common]


def unrelated(rng: Generator, mice: Path | None, n: int = SAMPLES, n_snps: int = SNPS) -> np.ndarray:
    """Each chromosome is a stretch of a random mouse's, so linkage is real and no two samples are related."""
    if mice is None:
        frequencies = rng.uniform(0.1, 0.5, (n_snps, 1)) * np.ones(n)
        return linked_alleles(rng, frequencies) + linked_alleles(rng, frequencies)
    _, levels, chromosomes = load_mice(mice)
    parts = []
    for name, size in zip(pd.unique(chromosomes), np.bincount(np.arange(n_snps) * CHROMOSOMES // n_snps), strict=True):
        rows = np.flatnonzero(chromosomes == name)
        rows = rows[rng.integers(len(rows) - 8 * size) + 8 * np.arange(size)]
        parts.append(levels[rows][:, rng.integers(levels.shape[1], size=n)])
    return np.vstack(parts)
