"""`--shuffle`: how a job's permutations are drawn. The choice depends on the study and never on the hardware."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.engine.job import Job
from gpumdr.nulls.family_shuffle import mirrored
from gpumdr.nulls.orbits import Orbits, within_strata
from gpumdr.study.model import Study

TRANSFORMED_ORDERS = (2, 3)
_FEWEST_PERMUTATIONS = 32
_LEAST_WORK = 2e10
"""Combinations x permutations x samples. Random shuffles finish a smaller job in about a second."""
_MOST_FIXED_SHARE = 0.3
"""Of the variance within strata, that stays in the orbits' means."""
_FEWEST_WORDS = 30
"""Of equal weight. With fewer, some elements hardly change the trait, and the smallest p-values are out of reach."""


def with_shuffle(job: Job, study: Study, shuffle: str, coin_per_child: bool = False) -> Job:
    """`coin_per_child` is for runs of `--trios` that were stored in format 1."""
    permutations = job.permutations
    if permutations.given is not None or not permutations.count:
        return job
    if study.strata and study.strata.whole:
        permutations = mirrored(permutations, job.scores, (study.families or study.strata).codes)
    elif study.families and not coin_per_child and study.families.codes.max() < permutations.strata.max():
        permutations = replace(permutations, blocks=study.families.codes)
    if shuffle == "group" or (shuffle == "auto" and _group_pays(job)):
        grouped = permutations.from_group(job.scores)
        assert grouped.orbits
        if shuffle == "group" or _mixes_well(grouped.orbits, within_strata(job.scores, permutations.strata)):
            permutations = grouped
    return replace(job, permutations=permutations)


def can_transform(job: Job) -> bool:
    """Whether one transform would screen all the permutations of a group."""
    screened = any(job.statistic.screen(order) for order in job.orders if order in TRANSFORMED_ORDERS)
    return job.exhaustive and not job.listed and screened and job.statistic.coding.tallied is not None


def _group_pays(job: Job) -> bool:
    n_permutations = job.n_scanned_permutations
    work = sum(map(job.n_combinations, job.orders)) * n_permutations * job.genotypes.n_samples
    return n_permutations >= _FEWEST_PERMUTATIONS and work >= _LEAST_WORK and can_transform(job)


def _mixes_well(orbits: Orbits, centred: Floats) -> bool:
    terms = orbits.terms(centred)
    by_word = np.bincount(terms.words, terms.coefficients**2)
    moving, fixed = by_word.sum(), np.square(terms.means).sum()
    # A count of whole words must not sit on the limit, where the last bit of a sum would decide.
    enough_words = moving**2 > (_FEWEST_WORDS - 1e-6) * np.square(by_word).sum()
    return bool(enough_words and fixed <= (_MOST_FIXED_SHARE + 1e-6) * (moving + fixed))
