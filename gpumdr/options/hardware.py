"""Where a scan runs. None of these changes its result."""

from __future__ import annotations

from dataclasses import dataclass

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.common import (
    HARDWARE,
    MemoryOption,
)
from gpumdr.options.parsing import option


@dataclass(frozen=True, eq=False)
class HardwareOptions(MemoryOption):
    backend: str = option(HARDWARE, parse.choice("auto", "cuda", "cpu", "numpy"), "What counts.", "auto", per_run=True)
    threads: int | None = option(HARDWARE, parse.integer(1, 4096), "Default: the cores given to the job.", per_run=True)
    devices: tuple[int, ...] = option(HARDWARE, parse.integers, "GPUs, as 0,1. Default: all.", (), per_run=True)
    shard: tuple[int, int] | None = option(
        HARDWARE, parse.fraction, "Do part K of N, for `gpumdr merge`.", per_run=True
    )
    scheduler: str | None = option(HARDWARE, parse.text, "Address of a Dask scheduler.", per_run=True)

    def check(self) -> None:
        if self.devices and self.backend in ("cpu", "numpy"):
            raise InputError(f"--devices names GPUs, which --backend {self.backend} does not use. Drop one.")
        if self.scheduler and self.threads:
            raise InputError("With --scheduler, set the threads with `dask worker --nthreads`. Drop --threads.")
