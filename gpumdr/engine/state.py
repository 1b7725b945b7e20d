"""What a run has found so far. One form serves checkpoints and shards, and shards merge exactly."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

from numpy.typing import NDArray

from gpumdr.arrays import Saved
from gpumdr.engine.job import Job
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.top import TopModels


@dataclass(frozen=True, eq=False)
class ScanState:
    """One order of one shard. Its passes are the observed trait, and then batches of permutations.

    A joint pass does the first two at once. It has a `current` before it is `observed`.
    """

    top: TopModels
    done: tuple[PermutationCollector, ...] = ()
    """Of the finished batches."""
    current: PermutationCollector | None = None
    n_tried: int = 0
    observed: bool = False
    permutations_done: int = 0
    batch_size: int = 0
    """Of the current pass."""
    shape: tuple[int, ...] = ()
    """Of the current pass's tiles, so that a resumed run numbers them the same way on any hardware."""
    units_done: int = 0
    work_done: float = 0
    finished: bool = False

    def collected(self, job: Job) -> PermutationCollector:
        """All the finished batches in one."""
        assert job.collector
        return job.collector.merged(self.top, range(job.permutations.count), self.done)

    def current_batch(self, job: Job) -> range:
        return range(job.n_scanned_permutations)[self.permutations_done :][: self.batch_size]

    def after_batch(self, job: Job) -> ScanState:
        done = (*self.done, self.current) if self.current else self.done
        n_done = self.permutations_done + len(self.current_batch(job))
        return replace(self, done=done, current=None, permutations_done=n_done, units_done=0)

    def saved(self, job: Job) -> Saved:
        arrays: dict[str, NDArray] = {"combinations": self.top.combinations, "scores": self.top.scores}
        for role, collector in {"done": self.collected(job) if self.done else None, "current": self.current}.items():
            arrays |= {f"{role}.{name}": array for name, array in collector.to_arrays().items()} if collector else {}
        return Saved({name: getattr(self, name) for name in _COUNTERS} | {"sizes": self.top.sizes}, arrays)

    @classmethod
    def restore(cls, saved: Saved, job: Job) -> ScanState:
        facts, arrays = saved
        top = TopModels(tuple(facts["sizes"]), arrays["combinations"], arrays["scores"])
        counters = {name: facts[name] for name in _COUNTERS}

        def collector(role: str, batch: range) -> PermutationCollector | None:
            own = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{role}.")}
            return job.collector.from_arrays(top, batch, own) if own and job.collector else None

        done = collector("done", range(job.permutations.count))
        current = collector("current", cls(top, **counters).current_batch(job))
        return cls(top, (done,) if done else (), current, **counters)

    @classmethod
    def merged(cls, shards: list[ScanState], job: Job) -> ScanState:
        """The shards of a search all repeat the observed pass, and share the permutations."""
        observing = shards if job.exhaustive else shards[:1]
        return cls(
            TopModels.merged([shard.top for shard in observing]),
            tuple(collector for shard in shards for collector in shard.done),
            n_tried=sum(shard.n_tried for shard in observing),
            finished=True,
        )


_COUNTERS = [field.name for field in fields(ScanState) if field.name not in ("top", "done", "current")]
