"""Where a job's units run: the interface, and this machine's threads. `cluster.py` has the other kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

from threadpoolctl import threadpool_limits

from gpumdr.backends import open_backends
from gpumdr.engine.job import Job
from gpumdr.engine.worker import Capacity, Worker
from gpumdr.words import counted

_THREADS_PER_GPU = 4
"""One keeps the card busy while the others score. More would only compete for the interpreter."""


class Pending(Protocol):
    def result(self) -> Any: ...


class Pool(NamedTuple):
    backend: str
    description: str
    capacity: Capacity
    n_threads: Callable[[], int]
    """A cluster's may change during a run."""
    submit: Callable[..., Pending]
    """submit(Worker.method, *arguments) calls that method on some worker."""
    worker: Worker | None = None
    """If it is in this process."""


def open_worker(job: Job) -> Worker:
    return Worker(job, open_backends(job.hardware.backend, job.hardware.devices, job.genotypes, job.scan_order))


@contextmanager
def local_pool(worker: Worker, n_threads: int) -> Iterator[Pool]:
    backend, hardware = worker.backends[0], ""
    if backend.name == "cuda":
        n_gpus = len(worker.backends)
        n_threads = max(n_gpus, min(n_threads, _THREADS_PER_GPU * n_gpus))
        hardware = f"{counted(n_gpus, 'GPU')} and "
    with ExitStack() as stack:
        if backend.name == "numpy":
            # It counts through BLAS, whose own threads would come on top of the job's.
            stack.enter_context(threadpool_limits(1))
        executor = ThreadPoolExecutor(n_threads, "gpumdr")
        stack.callback(executor.shutdown, cancel_futures=True)
        yield Pool(
            backend.name,
            f"{backend.name} backend, {hardware}{counted(n_threads, 'thread')}",
            worker.capacity(),
            lambda: n_threads,
            lambda method, *arguments: executor.submit(method, worker, *arguments),
            worker,
        )
