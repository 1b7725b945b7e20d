"""What the scheduler must know of a backend to size its work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from gpumdr.backends.protocol import Backend
from gpumdr.backends.spectra import stored_bytes
from gpumdr.engine.job import Job
from gpumdr.tables.by_sample import BySample


class Capacity(NamedTuple):
    backend: str
    tile_entries: dict[int, float]
    """By order, in about a tenth of a second."""
    bytes_per_permutation: int
    transformed_pairs: Mapping[int, float] = MappingProxyType({})
    """The combinations in that time, for each order whose permutations it screens a whole coset at a time."""

    @classmethod
    def of(cls, job: Job, backend: Backend) -> Capacity:
        coding, orbits, transformed = job.statistic.coding, job.permutations.orbits, {}
        for order in job.orders if job.exhaustive and coding.tallied is not None else ():
            screen = job.statistic.screen(order)
            if orbits and screen and (pairs := backend.transformed_pairs(screen, coding, orbits, order)):
                transformed[order] = pairs
        if isinstance(job.statistic, BySample):
            n_bytes = 4 * job.genotypes.n_samples
        elif len(transformed) == len(job.orders):
            n_bytes = max(1, stored_bytes(coding))
        else:
            n_bytes = backend.bytes_per_permutation(coding)
        return cls(backend.name, {k: backend.tile_entries(coding, k) for k in job.orders}, n_bytes, transformed)

    @classmethod
    def shared(cls, capacities: Sequence[Capacity], factor: float) -> Capacity:
        """What suits all of a cluster's workers, with tiles that are `factor` times as large."""

        def least(amounts: list[Mapping[int, float]]) -> dict[int, float]:
            orders = [order for order in amounts[0] if all(order in each for each in amounts)]
            return {order: factor * min(each[order] for each in amounts) for order in orders}

        return cls(
            "+".join(sorted({each.backend for each in capacities})),
            least([each.tile_entries for each in capacities]),
            max(each.bytes_per_permutation for each in capacities),
            least([each.transformed_pairs for each in capacities]),
        )

    def seconds(self, job: Job, order: int) -> float:
        """Very roughly, of one thread's counting for the whole job."""
        tenths, n_permutations = 1 / self.tile_entries[order], job.n_scanned_permutations
        if n_permutations and order in self.transformed_pairs and job.permutations.orbits:
            tenths += (1 + n_permutations // job.permutations.orbits.coset_size) / self.transformed_pairs[order]
        else:
            tenths *= 1 + n_permutations
        return job.n_to_score(order) * tenths / 10
