"""`gpumdr simulate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpumdr.cli.common import stdout, with_options
from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions


@with_options(SimulateOptions)
def simulate(
    config: Annotated[Path | None, typer.Option(help="TOML file of these options.", metavar="PATH")] = None,
    **given: Any,
) -> None:
    """Write a study with planted models as PLINK files, with the answer in PREFIX.truth.tsv."""
    options = SimulateOptions.parse(config, **given)
    if options.out is None:
        raise InputError("Say where to write the study, with --out PREFIX.")
    from gpumdr.simulation.study import simulate_to_files

    truth = simulate_to_files(options, options.out)
    for (_, row), snps in zip(truth.iterrows(), truth.filter(like="snp").to_numpy(), strict=True):
        names = " x ".join(name for name in snps if isinstance(name, str))
        stdout.print(f"Planted {row['model']} on {names}, with heritability {row['heritability']:.3g}.")
