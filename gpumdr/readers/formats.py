"""One module for each kind of input. Each gives a `Source`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import arrays, bed, pgen, table, vcf
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Source
from gpumdr.readers.text import require_file

_TABLE_SUFFIXES = (".txt", ".tsv", ".csv", ".raw")
_PLINK_READERS = {".bed": bed.read, ".pgen": pgen.read}
_PLINK_SUFFIXES = {".bed": (".bed", ".bim", ".fam"), ".pgen": (".pgen", ".pvar", ".psam")}


def open_source(given: Any, options: StudyOptions, ledger: Ledger) -> Source:
    if not isinstance(given, str | os.PathLike):
        return arrays.read(given, options, ledger)
    path = Path(given).expanduser()
    if not path.is_file():
        # As a prefix, it may itself look like a file name: `study.txt` beside `study.txt.bed`.
        for suffix, read in _PLINK_READERS.items():
            if os.path.exists(f"{path}{suffix}"):
                return read(str(path), ledger)
    for suffix, members in _PLINK_SUFFIXES.items():
        if path.suffix in members:
            return _PLINK_READERS[suffix](str(path.with_suffix("")), ledger)
    name = path.name.lower().removesuffix(".gz")
    if name.endswith((".vcf", ".bcf", ".vcf.bgz")):
        return vcf.read(require_file(path), ledger)
    if name.endswith(_TABLE_SUFFIXES):
        return table.read(path, options, ledger)
    problem = "is not in a known format" if path.exists() else f"does not exist, nor does {path}.bed or .pgen"
    raise InputError(
        f"{path} {problem}. The input is a PLINK prefix, a .bed, .pgen, .vcf, .vcf.gz or .bcf file, or a "
        f"table ({', '.join(_TABLE_SUFFIXES)}; gzipped or not)."
    )
