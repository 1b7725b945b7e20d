"""Permutations within sibships that linkage hardly disturbs.

Near a locus that acts on the trait, siblings who are alike also share more alleles. A free shuffle breaks that up, and
so understates the statistic's variance. Turning each sibship's order upside down, or not, keeps most of it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls.permutations import Permutations


def mirrored(permutations: Permutations, scores: Floats, families: NDArray[np.int64]) -> Permutations:
    """In each group the lowest score swaps with the highest, and so on inward, on one coin for each family."""
    sibships = permutations.strata
    # Rounded, so that the last bits of a null model's fit do not change the pairs.
    by_rank = np.lexsort((np.rint(1e6 * scores / (scores.std() or 1)), sibships))
    ends, sizes = permutations.group_ends, np.diff(permutations.group_ends, prepend=0)
    place = np.arange(len(scores))
    opposite = (2 * ends - sizes - 1).repeat(sizes) - place
    pairs = by_rank[np.column_stack([place, opposite])[place < opposite]].ravel()
    # A middle or only child stays put, whichever coin it is given.
    blocks = np.zeros(len(scores), np.int64)
    blocks[pairs] = pd.factorize(families[pairs])[0]
    group_ends = np.append(np.arange(0, len(pairs), 2) + 2, np.arange(len(pairs), len(scores)) + 1)
    return replace(
        permutations, members=np.append(pairs, by_rank[place == opposite]), group_ends=group_ends, blocks=blocks
    )
