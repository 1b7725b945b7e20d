"""The list that a stack's kernels append their survivors to. See kernels/survivor.cuh."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpumdr.backends.cuda.gpu import Gpu
from gpumdr.backends.cuda.sources import layout
from gpumdr.backends.protocol import StackSurvivors, Survivors


class SurvivorList:
    def __init__(self, gpu: Gpu, capacity: int) -> None:
        # The count may run past the capacity by the threads in flight, and must not wrap around.
        self._gpu, self._capacity = gpu, min(capacity, 2**31)
        self._entries = gpu.empty(self._capacity, layout("screen", "Survivor").dtype)
        self._n_found = gpu.upload(np.zeros(1, np.uint32))

    @property
    def arguments(self) -> dict[str, Any]:
        return {"survivors": self._entries, "n_found": self._n_found, "capacity": self._capacity}

    def download(self, mark: Any) -> StackSurvivors | None:
        """None if they did not fit."""
        n_found = int(self._gpu.download(self._n_found, 1, mark)[0])
        if n_found > self._capacity:
            return None
        if not n_found:
            return StackSurvivors(np.empty(0, np.int32), Survivors.empty())
        found = self._gpu.download(self._entries, n_found, mark)
        tile, *fields = (np.ascontiguousarray(found[field]) for field in ("tile", *Survivors._fields))
        return StackSurvivors(tile, Survivors(*fields))
