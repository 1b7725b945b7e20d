"""`gpumdr report`."""

from pathlib import Path
from typing import Annotated

import typer

from gpumdr.cli.common import stdout


def report(
    prefix: Annotated[Path, typer.Argument(help="The --out of `scan`, `replicate` or `meta`.", show_default=False)],
    out: Annotated[Path | None, typer.Option(help="The page. Default: PREFIX.html.", metavar="PATH")] = None,
    figures: Annotated[
        str | None, typer.Option(help="Also save each figure as svg, pdf or png.", metavar="A,B")
    ] = None,
    models: Annotated[
        int | None, typer.Option(help="Models to plot, for each order. Default: every finding.", metavar="N")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a page that is not a report.")] = False,
) -> None:
    """Explain a result in one HTML page that works offline."""
    from gpumdr.reporting.html import write_report

    page = write_report(prefix, out, figures=figures or (), models=models, force=force)
    stdout.print(f"Wrote {page}", soft_wrap=True)
    if figures:
        stdout.print(f"Wrote the figures in {page.with_suffix('.figures')}", soft_wrap=True)
