"""The page that sums up several traits, and links to each one's own report."""

from __future__ import annotations

from pathlib import Path

from gpumdr.reporting.cautions import serious_cautions
from gpumdr.reporting.figures import draw
from gpumdr.reporting.figures.traits import draw_traits
from gpumdr.reporting.folders import without_folders
from gpumdr.reporting.loci import confirmed, group_hits, rows_of
from gpumdr.reporting.page import Gallery, render
from gpumdr.results.tables import ResultTables
from gpumdr.results.traits import TraitTables

FINDINGS_EACH = 5


def traits_page(traits: TraitTables, gallery: Gallery, pages: dict[str, Path]) -> str:
    table = traits.table.sort_values("p_adjusted", kind="stable")
    rows, summary = rows_of(table), next(iter(traits.results.values())).summary
    for row in rows:
        result, page = traits.results[row["trait"]], pages[row["trait"]]
        findings = [group for order in result.orders for group in confirmed(group_hits(result, order))]
        row |= {
            "page": page.name,
            # A trait whose best model is of a lower order has NA for the other SNPs.
            "best": [row[f"snp{place + 1}"] for place in range(_order_of_best(result, row))],
            "findings": findings[:FINDINGS_EACH],
            "n_findings": len(findings),
            "cautions": serious_cautions(ResultTables(result.models, result.cells, without_folders(result.summary))),
        }
        if findings:
            which = {"rank": findings[0].best["rank"], "order": len(findings[0].loci)}
            row["chart"] = gallery.add(f"interaction-{page.stem}", draw, result, "interaction", **which)
    tested = table["p_adjusted"].notna().any()
    overview = tested and gallery.add("traits", draw_traits, table, summary["alpha"])
    return render("traits.html", summary=summary, rows=rows, tested=tested, overview=overview)


def _order_of_best(result: ResultTables, row: dict) -> int:
    return max(order for order in result.orders if order == min(result.orders) or row[f"snp{order}"] != "NA")
