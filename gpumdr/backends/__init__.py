"""Counting and screening: `cuda`, `cpu` and `numpy` behind one protocol."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from gpumdr.errors import BackendError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from gpumdr.backends.protocol import Backend
    from gpumdr.study.genotypes import Genotypes

NAMES = ("cuda", "cpu", "numpy")
"""The quickest on a long job first."""

Given = TypeVar("Given")

_log = logging.getLogger("gpumdr")


def open_backends(
    name: str, devices: tuple[int, ...], genotypes: Genotypes, scan_order: NDArray[np.int32]
) -> list[Backend]:
    """One backend for each GPU, or one for the host. Here `auto` is the host's best: GPUs are weighed per job."""
    if devices or name != "auto":
        return _open("cuda" if devices else name, devices, genotypes, scan_order)
    try:
        return _open("cpu", devices, genotypes, scan_order)
    except BackendError as error:
        _log.warning("Not using the cpu backend. %s", error)
    return _open("numpy", devices, genotypes, scan_order)


def on_each_gpu(prepare: Callable[[Given], Backend], gpus: Iterable[Given]) -> list[Backend]:
    """Carry on without the GPUs for which it fails, as long as one is left."""
    backends, errors = [], []
    for gpu in gpus:
        try:
            backends.append(prepare(gpu))
        except BackendError as error:
            errors.append(error)
    if not backends:
        raise errors[0]
    for failure in errors:
        _log.warning("Carrying on without one GPU. %s", failure)
    return backends


def _open(name: str, devices: tuple[int, ...], genotypes: Genotypes, scan_order: NDArray[np.int32]) -> list[Backend]:
    if name == "cuda":
        from gpumdr.backends import cuda

        usable = [device.index for device in cuda.probe()]
        if absent := [index for index in devices if index not in usable]:
            raise BackendError(f"--devices names GPU {absent[0]}, but the usable GPUs are {usable}.")
        if devices:
            return [cuda.CudaBackend(genotypes, scan_order, index) for index in devices]
        return on_each_gpu(lambda index: cuda.CudaBackend(genotypes, scan_order, index), usable)
    if name == "cpu":
        from numba.core.errors import NumbaError

        from gpumdr.backends.cpu import CpuBackend

        try:
            return [CpuBackend(genotypes, scan_order)]
        except NumbaError as error:
            raise BackendError(f"Numba cannot compile the vector loops here. Upgrade numba. ({error})") from error
    from gpumdr.backends.plain import NumpyBackend

    return [NumpyBackend(genotypes, scan_order)]
