"""Which reader a file needs. Each gives a `Source`."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Any

from gpumdr.errors import InputError
from gpumdr.options.study import StudyOptions
from gpumdr.readers import arrays, bed, bgen, joined, pgen, table, trio_tables, vcf
from gpumdr.readers.ledger import Ledger
from gpumdr.readers.source import Source
from gpumdr.readers.text import WORKBOOKS, require_file

_TABLES = (".txt", ".tsv", ".csv", ".raw", ".traw", ".hmp", ".rtab", ".xlsx")
_PLINK_SETS = {"bed": (".bed", ".bim", ".fam"), "pgen": (".pgen", ".pvar", ".psam", ".pvar.zst")}
_CONVERSIONS = {
    (".ped", ".map"): "plink --file {0} --make-bed --out {0}",
    (".tped", ".tfam"): "plink --tfile {0} --make-bed --out {0}",
    (".lgen",): "plink --lfile {0} --make-bed --out {0}",
    (".gen",): "plink2 --data {0} ref-first --make-pgen --out {0}",
    (".haps",): "plink2 --haps {0}.haps --sample {0}.sample --make-pgen --out {0}",
}
_FORMAT_OPTIONS = {
    "keep_filtered": ("vcf", "a VCF"),
    "hard_calls": ("pgen vcf", "a .pgen or VCF"),
    "sample": ("bgen", "a BGEN file"),
    "marker_rows": ("table", "a text table"),
    "missing_genotype": ("table array", "a table"),
}


def as_input(given: Any) -> Any:
    """A path as a `Path`, several as a tuple of them, and data as it is."""
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    if isinstance(given, list | tuple) and given and all(isinstance(each, str | os.PathLike) for each in given):
        paths = tuple(map(as_input, given))
        return paths if len(paths) > 1 else paths[0]
    return given


def input_paths(given: Any) -> tuple[Path, ...]:
    """The files that an input or option names. Data from Python has none."""
    paths = given if isinstance(given := as_input(given), tuple) else (given,)
    return paths if all(isinstance(path, Path) for path in paths) else ()


def _identify(path: Path) -> tuple[str, Path]:
    """The format, and the file or prefix."""
    # As a prefix, it may itself look like a file name: `study.txt` beside `study.txt.bed`.
    for kind in () if path.is_file() else _PLINK_SETS:
        if os.path.exists(f"{path}.{kind}"):
            return kind, path
    for kind, members in _PLINK_SETS.items():
        for suffix in members:
            if path.name.endswith(suffix) and path.name != suffix:
                return kind, path.with_name(path.name.removesuffix(suffix))
    name = re.sub(r"\.(b?gz|zst)$", "", path.name.lower())
    for kind, suffixes in (("vcf", (".vcf", ".bcf")), ("bgen", (".bgen",)), ("table", (*_TABLES, *WORKBOOKS))):
        if name.endswith(suffixes):
            return kind, require_file(path)
    for members, command in _CONVERSIONS.items():
        prefix = path.with_suffix("") if path.suffix in members else path
        if os.path.exists(file := f"{prefix}{members[0]}"):
            raise InputError(f"{file} must be converted first. Run `{command.format(shlex.quote(str(prefix)))}`.")
    problem = "is not in a known format" if path.exists() else f"does not exist, nor does {path}.bed or .pgen"
    raise InputError(
        f"{path} {problem}. The input is a PLINK prefix; a .bed, .pgen, .bgen, .vcf, .vcf.gz or .bcf file; or a "
        f"table ({', '.join(_TABLES)}; gzipped or not). If PLINK wrote it, write it again with `plink --make-bed`."
    )


def _read(kind: str, path: Path, options: StudyOptions, ledger: Ledger) -> Source:
    if kind == "bed":
        return bed.read(str(path), ledger)
    if kind == "pgen":
        return pgen.read(str(path), options.hard_calls, ledger)
    return {"vcf": vcf.read, "bgen": bgen.read, "table": table.read}[kind](path, options, ledger)


def open_source(given: Any, options: StudyOptions, ledger: Ledger) -> Source:
    # A pattern such as chr* names each PLINK set three times.
    files = list({(kind, path.absolute()): (kind, path) for kind, path in map(_identify, input_paths(given))}.values())
    kinds = {kind for kind, _ in files} or {"array"}
    for name, (served, noun) in _FORMAT_OPTIONS.items():
        if getattr(options, name) and kinds.isdisjoint(served.split()):
            raise InputError(f"--{name.replace('_', '-')} is for {noun}, which this input is not. Drop it.")
    if not files:
        return arrays.read(given, options, ledger)
    if options.trios and kinds == {"table"} and trio_tables.are_trio_tables(paths := [path for _, path in files]):
        return trio_tables.read(paths, options, ledger)
    sources = [_read(kind, path, options, ledger) for kind, path in files]
    return joined.join(sources) if len(sources) > 1 else sources[0]
