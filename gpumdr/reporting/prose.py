"""A result in words: the answer, the cautions, and a methods paragraph for a paper."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpumdr.confirm.linkage import CORRELATED, NEARBY
from gpumdr.reporting.loci import group_hits
from gpumdr.results.tables import HITS, ResultTables
from gpumdr.words import counted

INFLATED = 1.1
"""A single-SNP inflation factor above this earns a caution, given enough SNPs to estimate it."""

_NOUNS = {1: "single SNP", 2: "pair", 3: "triple"}
_SEARCHES = {
    "cuckoo": "a cuckoo search (Aflakparast et al. 2014, Heredity 112:666)",
    "ants": "an ant colony search (Wang et al. 2010, BMC Res Notes 3:117)",
    "relief": "an exhaustive search of the SNPs that ReliefF ranked highest (Kononenko 1994, Proc ECML 171)",
}
_APPROXIMATIONS = {
    "gamma": "The permutation maxima were approximated by a gamma distribution "
    "(Van Lishout et al. 2015, BioData Min 8:36).",
    "evd": "The permutation maxima were approximated by an extreme-value distribution "
    "(Pattin et al. 2009, Genet Epidemiol 33:87).",
}
_REGRESSIONS = {"binary": "logistic", "survival": "Cox"}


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
    summary, name = result.summary, noun(order)
    facts = summary["orders"][str(order)]
    tried, counts = counted(facts["combinations"], name), facts["verdicts"]
    if counts is None:
        return f"The scan scored {tried}. Without permutations there are no p-values or verdicts."
    level = f"a family-wise level of {100 * summary['alpha']:g}%"
    n_passed = facts["models"] - counts["not_significant"]
    if not n_passed:
        best = result.models_of(order)["p_adjusted"].min()
        nearest = "" if np.isnan(best) else f" The best has an adjusted p-value of {best:.2g}."
        return f"Of {tried}, none passes the permutation test at {level}.{nearest}"
    at_least = "at least " if _is_cut(facts) else ""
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
    groups = group_hits(result, order)
    if (n_hits := sum(group.n_models for group in groups)) > 1:
        which = "the first" if n_hits < sum(counts[verdict] for verdict in HITS) else "the"
        findings = counted(len(groups), "distinct finding")
        sentences.append(f"Counting linked SNPs once, {which} {n_hits:,} hits come to {findings}.")
    return " ".join(sentences)


def _subject(count: int, total: int) -> str:
    if count == total:
        return {1: "It is", 2: "Both are"}.get(count, "All are")
    return "One is" if count == 1 else f"{count:,} are"


def _is_cut(facts: dict[str, Any]) -> bool:
    """Whether every reported model passes, while more were tried."""
    verdicts = facts["verdicts"]
    return bool(verdicts) and not verdicts["not_significant"] and 0 < facts["models"] < facts["combinations"]


def cautions(result: ResultTables) -> list[str]:
    summary, said = result.summary, []
    orders = {int(order): facts for order, facts in summary["orders"].items()}
    if any(order > 1 and not facts["tests_interaction"] for order, facts in orders.items()):
        said.append(
            "This test rewards main effects: one SNP with a strong effect of its own lifts every model that "
            "holds it. A hit is not evidence of an interaction."
        )
    if any(map(_is_cut, orders.values())):
        said.append("Every reported model passes, so there may be more. Raise --top to see them.")
    if not summary["exhaustive"]:
        said.append("The search was not exhaustive, so it may have missed the best models.")
    if summary["options"]["correction"] in _APPROXIMATIONS:
        said.append(f"The p-values are approximate (--correction {summary['options']['correction']}).")
    if summary["snps"] >= 2000 and summary["inflation_factor"] > INFLATED:
        said.append(
            f"Single SNPs have an inflation factor of {summary['inflation_factor']:.2f}. Population "
            "structure, relatives or many causal variants can do that. Consider principal components as "
            "covariates."
        )
    return said


def methods_paragraph(result: ResultTables) -> str:
    parts = (_search(result), _trait(result), _correction(result), _recheck(result))
    return " ".join(sentence for part in parts for sentence in part)


def _search(result: ResultTables) -> list[str]:
    summary = result.summary
    options, method, trait = summary["options"], summary["method"], summary["trait"]
    tried = listed([counted(f["combinations"], noun(int(order))) for order, f in summary["orders"].items()])
    people = counted(summary["samples"], "sample")
    if "cases" in trait:
        people = f"{counted(trait['cases'], 'case')} and {counted(trait['controls'], 'control')}"
    elif "events" in trait:
        people += f" with {counted(trait['events'], 'event')}"
    among = listed([counted(summary["snps"], "SNP"), *summary["factors"]])
    search = _SEARCHES.get(options["search"], "an exhaustive search")
    settings, details = method["settings"], []
    if "min_cell" in settings:
        details.append(
            f"Cells of at least {settings['min_cell']} samples were labelled high or low at "
            f"p ≤ {settings['cell_alpha']:g}."
        )
    if "measure" in settings:
        details.append(f"Models were scored by the measure “{settings['measure']}”.")
    if settings.get("three_way_split"):
        details.append("The samples were split 2:2:1 into training, testing and validation sets.")
    elif settings.get("folds"):
        details.append(f"Models were ranked by their mean over the training sets of {settings['folds']} folds.")
    return [
        f"We tested {tried} among {among} against the {trait['kind']} trait “{trait['name']}” in {people}, "
        f"by {search} with {method['title']} ({method['citation']}) as implemented in gpumdr "
        f"{summary['version']}.",
        *_restrictions(options),
        *details,
        *_null_hypotheses(result),
        "Each model used the samples whose genotypes were complete for it.",
    ]


def _restrictions(options: dict[str, Any]) -> list[str]:
    filters = {
        "mind": "samples with a missing share above {:g}",
        "geno": "SNPs with a missing share above {:g}",
        "hwe": "SNPs with an exact Hardy-Weinberg p-value below {:g}",
        "maf": "SNPs with a minor allele frequency below {:g}",
        "prune_r2": "the rarer of two nearby SNPs with r² above {:g}",
    }
    dropped = [words.format(options[name]) for name, words in filters.items() if options.get(name) is not None]
    sentences = [f"Beforehand we removed {listed(dropped)}."] if dropped else []
    if options.get("with_"):
        sentences.append("Only combinations that held at least one of a chosen list of SNPs or factors were tested.")
    if options.get("trios"):
        sentences.append("Each affected child was matched with a pseudo-control of the untransmitted parental alleles.")
    return sentences


def _null_hypotheses(result: ResultTables) -> list[str]:
    users: dict[str, list[str]] = {}
    for order, facts in result.summary["orders"].items():
        users.setdefault(facts["null_hypothesis"], []).append(f"{noun(int(order))}s")
    return [
        f"{f'For {listed(nouns)}, the' if len(users) > 1 else 'The'} null hypothesis was {words}."
        for words, nouns in users.items()
    ]


def covariate_names(result: ResultTables) -> list[str]:
    """A category once, rather than a column for each of its levels."""
    return list(dict.fromkeys(column.partition("=")[0] for column in result.summary["covariates"]))


def _trait(result: ResultTables) -> list[str]:
    summary, sentences = result.summary, []
    kind, covariates = summary["trait"]["kind"], covariate_names(result)
    if covariates or kind == "survival":
        residuals = "martingale residuals" if kind == "survival" else "residuals"
        terms = f"on {listed(covariates)}" if covariates else "without covariates"
        regression = _REGRESSIONS.get(kind, "linear")
        sentences.append(f"The scan used the {residuals} of a {regression} regression {terms}.")
    scale = {"rank": "ranks", "rank-normal": "rank-based normal scores"}.get(summary["options"]["transform"])
    if scale:
        sentences.append(f"{'These were' if sentences else 'The trait was'} replaced by {scale}.")
    return sentences


def _correction(result: ResultTables) -> list[str]:
    summary = result.summary
    if not any(facts["verdicts"] for facts in summary["orders"].values()):
        return []
    correction = summary["options"]["correction"]
    permutations = counted(len(result.for_order("permutation_maxima", result.orders[0])), "permutation")
    within = "" if summary["grouping"] == "none" else f" within {summary['grouping']}"
    sentences = [
        f"We controlled the family-wise error rate at {100 * summary['alpha']:g}% by step-down maxT "
        "(Westfall and Young 1993, Resampling-Based Multiple Testing, Wiley), "
        f"with {permutations} of the trait{within}."
    ]
    if correction in _APPROXIMATIONS:
        sentences.append(_APPROXIMATIONS[correction])
    if not summary["exhaustive"]:
        sentences.append("The search was repeated in each permutation.")
    if correction == "omnibus":
        sentences.append("The correction covered all orders (Mei et al. 2005, BMC Genet 6(Suppl 1):S145).")
    elif len(result.orders) > 1:
        sentences.append("Each order was corrected on its own.")
    return sentences


def _recheck(result: ResultTables) -> list[str]:
    summary, sentences = result.summary, []
    tested = {int(order): facts for order, facts in summary["orders"].items() if facts["verdicts"]}
    rechecked = [order for order, facts in tested.items() if facts["tests_interaction"]]
    if rechecked:
        regression = _REGRESSIONS.get(summary["trait"]["kind"])
        test = f"a {regression} likelihood ratio test"
        if regression is None:
            test = "a Wald test with HC3 errors (MacKinnon and White 1985, J Econom 29:305)"
        terms = ["its main effects" + (" and lower-order interactions" if max(rechecked) > 2 else "")]
        terms += ["the covariates"] * bool(summary["covariates"])
        terms += ["single-SNP signals chosen by forward selection on its chromosomes"]
        sentences.append(
            f"A model that passed was confirmed only if it still reached the maxT threshold in {test}, "
            f"adjusted for {listed(terms)}."
        )
    if any(order > 1 for order in tested):
        sentences.append(
            f"Models with two SNPs within {NEARBY / 1e6:g} Mb, or with r² > {CORRELATED}, were set apart as linked."
        )
    return sentences
