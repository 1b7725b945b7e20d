"""What a finished scan or a dry run prints."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpumdr.cli.common import stdout
from gpumdr.cli.progress import duration
from gpumdr.words import counted, printable

if TYPE_CHECKING:
    from gpumdr.engine.estimate import Estimate
    from gpumdr.results.tables import ResultTables

_UNWRAPPED = Console(width=10_000)
_ROWS = 10
_VERDICT_STYLES = {"significant": "bold green", "linked": "yellow", "unconfirmed": "yellow"}
_VALIDATION_COLUMNS = ("testing_accuracy", "consistency")


def _line(text: str) -> None:
    stdout.print(text, soft_wrap=True)


def _top_models(result: ResultTables, order: int, extras: tuple[str, ...]) -> Table:
    import pandas as pd

    models = result.models_of(order)
    # Artefacts may outrank a true hit, and must not push it off the screen.
    models = models.sort_values(
        "verdict", key=lambda verdicts: ~verdicts.isin(["significant", "linked"]), kind="stable"
    )
    models = models.head(_ROWS)
    snps = [f"snp{place + 1}" for place in range(order)]
    tested = ["q_value" if "q_value" in models else "p_adjusted", "verdict"] if result.summary["permutations"] else []
    shown = ["rank", *snps, "statistic", *tested, *(name for name in extras if name in models)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in shown:
        table.add_column(name, justify="left" if name in (*snps, "verdict") else "right")
    for row in models[shown].itertuples(index=False):
        texts = [f"{value:.5g}" if isinstance(value, float) else str(value) for value in row]
        texts = ["" if pd.isna(value) else text for value, text in zip(row, texts, strict=True)]
        styles = [
            _VERDICT_STYLES.get(text, "") if name == "verdict" else "" for name, text in zip(shown, texts, strict=True)
        ]
        table.add_row(*map(Text, map(printable, texts), styles))
    return table


def _null_model(model: dict[str, Any]) -> str:
    parts = [counted(len(model["terms"]), "fixed term") if model["terms"] else "no covariates"]
    if model["heritability"] is not None:
        parts.append(f"a polygenic effect of heritability {model['heritability']:.2f}")
    return ", ".join(parts + [f"{model['transform']} residuals"] * (model["transform"] != "none"))


def print_result(result: ResultTables, out: Path) -> None:
    from gpumdr.reporting.cautions import serious_cautions

    summary = result.summary
    for order in result.orders:
        facts, threshold = summary["orders"][str(order)], result.for_order("threshold", order)
        _line(f"\n{summary['method']['title']}, order {order}: {facts['combinations']:,} combinations tested.")
        _line(f"Null hypothesis: {facts['null_hypothesis']}.\n")
        table = _top_models(result, order, _VALIDATION_COLUMNS)
        if stdout.is_terminal and _UNWRAPPED.measure(table).maximum > stdout.width:
            table = _top_models(result, order, ())
        # An id cut short by its column would read as another SNP's.
        _UNWRAPPED.print(table)
        if threshold is not None:
            counts = [f"{n:,} {name}" for name, n in facts["verdicts"].items() if n and name != "not_significant"]
            found = ", ".join(counts) or "no model passes"
            found += f"; {counted(facts['findings'], 'distinct finding')}" if facts.get("findings") else ""
            error = "false discovery rate" if summary["correction"] == "fdr" else "family-wise error"
            _line(f"\nThreshold for a {error} of {summary['alpha']:g}: {threshold:.5g}; {found}.")
    if final := summary["final_model"]:
        _line(f"\nFinal model: {' x '.join(final['snps'])} (order {final['order']}, rank {final['rank']}).")
    if summary["inflation_factor"] is not None:
        _line(f"Single-SNP inflation factor: {summary['inflation_factor']:.2f}.")
    if model := summary.get("null_model"):
        _line(f"Null model: {_null_model(model)}.")
    for caution in serious_cautions(result):
        _line(f"Caution: {printable(caution)}")
    _line(f"Wrote {out}.tsv, {out}.cells.tsv and {out}.json.")


def print_estimate(estimate: Estimate) -> None:
    _line(f"Samples: {estimate.samples:,}\nSNPs: {estimate.snps:,}")
    for order, count in estimate.combinations.items():
        _line(f"Combinations of {order}: {count:,}")
    _line(f"Permutations: {estimate.permutations:,}")
    _line(f"Time: about {duration(estimate.seconds)} with the {estimate.backend}")
    _line(f"Memory: about {estimate.memory_mib:,} MiB")
    if estimate.advice:
        _line("\n- ".join(["To shorten it:", *estimate.advice]))
