"""Pseudo-controls: the alleles that a child did not inherit."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.source import Doses, Source
from gpumdr.study.genotypes import MISSING

_CHECKED_SNPS = 200
_MOST_ERRORS = 0.1
"""Among the calls in which a trio's members differ. With a parent in the child's place, about a third are errors."""


def _untransmitted() -> NDArray[np.uint8]:
    doses = np.full((4, 4, 4), MISSING, np.uint8)
    for given_1, kept_1, given_2, kept_2 in np.ndindex(2, 2, 2, 2):
        doses[given_1 + kept_1, given_2 + kept_2, given_1 + given_2] = kept_1 + kept_2
    return doses.ravel()


_UNTRANSMITTED = _untransmitted()


def pseudo_controls(father: Doses, mother: Doses, child: Doses) -> Doses:
    """Missing where any call is missing or impossible."""
    return _UNTRANSMITTED.take(16 * father + 4 * mother + child)


def check_tables(source: Source) -> None:
    """Nothing but inheritance shows that tables of children and parents are in the right order."""
    assert source.parents
    everyone, n_snps = np.arange(len(source.samples)), len(source.snps)
    snps, child = next(source.stream(np.arange(0, n_snps, 1 + n_snps // _CHECKED_SNPS), everyone))
    father, mother = source.parents(snps, everyone)
    telling = (np.maximum.reduce([father, mother, child]) != MISSING) & ((father != child) | (mother != child))
    errors = np.sum(pseudo_controls(father, mother, child)[telling] == MISSING)
    if errors > _MOST_ERRORS * telling.sum():
        raise InputError(
            f"Where {source.name} differs from the parents' tables, {errors / telling.sum():.0%} of its calls are "
            "Mendel errors. Give the children's table first, and list the trios in one order in all three."
        )
