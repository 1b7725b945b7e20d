"""`gpumdr.Result`, `gpumdr.load` and `gpumdr.report`."""

from __future__ import annotations

import html
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gpumdr.api.spelling import verb
from gpumdr.results import files
from gpumdr.results.tables import ResultTables

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from gpumdr.reporting.html import Reportable

_ROWS_SHOWN = 10


class Result(ResultTables):
    """A scan's `models`, `cells` and `summary`. docs/output.md describes every column and key."""

    @classmethod
    def of(cls, tables: ResultTables) -> Result:
        return cls(**vars(tables))

    @property
    def gene_pairs(self) -> DataFrame | None:
        """The table of PREFIX.genes.tsv, if the scan had `genes`."""
        return self.extras["genes"] if "gene_pairs" in self.summary else None

    @verb()
    def plot(self, figure: str, *, rank: int | None = None, order: int | None = None) -> Figure:
        """Draw `permutations`, `qq`, `manhattan`, `map` or `network`, or one model's `interaction` or `cells`.

        That model is the one at `rank`, by default 1.
        """
        from gpumdr.reporting.figures import draw

        return draw(self, figure, rank=rank, order=order)

    def _headline(self) -> str:
        summary = self.summary
        return f"{len(self.models):,} {summary['method']['name']} models of {summary['combinations']:,} combinations"

    def __repr__(self) -> str:
        return f"<gpumdr.Result: {self._headline()}; see .models, .cells and .summary>"

    def _repr_html_(self) -> str:
        leading = [self.models_of(order).head(_ROWS_SHOWN).loc[:, :"n"] for order in self.orders]
        tables = [models.dropna(axis=1, how="all").to_html(index=False) for models in leading]
        return f"<p>{html.escape(self._headline())}. All are in <code>.models</code>.</p>" + "".join(tables)


@verb()
def load(prefix: str | Path) -> Result:
    """Read a result by its prefix, or by the name of one of its files."""
    return Result.of(files.load(prefix))


@verb()
def report(
    result: Reportable | str | Path,
    out: str | Path | None = None,
    *,
    figures: str | Iterable[str] = (),
    models: int | None = None,
    force: bool = False,
) -> Path:
    """Write the report of a scan, a replication or a meta-analysis, or of the files at a prefix. Return its path.

    `out` is the page's name or prefix. `figures` are formats in which to save each figure too, in the folder
    PREFIX.figures. `models` is the number of models that get plots of their own, for each order.
    """
    from gpumdr.reporting.html import write_report

    return write_report(result, out, figures=figures, models=models, force=force)
