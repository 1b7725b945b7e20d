"""One self-contained page that explains a result."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from gpumdr.atomic import replacing
from gpumdr.errors import InputError
from gpumdr.options import parsing
from gpumdr.reporting import prose
from gpumdr.reporting.figures import draw, overviews_of
from gpumdr.reporting.figures.style import Plot
from gpumdr.reporting.loci import Group, Row, group_hits, rows_of, snp_locus
from gpumdr.results.files import check_destination, load, result_prefix
from gpumdr.results.tables import ResultTables
from gpumdr.words import counted

FIGURE_FORMATS = ("svg", "pdf", "png")
MOST_CHARTS = 100
MOST_ROWS = 1000
"""In each order's table."""
MOST_GROUPS = 100

_SIGNATURE = '<meta name="generator" content="gpumdr">'
_METHOD_COLUMNS = re.compile(r"(testing|validation)_.*|consistency|top_k_consistency|p_fixed|p_explicit")
"""What a reader judges a model by, among the columns that methods and corrections add."""


def write_report(
    result: ResultTables | str | Path,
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
    if not isinstance(result, ResultTables):
        out, result = out or result_prefix(result), load(result)
    if out is None:
        raise InputError("A result in memory has no prefix. Name the page with out=.")
    prefix = str(Path(out).expanduser()).removesuffix(".html")
    page = Path(f"{prefix}.html")
    # A report can always be made again, so only a page that something else wrote needs --force.
    check_destination(prefix, force or _is_report(page), suffixes=[".html"])

    gallery = _Gallery(result, Path(f"{prefix}.figures"), formats)
    sections = [_section(result, order, models, gallery) for order in result.orders]
    sections.sort(key=lambda section: not section["groups"])
    text = _template().render(
        signature=Markup(_SIGNATURE),
        summary=result.summary,
        headline=prose.headline(result),
        cautions=prose.cautions(result),
        covariates=prose.covariate_names(result),
        methods=prose.methods_paragraph(result),
        sections=sections,
    )
    with replacing(page) as (draft,):
        draft.write_text(text, encoding="utf-8")
    return page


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
        return _SIGNATURE.encode() in file.read(1000)


class _Gallery:
    """Draws each figure once, for the page and for the files that were asked for."""

    def __init__(self, result: ResultTables, folder: Path, formats: list[str]) -> None:
        self._result, self._folder, self._formats = result, folder, formats

    def svg(self, name: str, order: int, rank: int | None = None) -> Markup:
        figure = draw(self._result, name, rank=rank, order=order)
        stem = name + (f"-order{order}" if len(self._result.orders) > 1 else "")
        stem += f"-rank{rank}" if rank else ""
        for format_ in self._formats:
            self._folder.mkdir(exist_ok=True)
            with replacing(self._folder / f"{stem}.{format_}") as (draft,):
                figure.savefig(draft, format=format_)
        return _inline(figure)


def _inline(figure: Plot) -> Markup:
    """Matplotlib escapes the text in an SVG, so it can stand in the page as it is."""
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    # Groups are numbered afresh in each figure, and a page may not repeat an id.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def _charted(groups: list[Group], rows: list[Row], count: int, final: dict[str, Any] | None) -> list[Row]:
    """The best model, one of each group of hits, and then the next best."""
    chosen = [row for row in rows if row["rank"] == 1 or (final and row["rank"] == final["rank"])]
    by_rank = {row["rank"]: row for row in [*chosen, *(group.best for group in groups), *rows]}
    return sorted(list(by_rank.values())[:count], key=lambda row: row["rank"])


def _section(result: ResultTables, order: int, n_charts: int | None, gallery: _Gallery) -> dict[str, Any]:
    models, groups = result.models_of(order), group_hits(result, order)
    rows, final = rows_of(models.head(MOST_ROWS)), result.summary["final_model"]
    final = final if final and final["order"] == order else None
    if n_charts is None:
        n_charts = max(2, (10 if order < 4 else 2) // len(result.orders))
    charted = _charted(groups, rows, n_charts, final)
    return {
        "order": order,
        "noun": prose.noun(order),
        "facts": result.summary["orders"][str(order)],
        "answer": prose.answer(result, order),
        "threshold": result.for_order("threshold", order),
        "figures": {name: gallery.svg(name, order) for name in overviews_of(order)} if rows else {},
        "groups": groups[:MOST_GROUPS],
        "n_groups": len(groups),
        "charts": {row["rank"]: (row, gallery.svg("cells", order, row["rank"])) for row in charted},
        "final_rank": final and final["rank"],
        "rows": rows,
        "extras": [name for name in models if _METHOD_COLUMNS.fullmatch(name) and models[name].notna().any()],
        "has": {name: models[name].notna().any() for name in ("p_adjusted", "recheck", "r2", "note")},
        "placed": bool((models["chr1"] != "0").any()),
    }


def _number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e9:
        text = f"{value:,.0f}"
    else:
        text = f"{value:#.{digits}g}".rstrip(".")
    return text.replace("-", "−", 1) if value < 0 else text


def _tenths(value: float | None) -> str:
    return f"{value:.1f}" if value is not None and value < 1000 else _number(value)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpumdr.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "number": _number,
        "tenths": _tenths,
        "counted": counted,
        "locus": snp_locus,
    }
    return environment.get_template("report.html")
