"""Genotypes as tables write them: 0, 1 and 2, or pairs of alleles.

Each cell first becomes a one-byte code: a dose, `MISSING`, a pair with an allele in each half of the byte, or
`INVALID`. Pairs become doses once the whole column has shown which two alleles it has.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.readers.columns import MISSING_WORDS, to_number
from gpumdr.readers.doses import MISSING
from gpumdr.readers.source import as_slice, chunks

Codes = NDArray[np.uint8]

INVALID = 255
SPELLINGS = "0, 1 or 2, or two alleles such as AG or A/G, and NA or -9 if missing"
_ALLELES = " 01ABCDGITab"
_PAIR = re.compile(r"([ABCDGITab])[/|_: ]?([ABCDGITab])|([01])[/|]([01])")
_NO_CALLS = MISSING_WORDS | {"--", "-/-", "./.", ".|.", "00", "0 0", "nn", "n/n", "??", "?/?"}
_NUMBERS = {0: 0, 1: 1, 2: 2, -9: MISSING}


class Spellings(dict[str, int]):
    """The code of each cell's text, worked out at first sight."""

    def __missing__(self, cell: str) -> int:
        word = cell.strip()
        if word.lower() in _NO_CALLS:
            code = MISSING
        elif pair := _PAIR.fullmatch(word):
            low, high = sorted(_ALLELES.index(allele) for allele in pair.groups() if allele)
            code = low << 4 | high
        else:
            code = _NUMBERS.get(to_number(word), INVALID)  # type: ignore[call-overload]
        # Columns of ids or measurements would fill the dictionary.
        if code != INVALID:
            self[cell] = code
        return code


def encode_numbers(values: Any) -> Codes:
    """The codes of a numeric array, in which NaN and -9 are missing."""
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint8)
    if values.dtype.kind in "biu" and values.min(initial=0) >= 0 and values.max(initial=0) <= 2:
        return codes
    other = (codes != values) | (codes > 2)
    odd = values[other].astype(float)
    codes[other] = np.where(np.isnan(odd) | (odd == -9), MISSING, INVALID)
    return codes


def _count_alleles(pairs: Codes) -> tuple[Codes, list[str], list[str]]:
    """For [sample, column] codes of pairs: the doses, and each column's counted and other allele."""
    called, first, second = pairs != MISSING, pairs >> 4, pairs & 15
    is_pair = pairs > MISSING
    low = np.where(is_pair, first, len(_ALLELES)).min(axis=0)
    high = np.where(is_pair, second, 0).max(axis=0)
    valid = is_pair & ((first == low) | (first == high)) & ((second == low) | (second == high))
    copies = (first == high).astype(np.uint8) + (second == high)
    # The minor allele is counted, as PLINK 1.9 would count it; but of 0/1, always the 1.
    swap = ((copies * called).sum(axis=0) >= called.sum(axis=0)) & (high > _ALLELES.index("1"))
    doses = np.where(valid, np.where(swap, 2 - copies, copies), np.where(called, INVALID, MISSING).astype(np.uint8))
    counted, other = np.where(swap, low, high), np.where(swap, high, low)
    return doses, [_ALLELES[k] for k in counted], [_ALLELES[k] for k in other]


def decode(
    codes: Codes,
) -> tuple[NDArray[np.object_], NDArray[np.object_], NDArray[np.bool_], NDArray[np.bool_]]:
    """Turn [sample, column] codes into doses, in place.

    Gives each column's counted and other allele, whether it held pairs, and whether it is genotypes at all.
    """
    highest = codes.max(axis=0, initial=0)
    allele1, allele0 = np.full(len(highest), "1", object), np.full(len(highest), "0", object)
    paired = (highest > MISSING) & (highest != INVALID)
    for columns in chunks(np.flatnonzero(paired), len(codes), least=16):
        doses, allele1[columns], allele0[columns] = _count_alleles(codes[:, as_slice(columns)])
        codes[:, as_slice(columns)], highest[columns] = doses, doses.max(axis=0)
    return allele1, allele0, paired, highest != INVALID
