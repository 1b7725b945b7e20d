"""Chromosome names, and which chromosomes are scanned."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.ledger import Ledger
from gpumdr.words import some

UNPLACED = "0"
HUMAN_AUTOSOMES = 22
NOT_AUTOSOMES = ("X", "Y", "XY", "MT")
"""PLINK numbers them in this order after the autosomes."""
HAPLOID_IN_MALES = ("X", "Y")
_SYNONYMS = {"M": "MT", "PAR1": "XY", "PAR2": "XY", ".": UNPLACED, "NA": UNPLACED}


def _without_prefix(name: str) -> str:
    bare = re.sub("^CHR", "", name.upper())
    bare = _SYNONYMS.get(bare, bare)
    return str(int(bare)) if bare.isdecimal() else bare if bare in NOT_AUTOSOMES else name


class Chromosomes:
    """The chromosome of each SNP, under one name however the file spells it: `chrX`, `X` and `23` are X."""

    def __init__(self, given: pd.Series, n_autosomes: int | None, ledger: Ledger) -> None:
        self._codes, spellings = pd.factorize(given)
        bare = [_without_prefix(name) for name in spellings]
        highest = max((int(name) for name in bare if name.isdecimal()), default=0)
        if n_autosomes is None and highest > HUMAN_AUTOSOMES + len(NOT_AUTOSOMES):
            n_autosomes = highest
            ledger.notes.append(
                f"Chromosomes are numbered up to {highest}, so every number is taken for an autosome. "
                "If some stand for X or Y, set --autosome-num."
            )
        first = (n_autosomes or HUMAN_AUTOSOMES) + 1
        self._numbered = {str(number): name for number, name in enumerate(NOT_AUTOSOMES, first)}
        self._names = np.array([self._numbered.get(name, name) for name in bare], object)
        if renamed := [f"{name} as {self._numbered[name]}" for name in self._numbered if name in bare]:
            ledger.notes.append(f"Read chromosome {', '.join(renamed)}. For other species, set --autosome-num.")

    def names(self) -> NDArray[np.object_]:
        return self._names[self._codes]

    def on(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """[SNP]: lies on one of these chromosomes."""
        wanted = set(names)
        return np.array([name in wanted for name in self._names], bool)[self._codes]

    def _expand(self, item: str) -> list[str]:
        """The chromosomes of the input that one item of `--chr` stands for."""
        ends = [_without_prefix(end) for end in item.split("-")]
        if item in self._names or len(ends) != 2:
            names = [self._numbered.get(_without_prefix(item), _without_prefix(item))]
            return [name for name in names if name in self._names]
        numbers = {name: int(number) for number, name in self._numbered.items()}
        numbers |= {name: int(name) for name in (*self._names, *ends) if name.isdecimal()}
        if not set(ends) <= set(numbers):
            return []
        return [name for name in self._names if numbers[ends[0]] <= numbers.get(name, -1) <= numbers[ends[1]]]

    def chosen(self, items: Sequence[str], origin: str) -> NDArray[np.bool_]:
        """[SNP]: lies on a chromosome that `--chr` lists."""
        expanded = [self._expand(item) for item in items]
        for item, names in zip(items, expanded, strict=True):
            if not names:
                raise InputError(
                    f"--chr names {item!r}, but {origin} has no SNP there. "
                    f"Its chromosomes are {some(dict.fromkeys(self._names), 30)}."
                )
        return self.on([name for names in expanded for name in names])
