"""Whether the transform or the bit product is quicker for a batch of permutations.

Costs are in instructions for each entry, counted in the machine code for sm_90, with time spent on memory or on
tensor cores converted at that GPU's published rates. None has been timed. They set only the speed, never a result.
"""

from __future__ import annotations

import math

from gpumdr.backends.cuda.samples import padded
from gpumdr.backends.cuda.terms import MOST_ROUNDS, N_ELEMENTS, count_rounds, whole_terms
from gpumdr.backends.cuda.variants import TransformVariant, taken_off
from gpumdr.backends.spectra import Spectra
from gpumdr.tables.screens import Screen

FIRST_WITH_TENSOR_CORES = 75
_WITH_BIT_PRODUCTS = range(80, 100)

_TRANSFORM = {(False, False): (100, 28), (False, True): (310, 16), (True, False): (185, 66), (True, True): (700, 36)}
"""By (missing, stored): a fixed cost, and one for each round. A stored round has four or eight times the terms."""
_PRODUCT = {False: (40, 7e-3), True: (85, 12e-3)}
"""By missing: a fixed cost, and one for each sample and binary digit."""
_BYTES_OVER_BITS = 6


def choose_transform(screen: Screen, spectra: Spectra, missing: bool, architecture: int) -> TransformVariant | None:
    """For pairs. None if the bit product is quicker."""
    if architecture < FIRST_WITH_TENSOR_CORES:
        return None
    costs = {}
    for stored in (False, True):
        n_rounds = count_rounds(spectra.once(whole_terms), missing, stored)
        fixed, per_round = _TRANSFORM[missing, stored]
        costs[stored] = N_ELEMENTS * (fixed + per_round * n_rounds) if n_rounds <= MOST_ROUNDS else math.inf
    stored = costs[True] < costs[False]
    if costs[stored] >= _product_cost(spectra, missing, architecture):
        return None
    return TransformVariant(screen.bound, taken_off(screen), missing, stored)


def _product_cost(spectra: Spectra, missing: bool, architecture: int) -> float:
    n_samples, (fixed, per_bit) = len(spectra.tallied), _PRODUCT[missing]
    # Values span about eight standard deviations, in steps of half a standard error.
    n_digits = 1 if spectra.coding.values is None else math.log2(16 * math.sqrt(n_samples))
    per_bit *= 1 if architecture in _WITH_BIT_PRODUCTS else _BYTES_OVER_BITS
    return padded(len(spectra.elements)) * (fixed + per_bit * n_samples * n_digits)
