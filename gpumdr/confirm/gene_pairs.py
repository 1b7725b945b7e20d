"""Test two genes by their best pair of SNPs, against their best pair under each permutation.

A larger gene has more chances and a tightly linked one fewer, under the permutations just as in the data.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.correction import within_rounding
from gpumdr.arrays import Floats
from gpumdr.backends.protocol import Tile
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.memory import plan_memory
from gpumdr.engine.pools import local_pool, open_worker
from gpumdr.engine.top import TopModels
from gpumdr.engine.worker import Worker
from gpumdr.study.genotypes import Genotypes

MOST_IN_TAIL = 100
WIDENING = 1.25
"""Of the fitted tail. That of chi-square(1), the worst of its family, grows so much wider beyond its top fifth."""
_ANCHORS_IN_TILE = 64

Rows = NDArray[np.intp]
WITH_ONLY, EITHER, PARTNER_ONLY = range(3)
"""A SNP's role in the scan. Two SNPs are paired unless both have the first role, or both the last."""


class GenePairTest(NamedTuple):
    snps: tuple[int, int]
    """The best pair's rows, the first gene's first."""
    statistic: float
    n_pairs: int
    p: float


def roles_of(job: Job) -> NDArray[np.int64]:
    """[SNP]"""
    return np.searchsorted([job.first_partner, job.n_leading], np.argsort(job.scan_order), "right")


@dataclass(frozen=True, eq=False)
class _Maxima(Collector):
    """Each permutation's best statistic, as far as the p-value depends on it."""

    batch: range
    observed: float
    maxima: Floats
    """[permutation], over all batches."""
    n_scores: int

    @property
    def _n_in_tail(self) -> int:
        return min(MOST_IN_TAIL, len(self.maxima) // 5)

    @cached_property
    def floors(self) -> Floats:
        own, goal = self.maxima[self.batch.start : self.batch.stop], within_rounding(np.array(self.observed))
        floors = np.full((len(own), self.n_scores), np.inf)
        if self.maxima.max() >= goal:
            floors[own < goal, 0] = goal
        else:
            floors[:, 0] = np.maximum(own, np.sort(self.maxima)[-1 - self._n_in_tail])
        return floors

    def add(self, entries: Entries) -> Self:
        maxima = self.maxima.copy()
        np.maximum.at(maxima, self.batch.start + entries.resamples, entries.scores[:, 0])
        return replace(self, maxima=maxima)

    @property
    def p(self) -> float:
        """Exact down to 1 / (permutations + 1), and below that from an exponential tail of the maxima.

        Let S be the sum of the k largest maxima's excesses over the next. The gaps between exponential order
        statistics are independent, so one more draw passes the largest by t S with the probability that it passes
        it at all, divided by the product of 1 + t i / (i + 1) up to i = k. That allows for the error in the slope.
        """
        n_reaching, k = np.sum(self.maxima >= within_rounding(np.array(self.observed))), self._n_in_tail
        p, tail = (1 + n_reaching) / (1 + len(self.maxima)), np.sort(self.maxima)[-1 - k :]
        if n_reaching or not (excess := WIDENING * np.sum(tail - tail[0])):
            return p
        ranks = np.arange(1, k + 1)
        return max(p * np.exp(-np.log1p((self.observed - tail[-1]) / excess * ranks / (ranks + 1)).sum()), 1e-300)


def permutation_test(job: Job, genes: list[Rows], pairs: list[tuple[int, int]]) -> list[GenePairTest]:
    """`pairs` index `genes`. The two of a pair share no SNP, and hold at least one of the job's pairs."""
    roles = roles_of(job)
    # The smaller gene of a pair gives the anchors, which come first and cost the most.
    used = sorted({gene for pair in pairs for gene in pair}, key=lambda gene: (len(genes[gene]), gene))
    laid_out = [genes[gene][np.argsort(roles[genes[gene]], kind="stable")] for gene in used]
    starts = np.cumsum([0, *map(len, laid_out)])
    edges = {
        gene: (start + np.searchsorted(roles[its], range(4))).tolist()
        for gene, its, start in zip(used, laid_out, starts, strict=False)
    }
    rows, source = np.concatenate(laid_out), job.genotypes
    genotypes = Genotypes(source.planes[rows], source.flipped[rows], source.n_samples)
    in_order = np.arange(len(rows), dtype=np.int32)
    job = replace(job, genotypes=genotypes, orders=(2,), scan_order=in_order, n_leading=len(rows), first_partner=0)
    tiles = [list(_tiles(*sorted(edges[gene] for gene in pair))) for pair in pairs]

    memory, n_scores = plan_memory(job), 1 + job.statistic.coding.n_held_out
    with local_pool(open_worker(job), memory.n_threads) as pool:

        def swept(collectors: list) -> list:
            pending = [pool.submit(_sweep, *each) for each in zip(tiles, collectors, strict=True)]
            return [each.result() for each in pending]

        tops = swept([TopModels.empty(2, (1,) * n_scores)] * len(pairs))
        unseen = np.full(job.permutations.count, -np.inf)
        maxima = [_Maxima(range(0), top.scores[top.best()[0], 0], unseen, n_scores) for top in tops]
        while (done := maxima[0].batch.stop) < job.permutations.count:
            batch = job.permutations.batch_from(done, memory.batch_size(pool.capacity.bytes_per_permutation))
            maxima = swept([replace(each, batch=batch) for each in maxima])

    tests = []
    for (first, second), top, its_tiles, its_maxima in zip(pairs, tops, tiles, maxima, strict=True):
        one, other = rows[top.combinations[top.best()[0]]][:: 1 if edges[first] < edges[second] else -1].tolist()
        n_pairs = sum(tile.n_entries for tile in its_tiles)
        tests.append(GenePairTest((one, other), its_maxima.observed, n_pairs, its_maxima.p))
    return tests


def _tiles(anchors: list[int], partners: list[int]) -> Iterator[Tile]:
    """Of the observed trait. Each list has the place where each role begins, and then the gene's end."""
    for role, (first, last) in {WITH_ONLY: (1, 3), EITHER: (0, 3), PARTNER_ONLY: (0, 2)}.items():
        own, others = range(anchors[role], anchors[role + 1]), range(partners[first], partners[last])
        for start in range(0, len(own) if others else 0, _ANCHORS_IN_TILE):
            yield Tile((), own[start : start + _ANCHORS_IN_TILE], others, range(1))


def _sweep(worker: Worker, tiles: list[Tile], collector: Collector) -> Collector:
    resamples = range(len(collector.batch) if collector.batch else 1)
    for tile in tiles:
        collector = collector.add(worker.sweep(tile._replace(resamples=resamples), collector))
    return collector
