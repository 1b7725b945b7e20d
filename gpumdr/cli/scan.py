"""`gpumdr scan` and `gpumdr merge`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpumdr.cli.common import stdout, with_options
from gpumdr.cli.progress import ProgressDisplay
from gpumdr.cli.summary import print_estimate, print_result
from gpumdr.cli.traits import print_traits
from gpumdr.errors import InputError
from gpumdr.options.scan import ScanOptions

_INPUT = (
    "A PLINK prefix; a .bed, .pgen, .bgen, .vcf(.gz) or .bcf file; or a table. "
    "Several files with the same samples are one study."
)


@with_options(ScanOptions)
def scan(
    inputs: Annotated[list[Path], typer.Argument(help=_INPUT, metavar="INPUT...", show_default=False)],
    config: Annotated[Path | None, typer.Option(help="TOML file of these options.", metavar="PATH")] = None,
    **given: Any,
) -> None:
    """Test every pair or triple of SNPs against a trait. After an interruption, the same command resumes."""
    options = ScanOptions.parse(config, **given)
    if options.out is None and not options.dry_run:
        raise InputError("Say where to write the result, with --out PREFIX.")
    from gpumdr.engine.estimate import Estimate
    from gpumdr.pipeline.scan import scan

    with ProgressDisplay() as progress:
        outcome = scan(inputs if len(inputs) > 1 else inputs[0], options, progress)
    if isinstance(outcome, Estimate):
        print_estimate(outcome)
    elif isinstance(outcome, Path):
        stdout.print(f"Wrote {outcome}. Once all shards have finished, join them with `gpumdr merge`.", soft_wrap=True)
    elif options.out:
        _print(outcome, options.out)


def merge(
    prefixes: Annotated[list[Path], typer.Argument(help="The shards' --out prefixes.", metavar="PREFIX...")],
    out: Annotated[str, typer.Option(help="Prefix of the output files.", metavar="PREFIX")],
    force: Annotated[bool, typer.Option("--force", help="Replace a finished result at the prefix.")] = False,
) -> None:
    """Join the shards of one scan."""
    from gpumdr.pipeline.merge import merge

    _print(merge(prefixes, out, force), Path(out))


def _print(outcome: Any, out: Path) -> None:
    from gpumdr.results.traits import TraitTables

    if isinstance(outcome, TraitTables):
        print_traits(outcome, out)
    else:
        print_result(outcome, out)
