"""What users are told when a GPU cannot be used. CuPy and the driver are stand-ins here."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from gpumdr.backends import cuda
from gpumdr.backends.cuda import Device, devices, probe
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.errors import BackendError

H100 = {"name": b"NVIDIA H100", "major": 9, "minor": 0, "totalGlobalMem": 80 * 2**30}
K80 = {"name": b"Tesla K80", "major": 3, "minor": 7, "totalGlobalMem": 12 * 2**30}
CUPY_GPU = "gpumdr.backends.cuda.cupy_gpu"


class StatusError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"status {status}")
        self.status = status


def forget_cupy_gpu(monkeypatch):
    """It is imported afresh during the test, and what was there before comes back afterwards."""
    for namespace, name in ((sys.modules, CUPY_GPU), (vars(cuda), "cupy_gpu")):
        monkeypatch.setitem(namespace, name, None)
        del namespace[name]


@pytest.fixture
def cupy(monkeypatch):
    """One H100, with CUDA 12.9 under a driver for CUDA 12.4."""
    fake = MagicMock(ModuleType("cupy"), cuda=MagicMock(), RawKernel=MagicMock(), empty=MagicMock())
    fake.get_default_memory_pool = MagicMock()
    fake.gpus = [H100]
    fake.cuda.Device().compute_capability = "90"
    fake.cuda.Stream.null.__exit__.return_value = False
    fake.cuda.memory.OutOfMemoryError = type("OutOfMemoryError", (MemoryError,), {})
    fake.cuda.compiler.CompileException = type("CompileException", (Exception,), {})
    fake.cuda.runtime.CUDARuntimeError = fake.cuda.driver.CUDADriverError = StatusError
    fake.cuda.runtime.getDeviceCount.side_effect = lambda: len(fake.gpus)
    fake.cuda.runtime.getDeviceProperties.side_effect = lambda index: fake.gpus[index]
    fake.cuda.nvrtc.getVersion.return_value = 12, 9
    fake.cuda.nvrtc.getSupportedArchs.return_value = 50, 75, 80, 90
    monkeypatch.setitem(sys.modules, "cupy", fake)
    monkeypatch.setitem(sys.modules, "cupy.cuda", fake.cuda)
    monkeypatch.setattr(devices, "_driver_version", lambda: 12040)
    forget_cupy_gpu(monkeypatch)
    return fake


def open_gpu():
    return importlib.import_module(CUPY_GPU).CupyGpu(0)


def test_without_a_driver_cupy_is_not_imported():
    script = """
import sys
from gpumdr.backends.cuda import devices
devices.DRIVER_LIBRARY = "libabsent.so"
try:
    devices.probe()
except RuntimeError as error:
    print(error, any("cupy" in name for name in sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("No NVIDIA driver") and printed.endswith("False\n")


def test_a_stub_is_not_taken_for_the_driver(monkeypatch):
    monkeypatch.setattr(devices.ctypes, "CDLL", lambda _: SimpleNamespace(cuDriverGetVersion=lambda _: 34))
    with pytest.raises(BackendError, match="stubs folder"):
        probe()


@pytest.mark.parametrize(
    ("version", "fix"), [(11080, "version 525"), (12040, r"\.\[cuda12\]"), (13010, r"\.\[cuda13\]")]
)
def test_the_fix_suits_the_driver(monkeypatch, version, fix):
    monkeypatch.setattr(devices, "_driver_version", lambda: version)
    monkeypatch.setitem(sys.modules, "cupy", None)
    forget_cupy_gpu(monkeypatch)
    with pytest.raises(BackendError, match=fix):
        probe()


def test_gpus_that_nvrtc_cannot_serve_are_left_out(cupy):
    cupy.gpus = [K80, H100]
    assert probe() == [Device(1, "NVIDIA H100", 80 * 2**30)]
    cupy.gpus = [K80]
    with pytest.raises(BackendError, match=r"Tesla K80 \(compute capability 3.7\)"):
        probe()


def test_without_a_home_kernels_are_cached_in_the_temporary_folder(cupy, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "absent")})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    probe()
    assert Path(os.environ["CUPY_CACHE_DIR"]).parents[1] == tmp_path


def test_nvrtc_newer_than_the_driver(cupy):
    cupy.cuda.nvrtc.getVersion.return_value = 13, 0
    with pytest.raises(BackendError, match=r"CUDA 13.0.*only CUDA 12.*\.\[cuda12\]"):
        probe()


@pytest.mark.parametrize(("status", "fix"), [(100, "CUDA_VISIBLE_DEVICES"), (803, "reboot")])
def test_a_driver_without_gpus(cupy, status, fix):
    cupy.cuda.runtime.getDeviceCount.side_effect = StatusError(status)
    with pytest.raises(BackendError, match=fix):
        probe()


def test_a_kernel_that_does_not_load_fails_while_auto_can_still_fall_back(cupy):
    cupy.RawKernel().compile.side_effect = StatusError(222)
    with pytest.raises(BackendError, match=r"status 222.*update the driver"):
        open_gpu()


def test_running_out_of_memory(cupy):
    gpu = open_gpu()
    for error in (cupy.cuda.memory.OutOfMemoryError("8 bytes"), StatusError(2)):
        cupy.empty.side_effect = error
        with pytest.raises(BackendError, match=r"GPU 0 ran out of memory.*checkpoint"), gpu.working():
            gpu.empty(2, np.uint32)


def test_a_failed_launch(cupy):
    gpu = open_gpu()
    cupy.RawKernel().side_effect = StatusError(719)
    with pytest.raises(BackendError, match=r"GPU 0 failed \(status 719\).*checkpoint"), gpu.working():
        gpu.launch(Kernel("sum_rows"), (1, 1), 64, n_rows=64)
