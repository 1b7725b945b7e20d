"""Tables with a row for each marker: HapMap, PLINK's .traw, gene presence tables and their like."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import calls
from gpumdr.readers.columns import Column, as_words
from gpumdr.readers.cross import BASES_PER_CENTIMORGAN
from gpumdr.readers.doses import MISSING
from gpumdr.readers.grid import Grid, stream_of
from gpumdr.readers.ids import plain
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import Sheet
from gpumdr.readers.source import MULTIALLELIC, Source, chunks, snp_frame
from gpumdr.readers.trait_files import sampled_words

_MARKER = {noun + end for noun in ("rs", "snp", "marker", "gene", "locus", "variant") for end in ("", "id", "name")}
_POSITION = ("pos", "position")
_ROLES = {
    "id": _MARKER | {"id", "name"},
    "chr": {"chr", "chrom", "chromosome"},
    "pos": {"bp"} | {noun + unit for noun in _POSITION for unit in ("", "bp")},
    "cm": {"cm"} | {noun + "cm" for noun in _POSITION},
    "allele1": {"counted"},
    "allele0": {"alt"},
}
_ANNOTATIONS = {"alleles", "strand", "assembly", "center", "protlsid", "assaylsid", "panellsid", "panel", "qccode"}
_ANNOTATIONS |= {"ref", "a1", "a2", "allele1", "allele2"}.union(*_ROLES.values())
_MAX_ANNOTATIONS = 30
_MAX_CENTIMORGANS = 1000
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def describing_columns(header: list[str], body: list[list[str]], options: StudyOptions) -> list[int]:
    """The columns that are no samples, or none if the table's rows are samples."""
    names, spellings = [plain(name) for name in header], calls.Spellings(options.missing_genotype)

    def has_text(place: int) -> bool:
        return 2 * sum(spellings[row[place]] == calls.INVALID for row in body) > len(body)

    # The trait file's ids run along the header of such a table, and not down a leading column.
    rows = list(sampled_words(options.pheno))
    words = {word for row in rows for word in row[:3]}
    down = any(len(words & {row[k] for row in body}) > 3 for k in range(min(3, len(header))))
    along = (
        not down
        and any(map(has_text, (0, -1)))
        and 2 * len(words.intersection(header[1:])) > max(3, min(len(rows), len(header) - 1))
    )
    marker = [k for k, name in enumerate(names) if name in _MARKER and has_text(k)]
    placed = "iid" not in names and all(_ROLES[role].intersection(names) for role in ("chr", "pos"))
    if not (options.marker_rows or min(marker, default=2) < 2 or placed or along):
        return []
    # A1 is an allele's column beside the others, but it could also be the first sample.
    known = _ANNOTATIONS - ({"a1", "a2"} if "a3" in names else set())

    def leads(place: int) -> bool:
        is_listed = bool(header[place]) and header[place] in words
        return names[place] in known or (not is_listed and (has_text(place) or not (place or marker)))

    leading = list(takewhile(leads, range(len(names))))
    if len(leading) >= min(_MAX_ANNOTATIONS, len(names)):
        # The samples hold no genotypes either, which their first cell will show.
        leading = [0]
    elsewhere = [k for k, name in enumerate(names) if name in _ANNOTATIONS and name not in ("a1", "a2", "ref")]
    if len(leading) > 1 or marker:
        elsewhere += takewhile(lambda k: has_text(k) and leads(k), range(len(names) - 1, len(names) // 2, -1))
    return sorted({*leading, *elsewhere})[: len(names) - 1] or [next(filter(has_text, range(len(names))), 0)]


def _positions(table: Grid, names: list[str], ledger: Ledger) -> NDArray[np.int64] | int:
    """In bases. A genetic map serves where there is no other."""
    places = [k for role in ("pos", "cm") for k, name in enumerate(names) if name in _ROLES[role]]
    if not places:
        return 0
    name, words = names[places[0]], as_words(table.side[places[0]])
    column = Column(table.header[places[0]], table.origin, table.side[places[0]], table.lines, declared_codes=("none",))
    numbers, dotted = np.nan_to_num(column.numbers()), [k for k, word in enumerate(words) if "." in word[1:]]
    if name not in _ROLES["cm"] and dotted and all(_THOUSANDS.fullmatch(words[k]) for k in dotted):
        column.refuse(
            dotted[0],
            "could be bases with a thousands separator, or centimorgans. Write bases as plain whole numbers, or "
            "name the column cM.",
        )
    if name in _ROLES["cm"] or ((numbers % 1).any() and numbers.min() < _MAX_CENTIMORGANS):
        numbers = numbers * BASES_PER_CENTIMORGAN
        ledger.notes.append(f"The {column} is taken for centimorgans, of {BASES_PER_CENTIMORGAN:,} bases each.")
    return np.rint(numbers).astype(np.int64)


def to_source(table: Grid, first: int, ledger: Ledger) -> Source:
    """The `table` has a row for each marker, and its samples start at column `first`."""
    origin, names, codes = table.origin, [plain(name) for name in table.header[:first]], table.codes[:, first:].T
    ledger.require("snps", len(table.codes), 1, origin)
    ledger.notes.append(f"{origin} has a row for each marker, and its samples start at {table.header[first]!r}.")
    unknown = codes.max(axis=0) == calls.INVALID
    allele1, allele0, paired, valid = calls.decode(codes, table.spellings, ~unknown, origin, ledger)
    # Letters that spell no two alleles mark a site to drop, as in a VCF. Any other cell is a mistake.
    for marker in np.flatnonzero(unknown if 2 * np.sum(paired & valid) > len(valid) else ~valid)[:1]:
        place = first + int(np.argmax(codes[:, marker] == calls.INVALID))
        raise InputError(
            f"{origin} {table.describe(marker, place)} under {table.header[place]!r}, but a marker holds "
            f"{calls.SPELLINGS}. Move any column that is no sample to the front."
        )

    def column(role: str, default: Any) -> Any:
        return next((as_words(table.side[k]) for k, name in enumerate(names) if name in _ROLES[role]), default)

    chromosomes, positions = column("chr", "0"), _positions(table, names, ledger)
    ids = column("id", None)
    if ids is None:
        ids = np.full(len(valid), ".", object) if names[0] in _ROLES["chr"] | _ROLES["pos"] else as_words(table.side[0])
    if "counted" in names:
        allele1, allele0 = column("allele1", allele1), column("allele0", allele0)
    elif "alleles" in names:
        # HapMap lists the reference allele first, so the second is counted, as in a VCF.
        listed = as_words(table.side[names.index("alleles")])
        swapped = np.flatnonzero(valid & paired & (listed == allele1 + "/" + allele0))
        for rows in chunks(swapped, len(codes)):
            doses = codes.T[rows]
            codes.T[rows] = np.where(doses == MISSING, doses, 2 - doses)
        allele1[swapped], allele0[swapped] = allele0[swapped], allele1[swapped]
    samples = Samples.of(origin, np.array(table.header[first:], object))
    snps, unreadable = (
        snp_frame(ids, chromosomes, positions, allele1, allele0),
        {f"{MULTIALLELIC}, or other codes": ~valid},
    )
    return Source(origin, samples, snps, stream_of(codes, np.arange(len(valid))), Sheet(origin, [], {}), unreadable)
