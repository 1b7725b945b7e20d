"""Folds that take whole families."""

from __future__ import annotations

import heapq
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError

if TYPE_CHECKING:
    from gpumdr.study.model import Study


def kept_together(study: Study) -> NDArray[np.int64] | None:
    """[sample]: its family, where the design needs folds to take families whole."""
    if study.families:
        return study.families.codes
    return study.strata.codes if study.strata and (study.matched or study.strata.whole) else None


def deal_families(families: NDArray[np.int64], n_parts: int, rng: np.random.Generator, asked: str) -> NDArray[np.int8]:
    """[sample]: largest families first, each to the lightest part."""
    sizes = np.bincount(families)
    if len(sizes) < n_parts:
        raise InputError(
            f"{asked} needs at least {n_parts} families, but the study has {len(sizes)}. "
            "Choose fewer --folds, or --folds 0 to score the whole sample."
        )
    loads, parts = [(0, part) for part in range(n_parts)], np.empty(len(sizes), np.int8)
    for family in np.lexsort((rng.permutation(len(sizes)), -sizes)):
        load, part = loads[0]
        parts[family] = part
        heapq.heapreplace(loads, (load + int(sizes[family]), part))
    return parts[families]
