"""What a finished scan of several traits prints."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from gpumdr.cli.common import stdout

if TYPE_CHECKING:
    from gpumdr.results.traits import TraitTables


def print_traits(traits: TraitTables, out: Path) -> None:
    table = traits.table
    shown = table.drop(columns=["kind", "snps", "significant", "significant_across_traits"]).dropna(axis=1, how="all")
    lines = ["", "The best model of each trait:", "", shown.to_string(index=False, float_format="{:.5g}".format), ""]
    if "p_adjusted" in shown:
        own, across = ((table[name] > 0).sum() for name in ("significant", "significant_across_traits"))
        lines.append(
            f"Traits with a significant model: {own} of {len(table)}, and {across} when corrected across traits."
        )
    lines.append(f"Wrote {out}.traits.tsv, and each trait's files as {out}.TRAIT.tsv and so on.")
    stdout.print("\n".join(lines), soft_wrap=True)
