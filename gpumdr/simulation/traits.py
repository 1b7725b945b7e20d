"""Draw a trait from planted models, or the planted genotypes of chosen cases and controls."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation.models import DEFAULT_PREVALENCE, Floats, Model

Cells = list[NDArray[np.int64]]
"""[model][sample]: the flat index into the model's table."""

_LOG_TIME_SPREAD = np.pi / np.sqrt(6)
"""The standard deviation of the log of an exponential time."""


@dataclass(frozen=True, eq=False)
class DrawnTrait:
    values: Floats
    """0 or 1, the value, or the time."""
    event: NDArray[np.bool_] | None = None
    columns: dict[str, NDArray] = field(default_factory=dict)
    """More traits, and the samples' populations and subgroups."""


def draw_cells(weights: Floats, n_samples: int, rng: np.random.Generator) -> NDArray[np.int64]:
    return rng.choice(weights.size, n_samples, p=weights.ravel() / weights.sum())


def draw_status(options: SimulateOptions, n_samples: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    n_cases = round(n_samples * (options.case_fraction or 0.5))
    if not 0 < n_cases < n_samples:
        raise InputError(
            f"--case-fraction {options.case_fraction} of {n_samples} samples gives {n_cases} cases. "
            "A study needs cases and controls: add samples, or move it toward 0.5."
        )
    return rng.permutation(n_samples) < n_cases


def _share_of(among: NDArray[np.bool_], share: float, rng: np.random.Generator) -> NDArray[np.int64]:
    return rng.permutation(np.flatnonzero(among))[: round(share * among.sum())]


def ascertain(
    models: list[Model], cases: NDArray[np.bool_], options: SimulateOptions, rng: np.random.Generator
) -> Cells:
    """Genotypes given the status, by Bayes' rule, so that a rare disease costs no more than a common one."""
    n_samples, n_models = len(cases), len(models)
    if not models:
        return []
    genetic = cases.copy()
    genetic[_share_of(cases, options.phenocopy, rng)] = False
    risks = np.array([model.mean for model in models])
    # [model, sample]: whether the model is known to have struck the sample, or to have spared it.
    index = np.arange(n_models)[:, None]
    if options.heterogeneity:
        own = np.where(genetic, draw_cells(risks, n_samples, rng), draw_cells(1 - risks, n_samples, rng))
        struck, spared = genetic & (index == own), ~genetic & (index == own)
    else:
        # The models are independent causes. A case was spared by those before the first that struck.
        first = draw_cells(risks * np.cumprod([1, *(1 - risks[:-1])]), n_samples, rng)
        struck, spared = genetic & (index == first), ~genetic | (index < first)
    cells = []
    for model, hit, missed in zip(models, struck, spared, strict=True):
        likelihoods = (model.table, 1 - model.table, 1.0)
        drawn = [draw_cells(model.cell_shares * likelihood, n_samples, rng) for likelihood in likelihoods]
        cells.append(np.select([hit, missed], drawn[:2], drawn[2]))
    return cells


def _disease(effects: Floats, options: SimulateOptions, rng: np.random.Generator) -> DrawnTrait:
    cases = np.count_nonzero(rng.random(effects.shape) < effects, axis=0) > 0
    # Phenocopies take the place of genetic cases, which leaves the prevalence as it is.
    cured = _share_of(cases, options.phenocopy, rng)
    copies = rng.permutation(np.flatnonzero(~cases))[: len(cured)]
    if cases.all() or not cases.any() or len(copies) < len(cured):
        raise InputError(
            f"{cases.sum()} of {len(cases)} samples were drawn as cases, which leaves too few of one kind. "
            "Move --prevalence toward 0.5."
        )
    cases[cured], cases[copies] = False, True
    return DrawnTrait(cases.astype(float))


def _survival(
    log_hazards: Floats, options: SimulateOptions, rng: np.random.Generator, background: Floats | None
) -> DrawnTrait:
    from scipy.optimize import brentq
    from scipy.special import expit, log_ndtr

    scales, censoring = np.exp(-log_hazards), 0.3 if options.censoring is None else options.censoring
    times = rng.exponential(scales) if background is None else -log_ndtr(background[:, 0]) * scales
    if not censoring:
        return DrawnTrait(times, np.ones(len(times), bool))
    # Follow-up ends at a constant rate, whatever the genotype.
    log_rate = brentq(lambda value: expit(value - log_hazards).mean() - censoring, -800, 800)
    ends = rng.exponential(np.exp(-log_rate), len(times))
    return DrawnTrait(np.minimum(times, ends), times <= ends)


def prevalence_of(models: list[Model], options: SimulateOptions) -> float:
    risks = np.array([model.mean for model in models] or options.prevalence or [DEFAULT_PREVALENCE])
    return float(risks.mean() if options.heterogeneity else 1 - np.prod(1 - risks))


def draw_background(
    populations: NDArray[np.int64], options: SimulateOptions, rng: np.random.Generator, polygenes: Floats | float = 0.0
) -> Floats:
    """[sample, trait]: the noise, with variance 1. It is all that acts on the trait beside the models."""
    common, own = np.hsplit(rng.normal(size=(len(populations), 1 + options.traits)), [1])
    chance = np.sqrt(options.trait_correlation) * common + np.sqrt(1 - options.trait_correlation) * own
    between, inherited = options.population_share, options.polygenic
    gaps = np.sqrt(between) * (2 * populations[:, None] - 1)
    return gaps + np.sqrt(inherited) * polygenes + np.sqrt(max(1 - between - inherited, 0)) * chance


def are_affected(risks: Floats | float, background: Floats) -> NDArray[np.bool_]:
    """The background is a liability, whose threshold each sample's risk sets."""
    from scipy.special import ndtri

    return background > -ndtri(risks)


def populations_given(
    cases: NDArray[np.bool_], prevalence: float, options: SimulateOptions, rng: np.random.Generator
) -> NDArray[np.int64]:
    """By Bayes' rule, with the risks that `are_affected` would give."""
    from scipy.special import ndtr, ndtri

    share = options.population_share
    risks = ndtr((ndtri(prevalence) + np.sqrt(share) * np.array([-1, 1])) / np.sqrt(1 - share))
    chances = np.where(cases, risks[1] / risks.sum(), (1 - risks[1]) / (2 - risks.sum()))
    return (rng.random(len(cases)) < chances).astype(np.int64)


def _effects(models: list[Model], cells: Cells, n_samples: int, own: NDArray[np.int64] | None) -> Floats:
    """[model, sample], or one row if each sample follows only its `own` model."""
    effects = np.reshape([m.table.ravel()[cell] for m, cell in zip(models, cells, strict=True)], (-1, n_samples))
    return effects if own is None else effects[own, np.arange(n_samples)][None]


def _with_phenocopies(values: Floats, options: SimulateOptions, rng: np.random.Generator) -> Floats:
    unexplained = _share_of(np.ones(len(values), bool), options.phenocopy, rng)
    values[unexplained] = values[np.sort(unexplained)]
    return values


def joint_effects(
    models: list[Model], cells: Cells, own: NDArray[np.int64], options: SimulateOptions, rng: np.random.Generator
) -> Floats:
    """[sample]: the risk, or the genetic value."""
    effects = _effects(models, cells, len(own), own if options.heterogeneity else None)
    if options.trait != "binary":
        return _with_phenocopies(effects.sum(axis=0), options, rng)
    risks = 1 - np.prod(1 - effects, axis=0) if models else np.full(len(own), prevalence_of(models, options))
    return _with_phenocopies(risks, options, rng)


def outcome_of(
    models: list[Model], effects: Floats, background: Floats | None, options: SimulateOptions, rng: np.random.Generator
) -> DrawnTrait:
    """From `joint_effects`. Without a `background` the noise is independent, and the trait must not be binary."""
    if options.trait == "binary":
        assert background is not None
        return DrawnTrait(are_affected(effects, background[:, 0]).astype(float))
    explained = sum(model.variance for model in models) / (len(models) if options.heterogeneity else 1)
    if explained >= 1:
        raise InputError(f"The models' heritabilities add up to {explained:.3g}. Keep the sum below 1.")
    spread = np.sqrt(1 - explained)
    if options.trait == "survival":
        return _survival(effects * _LOG_TIME_SPREAD / spread, options, rng, background)
    if background is None:
        return DrawnTrait(effects + rng.normal(0, spread, len(effects)))
    first, *others = effects + spread * background.T
    return DrawnTrait(first, columns={f"trait{number}": values for number, values in enumerate(others, 2)})


def draw_outcome(
    models: list[Model],
    cells: Cells,
    n_samples: int,
    options: SimulateOptions,
    rng: np.random.Generator,
    populations: NDArray[np.int64] | None = None,
) -> DrawnTrait:
    """The trait of unrelated samples whose genotypes are already known."""
    everyone = np.zeros(n_samples, np.int64)
    own = rng.integers(len(models), size=n_samples) if options.heterogeneity else everyone
    if options.trait == "binary":
        if not models:
            return DrawnTrait(draw_status(options, n_samples, rng).astype(float))
        return _disease(_effects(models, cells, n_samples, own if options.heterogeneity else None), options, rng)
    effects, background = joint_effects(models, cells, own, options, rng), None
    if populations is not None or options.traits > 1:
        background = draw_background(everyone if populations is None else populations, options, rng)
    return outcome_of(models, effects, background, options, rng)
