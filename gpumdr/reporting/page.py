"""What every kind of report shares: its figures, and the templates' filters."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from gpumdr.atomic import replacing
from gpumdr.reporting.figures.style import Plot, styled
from gpumdr.reporting.loci import snp_ids, snp_locus
from gpumdr.words import counted, printable

SIGNATURE = '<meta name="generator" content="gpumdr">'


class Gallery:
    """Draws each figure once, for the page and for the files that were asked for."""

    def __init__(self, prefix: str | Path, formats: list[str]) -> None:
        self._folder, self._formats = Path(f"{prefix}.figures"), formats

    def add(self, stem: str, draw: Callable[..., Plot], *arguments: Any, **keywords: Any) -> Markup:
        with styled():
            figure = draw(*arguments, **keywords)
        for format_ in self._formats:
            self._folder.mkdir(exist_ok=True)
            with replacing(self._folder / f"{stem}.{format_}") as (draft,):
                figure.savefig(draft, format=format_)
        return _inline(figure)


def _inline(figure: Plot) -> Markup:
    """Matplotlib escapes the text in an SVG, so it can stand in the page as it is."""
    stream = io.StringIO()
    figure.savefig(stream, format="svg", dpi=200, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    # Groups are numbered afresh in each figure, and a page may not repeat an id.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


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


def _with_code(text: str) -> Markup:
    """Messages put commands in backquotes."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _as_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(template: str, **context: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpumdr.reporting"),
        autoescape=True,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "number": _number,
        "tenths": _tenths,
        "counted": counted,
        "locus": snp_locus,
        "ids": snp_ids,
        "with_code": _with_code,
    }
    return environment.get_template(template).render(signature=Markup(SIGNATURE), **context)
