"""Every method and measure but MB-MDR, set up on small random studies."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpumdr.methods import method_class
from gpumdr.study.model import Trait
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.measures import MEASURES
from tests.studies import make_study, random_doses, statistic_of


class Variant(NamedTuple):
    method: str
    kind: str = "binary"
    measure: str | None = None

    def __str__(self):
        return "-".join(filter(None, self))

    @property
    def has_folds(self):
        return "folds" in method_class(self.method).defaults

    def options(self, folds=0, **others):
        return {
            "method": self.method,
            "measure": self.measure,
            "folds": folds if self.has_folds else None,
        } | others


VARIANTS = [
    *map(Variant, ["chi2", "k2", "boost", "rmdr", "ormdr", "optmdr", "gmdr"]),
    *(Variant("mdr", measure=measure) for measure in MEASURES),
    Variant("qmdr", "continuous"),
    Variant("gmdr", "continuous"),
    Variant("gmdr", "survival"),
    Variant("gmdr", "survival", "log-rank"),
    Variant("ordmdr", "ordinal"),
]


def log_rank_scores(time, event):
    """Each sample's event, less the Nelson-Aalen hazard up to its time."""
    at_risk = (time[None, :] >= time[:, None]).sum(axis=1)
    return event - ((time[None, :] <= time[:, None]) * event / at_risk).sum(axis=1)


def study_of(doses, liability, kind, case_share=0.4):
    if kind == "binary":
        return make_study(doses, liability > np.quantile(liability, 1 - case_share))
    if kind == "ordinal":
        return make_study(doses, np.digitize(liability, np.quantile(liability, [0.2, 0.5, 0.7])), kind)
    study = make_study(doses, liability, kind)
    if kind == "continuous":
        return study
    time, event = np.exp(-liability), np.arange(len(liability)) % 4 > 0
    return replace(study, trait=Trait("y", kind, time, event))


def random_study(seed, kind, n_samples=150, n_snps=4, missing=0.05, effect=1.0, case_share=0.4, maf=(0.1, 0.5)):
    rng = np.random.default_rng(seed)
    doses = random_doses(rng, n_snps, n_samples, missing, maf)
    liability = effect * ((doses[0] == 1) ^ (doses[1] == 1)) + rng.standard_t(5, n_samples)
    return study_of(doses, liability, kind, case_share)


def set_up(study, **options):
    return statistic_of(study, **options)


def all_combinations(study, order):
    return np.array(list(combinations(range(study.genotypes.n_snps), order)), np.int32)


def tables_of(study, coding, chosen):
    return observed_tables(study.genotypes, coding, np.asarray(chosen))


def scores(method, tables):
    return method.score(tables)


def several_traits(study, seed):
    """Two more traits, correlated with the first."""
    noise = np.random.default_rng([seed, 1]).normal(size=(2, len(study.samples)))
    others = [Trait(f"y{k}", "continuous", k * study.trait.outcome + 2 * each) for k, each in enumerate(noise, 1)]
    return replace(study, other_traits=tuple(others))


def in_genes(genes, folder):
    """A file for `--genes`, from each gene's rows."""
    (folder / "genes.txt").write_text("".join(f"S{row} G{gene}\n" for gene, rows in enumerate(genes) for row in rows))
    return folder / "genes.txt"


def rare_variant_study(seed, n_samples, effect, n_genes=4, size=25):
    """Carrying any rare allele in each of the first two genes raises the trait. Returns the genes' rows too."""
    rng = np.random.default_rng(seed)
    doses = rng.binomial(2, 0.005, (n_genes, size, n_samples)).astype(np.uint8)
    outcome = effect * (doses[0].any(axis=0) & doses[1].any(axis=0)) + rng.normal(size=n_samples)
    genes = np.arange(n_genes * size).reshape(n_genes, size)
    return make_study(doses.reshape(-1, n_samples), outcome, "continuous"), genes
