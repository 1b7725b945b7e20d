"""The samples of an input, and matching other files' rows to them by id."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.words import some

Words = NDArray[np.object_]

NOBODY = "0"
"""PLINK's id for an unknown family or parent."""
MALE, FEMALE = 1, 2

_FAMILY_HEADERS = {"fid", "famid", "family", "familyid", "id1"}
_SAMPLE_HEADERS = {"iid", "id", "id2", "eid"} | {
    noun + suffix
    for noun in ("sample", "subject", "individual", "ind", "patient", "participant", "person")
    for suffix in ("", "id", "name")
}
_ROW_NAME_HEADERS = {"", "unnamed0"}


def plain(header: str) -> str:
    """`#Sample ID` and `sample_id` are one name."""
    return re.sub(r"[\W_]", "", header).lower()


def counts_rows(words: Sequence[str] | NDArray) -> bool:
    return any(all(word == str(row) for row, word in enumerate(words, start)) for start in (0, 1))


@dataclass(frozen=True)
class IdColumns:
    """Where a header puts the ids."""

    fid: int | None = None
    iid: int | None = None
    row_names: bool = False

    @classmethod
    def find(cls, header: Sequence[str]) -> IdColumns:
        names = [plain(name) for name in header]
        row_names = bool(names) and names[0] in _ROW_NAME_HEADERS
        # ID1 and ID2 could as well be SNPs, so they count only as the first two columns.
        if names[:2] != ["id1", "id2"]:
            names = ["?" if name in ("id1", "id2") else name for name in names]
        candidates = [index for index, name in enumerate(names) if name in _SAMPLE_HEADERS]
        if not candidates:
            return cls(iid=0 if row_names else None, row_names=row_names)
        iid = names.index("iid") if "iid" in names else candidates[0]
        fid = next((index for index, name in enumerate(names) if name in _FAMILY_HEADERS), None)
        # After the IID, a column named `family` is more likely a grouping than part of the id.
        return cls(fid if fid is None or fid < iid or names[fid] == "fid" else None, iid, row_names)

    def only_count_rows(self, first_column: Sequence[str] | NDArray) -> bool:
        """R and pandas write row numbers where a frame has no ids. Matching by them is matching by order."""
        return self.row_names and self.iid == 0 and counts_rows(first_column)

    @property
    def positions(self) -> set[int]:
        return {index for index in (self.fid, self.iid, 0 if self.row_names else None) if index is not None}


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
            nobody if ids is None else np.where(pd.Index(ids).isin(["", "NA", ".", "-9"]), NOBODY, ids)
            for ids in (father, mother)
        )
        codes = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}
        sexes = np.zeros(len(iid), np.int8)
        if sex is not None:
            sexes[:] = [codes.get(word.lower(), 0) for word in sex]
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

    def keys(self, fid: Words | None, iid: Words, origin: str) -> tuple[Words, Words]:
        """The ids of these samples and of another file's rows, in a form that can be compared."""
        if not self.named:
            raise InputError(
                f"{self.origin} has no sample ids, and the rows of {origin} are never matched by order. "
                "Give it an IID column."
            )
        if fid is None or not ((fid != NOBODY) & (fid != "")).any():
            return self.iid, iid
        if self.has_families:
            return self.full_ids, join_ids(fid, iid)
        # PLINK names the samples of a VCF as FID_IID.
        known, joined = pd.Index(self.iid), fid + "_" + iid
        return self.iid, joined if known.isin(joined).sum() > known.isin(iid).sum() else iid

    def rows_in(self, fid: Words | None, iid: Words, origin: str) -> NDArray[np.intp]:
        """[sample]: its row among the ids given, or -1."""
        own, theirs = self.keys(fid, iid, origin)
        codes, _ = pd.factorize(np.concatenate([own, theirs]))
        own_codes, their_codes = codes[: len(own)], codes[len(own) :]
        own_counts, their_counts = (np.bincount(part, minlength=len(codes)) for part in (own_codes, their_codes))
        for sample in np.flatnonzero((own_counts * their_counts)[own_codes] > 1)[:1]:
            repeats_here = own_counts[own_codes[sample]] > 1
            raise InputError(
                f"Sample {readable(own[sample])!r} is in {self.origin if repeats_here else origin} more than "
                f"once, so {origin} cannot be matched to {self.origin}. Remove the repeat, or give both "
                "files FID and IID columns if ids repeat across families."
            )
        rows = np.full(len(codes), -1)
        rows[their_codes] = np.arange(len(theirs))
        if (rows[own_codes] < 0).all():
            raise self.no_match(own, theirs, origin)
        return rows[own_codes]

    def no_match(self, own: Words, theirs: Words, origin: str) -> InputError:
        return InputError(
            f"No sample id in {origin} ({some(map(readable, theirs), 3)}) is in {self.origin} "
            f"({some(map(readable, own), 3)}). Start each row with the sample's FID and IID, or its IID "
            "alone. Ids are compared as text, so 007 is not 7."
        )


def join_ids(*parts: Words) -> Words:
    return np.array(["\t".join(ids) for ids in zip(*parts, strict=True)], object)


def readable(key: str) -> str:
    return key.replace("\t", " ")
