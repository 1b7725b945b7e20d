"""SNPRuler's search (Wan et al. 2010): scan all pairs, extend the best by every SNP, and repeat."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.collectors import Entries
from gpumdr.engine.job import Score
from gpumdr.engine.top import TopModels

KEPT = 8000
_SETS_AT_ONCE = 2**16


def _extensions(parents: Combinations, n_snps: int) -> Iterator[Combinations]:
    """Every parent with every other SNP. A set that several parents share comes only from the first of them."""
    completions: dict[tuple[int, ...], list[int]] = defaultdict(list)
    batch, size = [], 0
    for parent in parents.tolist():
        fresh = np.ones(n_snps, bool)
        fresh[parent] = False
        for place, snp in enumerate(parent):
            earlier = completions[(*parent[:place], *parent[place + 1 :])]
            fresh[earlier] = False
            earlier.append(snp)
        added = np.flatnonzero(fresh).astype(np.int32)
        # Each place of the ascending set takes the added SNP, as far as the parent's SNPs on either side allow.
        sides = zip([0, *parent], [*parent, n_snps], strict=True)
        batch.append(np.column_stack([np.minimum(np.maximum(added, low), high) for low, high in sides]))
        if (size := size + len(added)) >= _SETS_AT_ONCE:
            yield np.concatenate(batch)
            batch, size = [], 0
    if size:
        yield np.concatenate(batch)


def extend(parents: Combinations, n_snps: int, score: Score, n_best: int) -> tuple[Combinations, Floats, int]:
    """The best sets with one SNP more, their statistics, and how many were tried."""
    top, n_tried = TopModels.empty(parents.shape[1] + 1, (n_best,)), 0
    for sets in _extensions(parents, n_snps):
        top = top.add(Entries(sets, np.zeros(len(sets), np.int32), score(sets)[:, None]).reaching(top.floors))
        n_tried += len(sets)
    best = top.best()
    return top.combinations[best], top.scores[best, 0], n_tried
