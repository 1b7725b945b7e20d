"""Which columns of a file hold its sample ids, and which sample each row is. Values decide, and names break ties."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers.columns import spelled_as
from gpumdr.readers.samples import NOBODY, Samples, Words, join_ids, readable, undoubled
from gpumdr.words import some

_FAMILY_HEADERS = {"fid", "famid", "family", "familyid", "id1"}
_SAMPLE_HEADERS = {"iid", "id", "id2", "eid"} | {
    noun + suffix
    for noun in ("sample", "subject", "individual", "ind", "patient", "participant", "person")
    for suffix in ("", "id", "name")
}
_ROW_NAME_HEADERS = ("", "unnamed0", "x")


def plain(header: str) -> str:
    """`#Sample ID` and `sample_id` are one name."""
    return re.sub(r"[\W_]", "", header).lower()


def counts_rows(words: Sequence[str] | NDArray) -> bool:
    return any(all(word == str(row) for row, word in enumerate(words, start)) for start in (0, 1))


def are_row_numbers(name: str, words: Sequence[str] | NDArray) -> bool:
    """R and pandas write row numbers where a frame has no ids. Matching by them is matching by order."""
    return plain(name) in _ROW_NAME_HEADERS and counts_rows(words)


class IdColumns(NamedTuple):
    fid: int | None
    iid: int

    @classmethod
    def named(cls, header: Sequence[str], id_name: str | None = None) -> IdColumns | None:
        """Where a header says that the ids are, if it does."""
        names = [plain(name) for name in header]
        if id_name and (name := spelled_as(id_name, header)):
            return cls.at(header.index(name), header)
        # ID2 could as well be a SNP, so it counts only after ID1.
        usual = _SAMPLE_HEADERS if names[:2] == ["id1", "id2"] else _SAMPLE_HEADERS - {"id2"}
        found = [index for index, name in enumerate(names) if name in usual]
        return cls.at(names.index("iid") if "iid" in names else found[0], header) if found else None

    @classmethod
    def at(cls, iid: int, header: Sequence[str]) -> IdColumns:
        # After the IID, a column named `family` is more likely a grouping than part of the id.
        names = [plain(name) for name in header]
        before = (index for index, name in enumerate(names[:iid]) if name in _FAMILY_HEADERS)
        return cls(names.index("fid") if "fid" in names and names[iid] != "fid" else next(before, None), iid)


_PLINK_IDS = IdColumns(0, 1)


def _spellings(samples: Samples, fid: Words | None, iid: Words) -> Iterator[tuple[Words, Words, bool]]:
    """The samples' and the rows' ids in each form that could make them equal, and whether it takes the rows' FID."""
    if fid is not None and samples.has_families and ((fid != NOBODY) & (fid != "")).any():
        yield samples.full_ids, join_ids(fid, iid), True
        # Two lists of real families must agree. A copy of the IID is a placeholder.
        if (fid != iid).any() and (samples.fid != samples.iid).any():
            return
    yield samples.iid, iid, False
    # For a VCF, PLINK joins FID and IID with an underscore. From a VCF, it splits the name or doubles it.
    if samples.has_underscores or any("_" in word or " " in word for word in iid[:1000]):
        own, theirs = undoubled(samples.iid), undoubled(iid)
        yield own, theirs, False
        yield undoubled(samples.fid + "_" + samples.iid), theirs, False
        if fid is not None:
            yield own, undoubled(fid + "_" + iid), True


class Match(NamedTuple):
    """The samples and a file's rows, numbered so that equal ids have equal numbers."""

    own: NDArray[np.intp]
    theirs: NDArray[np.intp]
    ids: Words
    """The id that each number stands for."""
    by_family: bool
    """The rows' FID took part."""

    @classmethod
    def of(cls, samples: Samples, fid: Words | None, iid: Words) -> Match:
        matches = []
        for own, theirs, by_family in _spellings(samples, fid, iid):
            codes, ids = pd.factorize(np.concatenate([own, theirs]))
            matches.append(match := cls(codes[: len(own)], codes[len(own) :], ids, by_family))
            if match.known.all() or match.listed.all():
                break
        return max(matches, key=lambda match: match.size)

    @property
    def known(self) -> NDArray[np.bool_]:
        """[row]: is a sample. The samples were numbered first."""
        return self.theirs <= self.own.max()

    @property
    def listed(self) -> NDArray[np.bool_]:
        """[sample]: has a row."""
        return np.isin(self.own, self.theirs)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(np.bincount(self.theirs[self.known])))

    def strangers(self) -> list[str]:
        return [readable(key) for key in self.ids[self.theirs[~self.known]]]

    def unlisted(self) -> list[str]:
        return [readable(key) for key in self.ids[self.own[~self.listed]]]

    def shared(self) -> NDArray[np.intp]:
        """The samples that have a row, but cannot be told from another sample."""
        return np.flatnonzero(self.listed & (np.bincount(self.own)[self.own] > 1))

    def owners(self, samples: Samples, origin: str) -> NDArray[np.intp]:
        """[row]: its sample, or -1."""
        for sample in self.shared()[:1]:
            raise InputError(
                f"Sample {readable(self.ids[self.own[sample]])!r} is in {samples.origin} more than once, so "
                f"{origin} cannot be matched to it. Give each sample its own id, or give both files FID and IID "
                "columns if ids repeat across families."
            )
        owners = np.full(len(self.ids), -1)
        owners[self.own] = np.arange(len(self.own))
        return owners[self.theirs]


def require_ids(samples: Samples, origin: str) -> None:
    if not samples.named:
        raise InputError(
            f"{samples.origin} has no sample ids, and the rows of {origin} are never matched by order. Add a "
            "first column named IID, with each sample's id, to each file that has none."
        )


def no_match(samples: Samples, origin: str, theirs: Sequence[str] | Words) -> InputError:
    return InputError(
        f"No sample id in {origin} ({some(theirs, 3)}) is in {samples.origin} "
        f"({some(map(readable, samples.full_ids), 3)}). Ids are compared as text, so 007 is not 7, nor a1 A1."
    )


def refuse_near_misses(strangers: Iterable[str], unlisted: Iterable[str], origin: object, other: str) -> None:
    """An id in another letter case, or without its leading zeros, would be passed over while the others match."""

    def folded(name: str) -> str:
        return " ".join([part.strip("'").lstrip("0") for part in normalize("NFC", name).casefold().split()])

    spellings = {folded(name): name for name in strangers}
    for name in (name for name in unlisted if folded(name) in spellings) if spellings else ():
        raise InputError(f"{origin} lists {spellings[folded(name)]!r}, but {other} has {name!r}. Spell them alike.")


def which_ids(origin: str, one: str, other: str) -> InputError:
    return InputError(
        f"Columns {one!r} and {other!r} of {origin} could both be the sample ids. Say which is with --id-name, or "
        "rename it IID if another file needs that option."
    )


def _why_no_match(samples: Samples, origin: str, header: Sequence[str], columns: Mapping[int, Words]) -> InputError:
    """Quotes the column that is named as ids, or else one that mostly differs and holds no measurements."""
    named = IdColumns.named(header)
    likely = [
        position
        for position, words in columns.items()
        if len(set(words)) > (0.9 if words[0].isdecimal() else 0.5) * len(words)
        and not counts_rows(words)
        and not re.fullmatch(r"-?\d+[.,]\d+", words[0])
    ]
    for position in [named.iid] if named and named.iid in columns else likely[:1]:
        fid = IdColumns.at(position, header).fid if header else None
        family = columns[fid][:4] + " " if fid is not None and fid in columns else ""
        return no_match(samples, origin, family + columns[position][:4])
    return InputError(
        f"{origin} has no column of sample ids, and its rows are never matched by order. Add a first column named "
        f"IID, with the ids of {samples.origin} ({some(samples.iid, 3)})."
    )


def _could_be_ids(ids: IdColumns, words: Words, found: Match) -> bool:
    """Ages can equal numbered ids by chance, but repeat. Ids that repeat lead the row, or cover the study."""
    if 10 * found.size > 9 * found.known.sum() or not all(word.isdecimal() for word in words[found.known][:1000]):
        return True
    return 2 * found.size > len(found.own) and (ids.iid < 2 or bool(found.known.all()))


def _is_plinks_pair(samples: Samples, fid: Words, iid: Words, found: Match) -> bool:
    """Two numbers can name a family's member by chance. Real pairs match in most rows with a telling IID."""
    telling = pd.Index(samples.iid).drop_duplicates(keep=False)
    return bool((fid == iid).all() or (found.by_family and 2 * found.known.sum() > pd.Index(iid).isin(telling).sum()))


def find_ids(
    samples: Samples, origin: str, header: Sequence[str], columns: Mapping[int, Words], id_name: str | None
) -> tuple[IdColumns, Match]:
    """The ids among some `columns` of a file, by position. The `header` is empty if the file has none."""
    require_ids(samples, origin)

    def match(ids: IdColumns) -> Match:
        return Match.of(samples, None if ids.fid is None else columns.get(ids.fid), columns[ids.iid])

    named = IdColumns.named(header, id_name)
    if named and named.iid in columns and (plain(header[named.iid]) == "iid" or spelled_as(id_name or "", header)):
        if (found := match(named)).size:
            return named, found
        if id_name:
            raise no_match(samples, origin, columns[named.iid])
    if header and 0 in columns and are_row_numbers(header[0], columns[0]):
        columns = {position: words for position, words in columns.items() if position}
    # Without a header only PLINK's layouts are known: FID and IID, or IID alone.
    tried = [IdColumns.at(k, header) for k in columns if header and plain(header[k]) not in _FAMILY_HEADERS]
    # With the member's number, a count of the rows would name somebody's relative.
    paired = {0, 1} <= set(columns) and named != (None, 0)
    paired = paired and not (header and counts_rows(columns[0]) and (columns[0] != columns[1]).any())
    plinks = [IdColumns(None, 0)] * (not header) + [_PLINK_IDS] * paired
    tried += plinks if samples.has_families else plinks[::-1]
    matches = {
        ids: found
        for ids in dict.fromkeys(tried)
        if (found := match(ids)).size and (ids == named or _could_be_ids(ids, columns[ids.iid], found))
    }
    if not matches:
        raise _why_no_match(samples, origin, header, columns)
    if _PLINK_IDS in matches and _is_plinks_pair(samples, columns[0], columns[1], matches[_PLINK_IDS]):
        matches = {ids: found for ids, found in matches.items() if ids == _PLINK_IDS or ids.iid > 1}
    best, *others = sorted(matches, key=lambda ids: (-matches[ids].size, ids != named))
    most = matches[best].size
    rivals = [best, *(ids for ids in others if (10 if ids == named else 2) * matches[ids].size > most)]
    for ids in rivals if header else ():
        if plain(header[ids.iid]) == samples.id_header:
            return ids, matches[ids]
    # A column named ID may only count the rows.
    if named in rivals and not counts_rows(columns[named.iid]):
        return named, matches[named]
    for other in (ids for ids in rivals if header and (columns[ids.iid] != columns[best.iid]).any()):
        raise which_ids(origin, header[best.iid], header[other.iid])
    return best, matches[best]
