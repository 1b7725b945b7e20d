"""MDR-PDT and MDR-Phenomics, which judge the H cells by each family's surplus of cases in them.

Martin ER et al. (2006). A novel method to identify gene-gene effects in nuclear families: the MDR-PDT. Genetic
Epidemiology 30:111. Edwards TL et al. (2010). Genetic Epidemiology 34:194 (its cross-validation).
Mei H et al. (2007). Multifactor dimensionality reduction-phenomics: a novel method to capture genetic heterogeneity
with use of phenotypic variables. American Journal of Human Genetics 81:1251.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import NOISE, Floats
from gpumdr.errors import InputError
from gpumdr.tables import cells
from gpumdr.tables.classifier import SampleClassifier
from gpumdr.tables.coding import Coding
from gpumdr.tables.family_folds import kept_together
from gpumdr.tables.family_sums import FamilySums
from gpumdr.tables.samples import Samples
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


class _Matched(SampleClassifier):
    traits = ("binary", "continuous")
    """A measurement gets a clearer refusal below."""

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        families = kept_together(study)
        if families is None or not study.matched or null.kind != "binary":
            raise InputError(
                f"--measure {options.measure} needs --trios or --sib-pairs, and a binary trait without covariates."
            )
        subgroups = np.zeros_like(families) if (named := self._subgroups(study)) is None else named
        self.coding = Coding((2 * subgroups + null.scores).astype(np.int8), 2 * int(subgroups.max() + 1))
        self.families = FamilySums.of(families[::2], subgroups[::2])

    def _subgroups(self, study: Study) -> NDArray[np.int64] | None:
        return None

    @abstractmethod
    def _is_high(self, controls: Floats, cases: Floats) -> cells.Flags: ...

    def _counts(self, samples: Samples) -> Floats:
        """[entry, set, subgroup, control or case, cell]"""
        counts = samples.tables(replace(self.coding, part=samples.part, n_parts=samples.n_parts)).counts
        return samples.by_set(counts).reshape(len(counts), len(samples.sets), -1, 2, samples.n_cells)

    def _classify(self, training: Samples, tested: Samples) -> tuple[cells.Flags, Floats]:
        """The H cells, [entry, set, cell], and the tested counts."""
        counts = self._counts(training)
        pooled = counts[:, :, 0] if counts.shape[2] == 1 else counts.sum(axis=2)
        return self._is_high(*cells.sides(pooled)), counts if tested is training else self._counts(tested)

    def label(self, whole: Samples) -> NDArray[np.str_]:
        high, counts = self._classify(whole, whole)
        return cells.letters(high, counts.sum(axis=(2, 3)) > 0)


def _surplus(high: cells.Flags, counts: Floats) -> Floats:
    """[entry, set, subgroup]: the sum of D."""
    controls, cases = cells.sides(counts)
    return np.einsum("esgc,esc->esg", cases - controls, high.astype(float))


class Pdt(_Matched):
    title = "MDR-PDT"
    citation = "Martin et al. 2006, Genet Epidemiol 30:111"
    defaults = SampleClassifier.defaults | {"measure": "pdt"}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        super().__init__(study, null, options)
        pairs = np.arange(len(null.scores) // 2)
        self.pairs = FamilySums.of(pairs, np.zeros_like(pairs))

    def _is_high(self, controls: Floats, cases: Floats) -> cells.Flags:
        return (cases >= controls) & (cases > 0)

    def judge(self, training: Samples, tested: Samples) -> Floats:
        high, counts = self._classify(training, tested)
        return cells.ratio(_surplus(high, counts), np.sqrt(self.families.squares(high, tested)[0]))[..., 0]

    def _odds_ratio(self, training: Samples, tested: Samples) -> Floats:
        """Pairs with only the case in H, over those with only the control. Half is added to both beside a zero."""
        high, counts = self._classify(training, tested)
        surplus, discordant = _surplus(high, counts)[..., 0], self.pairs.squares(high, tested)[0][..., 0]
        halves = discordant == np.abs(surplus)
        return (discordant + surplus + halves) / (discordant - surplus + halves)

    def qualities(self, training: Samples, tested: Samples) -> dict[str, Floats]:
        return {"statistic": self.judge(training, tested), self.deciding: self._odds_ratio(training, tested)}

    @property
    def deciding(self) -> str:
        return "matched_odds_ratio"

    def extend(self, description: Description, tables: Samples) -> None:
        description.columns[self.deciding] = self._odds_ratio(tables.pooled(), tables.pooled())[:, 0]


class Phenomics(_Matched):
    title = "MDR-Phenomics"
    citation = "Mei et al. 2007, Am J Hum Genet 81:1251"
    defaults = SampleClassifier.defaults | {"measure": "phenomics", "folds": 0}

    def _subgroups(self, study: Study) -> NDArray[np.int64]:
        if study.families is None or study.families.subgroups is None:
            raise InputError("--measure phenomics compares subgroups of families. Name their column: --subgroup-name.")
        return study.families.subgroups

    def _is_high(self, controls: Floats, cases: Floats) -> cells.Flags:
        return cases > controls

    def _factors(self, training: Samples, tested: Samples) -> tuple[Floats, Floats]:
        """C, the χ² of label against transmission, and F, the analysis of variance of D across subgroups."""
        high, counts = self._classify(training, tested)
        by_label = np.einsum("esgtc,lesc->estl", counts, np.array([high, ~high], float))
        sums, (squares, sizes) = _surplus(high, counts), self.families.squares(high, tested)
        n_families, n_subgroups, squares = sizes.sum(axis=-1), (sizes > 0).sum(axis=-1), squares.sum(axis=-1)
        explained = cells.ratio(sums**2, sizes).sum(axis=-1)
        between = explained - cells.ratio(sums.sum(axis=-1) ** 2, n_families)
        # Subgroups without any spread leave nothing to divide by, but must print as a number.
        noise = NOISE * squares
        within = np.maximum(squares - explained, noise)
        f = cells.ratio(between * (between > noise) * (n_families - n_subgroups), within * (n_subgroups - 1))
        return cells.pearson(*cells.sides(by_label)), f

    def judge(self, training: Samples, tested: Samples) -> Floats:
        return np.multiply(*self._factors(training, tested))

    def extend(self, description: Description, tables: Samples) -> None:
        c, f = self._factors(tables.pooled(), tables.pooled())
        description.columns |= {"transmission_chi2": c[:, 0], "subgroup_f": f[:, 0]}
