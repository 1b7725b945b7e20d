"""`gpumdr.meta`."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pathlib import Path

from gpumdr.api.keywords import StrPath
from gpumdr.api.results import Result
from gpumdr.api.spelling import verb
from gpumdr.confirm.meta_analysis import MetaAnalysis, meta_analyse
from gpumdr.options.meta import MetaOptions
from gpumdr.reporting.meta_prose import cautions


@verb(MetaOptions)
def meta(
    results: Iterable[Result | str | Path] | Result | str | Path,
    *more: Result | str | Path,
    out: StrPath | None = None,
    alpha: float | None = None,
    tests: int | None = None,
    force: bool | None = None,
    config: StrPath | None = None,
) -> MetaAnalysis:
    """Combine the interaction effects of several cohorts, given as a list of results or of their prefixes.

    `tests` is the number of pairs to correct for, by default all that the cohorts' pairs could have been chosen
    from. With `out`, the files are written.
    """
    cohorts = [results] if isinstance(results, Result | str | Path) else list(results)
    options = MetaOptions.parse(config, out=out, alpha=alpha, tests=tests, force=force)
    combined = meta_analyse([*cohorts, *more], options)
    for caution in cautions(combined.summary):
        logging.getLogger("gpumdr").warning("%s", caution)
    return combined
