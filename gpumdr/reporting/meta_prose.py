"""A meta-analysis in words, for the terminal and the report."""

from __future__ import annotations

from typing import Any

from gpumdr.words import counted, some

_LEFT_OUT = {
    "reversed": "with strand-ambiguous or unnamed alleles whose frequencies look reversed",
    "mismatched": "with other alleles than in an earlier cohort",
    "repeated": "with an id that another SNP shares",
}


def answer(summary: dict[str, Any]) -> str:
    counts = summary["verdicts"]
    n_combined = sum(counts.values()) - counts["incomplete"]
    if not n_combined:
        return "No pair can be combined yet."
    passed = [f"{counts[name]:,} {name}" for name in ("significant", "linked", "unconfirmed") if counts[name]]
    return (
        f"Combined {counted(n_combined, 'pair')} over {len(summary['cohorts'])} cohorts. At a family-wise level of "
        f"{100 * summary['alpha']:g}%, corrected for {counted(summary['tests'], 'pair')}: "
        f"{', '.join(passed) or 'none passes'}."
    )


def cautions(summary: dict[str, Any]) -> list[str]:
    said, n_pairs = [], sum(summary["verdicts"].values())
    out = summary["options"]["out"]
    listed = f"{out}.pairs.txt" if out else "FILE"
    for cohort in summary["cohorts"]:
        name, lacks = cohort["name"], f"lacks {cohort['lacks']:,} of the {counted(n_pairs, 'pair')}"
        if cohort["lacks"] and cohort["cut"]:
            said.append(
                f"{name} {lacks}, since it reports only its best. They get no combined estimate, which would "
                f"overstate them. Scan that cohort again with `--pairs {listed}`, and give that result in its place."
            )
        elif cohort["lacks"]:
            said.append(
                f"{name} {lacks}, which it did not test. If it has their SNPs, scan it again with "
                f"`--pairs {listed}`, and give that result in its place."
            )
        if cohort["ignores_relatives"]:
            said.append(
                f"The standard errors of {name} take its relatives as unrelated, so no pair that it counts for is "
                "confirmed. Scan that cohort again with `--null-model polygenic`."
            )
        for status, words in _LEFT_OUT.items():
            if ids := cohort["alignment"].get(status):
                said.append(f"{name} does not count for pairs of {counted(len(ids), 'SNP')} {words}: {some(ids, 3)}.")
    if summary["tests"] > n_pairs and summary["verdicts"]["significant"]:
        said.append(
            "The pairs were chosen from a larger search. The adjusted p-values allow for that, but the best pairs' "
            "effects are still overstated. Only a cohort that took no part in the choice can give a fair estimate."
        )
    return said
