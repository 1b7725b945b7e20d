"""What a correction collects from the permutations."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from numpy.typing import NDArray

from gpumdr.engine.collectors import Collector
from gpumdr.engine.top import TopModels


class PermutationCollector(Collector):
    """It takes one batch of permutations, and knows the observed pass's `top`. In a shard, that is the shard's."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, top: TopModels, batch: range, arrays: dict[str, NDArray]) -> Self:
        """The inverse of `to_arrays`. Without any arrays, it is empty."""

    @abstractmethod
    def to_arrays(self) -> dict[str, NDArray]: ...

    @classmethod
    @abstractmethod
    def merged(cls, top: TopModels, batch: range, collectors: Sequence[Self]) -> Self:
        """Join the collectors of any batches and shards. `top` covers them all, and so does `batch`."""
