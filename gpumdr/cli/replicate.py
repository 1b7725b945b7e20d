"""`gpumdr replicate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from gpumdr.cli.common import stderr, stdout, with_options
from gpumdr.errors import InputError
from gpumdr.options.replication import ReplicateOptions

SHOWN = 20
ALIGNMENTS = {
    "swapped": "SNPs with their alleles in the other order",
    "flipped": "SNPs on the other strand",
    "flipped_swapped": "SNPs on the other strand and in the other order",
    "ambiguous": "Strand-ambiguous or unnamed alleles, taken as written",
    "reversed": "Not tested: strand-ambiguous or unnamed alleles whose frequencies look reversed",
    "absent": "Not tested: absent, without variation, filtered out, or on X or Y without --chr",
    "mismatched": "Not tested: other alleles than in the scan",
    "repeated": "Not tested: names that several SNPs share",
}


@with_options(ReplicateOptions)
def replicate(
    prefix: Annotated[str, typer.Argument(help="The --out prefix of a finished scan.", metavar="PREFIX")],
    source: Annotated[list[str], typer.Argument(help="The second study, as for `scan`.", metavar="INPUT...")],
    config: Annotated[Path | None, typer.Option(help="TOML file of these options.", metavar="PATH")] = None,
    **given: Any,
) -> None:
    """Test a result's models in a second study, with their cell labels frozen."""
    options = ReplicateOptions.parse(config, **given)
    if (out := options.out) is None:
        raise InputError("Say where to write the replication, with --out PREFIX.")
    from gpumdr.confirm.replication import replicate

    replication = replicate(prefix, source, options)
    models, summary = replication.models, replication.summary
    for status, words in ALIGNMENTS.items():
        if names := summary["alignment"].get(status):
            stderr.print(f"{words} ({len(names):,}): {', '.join(names[:5])}{', ...' * (len(names) > 5)}")
    if models.empty:
        stdout.print(f"No model of {prefix} was significant or linked. Add --top N to test its best N anyway.")
    else:
        _print_models(models, summary)
    stderr.print(f"Wrote {out}.tsv and {out}.json.")


def _print_models(models: Any, summary: dict[str, Any]) -> None:
    table = Table("rank", "SNPs", "z", "p_adjusted", "verdict", box=None)
    table.columns[1].overflow = "fold"
    for model in models.sort_values("p_adjusted", kind="stable").head(SHOWN).to_dict("records"):
        names = [value for name, value in model.items() if name.startswith("snp") and isinstance(value, str)]
        tested = model["verdict"] != "untested"
        numbers = (f"{model['statistic']:.2f}", f"{model['p_adjusted']:.2g}") if tested else ("NA", "NA")
        table.add_row(str(model["rank"]), " x ".join(names), *numbers, model["verdict"])
    stdout.print(table)
    passed, failed, untested = summary["verdicts"].values()
    stdout.print(
        f"{passed:,} of {passed + failed:,} tested models replicate in {summary['samples']:,} samples, at a "
        f"family-wise level of {summary['alpha']:g}." + f" {untested:,} could not be tested." * bool(untested)
    )
    stdout.print(f"Null hypothesis: {summary['null_hypothesis']}.")
