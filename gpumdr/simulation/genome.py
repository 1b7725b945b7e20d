"""Random genotypes around the planted SNPs, drawn a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation.models import Floats
from gpumdr.study.genotypes import MISSING

Doses = NDArray[np.uint8]
"""[SNP, sample]: copies of allele 1, or `MISSING`."""
Alleles = NDArray[np.uint8]
"""[SNP, haplotype, sample]: 1 for allele 1."""

CHUNK_CALLS = 2**19
"""Small enough that a chunk's random numbers stay in the processor's cache."""

_CHROMOSOMES = 22
_CHROMOSOME_LENGTH = 200_000_000
_STEP_IN_BLOCK = 1_000
_GAP_BEFORE_PLANTED = 2_000_000
_SCALE = 2**16


def _random(rng: np.random.Generator, shape: tuple[int, ...], dtype: type) -> NDArray:
    """Uniform integers straight from the generator's words, several times faster than `integers`."""
    size = int(np.prod(shape))
    words = rng.bit_generator.random_raw(-(-size * np.dtype(dtype).itemsize // 8))
    return words.view(dtype)[:size].reshape(shape)


@dataclass(frozen=True, eq=False)
class Genome:
    """Each haplotype has a uniform number at each SNP, and carries allele 1 where it is below the frequency.

    Within a block it keeps its neighbour's number with probability `ld`, which makes that the pair's D'.
    """

    frequencies: Floats
    block_edges: NDArray[np.int64]
    ld: float
    planted: dict[int, Doses]
    n_samples: int
    fst: float
    populations: NDArray[np.int64] | None
    """[sample]: 0 or 1."""

    @classmethod
    def around(
        cls,
        planted: dict[int, Doses],
        frequencies: Floats,
        n_samples: int,
        populations: NDArray[np.int64] | None,
        options: SimulateOptions,
    ) -> Genome:
        n_snps, ld = len(frequencies), 0.0 if options.gene_size else options.ld or 0.0
        size = (options.ld_block or 20) if ld else 1
        # Planted SNPs are independent, so a block is cut between any two of them.
        cuts = [(a + b + 1) // 2 for a, b in pairwise(sorted(planted)) if a // size == b // size]
        edges = np.sort(np.concatenate([np.arange(0, n_snps, size), [*cuts, n_snps]]))
        return cls(frequencies, edges, ld, planted, n_samples, options.fst, populations)

    def snps(self) -> pd.DataFrame:
        """Blocks spread evenly over the autosomes, with planted SNPs too far apart to count as linked."""
        starts, sizes = self.block_edges[:-1], np.diff(self.block_edges)
        per_chromosome = -(-len(starts) // _CHROMOSOMES)
        steps = np.full(len(self.frequencies), _STEP_IN_BLOCK)
        steps[starts] = _CHROMOSOME_LENGTH // per_chromosome
        steps[starts[np.searchsorted(starts, list(self.planted), "right") - 1]] += _GAP_BEFORE_PLANTED
        chromosomes = np.repeat(np.arange(len(starts)) // per_chromosome + 1, sizes)
        return pd.DataFrame(
            {
                "id": [f"snp{number}" for number in range(1, len(steps) + 1)],
                "chr": chromosomes.astype(str),
                "pos": pd.Series(steps).groupby(chromosomes).cumsum(),
                "allele1": "A",
                "allele0": "G",
            }
        )

    def chunks(self, calls_per_snp: int, rng: np.random.Generator) -> Iterator[tuple[NDArray[np.int64], Alleles]]:
        """The edges of some blocks, and their alleles."""
        step = max(1, CHUNK_CALLS // (calls_per_snp * int(np.diff(self.block_edges).max())))
        for first in range(0, len(self.block_edges) - 1, step):
            edges = self.block_edges[first : first + step + 1]
            yield edges, self._draw(edges, rng)

    def _draw(self, edges: NDArray[np.int64], rng: np.random.Generator) -> Alleles:
        start, stop = edges[0], edges[-1]
        limits = np.round(self.frequencies[start:stop] * _SCALE).astype(np.uint16)
        numbers = _random(rng, (stop - start, 2, self.n_samples), np.uint16)
        anchors = [snp - start for snp in self.planted if start <= snp < stop]
        for row in anchors:
            numbers[row] = self._numbers_given(self.planted[row + start], limits[row], rng)
        if self.ld:
            self._link(numbers, edges - start, anchors, rng)
        if self.populations is None:
            return (numbers < limits[:, None, None]).view(np.uint8)
        # Balding and Nichols's model. Planted SNPs keep the frequencies that their models were solved for.
        shared, weight = self.frequencies[start:stop, None], (1 - self.fst) / self.fst
        drifted = rng.beta(weight * shared, weight * (1 - shared), (stop - start, 2))
        by_population = np.minimum(drifted * _SCALE, _SCALE - 1).astype(np.uint16)
        by_population[anchors] = limits[anchors, None]
        return (numbers < by_population.take(self.populations, axis=1)[:, None]).view(np.uint8)

    def _numbers_given(self, doses: Doses, limit: np.uint16, rng: np.random.Generator) -> NDArray:
        carries = doses > np.arange(2)[:, None]
        return rng.integers(np.where(carries, 0, limit), np.where(carries, int(limit), _SCALE))

    def _link(self, numbers: NDArray, edges: NDArray[np.int64], anchors: list[int], rng: np.random.Generator) -> None:
        """Run each block's chain outward from its planted SNP, or else from its first."""
        keeps = (_random(rng, numbers.shape, np.uint16) < round(self.ld * _SCALE)).view(np.uint8)
        for start, stop in pairwise(edges):
            anchor = next((row for row in anchors if start <= row < stop), start)
            for rows in (range(anchor, stop), range(anchor, start - 1, -1)):
                for neighbour, row in pairwise(rows):
                    numbers[row] ^= (numbers[row] ^ numbers[neighbour]) * keeps[row]


def with_noise(doses: Doses, options: SimulateOptions, rng: np.random.Generator) -> Doses:
    """Miscall some genotypes by one copy toward allele 1 (the directed-error model), then lose some."""

    def chosen(rate: float) -> NDArray[np.bool_]:
        return _random(rng, doses.shape, np.uint32) < round(rate * 2**32)

    if options.error:
        doses = doses + (chosen(options.error) & (doses < 2))
    if options.missing:
        doses = doses | chosen(options.missing) * np.uint8(MISSING)
    return doses
