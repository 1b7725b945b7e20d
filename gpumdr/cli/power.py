"""`gpumdr power`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table

from gpumdr.cli.common import stdout, with_options
from gpumdr.options.power import ON_COMMAND_LINE, PowerOptions

_SHOWN = {
    "power_1": "power 1",
    "power_2": "power 2",
    "power_3": "power 3",
    "power_significant": "hit",
    "family_wise_error": "FWER",
    "false_discovery_rate": "FDR",
    "robustness_1": "DOR 1",
    "seconds": "seconds",
}


@with_options(PowerOptions, only=ON_COMMAND_LINE)
def power(
    config: Annotated[Path, typer.Option(help="TOML file of scenarios and methods.", metavar="PATH")],
    **options: Any,
) -> None:
    """Compare methods on replicate simulated studies: power, robustness, errors and time."""
    from gpumdr.simulation.power import run_power_study

    result = run_power_study(PowerOptions.parse(config, **options), config)
    for scenario, rows in result.table.groupby("scenario", sort=False):
        names = ["method", *(["noise"] if rows["noise"].nunique() > 1 else [])]
        numbers = [column for column in _SHOWN if column in rows and rows[column].notna().any()]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name in names:
            table.add_column(name, overflow="fold")
        for column in numbers:
            table.add_column(_SHOWN[column], justify="right")
        for _, row in rows.iterrows():
            table.add_row(*row[names], *(f"{value:.3f}".replace("nan", "NA") for value in row[numbers]))
        stdout.print(f"\n{scenario}", style="bold")
        stdout.print(table)
