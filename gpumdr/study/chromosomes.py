"""Chromosome names, and which chromosomes are scanned."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers.columns import without_point
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import FEMALE, MALE
from gpumdr.readers.source import Source
from gpumdr.words import some

UNPLACED = "0"
HUMAN_AUTOSOMES = 22
_NUMBERED = ("X", "Y", "XY", "MT")
"""PLINK numbers them in this order after the autosomes."""
HAPLOID_IN_MALES, HAPLOID_IN_FEMALES = ("X", "Y"), ("Z", "W")
NOT_AUTOSOMES = (*_NUMBERED, *HAPLOID_IN_FEMALES)
_SYNONYMS = {"M": "MT", "MITO": "MT", "PAR1": "XY", "PAR2": "XY", ".": UNPLACED, "NA": UNPLACED, "": UNPLACED}
_REFSEQ = {12920: "MT", 5089: "MT"} | {
    first + place: name
    for first, n_autosomes in ((1, HUMAN_AUTOSOMES), (67, 19))
    for place, name in enumerate([*map(str, range(1, n_autosomes + 1)), "X", "Y"])
}
"""The accessions of the human and mouse references."""
_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (number // 10) + _ONES[number % 10]: str(number) for number in range(1, 40)}
_SNPS_SAMPLED = 200


def _bare(name: str) -> str:
    return without_point(re.sub("^CHR(OMOSOME)?_?", "", name.upper()))


def _standard(name: str, roman: bool) -> str:
    bare = _bare(name)
    if accession := re.fullmatch(r"NC_(\d{6})(\.\d+)?", bare):
        return _REFSEQ.get(int(accession[1]), name)
    bare = (_ROMAN if roman else {}).get(bare, _SYNONYMS.get(bare, bare))
    return str(int(bare)) if bare.isdecimal() else bare if bare in NOT_AUTOSOMES else name


def _looks_like_x(source: Source, snps: NDArray[np.intp]) -> bool:
    """Whether females are heterozygous at these SNPs, and males hardly ever."""
    sex = source.samples.sex
    if not (snps.size and (sex == MALE).any() and (sex == FEMALE).any()):
        return False
    sampled = snps[:: 1 + len(snps) // _SNPS_SAMPLED]
    mixed = sum((doses == 1).sum(axis=0) for _, doses in source.stream(sampled, np.arange(len(sex))))
    males, females = (np.asarray(mixed)[sex == each] for each in (MALE, FEMALE))
    return females.sum() >= 20 and 4 * males.mean() < females.mean()


class Chromosomes:
    """The chromosome of each SNP, under one name however the file spells it: `chrX`, `X` and `23` are X."""

    def __init__(self, source: Source, options: StudyOptions, ledger: Ledger) -> None:
        self._codes, spellings = pd.factorize(source.snps["chr"])
        # Worms have I to V and a sex chromosome X. Where the numerals go further, X is the tenth.
        self._roman = any(int(_ROMAN.get(_bare(name), 0)) > 5 and _bare(name) != "X" for name in spellings)
        names = [_standard(name, self._roman) for name in spellings]
        self._names = np.array([*names, UNPLACED], object)
        self._numbered: dict[str, str] = {}
        self._doubtful: list[str] = []
        self._as_autosomes: list[str] = []
        if n_autosomes := self._count_autosomes(source, options, ledger):
            self._numbered = {str(number): name for number, name in enumerate(_NUMBERED, n_autosomes + 1)}
            self._names[:-1] = [self._numbered.get(name, name) for name in names]
        self._present = list(dict.fromkeys(self._names[:-1]))
        self._as_autosomes = self._listed(options.autosomes, "--autosomes", source.name)
        self._explain(list(spellings), ledger)
        if options.keep_unplaced:
            unplaced = (source.snps["pos"].to_numpy() < 0) & ~self.on(NOT_AUTOSOMES)
            self._codes = np.where(unplaced, len(names), self._codes)
        self._present = list(dict.fromkeys(self._names[np.unique(self._codes)]))

    def _count_autosomes(self, source: Source, options: StudyOptions, ledger: Ledger) -> int | None:
        """None where no number stands for a sex chromosome."""
        if declared := options.autosome_num or source.n_autosomes:
            return declared
        high = sorted({name for name in self._names if name.isdecimal() and int(name) > HUMAN_AUTOSOMES}, key=int)
        if self._roman:
            return None
        if high and int(high[-1]) > HUMAN_AUTOSOMES + len(_NUMBERED):
            ledger.notes.append(
                f"Chromosomes are numbered up to {high[-1]}, so every number is taken for an autosome. "
                "If some stand for X or Y, set --autosome-num."
            )
            return int(high[-1])
        asked_for = {_standard(end, False) for item in options.chr for end in item.split("-")}
        # A sheep has an X beside its 23 and 24, so there asking for X says nothing of the numbers.
        if high and (asked_for.isdisjoint(_NUMBERED) or {"X", "23", "24"} <= set(self._names)):
            on_23 = self.on(["23"]) & ~np.any([np.zeros(len(self._codes), bool), *source.unreadable.values()], axis=0)
            if not _looks_like_x(source, np.flatnonzero(on_23)):
                self._doubtful = high
                return None
        return HUMAN_AUTOSOMES

    def _explain(self, spellings: list[str], ledger: Ledger) -> None:
        pairs = list(zip(spellings, self._names, strict=False))
        renamed = {
            f"{old} as {new}": new for old, new in pairs if old != new and _bare(old).lstrip("0") != new != UNPLACED
        }
        if shown := sorted(renamed, key=lambda words: renamed[words] not in (*NOT_AUTOSOMES, "10"))[:5]:
            ledger.notes.append(f"Read chromosome {', '.join(shown)}{' and so on' * (len(renamed) > 5)}.")
        if self._as_autosomes:
            ledger.notes.append(f"Took {some(self._as_autosomes)} for autosomes, as --autosomes says.")
        if birds := [name for name in HAPLOID_IN_FEMALES if self.on([name]).any()]:
            ledger.notes.append(f"Took {' and '.join(birds)} for sex chromosomes, of which females have one copy.")
        if others := [name for _, name in pairs if not name.isdecimal() and name not in NOT_AUTOSOMES]:
            ledger.notes.append(f"Took {some(others, 3)} for autosomes. If any is not, leave it out of --chr.")

    def refuse_doubtful(self, chosen: NDArray[np.bool_], origin: str) -> None:
        if (chosen & self.on(self._doubtful)).any():
            raise InputError(
                f"{origin} has chromosome {', '.join(self._doubtful)}. In human data 23 to 26 mean X, Y, XY and MT, "
                f"but other species have that many autosomes. Pass --autosome-num {HUMAN_AUTOSOMES} for human data, "
                f"or else the species' number, such as --autosome-num {self._doubtful[-1]}."
            )

    def names(self) -> NDArray[np.object_]:
        return self._names[self._codes]

    def name_of(self, spelling: str) -> str:
        """The name here of a chromosome that another file spells so."""
        name = _standard(spelling, self._roman)
        return self._numbered.get(name, name)

    def on(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """[SNP]: lies on one of these chromosomes, and `--autosomes` does not list it."""
        return self._among(set(names).difference(self._as_autosomes))

    def _among(self, wanted: set[str]) -> NDArray[np.bool_]:
        return np.array([name in wanted for name in self._names], bool)[self._codes]

    def _expand(self, item: str) -> list[str]:
        """The chromosomes of the input that one item of `--chr` stands for."""
        ends = [_standard(end, self._roman) for end in item.split("-")]
        if item in self._names or len(ends) != 2:
            return [each for each in self._present if each == self.name_of(item)]
        numbers = {name: int(number) for number, name in self._numbered.items()}
        numbers |= {name: int(name) for name in (*self._names, *ends) if name.isdecimal()}
        if not set(ends) <= set(numbers):
            return []
        return [name for name in self._present if numbers[ends[0]] <= numbers.get(name, -1) <= numbers[ends[1]]]

    def _listed(self, items: Sequence[str], option: str, origin: str) -> list[str]:
        for item in (item for item in items if not self._expand(item)):
            raise InputError(
                f"{option} names {item!r}, but {origin} has no SNP there. "
                f"Its chromosomes are {some(self._present, 30)}."
            )
        return [name for item in items for name in self._expand(item)]

    def chosen(self, items: Sequence[str], origin: str) -> NDArray[np.bool_]:
        """[SNP]: lies on a chromosome that `--chr` lists."""
        return self._among(set(self._listed(items, "--chr", origin)))
