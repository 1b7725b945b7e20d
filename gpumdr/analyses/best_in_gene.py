"""Gene-based MDR: each gene becomes the high- and low-risk cells of its own best model.

Oh S, Lee J, Kwon MS, Weir B, Ha K, Park T (2012). A novel method to identify high order gene-gene interactions in
genome-wide association studies: gene-based MDR. BMC Bioinformatics 13(Suppl 9):S5.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.engine.worker import rounded
from gpumdr.nulls.permutations import Permutations
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.samples import Holders, cells_of, holders_of


class Chosen(NamedTuple):
    doses: NDArray[np.uint8]
    """[gene, sample]: 1 in a high-risk cell, and otherwise 0, even where a call is missing."""
    snps: list[NDArray[np.int32]]
    """[gene]: its model's rows of the genotypes."""


@dataclass(frozen=True, eq=False)
class BestInGene:
    genotypes: Genotypes
    """Before collapsing."""
    genes: list[NDArray[np.int32]]
    """Each one's rows."""
    factors: NDArray[np.int32]
    """The rows of `--env-name`, which follow the genes unchanged."""
    statistic: BySample

    def choose(self, holders: Holders) -> Chosen:
        """Of each gene's first single SNP and first pair, the better in testing, under one resample."""
        chosen = Chosen(
            np.zeros((len(self.genes), self.genotypes.n_samples), np.uint8), [np.empty(0, np.int32)] * len(self.genes)
        )
        best = np.full(len(self.genes), -np.inf)
        for order in (1, 2):
            genes = [gene for gene, rows in enumerate(self.genes) if len(rows) >= order]
            if not genes:
                break
            firsts = np.array([self._first(self.genes[gene], order, holders) for gene in genes])
            permuted = holders, np.zeros(len(firsts), np.int32)
            described = self.statistic.describe_entries(self.genotypes, firsts, permuted)
            testing = rounded(described.columns[self.statistic.testing_column])
            for gene, first, value, labels in zip(genes, firsts, testing, described.labels, strict=True):
                if value > best[gene]:
                    cell = cells_of(self.genotypes, first[None], permuted=permuted)[0]
                    best[gene], chosen.snps[gene], chosen.doses[gene] = value, first, np.append(labels == "H", 0)[cell]
        return chosen

    def _first(self, rows: NDArray[np.int32], order: int, holders: Holders) -> NDArray[np.int32]:
        models = np.array(list(combinations(rows.tolist(), order)), np.int32)
        scores = self.statistic.score_entries(self.genotypes, holders, models, np.zeros(len(models), np.int32))
        return models[rounded(scores[:, 0]).argmax()]

    def stand_in(self, permutations: Permutations, index: int) -> Genotypes:
        """The factors that a permutation gives, moved to the samples whose traits it paired them with."""
        holders = holders_of(permutations, range(index, index + 1))
        return Genotypes.from_doses(
            np.vstack([self.choose(holders).doses, self.genotypes.doses(self.factors)[:, holders[0]]])
        )
