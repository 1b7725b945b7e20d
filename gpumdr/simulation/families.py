"""Nuclear families. Parents are drawn like unrelated samples, and children inherit whole blocks from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.errors import InputError
from gpumdr.options.simulation import SimulateOptions
from gpumdr.readers.samples import FEMALE, MALE, NOBODY, Samples
from gpumdr.simulation import traits
from gpumdr.simulation.genome import Alleles, Doses
from gpumdr.simulation.models import Floats, Model
from gpumdr.simulation.traits import DrawnTrait

MOST_DRAWN = 20_000_000
"""Families that may be tried, if that is more than 20 for each one that is wanted."""
_BATCH = 20_000


class _Drawn(NamedTuple):
    """Each array is [family, ...]. The members are the father, the mother, and as many children as any may have."""

    present: NDArray[np.bool_]
    """[family, member]"""
    population: NDArray[np.int64]
    subgroup: NDArray[np.int64]
    """The one model that acts in it, under heterogeneity."""
    parents: Doses
    """[family, parent, planted SNP]"""
    inherited: NDArray[np.bool_]
    """[family, child, parent, planted SNP]: the parent gave its second haplotype."""
    effects: Floats
    """[family, member]: the risk, or the genetic value."""
    background: Floats
    """[family, member, trait]"""

    def among(self, families: NDArray) -> _Drawn:
        return _Drawn(*(values[families] for values in self))


def _draw(models: list[Model], n: int, options: SimulateOptions, rng: np.random.Generator) -> _Drawn:
    sizes = options.children or (1,)
    frequencies, n_members = np.concatenate([[], *(model.frequencies for model in models)]), 2 + max(sizes)
    present = np.arange(n_members) < 2 + rng.choice(sizes, (n, 1))
    population, subgroup = rng.integers(2, size=n), rng.integers(len(models) or 1, size=n)
    parents = rng.binomial(2, frequencies, (n, 2, len(frequencies))).astype(np.uint8)
    inherited = rng.random((n, n_members - 2, *parents.shape[1:])) < 0.5
    # As in `Genome`, a heterozygote carries allele 1 on its first haplotype.
    doses = np.hstack([parents, (parents[:, None] > inherited).sum(axis=2)]).reshape(n * n_members, -1)
    by_model = np.split(doses.T, np.cumsum([model.order for model in models]))
    cells = [np.ravel_multi_index(own, model.table.shape) for model, own in zip(models, by_model, strict=False)]
    effects = traits.joint_effects(models, cells, subgroup.repeat(n_members), options, rng)
    polygenes = rng.normal(size=(n, n_members, options.traits))
    polygenes[:, 2:] = polygenes[:, :2].mean(axis=1, keepdims=True) + np.sqrt(0.5) * polygenes[:, 2:]
    background = traits.draw_background(population.repeat(n_members), options, rng, polygenes.reshape(len(doses), -1))
    return _Drawn(
        present, population, subgroup, parents, inherited, effects.reshape(n, -1), background.reshape(polygenes.shape)
    )


def _recruit(models: list[Model], options: SimulateOptions, rng: np.random.Generator) -> _Drawn:
    assert options.families
    if options.trait != "binary":
        return _draw(models, options.families, options, rng)
    least, batches, n_found = 1 if options.affected is None else options.affected, [], 0
    size = min(_BATCH, 4 * options.families)
    while n_found < options.families:
        drawn = _draw(models, size, options, rng)
        affected = traits.are_affected(drawn.effects, drawn.background[..., 0]) & drawn.present
        batches.append(drawn.among(affected[:, 2:].sum(axis=1) >= least))
        n_found += len(batches[-1].present)
        n_tried = len(batches) * size
        if n_tried * options.families > (n_found + 10) * max(MOST_DRAWN, 20 * options.families):
            raise InputError(
                f"Only {n_found:,} of {n_tried:,} families had {least} or more affected children, which is too few "
                "to go on. Raise --prevalence or --children, or lower --affected."
            )
    return _Drawn(*(np.concatenate(parts)[: options.families] for parts in zip(*batches, strict=True)))


def _samples(family: NDArray[np.intp], member: NDArray[np.intp], rng: np.random.Generator) -> Samples:
    fid = np.array([f"family{number + 1}" for number in family], object)
    roles = np.array(["_father", "_mother", *(f"_child{number}" for number in range(1, member.max()))], object)
    father, mother = (np.where(member > 1, fid + role, NOBODY) for role in roles[:2])
    female = np.where(member > 1, rng.random(len(member)) < 0.5, member == 1)
    sex = np.where(female, FEMALE, MALE).astype(np.int8)
    return Samples("the simulated study", fid, fid + roles[member], father, mother, sex)


@dataclass(frozen=True, eq=False)
class Descent:
    """From the parents' haplotypes, two founders for each family, to the samples' doses."""

    parents: NDArray[np.intp]
    """[parent, child]: among the founders."""
    inherited: NDArray[np.bool_]
    """[planted SNP, parent, child]"""
    order: NDArray[np.intp]
    """[sample]: among the founders and then the children."""

    def doses(self, alleles: Alleles, sizes: NDArray, loci: NDArray, rng: np.random.Generator) -> Doses:
        """Each block has `sizes` SNPs, and is inherited with the planted SNP in `loci`, or for -1 on its own."""
        second = rng.integers(2, size=(len(sizes), *self.parents.shape), dtype=bool)
        second[loci >= 0] = self.inherited[loci[loci >= 0]]
        first, other = (alleles[:, haplotype].take(self.parents, axis=1) for haplotype in range(2))
        given = first ^ ((first ^ other) & second.repeat(sizes, axis=0))
        return np.hstack([alleles[:, 0] + alleles[:, 1], given[:, 0] + given[:, 1]]).take(self.order, axis=1)


class People(NamedTuple):
    """Who is in a simulated study. The founders are the parents, or in a study of unrelated people everyone."""

    samples: Samples
    outcome: DrawnTrait
    planted: Doses
    """[planted SNP, founder]"""
    populations: NDArray[np.int64] | None
    """[founder]"""
    descent: Descent | None = None


def draw_families(models: list[Model], options: SimulateOptions, rng: np.random.Generator) -> People:
    drawn = _recruit(models, options, rng)
    n, typed = len(drawn.present), drawn.present.copy()
    typed[rng.permutation(n)[: round(options.untyped_parents * n)], :2] = False
    family, member = np.nonzero(typed)
    is_child = member > 1
    descent = Descent(
        2 * family[is_child] + np.arange(2)[:, None],
        drawn.inherited[drawn.present[:, 2:]].T,
        np.where(is_child, 2 * n + is_child.cumsum() - 1, 2 * family + member),
    )
    outcome = traits.outcome_of(models, drawn.effects[typed], drawn.background[typed], options, rng)
    labels = {"population": (options.fst, drawn.population), "subgroup": (options.heterogeneity, drawn.subgroup)}
    columns = {name: 1 + values[family] for name, (wanted, values) in labels.items() if wanted}
    return People(
        _samples(family, member, rng),
        replace(outcome, columns=outcome.columns | columns),
        drawn.parents.reshape(2 * n, -1).T,
        drawn.population.repeat(2) if options.fst else None,
        descent,
    )
