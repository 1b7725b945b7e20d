"""Counting and screening: `cuda`, `cpu` and `numpy` behind one protocol."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from gpumdr.errors import BackendError, NoDriverError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from gpumdr.backends.protocol import Backend
    from gpumdr.study.genotypes import Genotypes

NAMES = ("cuda", "cpu", "numpy")
"""In the order in which `auto` tries them."""

_log = logging.getLogger("gpumdr")


def open_backends(
    name: str, devices: tuple[int, ...], genotypes: Genotypes, scan_order: NDArray[np.int32]
) -> list[Backend]:
    """One backend for each GPU, or one for the host. Only `auto` falls back, and not when GPUs are named."""
    *preferred, last = ("cuda",) if devices else NAMES if name == "auto" else (name,)
    for candidate in preferred:
        try:
            return _open(candidate, devices, genotypes, scan_order)
        except NoDriverError:
            pass  # a machine without an NVIDIA GPU, where there is nothing to put right
        except BackendError as error:
            _log.info("Not using the %s backend. %s", candidate, error)
    return _open(last, devices, genotypes, scan_order)


def _open(name: str, devices: tuple[int, ...], genotypes: Genotypes, scan_order: NDArray[np.int32]) -> list[Backend]:
    if name == "cuda":
        from gpumdr.backends import cuda

        usable = [device.index for device in cuda.probe()]
        if absent := [index for index in devices if index not in usable]:
            raise BackendError(f"--devices names GPU {absent[0]}, but the usable GPUs are {usable}.")
        return [cuda.CudaBackend(genotypes, scan_order, index) for index in devices or usable]
    if name == "cpu":
        from numba.core.errors import NumbaError

        from gpumdr.backends.cpu import CpuBackend

        try:
            return [CpuBackend(genotypes, scan_order)]
        except NumbaError as error:
            raise BackendError(f"Numba cannot compile the vector loops here. Upgrade numba. ({error})") from error
    from gpumdr.backends.plain import NumpyBackend

    return [NumpyBackend(genotypes, scan_order)]
