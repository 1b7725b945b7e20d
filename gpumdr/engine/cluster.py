"""A pool on dask.distributed. Dask runs a lost worker's units again, and hands the job to workers that join."""

from __future__ import annotations

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gpumdr.engine.job import Job
from gpumdr.engine.pools import Pool, open_worker
from gpumdr.engine.worker import Capacity, Worker
from gpumdr.errors import BackendError, InputError

try:
    import distributed
except ImportError:
    raise InputError('--scheduler needs Dask. In the gpumdr folder, run: pip install ".[dask]"') from None

_CONNECT_SECONDS = 15
_TILE_FACTOR = 4
"""Larger tiles than on one machine, to cover the round trip."""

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


def _call(plugin: str, method: Callable[..., Any], sealed: Callable[[], tuple[Any, ...]]) -> Any:
    holder = distributed.get_worker().plugins[plugin]
    assert isinstance(holder, _JobPlugin)
    return method(holder.open(), *sealed())


@contextmanager
def cluster_pool(job: Job, address: str) -> Iterator[Pool]:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BackendError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    name = f"gpumdr-{uuid.uuid4().hex}"

    def submit(method: Callable[..., Any], *arguments: Any) -> distributed.Future:
        # Behind a function, the arguments are not searched for Dask's own collections.
        return client.submit(_call, name, method, lambda: arguments, pure=False)

    with client:
        if not client.nthreads():
            logging.getLogger("gpumdr").info("Waiting for a worker. Start one with `dask worker %s`.", address)
            client.wait_for_workers(1)
        client.register_plugin(_JobPlugin(job), name=name)
        try:
            probes = [
                client.submit(
                    _call,
                    name,
                    Worker.capacity,
                    tuple,
                    workers=[worker],
                    allow_other_workers=True,
                    pure=False,
                )
                for worker in client.nthreads() or [address]
            ]
            capacities: list[Capacity] = client.gather(probes)
            backend = "+".join(sorted({each.backend for each in capacities}))
            entries = {k: _TILE_FACTOR * min(each.tile_entries[k] for each in capacities) for k in job.orders}
            yield Pool(
                backend,
                f"{backend} backend on the Dask cluster at {address} (workers now: {len(probes)})",
                Capacity(backend, entries, max(each.bytes_per_permutation for each in capacities)),
                lambda: max(1, sum(client.nthreads().values())),
                submit,
            )
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise BackendError(f"The Dask cluster failed: {error} Run the same command to resume.") from None
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(name)
