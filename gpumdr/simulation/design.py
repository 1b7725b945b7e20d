"""Everything about a simulated study but the bulk of its genotypes, which are drawn on demand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.simulation import DEFAULT_SNPS, SimulateOptions
from gpumdr.readers.progress import Meter
from gpumdr.readers.samples import Samples
from gpumdr.simulation import regions, traits
from gpumdr.simulation.families import People, draw_families
from gpumdr.simulation.genome import Doses, Genome, with_noise
from gpumdr.simulation.models import Model, shapes, sized
from gpumdr.simulation.traits import DrawnTrait

Places = list[NDArray[np.int64]]
"""[model][axis of its table]: the index in the file of the SNP, or of the gene."""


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

    def pheno(self) -> pd.DataFrame:
        """As in PREFIX.pheno, where a case is 2 and a control 1."""
        values, event = self.outcome.values, self.outcome.event
        first: dict[str, NDArray] = {"trait": values.astype(int) + 1 if self.options.trait == "binary" else values}
        first = first if event is None else {"time": values, "event": event.astype(int)}
        return pd.DataFrame({"FID": self.samples.fid, "IID": self.samples.iid} | first | self.outcome.columns)

    def truth(self) -> pd.DataFrame:
        """A row for each model, which describes it when it acts alone and without noise."""
        binary = self.options.trait == "binary"
        names = self.snps["gene"][:: self.options.gene_size] if self.options.gene_size else self.snps["id"]
        numbers = range(1, max((model.order for model in self.models), default=0) + 1)
        rows = [
            {
                "model": model.name,
                **{f"snp{axis}": name for axis, name in enumerate(names.iloc[places], 1)},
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
    """The most samples that the study may have, and its SNPs."""
    return options.most_samples, options.snps or DEFAULT_SNPS


def _draw_unrelated(models: list[Model], options: SimulateOptions, rng: np.random.Generator) -> People:
    n_samples, populations = options.most_samples, None
    if options.trait == "binary":
        cases = traits.draw_status(options, n_samples, rng)
        cells, outcome = traits.ascertain(models, cases, options, rng), DrawnTrait(cases.astype(float))
        if options.fst:
            populations = traits.populations_given(cases, traits.prevalence_of(models, options), options, rng)
    else:
        cells = [traits.draw_cells(model.cell_shares, n_samples, rng) for model in models]
        populations = rng.integers(2, size=n_samples) if options.fst else None
        outcome = traits.draw_outcome(models, cells, n_samples, options, rng, populations)
    if populations is not None:
        outcome = replace(outcome, columns=outcome.columns | {"population": 1 + populations})
    doses = [
        row for model, cell in zip(models, cells, strict=True) for row in np.unravel_index(cell, model.table.shape)
    ]
    names = np.array([f"sample{number}" for number in range(1, n_samples + 1)], object)
    samples = Samples.of("the simulated study", names, names)
    return People(samples, outcome, np.array(doses, np.uint8).reshape(-1, n_samples), populations)


def _true_chunks(genome: Genome, people: People, options: SimulateOptions) -> Iterator[Doses]:
    rng, size = stream(options, "genome"), options.gene_size or 1
    # [block]: the planted SNP that it is inherited with, if any.
    loci, first = np.full(len(genome.block_edges) - 1, -1), 0
    loci[np.searchsorted(genome.block_edges, list(genome.planted), "right") - 1] = np.arange(len(genome.planted))
    if options.linkage_only:
        loci = np.arange(len(loci)) % len(people.planted)
    for edges, alleles in genome.chunks(size * options.most_samples, rng):
        alleles = regions.shared_out(alleles, options, rng) if options.gene_size else alleles
        own, first = loci[first : first + len(edges) - 1], first + len(edges) - 1
        descent = people.descent
        yield descent.doses(alleles, size * np.diff(edges), own, rng) if descent else alleles[:, 0] + alleles[:, 1]


def synthetic_design(options: SimulateOptions) -> StudyDesign:
    """With `--gene-size`, the genome's SNPs are the genes."""
    n_snps, models = synthetic_size(options)[1] // (options.gene_size or 1), choose_models(options)
    people = (draw_families if options.families else _draw_unrelated)(models, options, stream(options, "trait"))
    models = [] if options.linkage_only else models
    places = given_places(options, models, n_snps)
    if places is None:
        drawn = stream(options, "places").choice(n_snps, sum(model.order for model in models), replace=False)
        places = [np.sort(snps) for snps in by_model(drawn, models)]

    low, high = options.maf or (0.05, 0.5)
    frequencies = stream(options, "frequencies").uniform(low, high, n_snps)
    for model, snps in zip(models, places, strict=True):
        frequencies[snps] = model.frequencies
    planted = dict(zip((snp for snps in places for snp in snps.tolist()), people.planted, strict=False))
    genome = Genome.around(planted, frequencies, people.planted.shape[1], people.populations, options)
    return StudyDesign(
        options,
        regions.variants_of(genome.snps(), options.gene_size) if options.gene_size else genome.snps(),
        people.samples,
        models,
        places,
        people.outcome,
        lambda: _true_chunks(genome, people, options),
    )
