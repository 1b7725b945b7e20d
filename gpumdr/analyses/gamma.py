"""gammaMAXT: MaxT with drawn maxima, for studies too large to permute exactly on the hardware at hand."""

from __future__ import annotations

import math

import numpy as np

from gpumdr import streams
from gpumdr.analyses.correction import Rescorer
from gpumdr.analyses.maxt import MaxT
from gpumdr.arrays import Floats
from gpumdr.engine.job import Job
from gpumdr.engine.maxima import StepDownMaxima, Steps
from gpumdr.engine.state import ScanState
from gpumdr.engine.top import Ranking
from gpumdr.engine.worker import Worker, rounded
from gpumdr.errors import InputError
from gpumdr.study.model import Trait

_SAMPLE = 100_000
_TAIL = 0.1
_REFIT_EVERY = 20
_MOST_DRAWS = 20
_FEWEST_UNREPORTED = 10_000
_SMALLEST_CLASS = 0.3


class Gamma(MaxT):
    collector = None

    def __init__(self, job: Job, alpha: float) -> None:
        super().__init__(job, alpha)
        if not (job.statistic.gamma_tail and job.exhaustive):
            raise InputError(
                "--correction gamma is for an exhaustive --method mbmdr. Choose maxt, omnibus, fixed or evd."
            )
        for order in job.orders:
            if job.n_combinations(order) < job.top_sizes[0] + _FEWEST_UNREPORTED:
                raise InputError(
                    f"--correction gamma needs {_FEWEST_UNREPORTED:,} combinations beyond --top, and order {order} "
                    f"has {job.n_combinations(order):,} in all. Use --correction maxt, which is exact and quick here."
                )

    def collected(self, state: ScanState, rescorer: Rescorer) -> StepDownMaxima:
        """The reported models' permuted statistics, exactly, over a drawn maximum for all the others."""
        ranking, finished = state.top.ranking, []
        drawn = gamma_maxima(rescorer.worker, ranking)
        for batch in rescorer.batches:
            others = Steps(np.array(batch), np.full(len(batch), ranking.size), drawn[batch.start : batch.stop])
            maxima = StepDownMaxima(state.top, batch, others)
            for _, entries in rescorer.permuted(batch, ranking.combinations):
                maxima = maxima.add(entries.take(entries.scores[:, 0] > maxima.floors[entries.resamples, 0]))
            finished.append(maxima)
        return StepDownMaxima.merged(state.top, range(len(drawn)), finished)

    def n_rescored(self, order: int) -> float:
        """About half of all statistics are positive, so a sample takes two draws."""
        count = self.job.permutations.count
        return self.job.top_sizes[0] * count + 2 * _SAMPLE * math.ceil(count / _REFIT_EVERY)

    def cautions(self) -> list[str]:
        return ["The p-values are approximate: --correction gamma estimates what maxt computes."]


def refuse_few_cases(trait: Trait) -> None:
    """A few cases in one small cell give a longer tail than the gamma law has, with or without covariates."""
    if trait.kind == "binary" and (share := min(trait.outcome.mean(), 1 - trait.outcome.mean())) < _SMALLEST_CLASS:
        raise InputError(
            f"--correction gamma gives p-values that are too small unless cases and controls each make up "
            f"{_SMALLEST_CLASS:.0%} of the samples, and one class has {share:.1%}. Use --correction maxt or evd."
        )


def gamma_maxima(worker: Worker, ranking: Ranking) -> Floats:
    """gammaMAXT (Van Lishout et al. 2015): each permutation's maximum over the unreported combinations.

    A shifted gamma law is fitted to the top tenth of a sample of positive statistics, and the maximum of as many
    values as the whole search would put in that tenth is drawn from it.
    """
    from scipy.special import gammainccinv

    job, order = worker.job, ranking.combinations.shape[1]
    n_unreported, maxima = job.n_combinations(order) - ranking.size, np.empty(job.permutations.count)
    for first in range(0, len(maxima), _REFIT_EVERY):
        rng = streams.gamma_sample(job.seed, order, first)
        positives, share = _sample_positives(worker, ranking, first, rng)
        tail = np.sort(positives)[-int(len(positives) * _TAIL) :]
        shape, scale = _fit_gamma(tail[tail > tail[0]] - tail[0])
        drawn = maxima[first : first + _REFIT_EVERY]
        beyond = -np.expm1(-rng.exponential(size=len(drawn)) / (n_unreported * share * _TAIL))
        drawn[:] = tail[0] + scale * gammainccinv(shape, beyond)
    return rounded(maxima)


def _sample_positives(
    worker: Worker, ranking: Ranking, permutation: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Positive statistics under one permutation, and their share of those scored."""
    traits, statistics = worker.traits(range(permutation, permutation + 1)), np.empty(0)
    for _ in range(_MOST_DRAWS):
        positions = worker.job.random_positions(ranking.combinations.shape[1], _SAMPLE, rng)
        combinations = np.sort(worker.job.scan_order[positions], axis=1)
        combinations = combinations[ranking.rank_of(combinations) == ranking.size]
        scores = worker.score(traits, combinations, np.zeros(len(combinations), np.int32))
        statistics = np.append(statistics, scores[:, 0])
        if np.count_nonzero(statistics) >= _SAMPLE:
            break
    positives = statistics[statistics > 0]
    if len(np.unique(positives)) < 100:
        raise InputError("Too few statistics are above 0 for --correction gamma. Use --correction maxt.")
    return positives[:_SAMPLE], len(positives) / len(statistics)


def _fit_gamma(values: Floats) -> tuple[float, float]:
    """The maximum-likelihood shape and scale, by Newton's method from a close start."""
    from scipy.special import digamma, polygamma

    gap = math.log(values.mean()) - np.log(values).mean()
    shape = (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(4):
        shape -= (math.log(shape) - digamma(shape) - gap) / (1 / shape - polygamma(1, shape))
    return shape, values.mean() / shape
