"""What a null model is. It is fitted once, and the scan, the recheck, shards and replication all share it."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gpumdr.arrays import Floats, Saved
from gpumdr.nulls import families, kinship, markers
from gpumdr.nulls.groups import Groups, permutation_groups
from gpumdr.nulls.named_terms import named_terms
from gpumdr.nulls.regression import SCALES, TraitRegression
from gpumdr.options.null_model import NULL_MODELS, NullOptions
from gpumdr.options.parsing import implementation
from gpumdr.study.model import Study


class Use(NamedTuple):
    """What the model is fitted for."""

    takes_residuals: bool = True
    """The method can scan a continuous score."""
    interaction: bool = False
    """Every order tests interaction, so main effects may be removed, and each hit is rechecked."""
    may_merge: bool = True
    """False where something that the user gave is tied to the samples as they are."""
    n_threads: int = 1


ANY_USE = Use()
MOST_STRATA = 100


@dataclass(frozen=True, eq=False)
class NullModel(ABC):
    """Every field is an array or plain JSON, so that a subclass is saved with its run at no further cost."""

    scores: Floats
    """[sample]: what is scanned. The trait as measured, or what the model leaves of it."""
    kind: str
    """Of the scores: binary, ordinal or continuous. Residuals and ranks are continuous whatever the trait."""
    adjusted: bool = False
    """Whether the scores differ from the trait as measured."""
    transform: str = "none"
    notes: list[str] = field(default_factory=list)
    """What the user should know about the fit."""
    reasons: list[str] = field(default_factory=list)
    """A sentence for each choice that the model made by itself."""
    cautions: list[str] = field(default_factory=list)
    """What the model could not put right."""
    on_risk_scale: bool = False
    terms: Floats | None = None
    """[sample, term]: fixed terms beyond the study's covariates. Principal components come first."""
    term_names: list[str] = field(default_factory=list)
    n_components: int = 0
    unscanned: str = ""
    """A digest of the SNPs that the fit read beyond those that are scanned."""

    @classmethod
    def prepare(cls, study: Study, options: NullOptions, use: Use) -> tuple[Study, list[str]]:
        """The study as the model needs it, and the reasons for any change. It is quick, and is never saved."""
        return study, []

    @classmethod
    @abstractmethod
    def fit(cls, study: Study, options: NullOptions, use: Use = ANY_USE) -> Self: ...

    def groups(self, study: Study, strata: str | None) -> Groups:
        """The samples whose scores are exchangeable under the model, unless the user names others."""
        return Groups() if strata == "none" else permutation_groups(study)

    def scale(self, study: Study) -> str:
        """On which main effects add."""
        return "risk" if self.on_risk_scale else SCALES.get(study.trait.kind, "linear")

    def regression(self, study: Study) -> TraitRegression:
        """Tests a design against the trait as measured."""
        return TraitRegression.of(study.trait, self.transform, self.scale(study))

    def covariates(self, study: Study) -> Floats:
        """[sample, term]: the model's fixed terms, which every tested design includes."""
        named = study.covariates.to_numpy(float)
        return named if self.terms is None else np.hstack([named, self.terms])

    def tested_terms(self, study: Study) -> Floats:
        """[sample, term]: the covariates and any strata, which shuffles allow for but an effect size does not."""
        covariates, strata = self.covariates(study), study.strata
        levels = np.unique(strata.codes) if strata and not (study.matched or strata.whole) else np.empty(0, int)
        # Many small strata would bias a logistic fit.
        if strata and 1 < len(levels) <= min(MOST_STRATA, len(covariates) // 20):
            return np.hstack([covariates, strata.codes[:, None] == levels[1:]])
        return covariates

    def modifiers(self, study: Study) -> Floats:
        """[sample, term]: what a SNP's effect may change with."""
        return self.covariates(study)[:, : study.covariates.shape[1] + self.n_components]

    @property
    def modifiers_act(self) -> bool:
        """Whether they are known to change SNPs' effects in more ways than the model's terms can hold."""
        return False

    @property
    def marginal(self) -> Floats:
        """[sample]: the scores with every SNP's own effect still in them."""
        return self.scores

    @property
    def unexplained_structure(self) -> Floats | None:
        """[sample]: residuals in which pairs are inflated although the model has done what it can."""
        return None

    def facts(self, study: Study) -> dict[str, Any]:
        """For the record of a run."""
        return {
            "kind": "glm",
            "scale": self.scale(study),
            "scanned": "residuals" if self.adjusted else "trait",
            "transform": self.transform,
            "terms": [*map(str, study.covariates), *self.term_names],
            "heritability": None,
            "kinship": None,
            "pair_inflation": None,
            "reasons": self.reasons,
        }

    def values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def saved(self) -> Saved:
        arrays = {name: value for name, value in self.values().items() if isinstance(value, np.ndarray)}
        return Saved({name: value for name, value in self.values().items() if name not in arrays}, arrays)


def _unscanned(study: Study, options: NullOptions, model: NullModel) -> str:
    """A checkpoint vouches for the scanned SNPs alone, and a model may have read others."""
    if study.matched:
        return ""
    conditioned = named_terms(study, replace(options.only(NullOptions), pcs=0), 1)[0]
    digests = [hashlib.sha256(term.tobytes()).hexdigest()[:16] for term in conditioned.values()]
    if options.pcs or model.facts(study)["kind"] == "polygenic":
        digests.append(markers.digest_of_markers(study, kinship.n_markers(study)))
    return "".join(digests)


def fit_null_model(
    study: Study, options: NullOptions, use: Use = ANY_USE, saved: Saved | None = None
) -> tuple[Study, NullModel]:
    """The study to analyse, and its model. `saved` must come from the same study, options and use."""
    model: type[NullModel] = implementation(NULL_MODELS, options.null_model)
    study, reasons = model.prepare(study, options, use)
    scored = study.families and study.families.scored
    restored = model(**saved.facts, **saved.arrays) if saved else None  # type: ignore[arg-type]
    if restored and restored.unscanned == _unscanned(study, options, restored):
        fitted = restored
    elif scored:
        fitted = families.with_pseudo_controls(model.fit(families.children(study), options, use))
    else:
        fitted = model.fit(study, options, use)
        fitted = replace(fitted, reasons=[*reasons, *fitted.reasons], unscanned=_unscanned(study, options, fitted))
    return families.with_scores_as_trait(study, fitted.scores) if scored else study, fitted
