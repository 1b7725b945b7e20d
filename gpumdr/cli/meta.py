"""`gpumdr meta`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpumdr.cli.common import stderr, stdout, with_options
from gpumdr.errors import InputError
from gpumdr.options.meta import MetaOptions

SHOWN = 10
COLUMNS = ("rank", "snp1", "snp2", "beta", "se", "p_adjusted", "studies", "i2", "verdict")


@with_options(MetaOptions)
def meta(
    prefixes: Annotated[list[Path], typer.Argument(help="Each cohort's --out prefix.", metavar="PREFIX...")],
    config: Annotated[Path | None, typer.Option(help="TOML file of these options.", metavar="PATH")] = None,
    **given: Any,
) -> None:
    """Combine the interaction effects of several cohorts' scans."""
    options = MetaOptions.parse(config, **given)
    if (out := options.out) is None:
        raise InputError("Say where to write the meta-analysis, with --out PREFIX.")
    from gpumdr.confirm.meta_analysis import meta_analyse
    from gpumdr.reporting import meta_prose
    from gpumdr.words import printable

    result = meta_analyse(prefixes, options)
    best = result.models[result.models["verdict"] != "incomplete"].head(SHOWN)
    if len(best):
        table = Table(*COLUMNS, box=None, pad_edge=False)
        for row in best[list(COLUMNS)].itertuples(index=False):
            table.add_row(*(Text(f"{cell:.3g}" if isinstance(cell, float) else printable(str(cell))) for cell in row))
        # An id cut short by its column would read as another SNP's.
        Console(width=10_000).print(table)
    stdout.print(meta_prose.answer(result.summary), soft_wrap=True)
    for caution in meta_prose.cautions(result.summary):
        stderr.print(f"Caution: {printable(caution)}")
    stdout.print(f"Wrote {out}.tsv, {out}.pairs.txt and {out}.json.", soft_wrap=True)
