"""Ask about numbers that may stand for a missing value, before they are taken as measurements."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.readers.columns import DEFAULT_MISSING_CODE, NO_MORE_CODES, Column
from gpumdr.words import counted

_MAX_CODES = 4
"""At each end of a column's values."""
_USUAL_CODE = re.compile(r"-?(9+[6-9]?|88+|77+)(\.9+)?")
_DEFAULT = float(DEFAULT_MISSING_CODE)


def _spelled(value: float) -> str:
    return f"{value:.15g}"


def _are_codes(ends: Floats, counts: NDArray[np.intp], rest: Floats) -> bool:
    """Whether some values at one end stand apart from the `rest`, which are in order."""
    gap, spread = max(rest[0] - ends.max(), ends.min() - rest[-1]), rest[-1] - rest[0]
    usual = np.array([bool(_USUAL_CODE.fullmatch(_spelled(value))) for value in ends])
    whole, negative = (ends % 1 == 0).all(), ends.max() < 0 <= rest[0]
    if whole and gap <= 1 and not (rest % 1).any():
        return False
    if whole and set(rest) <= {0, 1, 2}:
        return gap >= 3 or (negative and gap >= 2)
    if not ((counts > 1) | (usual & (np.abs(ends) >= 9))).all():
        return False
    # Surveys and biobanks code refusals as -1, -3 and so on.
    if whole and negative and (usual.all() or gap > spread / 4):
        return gap > 1
    # Clinics write 0 for a weight or a blood pressure that was not taken.
    if ends.tolist() == [0] and len(rest) >= 20 and gap > spread / 4:
        return True
    # A count of 9 may stand alone by chance, and so may 99 in a skewed trait.
    if usual.any() and gap > spread / 2 and (counts > 1).any():
        return True
    return bool(gap > 2 * spread and (len(rest) >= 5 or usual.all()))


def _far_values(column: Column) -> list[float]:
    values, counts = np.unique(column.numbers()[~column.missing], return_counts=True)
    sizes = [(low, high) for low in range(_MAX_CODES + 1) for high in range(_MAX_CODES + 1) if low + high]
    # The most first, since one code can hide another.
    for low, high in sorted(sizes, key=sum, reverse=True):
        stop = len(values) - high
        ends = [part for part in (slice(0, low), slice(stop, len(values))) if part.stop > part.start]
        if stop - low >= 2 and all(_are_codes(values[end], counts[end], values[low:stop]) for end in ends):
            return [value for end in ends for value in values[end].tolist()]
    return []


def _default_may_be_a_value(column: Column) -> bool:
    values = column.numbers()[~column.missing]
    if column.declared_codes or not values.size or not (column.written[0] == _DEFAULT).any():
        return False
    return values.min() < 0 and values.min() - np.ptp(values) / 10 <= _DEFAULT


def check_codes(measured: Sequence[Column], n_traits: int, declared: tuple[str, ...]) -> None:
    """The first `n_traits` of the `measured` columns are traits, and the others covariates."""
    if NO_MORE_CODES in declared:
        return
    # Naming any code ends the default, so the advice repeats it where it is in use.
    uses_default = any((column.written[0] == _DEFAULT).any() for column in measured)
    codes = list(declared) or [DEFAULT_MISSING_CODE] * uses_default
    for place, column in enumerate(measured):
        if not column.is_numeric:
            continue
        far, rest = _far_values(column), column.numbers()[~column.missing]
        if far:
            listed, rest = ", ".join(map(_spelled, far)), rest[~np.isin(rest, far)]
            remedy = f"pass --missing-phenotype={','.join([*codes, *map(_spelled, far)])}"
            raise InputError(
                f"The {column} holds {listed} for {counted(int(np.isin(column.numbers(), far).sum()), 'sample')}, far "
                f"from its other values ({rest.min():g} to {rest.max():g}). If that means missing, "
                f"{'write NA there' if 0 in far and place >= n_traits else remedy}. If it was measured, pass "
                f"--missing-phenotype={','.join([*codes, NO_MORE_CODES])}"
            )
        if _default_may_be_a_value(column):
            raise InputError(
                f"The {column} holds -9, the usual code for a missing value, but its other values run from "
                f"{rest.min():g} to {rest.max():g}. If -9 means missing, pass --missing-phenotype=-9. If it was "
                f"measured, pass --missing-phenotype={NO_MORE_CODES}"
            )
