"""A result in words: its headline, and what became of each order."""

from __future__ import annotations

import numpy as np

from gpumdr.reporting.cautions import is_cut
from gpumdr.reporting.loci import confirmed, group_hits
from gpumdr.results.tables import ResultTables
from gpumdr.words import counted

_NOUNS = {1: "single SNP", 2: "pair", 3: "triple"}


def noun(order: int) -> str:
    return _NOUNS.get(order, f"{order}-SNP model")


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def headline(result: ResultTables) -> str:
    orders = {int(order): facts["verdicts"] for order, facts in result.summary["orders"].items()}
    if not any(orders.values()):
        return "The models are ranked, but not tested"
    found = [
        counted(counts["significant"], f"significant {noun(order)}")
        for order, counts in orders.items()
        if counts and counts["significant"]
    ]
    return listed(found) if found else f"No {noun(*orders) if len(orders) == 1 else 'model'} is significant"


def answer(result: ResultTables, order: int) -> str:
    """What became of one order's models."""
    summary, name, models = result.summary, noun(order), result.models_of(order)
    facts = summary["orders"][str(order)]
    tried, counts = counted(facts["combinations"], name), facts["verdicts"]
    if counts is None:
        return f"The scan scored {tried}. Without permutations there are no p-values or verdicts."
    rate = "false discovery rate" if summary["options"]["correction"] == "fdr" else "family-wise level"
    level = f"a {rate} of {100 * summary['alpha']:g}%"
    n_passed = sum(counts.values()) - counts["not_significant"]
    if not n_passed:
        best = models["p_adjusted"].min()
        nearest = "" if np.isnan(best) else f" The best has an adjusted p-value of {best:.2g}."
        return f"Of {tried}, none passes the permutation test at {level}.{nearest}"
    at_least = "at least " if is_cut(facts) else ""
    verb = "passes" if n_passed == 1 else "pass"
    sentences = [f"Of {tried}, {at_least}{n_passed:,} {verb} the permutation test at {level}."]
    meanings = {
        "significant": "significant",
        "linked": "linked, so that one untyped variant could be the cause",
        "unconfirmed": "unconfirmed, since a recheck finds no interaction beyond other explanations",
    }
    if counts["significant"] < n_passed:
        sentences += [
            f"{_subject(counts[verdict], n_passed)} {meaning}."
            for verdict, meaning in meanings.items()
            if counts[verdict]
        ]
    elif facts["tests_interaction"]:
        sentences.append(f"{_subject(n_passed, n_passed)} confirmed by the recheck.")
    if counts["significant"] > 1 and (findings := confirmed(group_hits(result, order))):
        at_least = "at least " if models["locus1"][models["verdict"] == "significant"].hasnans else ""
        sentences.append(
            f"Counting linked SNPs once, the significant {name}s come to "
            f"{at_least}{counted(len(findings), 'distinct finding')}."
        )
    return " ".join(sentences)


def _subject(count: int, total: int) -> str:
    if count == total:
        return {1: "It is", 2: "Both are"}.get(count, "All are")
    return "One is" if count == 1 else f"{count:,} are"
