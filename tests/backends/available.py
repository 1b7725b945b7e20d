"""Every backend as a test parameter, so that one test body serves them all."""

import pytest

from gpumdr.backends.cpu import CpuBackend
from gpumdr.backends.plain import NumpyBackend
from gpumdr.errors import BackendError


def emulated(genotypes, scan_order):
    from cuda_tools.emulator import emulated_backend

    return emulated_backend(genotypes, scan_order)


def cuda(genotypes, scan_order):
    from gpumdr.backends.cuda import CudaBackend, probe

    try:
        device = probe()[0]
    except BackendError as error:
        pytest.skip(str(error))
    return CudaBackend(genotypes, scan_order, device.index)


BACKENDS = {"numpy": NumpyBackend, "cpu": CpuBackend, "emulated": emulated, "cuda": cuda}

each_backend = pytest.mark.parametrize("make_backend", BACKENDS.values(), ids=BACKENDS.keys())
each_fast_backend = pytest.mark.parametrize("make_backend", [*BACKENDS.values()][1:], ids=[*BACKENDS][1:])
