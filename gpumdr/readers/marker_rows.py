"""Tables with a row for each marker: HapMap, PLINK's .traw, gene presence tables and their like."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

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
_ROLES = {
    "id": _MARKER | {"id", "name"},
    "chr": {"chr", "chrom", "chromosome"},
    "pos": {"pos", "position", "bp"},
    "allele1": {"counted"},
    "allele0": {"alt"},
}
_ANNOTATIONS = {"alleles", "strand", "assembly", "center", "protlsid", "assaylsid", "panellsid", "panel", "qccode"}
_ANNOTATIONS |= {"cm", "ref", "a1", "a2", "allele1", "allele2"}.union(*_ROLES.values())
_MAX_ANNOTATIONS = 30


def _header_holds_samples(header: list[str], body: list[list[str]], options: StudyOptions) -> bool:
    """Whether the trait file's ids run along the header, and not down a leading column."""
    rows = list(sampled_words(options.pheno))
    words = {word for row in rows for word in row[:3]}
    down = any(len(words & {row[k] for row in body}) > 3 for k in range(min(3, len(header))))
    return not down and 2 * len(words.intersection(header[1:])) > max(3, min(len(rows), len(header) - 1))


def first_sample(header: list[str], body: list[list[str]], options: StudyOptions) -> int:
    """The number of columns before the samples, or 0 if the table's rows are samples."""
    names, spellings = [plain(name) for name in header[:_MAX_ANNOTATIONS]], calls.Spellings(options.missing_genotype)
    has_text = [2 * sum(spellings[row[k]] == calls.INVALID for row in body) > len(body) for k in range(len(names))]
    by_name = any(name in _MARKER and text for name, text in zip(names[:2], has_text, strict=False))
    by_name |= bool(_ROLES["chr"] & set(names[:4]) and _ROLES["pos"] & set(names[:5]))
    if not (options.marker_rows or by_name or (has_text[0] and _header_holds_samples(header, body, options))):
        return 0
    first = 1
    while first < len(names) and (has_text[first] or names[first] in _ANNOTATIONS):
        # A1 is an allele's column beside the others, but it could also be the first sample.
        if names[first] in ("a1", "a2") and "a3" in names:
            break
        first += 1
    return (
        min(first, len(header) - 1)
        if first < len(names)
        else 1 + max(k for k, name in enumerate(names) if k == 0 or name in _ANNOTATIONS)
    )


def to_source(table: Grid, first: int, ledger: Ledger) -> Source:
    """The `table` is the file as it stands, so its rows are the markers."""
    origin, names, codes = table.origin, [plain(name) for name in table.header[:first]], table.codes[:, first:].T
    ledger.require("snps", len(table.codes), 1, origin)
    ledger.notes.append(f"{origin} has a row for each marker, and its samples start in column {first + 1}.")
    unknown = codes.max(axis=0) == calls.INVALID
    allele1, allele0, paired, valid = calls.decode(codes, table.spellings, ~unknown, origin, ledger)
    # Letters that spell no two alleles mark a site to drop, as in a VCF. Any other cell is a mistake.
    for marker in np.flatnonzero(unknown if 2 * np.sum(paired & valid) > len(valid) else ~valid)[:1]:
        place = first + int(np.argmax(codes[:, marker] == calls.INVALID))
        raise InputError(
            f"{origin} {table.describe(marker, place)} under {table.header[place]!r}, but a marker holds "
            f"{calls.SPELLINGS}. Columns that are no samples must come first."
        )

    def column(role: str, default: Any) -> Any:
        return next((as_words(table.side[k]) for k, name in enumerate(names) if name in _ROLES[role]), default)

    chromosomes, positions = column("chr", "0"), np.zeros(len(valid), np.int64)
    for place in [k for k, name in enumerate(names) if name in _ROLES["pos"]][:1]:
        numbers = Column(
            table.header[place], origin, table.side[place], table.lines, declared_codes=("none",)
        ).numbers()
        if any(re.fullmatch(r"\d{1,3}[.,]\d+", word) for word in as_words(table.side[place])):
            numbers = numbers * BASES_PER_CENTIMORGAN
            ledger.notes.append(f"The positions in {origin} have decimals, so they are taken for centimorgans.")
        positions = np.rint(np.nan_to_num(numbers)).astype(np.int64)
    ids = column("id", None)
    if ids is None:
        ids = np.full(len(valid), ".", object) if names[0] in _ROLES["chr"] else as_words(table.side[0])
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
