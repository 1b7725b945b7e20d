"""Which columns of a file hold its sample ids, and which sample each row is. Values decide, and names break ties."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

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


def could_be_ids(words: Words) -> bool:
    """Whether they mostly differ, and are no measurements."""
    distinct = set(words[:1000])
    return 2 * len(distinct) > len(words[:1000]) and not any(re.fullmatch(r"-?\d+[.,]\d+", word) for word in distinct)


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
        before = [index for index, name in enumerate(header[:iid]) if plain(name) in _FAMILY_HEADERS]
        anywhere = [index for index, name in enumerate(header) if plain(name) == "fid" and index != iid]
        return cls(next(iter(anywhere + before), None), iid)


def _spellings(samples: Samples, fid: Words | None, iid: Words) -> Iterator[tuple[Words, Words]]:
    """The samples' and the rows' ids in each form that could make them equal, the plainest first."""
    has_fid = fid is not None and bool(((fid != NOBODY) & (fid != "")).any())
    if fid is not None and has_fid and samples.has_families:
        yield samples.full_ids, join_ids(fid, iid)
        # Two lists of real families must agree. A copy of the IID is a placeholder.
        if (fid != iid).any() and (samples.fid != samples.iid).any():
            return
    yield samples.iid, iid
    # For a VCF, PLINK joins FID and IID with an underscore. From a VCF, it splits the name or doubles it.
    if fid is not None and samples.has_underscores:
        yield samples.iid, fid + "_" + iid
        yield samples.iid, np.where(fid == iid, iid, fid + "_" + iid)
    if samples.has_underscores or any("_" in word or " " in word for word in iid[:1000]):
        yield from ((own, iid) for own in samples.other_spellings)
        yield samples.iid, undoubled(iid)


class Match(NamedTuple):
    """The samples and a file's rows, numbered so that equal ids have equal numbers."""

    own: NDArray[np.intp]
    theirs: NDArray[np.intp]
    ids: Words
    """The id that each number stands for."""

    @classmethod
    def of(cls, samples: Samples, fid: Words | None, iid: Words) -> Match:
        matches = []
        for own, theirs in _spellings(samples, fid, iid):
            codes, ids = pd.factorize(np.concatenate([own, theirs]))
            matches.append(match := cls(codes[: len(own)], codes[len(own) :], ids))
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


def _why_no_match(samples: Samples, origin: str, header: Sequence[str], columns: Mapping[int, Words]) -> InputError:
    named, folded = IdColumns.named(header), {word.casefold() for word in samples.iid}
    alike = [
        k for k, words in columns.items() if any(w.casefold() in folded for w in words[:1000] if not w.isdecimal())
    ]
    likely = [k for k, words in columns.items() if k < 2 and could_be_ids(words) and not counts_rows(words)]
    for position in [*alike, *([named.iid] if named and named.iid in columns else []), *likely][:1]:
        fid = IdColumns.at(position, header).fid if header else 0 if position == 1 else None
        family = columns[fid][:4] + " " if fid is not None and fid in columns else ""
        return no_match(samples, origin, family + columns[position][:4])
    return InputError(
        f"{origin} has no column of sample ids, and its rows are never matched by order. Add a first column named "
        f"IID, with the ids of {samples.origin} ({some(samples.iid, 3)})."
    )


def _candidates(header: Sequence[str], columns: Mapping[int, Words], samples: Samples) -> Iterator[IdColumns]:
    for position in columns:
        if not header:
            # Without a header only PLINK's layouts are known: FID and IID, or IID alone.
            yield from [IdColumns(None, 0), IdColumns(0, 1)][position : position + 1]
        elif plain(header[position]) not in _FAMILY_HEADERS:
            ids = IdColumns.at(position, header)
            yield ids
            if ids.fid is None and position == 1 and 0 in columns and (samples.has_families or samples.has_underscores):
                yield IdColumns(0, 1)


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
    matches = {ids: found for ids in _candidates(header, columns, samples) if (found := match(ids)).size}
    # Ages or counts can equal numbered ids by chance, but they repeat.
    matches = {
        ids: found
        for ids, found in matches.items()
        if ids == named or 10 * found.size > 9 * found.known.sum() or _repeats_are_ids(ids, columns[ids.iid], found)
    }
    if not matches:
        raise _why_no_match(samples, origin, header, columns)
    most = max(found.size for found in matches.values())
    if named in matches and 10 * matches[named].size >= most:
        return named, matches[named]
    if not header:
        # A tie goes to PLINK's two columns, where a founder's id may also be its family's.
        return max(reversed(matches.items()), key=lambda item: item[1].size)
    rivals = sorted((ids for ids in matches if 2 * matches[ids].size > most), key=lambda ids: -matches[ids].size)
    if IdColumns(0, 1) in rivals and samples.has_families and (samples.fid != samples.iid).any():
        rivals = [IdColumns(0, 1), *(ids for ids in rivals if ids.iid > 1)]
    best, *others = [ids for ids in rivals if plain(header[ids.iid]) == samples.id_header] or rivals
    for other in (ids for ids in others if not np.array_equal(columns[ids.iid], columns[best.iid])):
        raise InputError(
            f"Columns {header[best.iid]!r} and {header[other.iid]!r} of {origin} both hold ids of "
            f"{samples.origin}. Say which is each row's own with --id-name."
        )
    return best, matches[best]


def _repeats_are_ids(ids: IdColumns, words: Words, found: Match) -> bool:
    """Ids do repeat where samples were measured several times. Numbered ones then lead the row, or cover the study."""
    numbered = all(word.isdecimal() for word in words[found.known][:1000])
    return not numbered or (2 * found.size > len(found.own) and (ids.iid < 2 or bool(found.known.all())))
