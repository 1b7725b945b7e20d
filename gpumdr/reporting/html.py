"""One self-contained page that explains a scan, several traits, a replication or a meta-analysis."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gpumdr.atomic import replacing
from gpumdr.confirm.meta_analysis import MetaAnalysis
from gpumdr.confirm.replication import Replication
from gpumdr.errors import InputError
from gpumdr.options import parsing
from gpumdr.reporting.follow_up_pages import meta_page, replication_page
from gpumdr.reporting.page import SIGNATURE, Gallery
from gpumdr.reporting.scan_page import scan_page
from gpumdr.reporting.traits_page import traits_page
from gpumdr.results.files import check_destination, load, result_prefix
from gpumdr.results.tables import FORMAT_VERSION, ResultTables
from gpumdr.results.traits import TraitTables, load_traits, trait_prefix, traits_prefix
from gpumdr.results.tsv import unguard
from gpumdr.words import printable

FIGURE_FORMATS = ("svg", "pdf", "png")
MOST_CHARTS = 100

Reportable = ResultTables | TraitTables | Replication | MetaAnalysis

_TEXT_COLUMN = re.compile(r"(snp|chr|gene|allele|other_allele)\d|direction|lacking|note")


def write_report(
    result: Reportable | str | Path,
    out: str | Path | None = None,
    *,
    figures: str | Iterable[str] = (),
    models: int | None = None,
    force: bool = False,
) -> Path:
    """The arguments are those of `gpumdr.report`."""
    formats = _formats(figures)
    if models is not None and not 0 <= models <= MOST_CHARTS:
        raise InputError(f"--models is {models}, but must be a whole number from 0 to {MOST_CHARTS}.")
    if not isinstance(result, Reportable):
        several = traits_prefix(result)
        source = several or result_prefix(result)
        out, result = out or source, load_traits(source) if several else _load(source)
    if out is None:
        raise InputError("A result in memory has no prefix. Name the page with out=.")
    prefix = str(Path(out).expanduser()).removesuffix(".html")
    parts = result.results if isinstance(result, TraitTables) else {}
    own_prefixes = {trait: trait_prefix(prefix, trait) for trait in parts}
    for each in (prefix, *map(str, own_prefixes.values())):
        # A report can always be made again, so only a page that something else wrote needs --force.
        check_destination(each, force or _is_report(Path(f"{each}.html")), suffixes=[".html"])

    pages = {}
    for trait, own in own_prefixes.items():
        logging.getLogger("gpumdr").info("Drawing the report of %s.", printable(trait))
        pages[trait] = _write(own, scan_page(parts[trait], Gallery(own, formats), models))
    gallery = Gallery(prefix, formats)
    if isinstance(result, TraitTables):
        return _write(prefix, traits_page(result, gallery, pages))
    if isinstance(result, ResultTables):
        return _write(prefix, scan_page(result, gallery, models))
    page_of = meta_page if isinstance(result, MetaAnalysis) else replication_page
    return _write(prefix, page_of(result.models, result.summary, gallery, models))


def _write(prefix: str | Path, text: str) -> Path:
    page = Path(f"{prefix}.html")
    with replacing(page) as (draft,):
        draft.write_text(text, encoding="utf-8")
    return page


def _load(prefix: str) -> Reportable:
    """Whatever is not plainly a follow-up goes to the reader of scans, which explains what is wrong with it."""
    try:
        summary = json.loads(Path(f"{prefix}.json").read_text(encoding="utf-8"))
        is_follow_up = summary["format_version"] <= FORMAT_VERSION and ("cohorts" in summary or "discovery" in summary)
    except (OSError, ValueError, KeyError, TypeError):
        is_follow_up = False
    if not is_follow_up:
        return load(prefix)
    return (MetaAnalysis if "cohorts" in summary else Replication)(_read_table(Path(f"{prefix}.tsv"), summary), summary)


def _read_table(file: Path, summary: dict[str, Any]) -> pd.DataFrame:
    try:
        header = pd.read_csv(file, sep="\t", nrows=0).columns
        texts = list(filter(_TEXT_COLUMN.fullmatch, header))
        # A SNP may be named NA. Only a model of lower order lacks one.
        missing = {name: ["NA"] for name in header if not name.startswith("snp")}
        table = pd.read_csv(file, sep="\t", dtype=dict.fromkeys(texts, "str"), keep_default_na=False, na_values=missing)
        complete = len(table) == sum(summary["verdicts"].values()) and "verdict" in table
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}. Use the files as gpumdr wrote them.") from None
    if not complete:
        raise InputError(f"{file} is not the table that its .json describes. Use the files as gpumdr wrote them.")
    for name in texts:
        absent = table["order"] < int(name[-1]) if "order" in table and name.startswith("snp") else None
        table[name] = (table[name] if absent is None else table[name].mask(absent)).map(unguard, na_action="ignore")
    return table


def _formats(figures: str | Iterable[str]) -> list[str]:
    formats = [name.lower() for name in parsing.names.convert(figures)]
    for name in formats:
        if name not in FIGURE_FORMATS:
            raise InputError(f"--figures holds {name!r}. Choose among {', '.join(FIGURE_FORMATS)}.")
    return formats


def _is_report(page: Path) -> bool:
    if not page.is_file():
        return False
    with page.open("rb") as file:
        return SIGNATURE.encode() in file.read(1000)
