"""Array types that every layer uses."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Combinations = NDArray[np.int32]
"""[combination, order]: rows of a study's genotypes, ascending within a combination."""

NOISE = 1e-12
"""A sum of squares below this share of the trait's is rounding noise."""


class Saved(NamedTuple):
    """Something in the form in which a checkpoint holds it."""

    facts: dict[str, Any]
    """Whatever JSON can hold."""
    arrays: dict[str, NDArray]
