"""A pool on dask.distributed.

Dask runs a lost worker's units again, and hands the job to workers that join. A worker that stays but cannot do the
work, for want of memory or a GPU, is left out here.
"""

from __future__ import annotations

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from gpumdr.engine.capacity import Capacity
from gpumdr.engine.job import Job
from gpumdr.engine.pools import Pool, open_worker
from gpumdr.engine.worker import Worker
from gpumdr.errors import BackendError, InputError

try:
    import distributed
except ImportError:
    raise InputError('--scheduler needs Dask. In the gpumdr folder, run: pip install ".[dask]"') from None

_CONNECT_SECONDS = 15
_POLL_SECONDS = 2
_TILE_FACTOR = 4
"""Larger tiles than on one machine, to cover the round trip."""

_log = logging.getLogger("gpumdr")
_opening = threading.Lock()


class _JobPlugin(distributed.WorkerPlugin):
    def __init__(self, job: Job) -> None:
        self.job = job
        self.worker: Worker | None = None

    def open(self) -> Worker:
        """On first use, and so in a task's thread: the worker's event loop must not wait for a compiler."""
        with _opening:
            if self.worker is None:
                self.worker = open_worker(self.job)
            return self.worker


class _Failure(NamedTuple):
    """Returned and not raised, because Dask does not say on which worker a task failed."""

    worker: str
    reason: str


def _call(plugin: str, method: Callable[..., Any], sealed: Callable[[], tuple[Any, ...]]) -> Any:
    worker = distributed.get_worker()
    try:
        holder = worker.plugins[plugin]
        assert isinstance(holder, _JobPlugin)
        return method(holder.open(), *sealed())
    except Exception as error:
        return _Failure(worker.address, f"{type(error).__name__}: {error}")


class _Workers:
    """Those of a cluster that have not failed."""

    def __init__(self, client: distributed.Client, address: str) -> None:
        self.client, self.address, self.plugin = client, address, f"gpumdr-{uuid.uuid4().hex}"
        self.failed: dict[str, str] = {}

    def threads(self) -> dict[str, int]:
        """By worker. With no worker at all it waits for one, and if all have failed it gives up."""
        if not (connected := self.client.nthreads()):
            _log.warning("The Dask cluster has no worker. Waiting for one: run `dask worker %s`.", self.address)
            self.client.wait_for_workers(1)
            return self.threads()
        if not (sound := {worker: count for worker, count in connected.items() if worker not in self.failed}):
            raise BackendError(
                f"Every worker of the Dask cluster has failed. {self.failed[next(iter(connected))]} "
                "Mend or replace them, and run the same command to resume."
            )
        return sound

    def leave_out(self, failure: _Failure) -> None:
        if failure.worker not in self.failed:
            self.failed[failure.worker] = failure.reason
            _log.warning("Going on without the Dask worker at %s, which failed. %s", *failure)


class _Task:
    """One call, made again elsewhere if its worker fails."""

    def __init__(self, workers: _Workers, method: Callable[..., Any], *arguments: Any, only: str | None = None) -> None:
        self._workers, self._method, self._arguments, self._only = workers, method, arguments, only
        self._submit()

    def _submit(self) -> None:
        workers, arguments = self._workers, self._arguments
        self._allowed = [self._only] if self._only else list(workers.threads()) if workers.failed else None
        # Behind a function, the arguments are not searched for Dask's own collections.
        self._future = workers.client.submit(
            _call, workers.plugin, self._method, lambda: arguments, workers=self._allowed, pure=False
        )

    def result(self) -> Any:
        """None if the call was for `only` one worker, which has failed or gone."""
        while True:
            try:
                outcome = self._future.result(_POLL_SECONDS)
            except TimeoutError:
                sound = self._workers.threads()
                if self._allowed is None or not sound.keys().isdisjoint(self._allowed):
                    continue
            except Exception as error:
                # A worker without this version of gpumdr cannot even unpack the call.
                if not self._only:
                    raise
                self._workers.leave_out(_Failure(self._only, f"{type(error).__name__}: {error}"))
            else:
                if not isinstance(outcome, _Failure):
                    return outcome
                self._workers.leave_out(outcome)
            if self._only:
                return None
            self._submit()


def _probe(workers: _Workers) -> list[Capacity]:
    """What each sound worker can do."""
    capacities: list[Capacity] = []
    while not capacities:
        tasks = [_Task(workers, Worker.capacity, only=worker) for worker in workers.threads()]
        capacities = [capacity for task in tasks if (capacity := task.result()) is not None]
    return capacities


@contextmanager
def cluster_pool(job: Job, address: str) -> Iterator[Pool]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BackendError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    with client:
        workers = _Workers(client, address)
        workers.threads()
        # One worker's error would end the scan here. The probes find out which, and why.
        with suppress(ImportError, AttributeError, TypeError, MemoryError):
            client.register_plugin(_JobPlugin(job), name=workers.plugin)
        try:
            capacities = _probe(workers)
            capacity = Capacity.shared(capacities, _TILE_FACTOR)
            yield Pool(
                capacity.backend,
                f"{capacity.backend} backend on the Dask cluster at {address} (workers now: {len(capacities)})",
                capacity,
                lambda: sum(workers.threads().values()),
                partial(_Task, workers),
            )
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise BackendError(f"The Dask cluster failed: {error} Run the same command to resume.") from None
        finally:
            if client.status == "running":
                # It fails on a worker that never took the job.
                with suppress(KeyError, ValueError):
                    client.unregister_worker_plugin(workers.plugin)
