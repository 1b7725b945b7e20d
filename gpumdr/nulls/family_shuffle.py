"""Permutations within sibships that linkage hardly disturbs.

Near a locus that acts on the trait, siblings who are alike also share more alleles. A free shuffle breaks that up, and
so understates the statistic's variance. Turning each sibship's order upside down, or not, keeps most of it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.permutations import Permutations


def _opposites(scores: Floats, sibships: NDArray[np.int64]) -> NDArray[np.intp]:
    """[sample]: the sibling whose score is as near the top as its own is near the bottom."""
    # Rounded, so that the last bits of a null model's fit do not change the pairs.
    by_rank, sizes = np.lexsort((np.rint(1e6 * scores / (scores.std() or 1)), sibships)), np.bincount(sibships)
    opposites = np.empty_like(by_rank)
    opposites[by_rank] = by_rank[(2 * sizes.cumsum() - sizes - 1).repeat(sizes) - np.arange(len(scores))]
    return opposites


def sibling_differences(plain: NullModel, sibships: NDArray[np.int64]) -> dict[str, Any]:
    """The fields of a model whose scores only change sign when a sibship is turned over, which linkage cannot upset."""
    reason = (
        "Each child scores half its difference from the sibling of the opposite rank, so that neither linkage nor "
        "differences between families count."
    )
    scores = (plain.scores - plain.scores[_opposites(plain.scores, sibships)]) / 2
    return plain.values() | {"scores": scores, "kind": "continuous", "adjusted": True, "reasons": [reason]}


def mirrored(permutations: Permutations, scores: Floats, families: NDArray[np.int64]) -> Permutations:
    """In each group the lowest score swaps with the highest, and so on inward, on one coin for each family."""
    own, opposites = np.arange(len(scores)), _opposites(scores, permutations.strata)
    pairs = np.column_stack([own, opposites])[own < opposites].ravel()
    # A middle or only child stays put, whichever coin it is given.
    blocks = np.zeros(len(scores), np.int64)
    blocks[pairs] = pd.factorize(families[pairs])[0]
    group_ends = np.append(np.arange(0, len(pairs), 2) + 2, own[len(pairs) :] + 1)
    return replace(permutations, members=np.append(pairs, own[own == opposites]), group_ends=group_ends, blocks=blocks)
