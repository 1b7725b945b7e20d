"""The reports of a replication and of a meta-analysis."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from gpumdr.confirm.meta_analysis import VERDICTS
from gpumdr.reporting import meta_prose
from gpumdr.reporting.figures.forest import Z, draw_cohorts, draw_effects
from gpumdr.reporting.folders import without_folders
from gpumdr.reporting.loci import rows_of
from gpumdr.reporting.page import Gallery, render
from gpumdr.reporting.scan_page import MOST_FINDINGS_CHARTED, MOST_ROWS

IN_OVERVIEW = 25
"""Rows of the first forest plot."""


def replication_page(models: pd.DataFrame, summary: dict[str, Any], gallery: Gallery, n_charts: int | None) -> str:
    summary, models = without_folders(summary), models.sort_values("statistic", ascending=False, kind="stable")
    drawn = models[models["verdict"] != "untested"].head(IN_OVERVIEW if n_charts is None else n_charts)
    effects, measure = drawn[["effect", "effect_low", "effect_high"]].to_numpy(float).T, summary["effect_measure"]
    return render(
        "replication.html",
        summary=summary,
        rows=rows_of(models.head(MOST_ROWS)),
        forest=len(drawn)
        and gallery.add("forest", draw_effects, drawn, effects, measure.capitalize(), "ratio" in measure),
    )


def meta_page(models: pd.DataFrame, summary: dict[str, Any], gallery: Gallery, n_charts: int | None) -> str:
    summary = without_folders(summary)
    # Without their folders, two cohorts may have one name.
    uses = Counter(cohort["name"] for cohort in summary["cohorts"])
    cohorts = [
        cohort | {"name": f"{cohort['name']} ({number})"} if uses[cohort["name"]] > 1 else cohort
        for number, cohort in enumerate(summary["cohorts"], 1)
    ]
    summary, names = summary | {"cohorts": cohorts}, [cohort["name"] for cohort in cohorts]
    models = models.iloc[models["verdict"].map(VERDICTS.index).argsort(stable=True)]
    combined, label = models[models["verdict"] != "incomplete"], f"Dose × dose term: {summary['beta_measure']}"
    if n_charts is None:
        n_charts = int(np.clip(summary["verdicts"]["significant"], 4, MOST_FINDINGS_CHARTED))
    drawn = combined.head(IN_OVERVIEW)
    effects = drawn["beta"].to_numpy(float) + np.outer([0, -Z, Z], drawn["se"])
    return render(
        "meta.html",
        summary=summary,
        answer=meta_prose.answer(summary),
        cautions=meta_prose.cautions(summary),
        rows=rows_of(models.head(MOST_ROWS)),
        forest=len(drawn) and gallery.add("forest", draw_effects, drawn, effects, label, False),
        charts=[
            (pair, gallery.add(f"cohorts-rank{pair['rank']}", draw_cohorts, pair, names, label))
            for pair in rows_of(combined.head(n_charts))
        ],
    )
