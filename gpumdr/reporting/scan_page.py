"""The report of a scan. Confirmed findings come first, and what was set aside after them."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
from markupsafe import Markup

from gpumdr.reporting import prose
from gpumdr.reporting.cautions import cautions
from gpumdr.reporting.figures import OF_ONE_MODEL, OVERVIEWS, draw, why_not
from gpumdr.reporting.folders import without_folders
from gpumdr.reporting.loci import Row, confirmed, group_hits, network_links, rows_of
from gpumdr.reporting.methods_section import covariate_names, methods_paragraph
from gpumdr.reporting.page import Gallery, render
from gpumdr.results.tables import VERDICTS, ResultTables

MOST_ROWS = 1000
"""In each order's table."""
MOST_GROUPS = 100
MOST_FINDINGS_CHARTED = 25
"""Unless --models asks for more."""

_METHOD_COLUMNS = re.compile(
    r"(testing|validation)_.*|consistency|top_k_consistency|p_fixed|p_explicit|q_value|posterior"
)
"""What a reader judges a model by, among the columns that methods and corrections add."""


def scan_page(result: ResultTables, gallery: Gallery, n_charts: int | None) -> str:
    result = replace(result, summary=without_folders(result.summary))
    sections = [_section(result, order, n_charts, gallery) for order in result.orders]
    sections.sort(key=lambda section: (not section["findings"], not section["linked"], section["order"] == 1))
    first = sections[0]
    has_manhattan = first["rows"] and not why_not(result, "manhattan", first["order"])
    return render(
        "scan.html",
        summary=result.summary,
        headline=prose.headline(result),
        cautions=cautions(result),
        covariates=covariate_names(result),
        methods=methods_paragraph(result),
        sections=sections,
        gene_pairs=rows_of(result.extras["genes"].head(MOST_ROWS)) if "gene_pairs" in result.summary else [],
        manhattan=has_manhattan and gallery.add("manhattan", draw, result, "manhattan", order=first["order"]),
    )


def _section(result: ResultTables, order: int, n_charts: int | None, gallery: Gallery) -> dict[str, Any]:
    def svg(name: str, rank: int | None = None) -> Markup:
        stem = name + (f"-order{order}" if len(result.orders) > 1 else "") + (f"-rank{rank}" if rank else "")
        return gallery.add(stem, draw, result, name, rank=rank, order=order)

    models, groups = result.models_of(order), group_hits(result, order)
    findings, final = confirmed(groups), result.summary["final_model"]
    by_verdict = models.iloc[
        models["verdict"].map(VERDICTS.index, na_action="ignore").fillna(np.inf).argsort(stable=True)
    ]
    rows = rows_of(by_verdict.head(MOST_ROWS))
    final_rows = rows_of(models[models["rank"] == final["rank"]]) if final and final["order"] == order else []
    if n_charts is None:
        usual = max(2, (6 if order < 4 else 2) // len(result.orders))
        n_charts = max(usual, min(len(findings), MOST_FINDINGS_CHARTED if order < 4 else 5))
    # A second model of one finding tells less than the first of anything else.
    candidates = [*final_rows, *(group.best for group in groups), *(row for row in rows if not _repeats(row)), *rows]
    charted = list({row["rank"]: row for row in candidates}.values())[:n_charts]
    leading = {group.best["rank"] for group in findings} | {row["rank"] for row in final_rows}
    charts: list[Row] = [{"model": row, **{name: svg(name, row["rank"]) for name in OF_ONE_MODEL}} for row in charted]
    unwanted = {"manhattan"} if network_links(result, order) else {"manhattan", "network"}
    overviews = [name for name in OVERVIEWS if rows and name not in unwanted and not why_not(result, name, order)]
    shown = ("p_adjusted", "recheck", "r2", "note", "beta", "rule")
    return {
        "order": order,
        "noun": prose.noun(order),
        "facts": result.summary["orders"][str(order)],
        "answer": prose.answer(result, order),
        "threshold": result.for_order("threshold", order),
        "figures": {name: svg(name) for name in overviews},
        "findings": findings[:MOST_GROUPS],
        "n_findings": len(findings),
        "linked": groups[len(findings) :][:MOST_GROUPS],
        "n_linked": len(groups) - len(findings),
        "charted": [row["rank"] for row in charted],
        "leading_charts": [chart for chart in charts if chart["model"]["rank"] in leading],
        "other_charts": [chart for chart in charts if chart["model"]["rank"] not in leading],
        "final_rank": final_rows and final_rows[0]["rank"],
        "rows": rows,
        "extras": [name for name in models if _METHOD_COLUMNS.fullmatch(name) and models[name].notna().any()],
        "has": {name: name in models and models[name].notna().any() for name in shown},
    }


def _repeats(row: Row) -> bool:
    """Whether a group of hits stands for it."""
    return row["locus1"] is not None
