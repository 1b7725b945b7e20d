"""Named ranges of the genome, from BED, GFF3 or GTF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from gpumdr.errors import InputError
from gpumdr.readers.text import SPACES, read_lines, split

COLUMNS = ["gene", "chr", "first", "last"]
"""Positions count from 1, and a range holds both of its ends."""

Range = tuple[str, str, int, int]

_NAME_KEYS = ("gene_name", "Name", "gene", "gene_id", "ID")
"""The first that a feature has is its name."""
_ATTRIBUTE = re.compile(r'(?:^|;) *(\w+)(?:=([^;]*)| +"([^"]*)"| +([^\s;]+))')
_LINES_SAMPLED = 100
_NOT_DATA = ("#", "track ", "track\t", "browser ")


def _data_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in read_lines(path):
        if line.startswith("##FASTA"):
            return
        if not line.startswith(_NOT_DATA):
            yield number, line


def _bed_fields(line: str) -> list[str]:
    """Tabs, as the format asks; or spaces or commas, as PLINK's lists and spreadsheets have."""
    separator = next((separator for separator in "\t,;" if line.count(separator) > 1), SPACES)
    return [field.strip() for field in split(line, separator)]


def _has_range(fields: list[str], start: int) -> bool:
    ends = fields[start : start + 2]
    return len(ends) == 2 and all(map(str.isdecimal, ends)) and int(ends[0]) <= int(ends[1])


def _is_feature(line: str) -> bool:
    return line.count("\t") >= 8 and _has_range(fields := line.split("\t"), 3) and not fields[2].isdecimal()


def _lists_snps(lines: list[list[str]], snps: pd.DataFrame) -> bool:
    """A table of SNP, chromosome and position has two numbers where BED has. An id may be a number too."""
    firsts = {fields[0] for fields in lines} - set(snps["chr"].unique())
    names = {field for fields in lines for field in fields[1:] if not field.isdecimal()}
    return bool(snps["id"].isin(firsts | names).any())


def read_ranges(path: Path, snps: pd.DataFrame) -> pd.DataFrame | None:
    """None if the file is none of the three formats, or names these SNPs. A name may have several ranges."""
    start = [line for _, line in islice(_data_lines(path), _LINES_SAMPLED)]
    fields = list(map(_bed_fields, start))
    if start and _is_feature(start[0]):
        ranges = list(_gene_features(path)) or _spans(path)
        if not ranges:
            raise InputError(f"{path} has no feature of the type 'gene', and none with a gene_name or gene_id.")
    elif any(_has_range(each, 1) for each in fields[:2]) and not _lists_snps(fields, snps):
        # In MAGMA's and NCBI's tables, a gene's number and its chromosome would pass for a chromosome and a start.
        if all(_has_range(each, 2) for each in fields[1:] or fields):
            raise InputError(
                f"{path} seems to hold a name, a chromosome, a start and an end. Put the name last, as in BED."
            )
        ranges = list(_bed_ranges(path))
    else:
        return None
    return pd.DataFrame(ranges, columns=COLUMNS)


def _bed_ranges(path: Path) -> Iterator[Range]:
    for index, (number, line) in enumerate(_data_lines(path)):
        if _has_range(fields := _bed_fields(line), 1):
            # BED counts from 0, and leaves out its end.
            chromosome, first, last = fields[0], int(fields[1]) + 1, int(fields[2])
            named = len(fields) > 3 and fields[3] not in ("", ".")
            yield fields[3] if named else f"{chromosome}:{first}-{last}", chromosome, first, last
        elif index or any(map(str.isdecimal, fields[1:3])):  # the first line may be a header
            raise InputError(f"{path} line {number} must have a chromosome, a start, an end no smaller, and a name.")


def _feature(path: Path, number: int, line: str, keys: tuple[str, ...]) -> Range | None:
    if not _is_feature(line):
        raise InputError(f"{path} line {number} is not a feature: nine fields between tabs, with a start and an end.")
    fields = line.split("\t")
    attributes = {
        key: unquote(plain.strip()) or quoted or bare for key, plain, quoted, bare in _ATTRIBUTE.findall(fields[8])
    }
    name = next(filter(None, map(attributes.get, keys)), None)
    return (name.removeprefix("gene:"), fields[0], int(fields[3]), int(fields[4])) if name else None


def _gene_features(path: Path) -> Iterator[Range]:
    """Such types as gene, ncRNA_gene and pseudogene. Most lines are of exons, and are passed over unparsed."""
    for number, line in _data_lines(path):
        fields = line.split("\t", 3)
        if (len(fields) < 4 or fields[2].endswith("gene")) and (found := _feature(path, number, line, _NAME_KEYS)):
            yield found


def _spans(path: Path) -> list[Range]:
    """A GTF need not have lines for genes. Each then reaches from its first feature to its last."""
    features = (_feature(path, number, line, ("gene_name", "gene", "gene_id")) for number, line in _data_lines(path))
    spans: dict[tuple[str, str], tuple[int, int]] = {}
    for gene, chromosome, first, last in filter(None, features):
        earlier = spans.get((gene, chromosome), (first, last))
        spans[gene, chromosome] = min(first, earlier[0]), max(last, earlier[1])
    return [(*key, *ends) for key, ends in spans.items()]
