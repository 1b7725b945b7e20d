"""What a reader must know before trusting a result. The terminal prints the serious ones, and the report all."""

from __future__ import annotations

from typing import Any

from gpumdr.results.tables import ResultTables

INFLATED = 1.1
"""A single-SNP inflation factor above this earns a caution, given enough SNPs to estimate it."""
ENOUGH_SNPS = 2000


def is_cut(facts: dict[str, Any]) -> bool:
    """Whether every reported model of an order passes, while more were tried."""
    verdicts = facts["verdicts"]
    n_passed = sum(verdicts.values()) - verdicts["not_significant"] if verdicts else 0
    return 0 < n_passed == facts["models"] < facts["combinations"]


def serious_cautions(result: ResultTables) -> list[str]:
    """Those that the scan recorded, and those that follow from its figures."""
    summary = result.summary
    said = list(summary.get("cautions", ()))
    orders = {int(order): facts for order, facts in summary["orders"].items()}
    keeps_main_effects = summary["options"]["correction"] == "explicit"
    if not keeps_main_effects and any(order > 1 and not facts["tests_interaction"] for order, facts in orders.items()):
        said.append(
            "This test rewards main effects: one SNP with a strong effect of its own lifts every model that "
            "holds it. A hit is not evidence of an interaction."
        )
    if "cautions" in summary:
        return said
    # A result of the first release recorded none, and was scanned without a check for structure.
    if any(map(is_cut, orders.values())):
        said.append("Every reported model passes the permutation test, so there may be more. Raise --top to see them.")
    if summary["snps"] >= ENOUGH_SNPS and summary["inflation_factor"] > INFLATED:
        said.append(
            f"Single SNPs have an inflation factor of {summary['inflation_factor']:.2f}. Population structure, "
            "relatives or many causal variants can do that, and the first two can also make false hits."
        )
    return said


def cautions(result: ResultTables) -> list[str]:
    summary, said = result.summary, serious_cautions(result)
    if not summary["exhaustive"]:
        said.append("The search was not exhaustive, so it may have missed the best models.")
    if (correction := summary["options"]["correction"]) in ("gamma", "evd"):
        said.append(f"The p-values are approximate (--correction {correction}).")
    return said
