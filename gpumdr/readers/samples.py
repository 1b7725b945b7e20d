"""The samples of an input."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.readers.columns import without_point

Words = NDArray[np.object_]

NOBODY = "0"
"""PLINK's id for an unknown family or parent."""
_NO_PARENT = ["", "NA", ".", "-9", "0.0", "0E+00", "\N{FULLWIDTH DIGIT ZERO}"]
MALE, FEMALE = 1, 2


def filled(word: str, n: int) -> Words:
    return np.full(n, word, object)


@dataclass(frozen=True, eq=False)
class Samples:
    origin: str
    fid: Words
    iid: Words
    father: Words
    mother: Words
    sex: NDArray[np.int8]
    """`MALE`, `FEMALE`, or 0 if unknown."""
    named: bool = True
    """False where the ids are only row numbers."""
    id_header: str | None = None
    """What a table calls its ids, in plain letters."""

    @classmethod
    def of(
        cls,
        origin: str,
        iid: Words,
        fid: Words | None = None,
        father: Words | None = None,
        mother: Words | None = None,
        sex: Words | None = None,
        named: bool = True,
    ) -> Samples:
        nobody = filled(NOBODY, len(iid))
        father, mother = (
            nobody if ids is None else np.where(pd.Index(ids).isin(_NO_PARENT), NOBODY, ids) for ids in (father, mother)
        )
        codes = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}
        sexes = np.zeros(len(iid), np.int8)
        if sex is not None:
            kinds, words = pd.factorize(sex)
            sexes[:] = np.take([codes.get(without_point(word).lower(), 0) for word in words], kinds)
        return cls(origin, nobody if fid is None else fid, iid, father, mother, sexes, named)

    @classmethod
    def numbered(cls, origin: str, n: int) -> Samples:
        return cls.of(origin, np.array([str(row) for row in range(1, n + 1)], object), named=False)

    def frame(self, rows: NDArray[np.intp]) -> pd.DataFrame:
        return pd.DataFrame({name: getattr(self, name)[rows] for name in ("fid", "iid", "father", "mother", "sex")})

    def __len__(self) -> int:
        return len(self.iid)

    @cached_property
    def has_families(self) -> bool:
        return bool((self.fid != NOBODY).any())

    @cached_property
    def full_ids(self) -> Words:
        return join_ids(self.fid, self.iid) if self.has_families else self.iid

    @cached_property
    def has_underscores(self) -> bool:
        return any("_" in word for word in self.iid)

    @cached_property
    def id_words(self) -> set[str]:
        """The words that could be all of a sample's id, or its last part."""
        parts = [*undoubled(self.iid), *(word.partition("_")[2] for word in self.iid)] if self.has_underscores else []
        return {*self.iid, *parts} - {""}


def undoubled(ids: Words) -> Words:
    """PLINK writes the sample A into a VCF as A_A or 0_A, and a space as an underscore."""
    return np.array([re.sub(r"^0_|^(.+)_(?=\1$)", "", word.replace(" ", "_")) for word in ids], object)


def join_ids(*parts: Words) -> Words:
    return np.array(["\t".join(ids) for ids in zip(*parts, strict=True)], object)


def readable(key: str) -> str:
    return key.replace("\t", " ")
