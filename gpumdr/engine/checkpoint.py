"""One run's checkpoint: what it resumes from, and where it saves."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from gpumdr.arrays import Saved
from gpumdr.engine import storage
from gpumdr.engine.job import Job
from gpumdr.engine.state import ScanState
from gpumdr.engine.storage import Stored


class Checkpoint:
    def __init__(self, file: Path, job: Job, stored: Stored) -> None:
        """`stored` is what the file held, or a run without states. Its `run` may be updated between saves."""
        self.file, self.stored, self._job = file, stored, job
        self.earlier_seconds: float = stored.run["seconds"]
        self._started = time.perf_counter()

    def states(self) -> dict[int, ScanState]:
        return {order: ScanState.restore(saved, self._job) for order, saved in self.stored.states.items()}

    def save(self, states: dict[int, ScanState]) -> None:
        self.stored = replace(
            self.stored,
            run=self.stored.run | {"seconds": self.earlier_seconds + time.perf_counter() - self._started},
            states={order: state.saved(self._job) for order, state in states.items()},
        )
        storage.write(self.file, self.stored)

    def attach(self, name: str, saved: Saved) -> None:
        """Save a later stage's work with the scan's."""
        self.stored.attachments[name] = saved
        storage.write(self.file, self.stored)
