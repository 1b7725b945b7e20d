"""A paragraph on a scan's methods, for a paper."""

from __future__ import annotations

from typing import Any

from gpumdr.confirm.linkage import CORRELATED, NEARBY
from gpumdr.options.scan import ScanOptions
from gpumdr.reporting.prose import listed, noun
from gpumdr.results.tables import ResultTables
from gpumdr.words import counted

_SEARCHES = {
    "cuckoo": "a cuckoo search (Aflakparast et al. 2014, Heredity 112:666)",
    "ants": "an ant colony search (Wang et al. 2010, BMC Res Notes 3:117)",
    "gibbs": "a Gibbs sampler (Zhang and Liu 2007, Nat Genet 39:1167; Tang et al. 2009, PLoS Genet 5:e1000464)",
    "grow": "growth from the best pairs (Wan et al. 2010, Bioinformatics 26:30)",
    "relief": "an exhaustive search of the SNPs that ReliefF ranked highest (Kononenko 1994, Proc ECML 171)",
}
_APPROXIMATIONS = {
    "gamma": "The permutation maxima were approximated by a gamma distribution "
    "(Van Lishout et al. 2015, BioData Min 8:36).",
    "evd": "The permutation maxima were approximated by an extreme-value distribution "
    "(Pattin et al. 2009, Genet Epidemiol 33:87).",
}
_DESIGNS = {
    "trios": "Each child was matched with a pseudo-control of the untransmitted parental alleles.",
    "sib_pairs": "Each affected child was matched with each of its unaffected siblings.",
    "sibships": "Only children were analysed, and compared within sibships.",
    "combine": "The listed traits were combined into one score (“{}”).",
    "collapse": "Each gene's SNPs were collapsed into one factor (“{}”).",
    "balance": "Cases and controls were balanced by {}sampling.",
    "labels": "Cells were labelled by the {} rule.",
    "contrast": "High cells were tested against low cells.",
}
"""By option, for when it is not at its default."""
_TRANSFORMS = {
    "rank": "replaced by ranks",
    "rank-normal": "replaced by rank-based normal scores",
    "winsorised": "winsorised",
}
_REGRESSIONS = {"binary": "logistic", "survival": "Cox"}


def methods_paragraph(result: ResultTables) -> str:
    parts = (_search(result), _trait(result), _correction(result), _recheck(result), _genes(result))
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
    if options.get("collapse"):
        among = counted(len(summary["factors"]), "gene or factor", "genes or factors")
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
        "A missing call counted as a fourth genotype."
        if options.get("missing_level")
        else "Each model used the samples whose genotypes were complete for it.",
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
    if options.get("pairs"):
        sentences.append("Only a given list of combinations was tested.")
    elif options.get("against"):
        sentences.append("Each pair had one SNP from each of two chosen lists.")
    elif options.get("with_"):
        sentences.append("Only combinations that held at least one of a chosen list of SNPs or factors were tested.")
    return sentences + [words.format(options[name]) for name, words in _DESIGNS.items() if _is_set(options, name)]


def _is_set(options: dict[str, Any], name: str) -> bool:
    return bool(options.get(name)) and options[name] != getattr(ScanOptions, name)


def _null_hypotheses(result: ResultTables) -> list[str]:
    users: dict[str, list[str]] = {}
    for order, facts in result.summary["orders"].items():
        users.setdefault(facts["null_hypothesis"], []).append(f"{noun(int(order))}s")
    return [
        f"{f'For {listed(nouns)}, the' if len(users) > 1 else 'The'} null hypothesis was {words}."
        for words, nouns in users.items()
    ]


def _once_each(columns: list[str]) -> list[str]:
    """A category once, rather than a column for each of its levels."""
    return list(dict.fromkeys(column.partition("=")[0] for column in columns))


def covariate_names(result: ResultTables) -> list[str]:
    return _once_each(result.summary["covariates"])


def _trait(result: ResultTables) -> list[str]:
    summary, sentences = result.summary, []
    kind, null = summary["trait"]["kind"], summary.get("null_model")
    if null is None:  # a result of the first release
        scanned = "residuals" if summary["covariates"] or kind == "survival" else "trait"
        null = {"kind": "glm", "scanned": scanned, "terms": summary["covariates"], **summary["options"]}
    names = _once_each(null["terms"])
    terms = f"on {listed(names)}" if names else "without covariates"
    if null["kind"] == "polygenic":
        use = "The scan used the residuals of" if null["scanned"] == "residuals" else "The recheck used"
        sentences.append(
            f"{use} a polygenic mixed model {terms} (Aulchenko et al. 2007, Genetics 177:577), with the kinship "
            f"from {null['kinship']} and an estimated heritability of {null['heritability']:.2f}."
        )
    elif null["kind"] == "svm":
        sentences.append(f"The scan used the residuals of a least-squares support vector machine {terms}.")
    elif null["scanned"] == "residuals" and summary["options"].get("trios"):
        sentences.append(
            f"Children scored their residuals from a regression {terms}, and pseudo-controls the negatives."
        )
    elif null["scanned"] == "residuals":
        residuals = "martingale residuals" if kind == "survival" else "residuals"
        regression = "linear" if null.get("scale") == "risk" else _REGRESSIONS.get(kind, "linear")
        sentences.append(f"The scan used the {residuals} of a {regression} regression {terms}.")
    elif names:
        sentences.append(f"The tests were adjusted for {listed(names)}.")
    if change := _TRANSFORMS.get(null["transform"]):
        sentences.append(f"{'These were' if null['scanned'] == 'residuals' else 'The trait was'} {change}.")
    return sentences


def _correction(result: ResultTables) -> list[str]:
    summary = result.summary
    if not any(facts["verdicts"] for facts in summary["orders"].values()):
        return []
    correction = summary["options"]["correction"]
    permutations = counted(len(result.for_order("permutation_maxima", result.orders[0])), "permutation")
    within = "" if summary["grouping"] == "none" else f" within {summary['grouping']}"
    rate, how = (
        "family-wise error",
        "step-down maxT (Westfall and Young 1993, Resampling-Based Multiple Testing, Wiley)",
    )
    if correction == "fdr":
        rate, how = "false discovery", "the method of TEAM (Zhang et al. 2010, Bioinformatics 26:i217)"
    sentences = [
        f"We controlled the {rate} rate at {100 * summary['alpha']:g}% by {how}, "
        f"with {permutations} of the trait{within}."
    ]
    if correction == "explicit":
        return [
            f"We controlled the {rate} rate at {100 * summary['alpha']:g}% by the best statistic in each of "
            f"{permutations} that shuffled every SNP within the classes of the trait, which keeps main effects."
        ]
    if _is_set(summary["options"], "test"):
        measure = {"testing": "testing value", "consistency": "cross-validation consistency"}[
            summary["options"]["test"]
        ]
        sentences = [f"Each order's best model was tested by its {measure} in {permutations} of the trait{within}."]
    if summary.get("shuffle") == "group":
        sentences.append(
            "The permutations came from a subgroup that exchanges values within small sets of samples. The sets "
            "depend on the ranks of the trait but not on the genotypes, so the test is exact (Hemerik and Goeman "
            "2018, TEST 27:811)."
        )
    if correction in _APPROXIMATIONS:
        sentences.append(_APPROXIMATIONS[correction])
    if summary["options"].get("collapse") == "best":
        sentences.append("Each gene's model was chosen again in each permutation.")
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
        null, regression = summary.get("null_model", {}), _REGRESSIONS.get(summary["trait"]["kind"])
        test = f"a {regression} likelihood ratio test"
        if null.get("kind") == "polygenic":
            test = "a test that allowed for the same kinship"
        elif regression is None or null.get("scale") == "risk":
            test = "a Wald test with HC3 errors (MacKinnon and White 1985, J Econom 29:305)"
        terms = ["its main effects", *["its lower-order interactions"] * (max(rechecked) > 2)]
        terms += ["the covariates"] * bool(summary["covariates"] or null.get("terms"))
        terms += ["the products of its genotypes with covariates that predict them"] * bool(null.get("terms"))
        terms += ["single-SNP signals chosen by forward selection on its chromosomes"]
        sentences.append(
            f"A model that passed was confirmed only if it still reached the permutation threshold in {test}, "
            f"adjusted for {listed(terms)}."
        )
    if any(order > 1 for order in tested):
        sentences.append(
            f"Models with two SNPs within {NEARBY / 1e6:g} Mb, or with r² > {CORRELATED}, were set apart as linked."
        )
    return sentences


def _genes(result: ResultTables) -> list[str]:
    if "gene_pairs" not in result.summary:
        return []
    window = result.summary["options"]["gene_window"]
    widened = f", each widened by {window:g} kb," if window else ""
    return [
        f"Pairs of genes{widened} were tested by comparing their best pair of SNPs with their best under each "
        "permutation. P-values beyond the permutations' reach came from an exponential tail, and all were corrected "
        f"by Bonferroni's method for {counted(result.summary['gene_pairs'], 'pair')} of genes."
    ]
