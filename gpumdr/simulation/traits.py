"""Draw a trait from planted models, or the planted genotypes of chosen cases and controls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation.models import Floats, Model

Cells = list[NDArray[np.int64]]
"""[model][sample]: the flat index into the model's table."""

_LOG_TIME_SPREAD = np.pi / np.sqrt(6)
"""The standard deviation of the log of an exponential time."""


@dataclass(frozen=True, eq=False)
class DrawnTrait:
    values: Floats
    """0 or 1, the value, or the time."""
    event: NDArray[np.bool_] | None = None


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


def _survival(log_hazards: Floats, censoring: float, rng: np.random.Generator) -> DrawnTrait:
    from scipy.optimize import brentq
    from scipy.special import expit

    times = rng.exponential(np.exp(-log_hazards))
    if not censoring:
        return DrawnTrait(times, np.ones(len(times), bool))
    # Follow-up ends at a constant rate, whatever the genotype.
    log_rate = brentq(lambda value: expit(value - log_hazards).mean() - censoring, -800, 800)
    ends = rng.exponential(np.exp(-log_rate), len(times))
    return DrawnTrait(np.minimum(times, ends), times <= ends)


def draw_outcome(
    models: list[Model], cells: Cells, n_samples: int, options: SimulateOptions, rng: np.random.Generator
) -> DrawnTrait:
    """The trait of samples whose genotypes are already known."""
    effects = np.reshape(
        [model.table.ravel()[cell] for model, cell in zip(models, cells, strict=True)], (-1, n_samples)
    )
    explained = sum(model.variance for model in models)
    if options.heterogeneity:
        effects = effects[rng.integers(len(models), size=n_samples), np.arange(n_samples)][None]
        explained /= len(models)
    if options.trait == "binary":
        if not models:
            return DrawnTrait(draw_status(options, n_samples, rng).astype(float))
        return _disease(effects, options, rng)
    if explained >= 1:
        raise InputError(f"The models' heritabilities add up to {explained:.3g}. Keep the sum below 1.")
    genetic = effects.sum(axis=0)
    unexplained = _share_of(np.ones(n_samples, bool), options.phenocopy, rng)
    genetic[unexplained] = genetic[np.sort(unexplained)]
    if options.trait == "continuous":
        return DrawnTrait(genetic + rng.normal(0, np.sqrt(1 - explained), n_samples))
    censoring = 0.3 if options.censoring is None else options.censoring
    return _survival(genetic * _LOG_TIME_SPREAD / np.sqrt(1 - explained), censoring, rng)
