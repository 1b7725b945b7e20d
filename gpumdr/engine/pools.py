"""Where a job's units run: the interface, and this machine's threads. `cluster.py` has the other kind."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from threadpoolctl import threadpool_limits

from gpumdr.backends import on_each_gpu, open_backends
from gpumdr.backends.protocol import Backend
from gpumdr.engine.capacity import Capacity
from gpumdr.engine.job import Job
from gpumdr.engine.worker import Worker
from gpumdr.errors import BackendError, NoDriverError
from gpumdr.resources import available_cores
from gpumdr.tables.by_sample import BySample
from gpumdr.words import counted

if TYPE_CHECKING:
    from gpumdr.backends.cuda import CudaBackend

GPU_START_SECONDS = 5.0
"""An allowance for importing CuPy, opening a GPU, and compiling and checking its kernels."""

_log = logging.getLogger("gpumdr")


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
    name, devices, study = job.hardware.backend, job.hardware.devices, (job.genotypes, job.scan_order)
    if name != "auto" or devices:
        return Worker(job, open_backends(name, devices, *study))
    on_host = Worker(job, open_backends("auto", (), *study))
    if _seconds_to_save(on_host) > GPU_START_SECONDS:
        try:
            return Worker(job, on_each_gpu(partial(_checked, job), open_backends("cuda", (), *study)))
        except NoDriverError:
            pass  # a machine without an NVIDIA GPU, where there is nothing to put right
        except BackendError as error:
            _log.warning("Not using the cuda backend. %s", error)
    return on_host


def _seconds_to_save(on_host: Worker) -> float:
    """About how long the host would spend on the counting that a GPU can take over."""
    job, statistic = on_host.job, on_host.job.statistic
    # A GPU screens, or for a search it counts tables without values.
    plain_counts = statistic.coding.values is None and not isinstance(statistic, BySample)
    orders = [k for k in job.orders if (statistic.screen(k) if job.exhaustive else plain_counts)]
    seconds = sum(map(partial(on_host.capacity().seconds, job), orders))
    return seconds / job.shard[1] / (job.hardware.threads or available_cores())


def _checked(job: Job, backend: Backend) -> Backend:
    """A kernel that is wrong must show it now, while another backend can still take the job."""
    for order in job.orders:
        screen = job.statistic.screen(order) if job.exhaustive else None
        cast("CudaBackend", backend).check_kernels(screen, job.statistic.coding, order, job.permutations)
    return backend


@contextmanager
def local_pool(worker: Worker, n_threads: int) -> Iterator[Pool]:
    backend, hardware = worker.backends[0], ""
    if backend.name == "cuda":
        n_gpus = len(worker.backends)
        n_threads = max(n_gpus, n_threads)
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
