"""One interaction shows in every combination of SNPs that are correlated with its own. They are one finding."""

from __future__ import annotations

from itertools import permutations as orderings_of

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.linkage import CORRELATED
from gpumdr.confirm.recheck import BORDERLINE, MOSTLY_GONE, Hit, Rechecker
from gpumdr.nulls.markers import take
from gpumdr.nulls.panel import unit_doses
from gpumdr.readers.progress import Meter

CORRELATED_ON = 4000
"""Samples."""
MOST_SOURCES = 3
LEAST_LENT = 2.0
"""A hit is conditioned on a stronger one that could lend it this much chi-square."""


def find_sources(rechecker: Rechecker, hits: list[Hit], rechecks: Floats, threshold: float) -> NDArray[np.intp]:
    """[hit]: the stronger hit that explains it, or its own number. `hits` run from the best."""
    sources, meter = np.arange(len(hits)), Meter("Conditioning on stronger hits", "hits", len(hits) - 1)
    if len(hits) < 2:
        return sources
    genotypes, combinations = rechecker.study.genotypes, np.array([hit.rows for hit in hits])
    rows, places = np.unique(combinations, return_inverse=True)
    places, order = places.reshape(combinations.shape), combinations.shape[1]
    every = slice(None, None, -(-genotypes.n_samples // CORRELATED_ON))
    values = np.vstack([unit_doses(take(genotypes, part), every) for part in np.array_split(rows, len(rows) // 64 + 1)])
    r2 = np.square(values @ values.T / values.shape[1]).round(4)
    matchings, leads = np.array(list(orderings_of(range(order)))), [0]
    for index, hit in enumerate(hits[1:], 1):
        meter.add()
        matched = r2[places[index], places[leads][:, matchings]]  # [lead, matching, place]
        lent = rechecks[leads] * matched.prod(axis=2).max(axis=1)
        same_loci = matched.min(axis=2).max(axis=1) > CORRELATED
        nearest = [leads[k] for k in np.argsort(-lent, kind="stable")[:MOST_SOURCES] if lent[k] > LEAST_LENT]
        if same_loci.any():
            sources[index] = leads[np.argmax(np.where(same_loci, lent, -1))]
            continue
        needed = np.clip(threshold, MOSTLY_GONE * rechecks[index], BORDERLINE * rechecks[index])
        if nearest and rechecker.given(hit, [hits[lead].rows for lead in nearest]) < needed:
            sources[index] = nearest[0]
        else:
            leads.append(index)
    return sources
