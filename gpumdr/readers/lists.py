"""Lists of samples, SNPs and genes. Any further columns are remarks."""

from __future__ import annotations

import os
from collections.abc import Collection, Container
from itertools import dropwhile, takewhile, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from gpumdr.errors import InputError
from gpumdr.readers.ids import IdColumns, Match, find_ids, refuse_near_misses
from gpumdr.readers.ledger import Ledger, Mask
from gpumdr.readers.samples import Samples, Words
from gpumdr.readers.text import SEPARATORS, read_lines, read_rows, split
from gpumdr.words import counted, some

_ID_COLUMNS = 8


def _fields(line: str, known: Container[str]) -> list[str]:
    """Lists are ragged and their ids may hold any separator, so each line is split where it shows most ids."""
    if line.strip() in known:
        return [line.strip()]
    ways = [[word.strip() for word in split(line, separator)] for separator in SEPARATORS]
    return max(ways, key=lambda words: (sum(word in known for word in words), len(words) > 1))


def _read_list(path: Path, known: Container[str], ledger: Ledger) -> list[list[str]]:
    split_lines = (_fields(line, known) for _, line in read_lines(path) if not line.startswith(("# ", "##")))
    lines = [row for row in split_lines if not row[0].startswith("#") or row[0] in known or IdColumns.named(row)]
    if not lines:
        raise InputError(f"{path} is empty. List some ids in it, or drop the option that names it.")
    ledger.add_file(path)
    return lines


def _choose_column(path: Path, samples: Samples, left: Words, right: Words) -> Match:
    """Without a header or matching families, two columns may be FID and IID, or an IID and a remark."""
    first, second = Match.of(samples, None, left), Match.of(samples, None, right)
    # The first of several lines may be a header of unknown words.
    numbered = all(word.isdecimal() for words in (left, right) for word in words[len(words) > 1 :])
    is_plinks = not samples.has_families and second.size and not numbered and not (right == "").any()
    if first.size and not is_plinks and (numbered or second.size >= first.size):
        raise InputError(
            f"Either of the first two columns of {path} could be the sample ids. Add a first line that names "
            "them, such as 'FID IID' or 'IID remark'."
        )
    return first if first.size and not is_plinks else second


def _only_ids(words: list[str], known: set[str]) -> bool:
    return len(known.intersection(words)) == len(words) > 2


def listed_samples(path: Path, samples: Samples, id_name: str | None, ledger: Ledger) -> Mask:
    """[sample]: is in the list."""
    known = samples.id_words
    lines = _read_list(path, known, ledger)
    # A title or a header comes before the first id, and is the last line there that could be one.
    leading = list(takewhile(known.isdisjoint, lines[: min(6, len(lines) - 1)]))
    start = max((n for n, words in enumerate(leading, 1) if IdColumns.named(words, id_name)), default=0)
    start = start or int(bool(leading) and any(row[2:] and row[2] in known for row in lines))
    rows = (row[:_ID_COLUMNS] for row in lines[start:])
    columns = [np.array(words, object) for words in zip_longest(*rows, fillvalue="")]
    header = (lines[start - 1] + ["?"] * len(columns))[: len(columns)] if start else []
    ids, match = find_ids(samples, str(path), header, dict(enumerate(columns)), id_name)
    # Such a line would be passed over, and its sample quietly kept or lost.
    for row in (row for row in lines if not header and ids.iid == 1 and len(row) == 1 and row[0] in known):
        raise InputError(f"{path} has a line with only {some(row)}. Give FID and IID on all lines or none.")
    if not header and not match.by_family and 2 * sum(_only_ids(row, known) for row in lines) >= len(lines):
        raise InputError(f"{path} has several samples on a line. Put each on its own, or head one column IID.")
    if not header and not match.by_family and columns[1:] and (columns[0] != columns[1]).any():
        match = _choose_column(path, samples, columns[0], columns[1])
    for sample in match.shared()[:1]:
        if len(set(samples.fid[match.own == match.own[sample]])) > 1:
            raise InputError(f"{path} lists {samples.iid[sample]!r}, an IID of several families. Give FID and IID.")
    if strangers := match.strangers():
        refuse_near_misses(strangers, match.unlisted(), path, samples.origin)
        note = f"{path} lists {counted(len(strangers), 'id')} not in {samples.origin}."
        ledger.note_samples(note, f"Only in {path}", strangers)
    return match.listed


def _without_remark(words: list[str], ids: Container[str]) -> list[str]:
    """A plain word after an id starts a remark, which may mention other SNPs."""
    rest = list(dropwhile(lambda word: word not in ids, words))
    return [*words[: len(words) - len(rest)], *takewhile(lambda word: word in ids or not word.isalpha(), rest)]


def listed_names(given: Path | tuple[str, ...], option: str, known: pd.Index, origin: str, ledger: Ledger) -> set[str]:
    """The SNP ids in a file, or those given in its place."""
    if not isinstance(given, Path):
        found = set(known[known.isin(given)])
        for name in (name for name in given if name not in found):
            if os.path.isfile(name):
                raise InputError(f"{option} takes one file, or a list of ids, and {name!r} is a file in a list.")
            raise InputError(f"{option}: there is no such file, and {name!r} is not in {origin}.")
        return found
    ids = set(known.to_numpy())
    lines = [_without_remark(words, ids) if words[1:] else words for words in _read_list(given, ids, ledger)]
    places = [(place, word) for words in lines for place, word in enumerate(words) if word in ids]
    if not places:
        raise InputError(
            f"No id in {given} ({some((words[0] for words in lines), 3)}) is in {origin} ({some(known, 3)}). "
            f"{option} takes a file with a SNP id on each line."
        )
    counts = np.bincount([place for place, _ in set(places)])
    main = int(counts.argmax())
    if unknown := dict.fromkeys(words[main] for words in lines if len(words) > main and words[main] not in ids):
        refuse_near_misses(unknown, ids.difference(word for _, word in places), given, origin)
        ledger.notes.append(f"{given} lists {counted(len(unknown), 'id')} not in {origin}: {some(unknown, 3)}.")
    # As in PLINK, a line may hold several ids. But a number among remarks is only a number.
    return {word for place, word in places if place == main or not word.isdecimal() or len(lines) == 1}


def listed_genes(path: Path, snps: Collection[str]) -> dict[str, str]:
    """Each listed SNP's gene, which is in the column headed `gene`, or else the one beside the SNPs."""
    known, rows = set(snps), [(number, [word.strip() for word in words]) for number, words in read_rows(path)]
    first = [word.lower() for word in rows[0][1]]
    if len(first) < 2:
        raise InputError(f"--genes {path} line {rows[0][0]} must have two words: a SNP's id, then its gene.")
    snp = max(range(len(first)), key=lambda place: sum(words[place] in known for _, words in rows))
    gene = first.index("gene") if "gene" in first else snp + 1 if snp + 1 < len(first) else snp - 1
    genes: dict[str, str] = {}
    for number, words in rows:
        named = words[gene] not in ("", "NA", ".")
        if named and genes.setdefault(words[snp], words[gene]) != words[gene] and words[snp] in known:
            raise InputError(f"--genes {path} line {number} puts {words[snp]} in a second gene. Keep one line.")
    return genes
