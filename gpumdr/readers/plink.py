"""What PLINK's two formats share: the lists of samples and variants, and pgenlib's reader."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.readers import limits
from gpumdr.readers.columns import as_words
from gpumdr.readers.doses import MISSING
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.samples import Samples
from gpumdr.readers.sheets import PEDIGREE_COLUMNS, Sheet, gather
from gpumdr.readers.source import Dosages, Doses, Indices, chunks, snp_frame
from gpumdr.readers.text import Row, open_bytes, open_text, read_lines, require_file

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
_BIM_COLUMNS = {6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"], 5: ["CHROM", "ID", "POS", "ALT", "REF"]}


def _count_lines(path: Path, limit: int) -> int:
    """Stops soon after the limit, so that a file past it is refused without being parsed."""
    count = 0
    with open_bytes(require_file(path)) as file:
        while count <= limit and (block := file.read(2**22)):
            count += block.count(b"\n")
    return count


def _fields(path: Path) -> Iterator[Row]:
    return ((number, line.split()) for number, line in read_lines(path) if not line.startswith("##"))


def _checked(rows: Iterator[Row], path: Path, names: Sequence[str], exact: bool = True) -> Iterator[Row]:
    for number, fields in rows:
        if len(fields) < len(names) or (exact and len(fields) > len(names)):
            raise InputError(
                f"{path} line {number} has {len(fields)} fields, but should have {len(names)}: "
                f"{' '.join(names)}, between tabs or spaces. No field may be empty or hold a space, and only a "
                "header that starts with #FID, #IID or #CHROM may come before them."
            )
        yield number, fields


def _first(rows: Iterator[Row], path: Path) -> Row:
    for number, fields in rows:
        # R adds them unless it is told not to, and "X" would pass for an autosome.
        if any(len(field) > 2 and field[0] == field[-1] == '"' for field in fields):
            raise InputError(f"{path} line {number} has quotes, which PLINK's files do not take. Write it without.")
        return number, fields
    raise InputError(f"{path} is empty.")


def pedigree(origin: str, columns: dict[str, NDArray]) -> tuple[Samples, dict[str, NDArray]]:
    """The samples, and those pedigree columns that options may name, from columns with PLINK's names."""
    words = {name: as_words(columns[name]) for name in _FAM_COLUMNS if name in columns}
    samples = Samples.of(origin, *(words.get(name) for name in ("IID", "FID", "PAT", "MAT", "SEX")))  # type: ignore[arg-type]
    return samples, {"FID": samples.fid, "SEX": np.where(samples.sex > 0, samples.sex, np.nan)}


def read_samples(path: Path, ledger: Ledger) -> tuple[Samples, Sheet]:
    """A .fam, or a .psam, which has a header."""
    limits.check_size(path, n_samples=_count_lines(path, limits.MAX_SAMPLES + 1) - 1)
    rows = _fields(path)
    number, fields = _first(rows, path)
    # Taken for a sample, a header would move every other to its neighbour's genotypes.
    titles = [field.lstrip("#") for field in fields]
    if has_header := titles[0].upper() in ("FID", "IID"):
        names = [name.upper() if name.upper() in ("IID", *PEDIGREE_COLUMNS) else name for name in titles]
    else:
        names = _FAM_COLUMNS + [f"PHENO{k}" for k in range(1, max(1, len(fields) - 5) + 1)]
        rows = chain([(number, fields)], rows)
    lines, values = gather(_checked(rows, path, names), range(len(names)))
    if "IID" not in names or not len(lines):
        raise InputError(f"{path} needs an IID column and at least one sample.")
    limits.check_size(path, n_samples=len(lines))
    ledger.add_file(path)
    columns = dict(zip(names, values, strict=True))
    samples, data = pedigree(str(path), columns)
    traits = {name: column for name, column in columns.items() if name not in ("IID", *PEDIGREE_COLUMNS)}
    data |= traits
    default = None if has_header else "PHENO1"
    return samples, Sheet(str(path), list(data), data, lines, layout="pedigree", trait_name=default)


def read_variants(path: Path, ledger: Ledger) -> pd.DataFrame:
    """A .bim, or a .pvar, which has a header."""
    number, fields = _first(_fields(path), path)
    has_header = fields[0].upper() == "#CHROM"
    skipped = number - 1 + has_header
    limits.check_size(path, n_snps=_count_lines(path, limits.MAX_SNPS + skipped) - skipped)
    names = (
        [name.upper().lstrip("#") for name in fields] if has_header else _BIM_COLUMNS.get(len(fields), _BIM_COLUMNS[6])
    )
    needed = ["ID", "CHROM", "POS", "ALT", "REF"]
    if not set(needed) <= set(names):
        raise InputError(f"{path} line {number} must name the columns {', '.join(needed)}.")
    names = names[: max(map(names.index, needed)) + 1]
    try:
        with open_text(path) as file:
            frame = pd.read_csv(
                file,
                sep=r"\s+",
                header=None,
                skiprows=skipped,
                usecols=range(len(names)) if has_header else None,
                dtype={index: float if name == "POS" else object for index, name in enumerate(names)},
                keep_default_na=False,
                na_values={names.index("POS"): ["NA", "."]},
                quoting=csv.QUOTE_NONE,
            ).set_axis(names, axis=1)
        frame["POS"] = frame["POS"].fillna(0)
        complete = (frame[names[-1]].to_numpy() != "").all() and (frame["POS"].abs() < 2**53).all()
    except ValueError:
        complete = False
    if not complete:
        raise _bad_variant(path, names, has_header)
    ledger.add_file(path)
    return snp_frame(*(frame[name].astype(np.int64) if name == "POS" else frame[name] for name in needed))


def _bad_variant(path: Path, names: list[str], has_header: bool) -> InputError:
    """pandas reads fast but does not say where it failed, so look again line by line."""
    for number, fields in _checked(islice(_fields(path), has_header, None), path, names, not has_header):
        if not (position := fields[names.index("POS")]).removeprefix("-").isdigit() and position not in ("NA", "."):
            return InputError(f"{path} line {number}: the position {position!r} must be a whole number.")
    return InputError(f"{path} needs at least one variant, with the columns {' '.join(names)}.")


@dataclass(frozen=True, eq=False)
class Calls:
    """A .bed or .pgen file."""

    path: Path
    n_samples: int
    n_snps: int
    allele_offsets: NDArray | None = None

    def __post_init__(self) -> None:
        # Reading the last variant finds a wrong header or a cut file before any long work.
        list(self.hard(np.array([self.n_snps - 1]), np.array([0])))

    @contextmanager
    def _reader(self, samples: Indices) -> Iterator[pgenlib.PgenReader]:
        sizes, subset = (self.n_samples, self.n_snps), samples.astype(np.uint32)
        try:
            with pgenlib.PgenReader(os.fsencode(self.path), *sizes, subset, self.allele_offsets) as reader:
                yield reader
        except RuntimeError as error:
            reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            raise InputError(
                f"Cannot read {self.path} as {sizes[0]:,} samples and {sizes[1]:,} variants: {str(reason).strip()} "
                "The file is damaged, or belongs to other sample and variant lists. Copy all three again."
            ) from None

    def hard(self, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Doses]]:
        with self._reader(samples) as reader:
            for chunk in chunks(snps, len(samples)):
                calls = np.empty((len(chunk), len(samples)), np.int8)
                reader.read_list(chunk.astype(np.uint32), calls)
                # pgenlib's missing call is -9, whose two low bits are both set.
                calls &= MISSING
                yield chunk, calls.view(np.uint8)

    def dosages(self, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Dosages]]:
        with self._reader(samples) as reader:
            for chunk in chunks(snps, len(samples)):
                values = np.empty((len(chunk), len(samples)), np.float32)
                reader.read_dosages_list(chunk.astype(np.uint32), values)
                values[values < 0] = np.nan
                yield chunk, values
