"""The effects that need fewer SNPs than a model has, as columns of a design."""

from functools import cache
from itertools import combinations as subsets_of

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import cell_levels


@cache
def _terms(order: int, places: tuple[int, ...]) -> Floats:
    """[cell, term]: the main effect of one place, or the interaction terms of several."""
    levels = cell_levels(order)[list(places)]
    return (levels.T[:, None] == np.array(list(np.ndindex((2,) * len(places)))) + 1).all(axis=2).astype(float)


@cache
def terms_up_to(order: int, degree: int) -> Floats:
    """[cell, term]: spans every effect of up to `degree` of the SNPs."""
    subsets = [places for size in range(1, degree + 1) for places in subsets_of(range(order), size)]
    return np.hstack([np.empty((3**order, 0)), *(_terms(order, places) for places in subsets)])
