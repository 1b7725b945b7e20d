"""Write and read the three output files."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.atomic import replacing
from gpumdr.errors import InputError
from gpumdr.results.tables import FORMAT_VERSION, ResultTables
from gpumdr.results.tsv import unguard, write_tsv

SUFFIXES = (".tsv", ".cells.tsv", ".json")
"""The last is written last, and so marks a finished result."""

_NAME_COLUMN = re.compile(r"(snp|chr|allele|other_allele|genotype|gene)(\d)")
"""Users' own text, in which `NA` may be a name."""
_NUMBER_COLUMN = re.compile(r"rank|order|n|beta|se|p_adjusted|residual|(pos|dose|maf)\d")
"""Those that later commands compute with."""
_AS_WRITTEN = "Use the files as the scan wrote them."
_EXTRA_NAME_COLUMN = re.compile(r"(snp|chr|gene|fid|iid|trait)\d?")


def output_paths(prefix: str | Path, suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    return [Path(f"{prefix}{suffix}") for suffix in suffixes]


def check_destination(
    prefix: str | Path, force: bool, inputs: Iterable[str | Path] = (), suffixes: Sequence[str] = SUFFIXES
) -> None:
    """Refuse, before any long work, a prefix that cannot be written or whose files must not be replaced."""
    folder = Path(prefix).parent
    if Path(prefix).name in ("", ".."):
        raise InputError(f"--out {prefix} is a folder. Add a name for the files, as in {prefix}/result.")
    if not folder.is_dir():
        raise InputError(f"The folder {folder} of --out {prefix} does not exist. Create it first.")
    try:
        tempfile.NamedTemporaryFile(dir=folder, prefix=f".{Path(prefix).name}.check.").close()
    except OSError as error:
        raise InputError(f"Cannot write {prefix}: {error.strerror}. Choose another --out.") from None
    existing = [target for target in output_paths(prefix, suffixes) if target.exists()]
    sources = [path for source in inputs if os.path.exists(path := os.path.expanduser(source))]
    for target in existing:
        if any(target.samefile(source) for source in sources):
            raise InputError(f"--out {prefix} would overwrite the input {target}. Choose another --out.")
        if target.is_dir():
            raise InputError(f"--out {prefix} would write {target}, which is a folder. Choose another --out.")
    if existing and not force:
        raise InputError(f"{existing[0]} already exists. Choose another --out, or add --force to replace it.")


def save(result: ResultTables, prefix: str | Path) -> None:
    frames = [*result.extras.values(), result.models, result.cells]
    with replacing(*output_paths(prefix, [*map(extra_suffix, result.extras), *SUFFIXES])) as (*drafts, summary):
        for frame, draft in zip(frames, drafts, strict=True):
            write_tsv(frame, draft)
        summary.write_text(json.dumps(result.summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def extra_suffix(name: str) -> str:
    return f".{name}.tsv"


def load(prefix: str | Path) -> ResultTables:
    """Read a result by its prefix, or by the name of one of its files."""
    prefix = result_prefix(prefix)
    *tables, summary_file = output_paths(prefix)
    summary = _read_summary(summary_file)
    models, cells = _read_table(tables[0], summary, "model"), _read_table(tables[1], summary, "n")
    expected = {int(order): facts["models"] for order, facts in summary["orders"].items()}
    sizes = sum(expected.values()), int(models["model"].map(len).sum())
    for file, table, size, other in zip(tables, (models, cells), sizes, (summary_file, tables[0]), strict=True):
        if len(table) != size:
            raise InputError(f"{file} has {len(table):,} rows, but {other} expects {size:,}. {_AS_WRITTEN}")
    # A spreadsheet may have sorted the models, which later commands pair with their cells by order.
    keys = [name for name in ("order", "rank") if name in models and name in cells]
    models = models.sort_values(keys, ignore_index=True)
    if not np.array_equal(models[keys].to_numpy().repeat(models["model"].map(len), axis=0), cells[keys]):
        raise InputError(f"The ranks in {tables[1]} do not follow those in {tables[0]}. {_AS_WRITTEN}")
    extras = {name: Path(f"{prefix}{extra_suffix(name)}") for name in summary.get("extra_tables", ())}
    return ResultTables(models, cells, summary, {name: read_extra(file) for name, file in extras.items()})


def read_extra(file: Path) -> pd.DataFrame:
    try:
        header = pd.read_csv(file, sep="\t", nrows=0).columns
        names = [name for name in header if _EXTRA_NAME_COLUMN.fullmatch(name)]
        missing = {name: ["NA"] for name in header if name not in names}
        table = pd.read_csv(file, sep="\t", dtype=dict.fromkeys(names, "str"), keep_default_na=False, na_values=missing)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}. {_AS_WRITTEN}") from None
    return table.assign(**{name: _unguarded(table[name]) for name in names})


def result_prefix(name: str | Path) -> str:
    name = str(Path(name).expanduser())
    return name if Path(f"{name}.json").exists() else re.sub(r"(\.cells\.tsv|\.tsv|\.json)$", "", name)


def _read_summary(file: Path) -> dict[str, Any]:
    try:
        summary = json.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}. Give the --out prefix of a finished scan.") from None
    version = summary.get("format_version") if isinstance(summary, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {version}, and this gpumdr reads up to {FORMAT_VERSION}. Upgrade gpumdr."
        )
    if not isinstance(version, int) or "orders" not in summary:
        raise InputError(f"{file} is not the summary of a scan. Give the --out prefix of a finished scan.")
    return summary


def _read_table(file: Path, summary: dict[str, Any], needed: str) -> pd.DataFrame:
    try:
        header = pd.read_csv(file, sep="\t", nrows=0).columns
        if absent_columns := [name for name in ("rank", "snp1", needed) if name not in header]:
            raise ValueError(f"its first line, split at tabs, has no column {absent_columns[0]!r}")
        names = {name: match for name in header if (match := _NAME_COLUMN.fullmatch(name))}
        dtypes = dict.fromkeys([*names, "verdict", "note"], "str") | {
            "statistic": "float64",
            "scale_dependent": "boolean",
        }
        missing = {name: ["NA"] for name in header if name not in names}
        table = pd.read_csv(file, sep="\t", dtype=dtypes, keep_default_na=False, na_values=missing, low_memory=False)
        for name in filter(_NUMBER_COLUMN.fullmatch, header):
            if len(table) and table[name].dtype.kind not in "iuf":
                raise ValueError(f"its column {name!r} holds more than plain numbers")
        for name, match in names.items():
            absent = table["order"] < int(match[2]) if "order" in table else False
            if match[1] == "gene":
                absent |= table[name] == "NA"
            elif match[1] not in ("snp", "chr"):
                absent |= table[f"snp{match[2]}"].isin(summary["factors"]) & (table[name] == "NA")
            table[name] = _unguarded(table[name].mask(absent) if absent is not False else table[name])
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {file}: {error}. {_AS_WRITTEN}") from None
    if "note" in table:
        table["note"] = _unguarded(table["note"])
    gapped = [name for name in header if re.fullmatch(r"(pos|dose)\d", name) and table[name].hasnans]
    return table.astype(dict.fromkeys(gapped, "Int64"))


def _unguarded(column: pd.Series) -> pd.Series:
    guarded = any(text.startswith("'") for text in column.dropna().unique())
    return column.map(unguard, na_action="ignore") if guarded else column
