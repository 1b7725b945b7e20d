"""Genotypes as tables write them: 0, 1 and 2; -1, 0 and 1; pairs of alleles; or single letters.

Each cell first becomes a one-byte code for its spelling. Codes become doses once the whole table has shown what its
letters mean, and each column which two alleles it has.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import MISSING_WORDS, to_number
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import as_slice, chunks
from gpumdr.words import some

Codes = NDArray[np.uint8]

MINUS_ONE, INVALID = MISSING + 1, 255
"""The codes between these two stand for letters."""
SPELLINGS = (
    "0, 1 or 2 (for dosages, scan a .pgen, BGEN or VCF file), or alleles such as AG or A/G, and NA or a code of "
    "--missing-genotype if missing"
)
_LETTERS = re.compile(r"([A-Za-z+])[/|_: ]?([A-Za-z+-])?|([012])[/|]([012])")
_NO_CALLS = MISSING_WORDS | {"--", "-/-", "./.", ".|.", "00", "0 0", "n", "n/n", "??", "?/?", "nocall"}
_NO_CALLS |= {"./0", "./1", "0/.", "1/."}
_USUAL_ALLELES = set("012ABCDGITab")
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_DOMINANT = "?"
"""In a cross, a call such as `not AA` leaves two genotypes open."""
_SAMPLED = 1000
_RARE_MINUS_ONE = 0.05


class Spellings(dict[str, int]):
    """The code of each cell's text, worked out at first sight."""

    def __init__(self, missing: Sequence[str] = ()) -> None:
        self.missing = missing
        self.numbers = {0: 0, 1: 1, 2: 2, -1: MINUS_ONE} | dict.fromkeys([-9, *map(to_number, missing)], MISSING)
        self.letters: dict[str, int] = {}

    def __missing__(self, cell: str) -> int:
        word = cell.strip()
        if word.lower() in _NO_CALLS or word in self.missing:
            code = MISSING
        elif (found := _LETTERS.fullmatch(word)) or word.startswith("not "):
            letters = "".join(sorted(filter(None, found.groups()))) if found else _DOMINANT
            code = self.letters.setdefault(letters, min(INVALID, MINUS_ONE + 1 + len(self.letters)))
        else:
            code = self.numbers.get(to_number(word), INVALID)
        # Columns of ids or measurements would fill the dictionary.
        if code != INVALID:
            self[cell] = code
        return code

    def of_numbers(self, values: Any) -> Codes:
        """The codes of a numeric array, in which NaN is missing."""
        with np.errstate(invalid="ignore"):
            codes = values.astype(np.uint8)
        whole = values.dtype.kind in "biu" and not self.missing
        if whole and values.min(initial=0) >= 0 and values.max(initial=0) <= 2:
            return codes
        other = (codes != values) | (codes > 2) | bool(self.missing)
        odd = values[other].astype(float)
        tests = [np.isnan(odd), *(odd == number for number in self.numbers)]
        codes[other] = np.select(tests, [MISSING, *self.numbers.values()], INVALID)
        return codes


def _meanings(shares: dict[str, float]) -> dict[str, str]:
    """The two alleles, or none for a missing call, of each spelling that fits a table.

    `shares` says in what part of the columns each spelling occurs. A cross uses its founders' letters everywhere,
    which tells them from a stray column of words.
    """
    common = Counter[str]()
    for letters, share in shares.items():
        common.update(dict.fromkeys(letters, share))
    founders = {letter for letter, share in common.items() if share > 0.5 and letter.isalpha()}
    meanings = {word: word for word in shares if len(word) == 2 and set(word) <= _USUAL_ALLELES | founders}
    if not {"Aa", "ab"} & set(shares):
        meanings |= {word: word.upper() for word in shares if len(word) == 2 and set(word) <= set("acgt")}
    if "N" not in founders or founders & set("ACGT") or not any(set(word) > {"N"} for word in meanings):
        meanings |= {word: "" for word in shares if word.upper() in ("NN", "CN")}
    singles = {word: word.upper() for word in shares if len(word) == 1 and word != _DOMINANT}
    if sum(shares[word] for word in singles) > 0.5:
        parents = sorted({word.upper() for word in founders & set(singles)} - {"H", "U"}, key=lambda p: p not in "AB")
        if not {"H", "B"} & {word.upper() for word in founders} and set(singles.values()) & set("ACGT"):
            meanings |= {word: _IUPAC.get(one, 2 * one) for word, one in singles.items() if one in (*"ACGT", *_IUPAC)}
        else:
            # A backcross never shows its second parent. C and D are the dominant calls of Mapmaker and JoinMap.
            first, second = list(dict.fromkeys([*parents, "A", "B"]))[:2]
            cross = {"C": "", "D": "", "U": "", first: 2 * first, second: 2 * second, "H": first + second}
            meanings |= {word: cross[one] for word, one in singles.items() if one in cross}
    return meanings | ({_DOMINANT: ""} if founders else {})


def _count_alleles(pairs: Codes, alleles: Codes) -> tuple[Codes, list[str], list[str]]:
    """For [sample, column] codes of letters: the doses, and each column's counted and other allele.

    `alleles` is [lower or higher, code]: a character's number, 0 for a missing call, or `INVALID`.
    """
    first, second = alleles[0][pairs], alleles[1][pairs]
    called, is_pair = first != 0, (first != 0) & (first != INVALID)
    low = np.where(is_pair, first, ord("z")).min(axis=0)
    high = np.where(is_pair, second, ord("0")).max(axis=0)
    valid = is_pair & ((first == low) | (first == high)) & ((second == low) | (second == high))
    copies = (first == high).astype(np.uint8) + (second == high)
    # The minor allele is counted, as PLINK 1.9 would count it; but of 0/1, always the 1.
    swap = (copies.sum(axis=0, dtype=np.int32) >= called.sum(axis=0, dtype=np.int32)) & (high > ord("1"))
    doses = np.where(valid, np.where(swap, 2 - copies, copies), np.where(called, np.uint8(INVALID), np.uint8(MISSING)))
    return doses, list(map(chr, np.where(swap, low, high))), list(map(chr, np.where(swap, high, low)))


def _is_centred(sample: Codes, spellings: Spellings, origin: str) -> bool:
    """Whether -1 is a genotype, as rrBLUP writes them, and not the missing call of vcftools."""
    sample = sample[:, sample.max(axis=0, initial=0) <= MINUS_ONE]
    counts = np.bincount(sample.ravel(), minlength=MINUS_ONE + 1)
    if (sample == MINUS_ONE).any(axis=0).sum() <= 2 * (sample == 2).any(axis=0).sum():
        return False
    if counts[MINUS_ONE] < _RARE_MINUS_ONE * counts.sum() and not spellings.missing:
        raise InputError(
            f"{origin} holds 0, 1 and a few -1. Pass --missing-genotype=-1 if those are missing calls, or "
            "--missing-genotype NA if -1 is a genotype."
        )
    return True


def decode(
    codes: Codes, spellings: Spellings, candidate: NDArray[np.bool_], origin: str, ledger: Ledger
) -> tuple[NDArray[np.object_], NDArray[np.object_], NDArray[np.bool_], NDArray[np.bool_]]:
    """Turn the `candidate` columns of [sample, column] codes into doses, in place.

    Gives each column's counted and other allele, whether it held letters, and whether it is genotypes at all.
    """
    highest, columns = codes.max(axis=0, initial=0), np.flatnonzero(candidate)
    allele1, allele0 = np.full(len(highest), "1", object), np.full(len(highest), "0", object)
    paired = candidate & (highest > MINUS_ONE) & (highest != INVALID)
    sample = codes[:: 1 + len(codes) // _SAMPLED, columns[:: 1 + len(columns) // _SAMPLED]]
    centred = (highest[columns] == MINUS_ONE).any() and _is_centred(sample, spellings, origin)
    numbers = np.full(256, INVALID, np.uint8)
    numbers[: MINUS_ONE + 1] = [1, 2, INVALID, MISSING, 0] if centred else [0, 1, 2, MISSING, INVALID]
    if centred:
        ledger.notes.append(f"The genotypes -1, 0 and 1 of {origin} are read as 0, 1 and 2 copies.")
    for chunk in chunks(
        np.flatnonzero(candidate & (highest <= MINUS_ONE) & (centred | (highest > MISSING))), len(codes), 16
    ):
        codes[:, as_slice(chunk)] = doses = numbers[codes[:, as_slice(chunk)]]
        highest[chunk] = doses.max(axis=0)
    if paired.any():
        shares = {
            word: float((sample == code).any(axis=0).mean())
            for word, code in spellings.letters.items()
            if code != INVALID
        }
        meanings, alleles = _meanings(shares), np.full((2, 256), INVALID, np.uint8)
        alleles[:, MISSING] = 0
        for word, pair in meanings.items():
            if word in shares:
                alleles[:, spellings.letters[word]] = sorted(pair.encode()) or 0
        if open_calls := [word for word, pair in meanings.items() if not pair and word in shares and word in "?CDcd"]:
            words = ("not ..." if word == _DOMINANT else word for word in open_calls)
            ledger.notes.append(f"Calls of {origin} that leave two genotypes open are missing: {some(words)}.")
        for chunk in chunks(np.flatnonzero(paired), len(codes), least=16):
            doses, allele1[chunk], allele0[chunk] = _count_alleles(codes[:, as_slice(chunk)], alleles)
            codes[:, as_slice(chunk)], highest[chunk] = doses, doses.max(axis=0)
    return allele1, allele0, paired, highest != INVALID
