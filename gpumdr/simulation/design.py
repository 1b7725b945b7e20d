"""Everything about a simulated study but the bulk of its genotypes, which are drawn on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.readers.progress import Meter
from gpumdr.readers.samples import Samples
from gpumdr.simulation.genome import Doses, Genome, with_noise
from gpumdr.simulation.models import Model, shapes, sized
from gpumdr.simulation.traits import DrawnTrait, ascertain, draw_cells, draw_outcome, draw_status

Places = list[NDArray[np.int64]]
"""[model][axis of its table]: the SNP's index in the file."""


def stream(options: SimulateOptions, purpose: str) -> np.random.Generator:
    """Each purpose has its own random numbers, so that adding noise leaves the rest of a study as it was."""
    return np.random.default_rng([*purpose.encode(), options.seed])


@dataclass(frozen=True, eq=False)
class StudyDesign:
    options: SimulateOptions
    snps: pd.DataFrame
    samples: Samples
    models: list[Model]
    places: Places
    outcome: DrawnTrait
    true_chunks: Callable[[], Iterator[Doses]]
    inputs: tuple[str, ...] = ()
    """The files of real genotypes."""

    def chunks(self) -> Iterator[Doses]:
        """The genotypes as called, in file order."""
        rng = stream(self.options, "noise")
        meter = Meter("Simulating", "SNPs", len(self.snps))
        for doses in self.true_chunks():
            yield with_noise(doses, self.options, rng)
            meter.add(len(doses))

    def truth(self) -> pd.DataFrame:
        """A row for each model, which describes it when it acts alone and without noise."""
        binary = self.options.trait == "binary"
        numbers = range(1, max((model.order for model in self.models), default=0) + 1)
        rows = [
            {
                "model": model.name,
                **{f"snp{axis}": name for axis, name in enumerate(self.snps["id"].iloc[places], 1)},
                **{f"frequency{axis}": value for axis, value in enumerate(model.frequencies, 1)},
                "prevalence": model.mean if binary else np.nan,
                "heritability": model.heritability(self.options.trait),
                "table": "[" + ",".join(f"{value:.6g}" for value in model.table.flat) + "]",
            }
            for model, places in zip(self.models, self.places, strict=True)
        ]
        per_snp = [f"{column}{number}" for column in ("snp", "frequency") for number in numbers]
        return pd.DataFrame(rows, columns=["model", *per_snp, "prevalence", "heritability", "table"])


def choose_models(options: SimulateOptions) -> list[Model]:
    rng = stream(options, "models")
    return [sized(shape, options, index, rng) for index, shape in enumerate(shapes(options, rng))]


def by_model(snps: NDArray[np.int64], models: list[Model]) -> Places:
    return np.split(snps, np.cumsum([model.order for model in models], dtype=int))[:-1]


def given_places(options: SimulateOptions, models: list[Model], n_snps: int) -> Places | None:
    needed = sum(model.order for model in models)
    if needed > n_snps:
        raise InputError(f"The models need {needed} SNPs, but the study has {n_snps}. Add SNPs.")
    if not options.positions:
        return None
    given = np.array(options.positions)
    snps = np.where(given > 0, given - 1, given + n_snps)
    if len(snps) != needed or len(set(snps)) != needed or snps.min() < 0 or snps.max() >= n_snps:
        raise InputError(
            f"--positions is {','.join(map(str, given))}, but must name {needed} different SNPs, "
            f"from 1 to {n_snps} or from -{n_snps} to -1."
        )
    return by_model(snps, models)


def synthetic_size(options: SimulateOptions) -> tuple[int, int]:
    """Samples and SNPs."""
    return options.samples or 2000, options.snps or 1000


def synthetic_design(options: SimulateOptions) -> StudyDesign:
    n_samples, n_snps = synthetic_size(options)
    models = choose_models(options)
    places = given_places(options, models, n_snps)
    if places is None:
        drawn = stream(options, "places").choice(n_snps, sum(model.order for model in models), replace=False)
        places = [np.sort(snps) for snps in by_model(drawn, models)]

    rng = stream(options, "trait")
    if options.trait == "binary":
        cases = draw_status(options, n_samples, rng)
        cells, outcome = ascertain(models, cases, options, rng), DrawnTrait(cases.astype(float))
    else:
        cells = [draw_cells(model.cell_shares, n_samples, rng) for model in models]
        outcome = draw_outcome(models, cells, n_samples, options, rng)

    low, high = options.maf or (0.05, 0.5)
    frequencies = stream(options, "frequencies").uniform(low, high, n_snps)
    planted: dict[int, Doses] = {}
    for model, snps, cell in zip(models, places, cells, strict=True):
        frequencies[snps] = model.frequencies
        doses = np.array(np.unravel_index(cell, model.table.shape), np.uint8)
        planted.update(zip(snps.tolist(), doses, strict=True))
    genome = Genome.around(planted, frequencies, n_samples, options)
    people = np.array([f"sample{number}" for number in range(1, n_samples + 1)], object)
    samples = Samples.of("the simulated study", people, people)
    return StudyDesign(
        options,
        genome.snps(),
        samples,
        models,
        places,
        outcome,
        lambda: genome.chunks(stream(options, "genome")),
    )
