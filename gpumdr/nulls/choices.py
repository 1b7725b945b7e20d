"""The steps by which `auto` builds its model. Each one that changes anything records why."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import binary, kinship, pedigree
from gpumdr.nulls.baselines import baseline_of
from gpumdr.nulls.fits import fit_linear
from gpumdr.nulls.kernels import Kernel, MixedFit, Spectrum
from gpumdr.nulls.model import NullModel, Use
from gpumdr.nulls.named_terms import Terms
from gpumdr.nulls.panel import Inflation, Panel
from gpumdr.nulls.regression import TraitRegression
from gpumdr.nulls.strong_snps import Effect, StrongSnps
from gpumdr.nulls.transforms import FENCE, needed_transform, pulled_in, transformed_residuals
from gpumdr.options.null_model import NullOptions
from gpumdr.study.model import Study
from gpumdr.words import counted, some

PAIRS_INFLATED, SINGLES_INFLATED, STILL_INFLATED = 2.5, 2.0, 3.5
"""In standard errors. Relatedness inflates single SNPs more than pairs, so both must show it."""
FOLLOWS_ANCESTRY = 20.0
"""A chi-square(1). In a small panel, this shows structure sooner than the pairs do."""
LEAST_GAIN = 6.0
"""The likelihood ratio that keeps a polygenic effect: p < 0.01."""
CURVED = 9.2
"""A chi-square(2): p < 0.01."""
_POWERS = ("", " squared", " cubed")
_ROUNDS, _DECIDING_SNPS = 3, 5


class _Related(NamedTuple):
    source: str | Path
    kernel: Kernel
    words: str


class _Solution(NamedTuple):
    """The model's fit to one design."""

    design: Floats
    regression: TraitRegression
    fixed_residuals: Floats
    """After the fixed terms, and tamed."""
    shape: str
    """In words, if a transform was chosen for it."""
    mixed: MixedFit | None = None
    mixed_scores: Floats | None = None

    @property
    def residuals(self) -> Floats:
        return self.mixed.residuals if self.mixed else self.fixed_residuals

    @property
    def exchangeable(self) -> Floats:
        """In tests of pairs."""
        return self.fixed_residuals if self.mixed_scores is None else self.mixed_scores


class Choices:
    def __init__(self, study: Study, options: NullOptions, use: Use, plain: NullModel) -> None:
        self._study, self._options, self._use, self._plain = study, options, use, plain
        self._panel, self._design = Panel.of(study), plain.covariates(study)
        self._tames = options.transform == "auto" and study.trait.kind == "continuous"
        self._related: _Related | None = None
        self._reasons: list[str] = []
        self._cautions: list[str] = []

    def make(self, forced: bool, only_polygenes: bool) -> dict[str, Any]:
        """The fields of an `Auto`. A study that needs nothing keeps the plain model's scores, bit for bit."""
        study, plain, ancestry = self._study, self._plain, self._panel.ancestry_axes()
        self._tames &= not only_polygenes
        first = self._solve({})
        inflation = self._panel.pair_inflation(first.residuals)
        first = self._add_polygenes(first, inflation, ancestry, forced)
        terms: Terms = {}
        curves: Terms = {}
        last, as_it_is = first, not self._use.takes_residuals and self._use.interaction
        if self._use.interaction and not only_polygenes:
            first, curves = self._add_curves(first, ancestry)
            last, terms, as_it_is = self._add_strong_snps(first, ancestry)
            terms = curves | terms
        # A method that cannot scan residuals leaves the rest to the recheck, or is refused.
        as_it_is &= study.trait.kind == "binary" and plain.transform == "none" and not plain.on_risk_scale
        self._explain_taming(last)
        regression = last.regression
        pulled = not np.array_equal(regression.values, study.trait.outcome)
        fields = plain.values() | {
            "transform": regression.transform,
            "reasons": self._reasons,
            "cautions": self._cautions,
            "outcome": regression.values if pulled else None,
            "ancestry": ancestry if ancestry.size else None,
            "curved": bool(curves),
            "pair_inflation": inflation.mean if self._panel.can_test else None,
            "inflated": self._still_inflated(last, inflation),
            "unconditioned": first.mixed and self._uninflated(first.mixed, self._panel.single_inflation),
            **self._mixed_fields(last),
        }
        if terms:
            named = np.empty((len(first.residuals), 0)) if plain.terms is None else plain.terms
            fields |= {"terms": np.column_stack([named, *terms.values()]), "term_names": [*plain.term_names, *terms]}
        if as_it_is:
            notes = plain.notes[:-1] if plain.adjusted else plain.notes
            return fields | {"scores": study.trait.outcome, "kind": "binary", "adjusted": False, "notes": notes}
        if self._use.takes_residuals and (terms or last.mixed or last.shape or pulled):
            # A joint test counts main effects too, and pairs say nothing of how inflated those are.
            scores = last.exchangeable if self._use.interaction and not only_polygenes else last.residuals
            fields |= {"scores": scores, "kind": "continuous", "adjusted": True}
            if terms and not first.mixed:
                fields["unconditioned"] = first.residuals
        return fields

    def _solve(self, terms: Terms) -> _Solution:
        design, regression, shape = np.column_stack([self._design, *terms.values()]), self._regression(), ""
        if self._tames:
            values = pulled_in(regression.values, lambda values: fit_linear(design, values).residuals)
            regression = replace(regression, values=values)
        residuals = regression.fit(design).residuals
        if regression.is_exhausted(residuals):
            return _Solution(design, regression, np.zeros(len(residuals)), "")
        if self._tames:
            transform, shape = needed_transform(regression.values, residuals)
            regression, shape = replace(regression, transform=transform), shape * (transform != "none")
        if regression.transform != "none":
            # Ranks bring back a little of the covariates. The old spread keeps the trait's units.
            tamed = fit_linear(design, transformed_residuals(residuals, regression.transform)).residuals
            residuals = tamed * (1 if regression.transform == "winsorised" else residuals.std() / tamed.std())
        solution = _Solution(design, regression, residuals, shape)
        return self._with_mixed(solution, self._related.kernel.fit(design, residuals)) if self._related else solution

    def _with_mixed(self, solution: _Solution, mixed: MixedFit) -> _Solution:
        return solution._replace(mixed=mixed, mixed_scores=self._uninflated(mixed, self._panel.pair_inflation))

    def _uninflated(self, mixed: MixedFit, inflation: Callable[[Floats], Inflation]) -> Floats:
        """Relatives' residuals correlate negatively, which deflates every test and costs power.

        The whitened trait is uncorrelated if the kinship is right, but inflates tests if that is noisy. So the
        scores go from it towards the residuals until tests are not inflated, and all the way if none can tell.
        """
        shrunk = 1.0
        if self._panel.can_test:
            whitened, residuals = (inflation(each).mean for each in (mixed.whitened, mixed.residuals))
            shrunk = round(float(np.clip((whitened - 1) / max(whitened - residuals, 1e-3), 0, 1)), 1)
        return (1 - shrunk) * mixed.whitened + shrunk * mixed.residuals

    def _regression(self) -> TraitRegression:
        return self._plain.regression(self._study)

    def _add_polygenes(self, solution: _Solution, inflation: Inflation, ancestry: Floats, forced: bool) -> _Solution:
        study, residuals = self._study, solution.residuals
        if inflation.z > PAIRS_INFLATED and self._panel.single_inflation(residuals).z > SINGLES_INFLATED:
            why = (
                f"Pairs of unlinked SNPs are inflated ({inflation.mean:.2f} times), as relatives or structure make them"
            )
        elif np.any((residuals @ ancestry) ** 2 > FOLLOWS_ANCESTRY * (residuals @ residuals)):
            why = "The trait changes with the samples' ancestry"
        elif forced:
            why = "A kinship was asked for"
        elif pedigree.lists_parents(study.samples) and residuals.any():
            why = "Parents are listed"
        else:
            return solution
        if study.genotypes.n_samples > 1500:
            logging.getLogger("gpumdr").info("Measuring how the samples are related.")
        candidates = [_Related(*each) for each in kinship.candidates(study, self._options.kinship, self._use.n_threads)]
        if not candidates and forced:
            raise InputError(
                f"--null-model polygenic needs relatives in the pedigree, {kinship.FEWEST_SNPS} common autosomal SNPs, "
                "or a --kinship file, and this study has none of them."
            )
        fits = [(related.kernel.fit(solution.design, residuals), related) for related in candidates]
        if not fits:
            return solution
        mixed, related = max(fits, key=lambda each: round(each[0].gain, 3))
        if mixed.gain < LEAST_GAIN and not forced:
            self._reasons.append(
                f"{why}, but relatives are no more alike than others, so no polygenic effect is fitted."
            )
            return solution
        self._related = related
        self._reasons.append(f"{why}, so the model has a polygenic effect, with kinship from {related.words}.")
        return self._with_mixed(solution, mixed)

    def _add_curves(self, solution: _Solution, ancestry: Floats) -> tuple[_Solution, Terms]:
        """Few SNPs tell populations apart only in part. The trait then bends along their sum, as if all interacted."""
        curves: Terms = {}
        if not (solution.mixed and self._use.takes_residuals):
            return solution, curves
        left = TraitRegression("continuous", solution.exchangeable, None, "none")
        for number, axis in enumerate(ancestry.T, 1):
            powers = axis ** np.arange(1, 4)[:, None]
            if baseline_of(left, np.vstack([solution.design.T, axis])).gain(powers[1:]) > CURVED:
                curves |= {f"ancestry axis {number}{power}": term for power, term in zip(_POWERS, powers, strict=True)}
        if not curves:
            return solution, curves
        self._reasons.append("The trait follows a curve in ancestry, which would make false pairs, so that is fitted.")
        self._design = np.column_stack([self._design, *curves.values()])
        return self._solve({}), curves

    def _add_strong_snps(self, first: _Solution, ancestry: Floats) -> tuple[_Solution, Terms, bool]:
        """The new solution, its new terms, and whether the trait is scanned as it is."""
        study, plain = self._study, self._plain
        names = [*map(str, study.covariates), *plain.term_names]
        modifiers = {f"ancestry axis {number}": axis for number, axis in enumerate(ancestry.T, 1)}
        strong = StrongSnps(
            study, modifiers | dict(zip(names, plain.modifiers(study).T, strict=False)), first.exchangeable
        )
        effects = strong.select(first.design, first.exchangeable, [])
        on_logit_scale = first.regression.kind == "binary" and plain.transform == "none"
        if on_logit_scale and self._keeps_binary(first, strong, effects):
            return first, {}, True
        if not self._use.takes_residuals:
            return first, {}, True
        last, terms, found, effects = first, {}, effects, []
        for done in range(1, _ROUNDS + 1):
            if not found:
                break
            wider = {name: term for name, term in strong.terms(effects + found).items() if name not in names}
            if not (solution := self._solve(wider)).residuals.any():
                break  # nothing would be left to shuffle
            last, terms, effects = solution, wider, effects + found
            found = strong.select(last.design, last.exchangeable, effects) if done < _ROUNDS else []
        if effects:
            self._reasons.append(
                f"The covariates now hold {counted(len(effects), 'strong single-SNP effect')}, which would add "
                f"noise or false pairs: {some(map(strong.name, effects), 8)}."
            )
        return last, terms, False

    def _keeps_binary(self, first: _Solution, strong: StrongSnps, effects: list[Effect]) -> bool:
        status, mains = self._study.trait.outcome, [effect for effect in effects if not effect.modifier]
        if mains and binary.decide_the_trait(np.column_stack([*strong.terms(mains[:_DECIDING_SNPS]).values()]), status):
            self._cautions.append(
                f"The main effects of {some(map(strong.name, mains), 3)} all but decide the trait, so the logit scale "
                "cannot show one locus masking another. To test for that, use --scale risk."
            )
            return True
        if first.mixed or len(mains) < len(effects):
            return False
        if self._plain.adjusted:
            if not binary.covariates_can_wait(self._study, first.residuals):
                return False
            self._reasons.append(
                f"The covariates explain {binary.explained_share(status, first.residuals):.1%} of the trait and are "
                "unrelated to the SNPs, so cases and controls are scanned as they are, on the logit scale. "
                "The recheck and the effect sizes adjust for them."
            )
        return True

    def _explain_taming(self, solution: _Solution) -> None:
        regression, measured = solution.regression, self._study.trait.outcome
        if moved := int(np.sum(regression.values != measured)):
            wildest = np.argmax(np.abs(regression.values - measured))
            # Reasons are saved with the result, which holds nothing about single samples.
            sample = self._study.samples["iid"].iat[wildest]
            logging.getLogger("gpumdr").info("The farthest outlier is %g, in sample %r.", measured[wildest], sample)
            self._reasons.append(
                f"The trait has {counted(moved, 'outlier')} that could hide a pair, now moved to {FENCE:g} standard "
                "deviations. --transform none prevents that."
            )
        if solution.shape:
            how = "their outer 2.5% are cut back" if regression.transform == "winsorised" else "their ranks are scanned"
            self._reasons.append(
                f"The residuals have long tails ({solution.shape}), so {how}. --transform none prevents that."
            )

    def _still_inflated(self, solution: _Solution, before: Inflation) -> Floats | None:
        if not solution.mixed and before.z <= STILL_INFLATED:
            return None
        if (inflation := self._panel.pair_inflation(solution.residuals)).z <= STILL_INFLATED:
            return None
        self._cautions.append(
            f"Pairs of unlinked SNPs are inflated ({inflation.mean:.2f} times) in a way that the null model cannot "
            "remove. Give a pedigree, --kinship, --strata, more SNPs, or the covariate that is behind it."
        )
        return solution.residuals

    def _mixed_fields(self, solution: _Solution) -> dict[str, Any]:
        if not (self._related and (mixed := solution.mixed)):
            return {}
        source, kernel, words = self._related
        exact = (
            (os.path.abspath(source) if isinstance(source, Path) else source) if isinstance(kernel, Spectrum) else None
        )
        facts = {"heritability": mixed.heritability, "shrinkage": mixed.shrinkage, "kinship": words, "source": exact}
        facts["shows_relatives"] = kinship.shows_relatives(self._study, source)
        return {"mixed": facts, "prediction": solution.fixed_residuals - mixed.residuals}
