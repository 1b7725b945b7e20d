"""Every call to CuPy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime
from numpy.typing import DTypeLike, NDArray

from gpumdr.backends.cuda.gpu import Buffer, Device, Gpu
from gpumdr.backends.cuda.nvrtc import Nvrtc
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.errors import BackendError

_OUT_OF_MEMORY = 2
_NO_DEVICE = 100
"""The runtime and the driver give these two statuses the same numbers."""
_DRIVER_TOO_OLD = 35
_BAD_CODE = range(200, 305)
"""The driver's statuses for a module that it cannot read or run."""

_LEAST_MEMORY = 2**28
_MOST_PINNED = 2**22
"""A larger upload waits for the queue instead, since CuPy keeps pinned memory for good, in powers of two."""

_RESUME = "The same command then resumes from its checkpoint."


def visible_devices(install: str) -> list[Device]:
    """`install` is the command that installs the CuPy that suits the driver."""
    try:
        gpus = [runtime.getDeviceProperties(index) for index in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        if error.status == _DRIVER_TOO_OLD:
            raise BackendError(
                f"This CuPy needs a newer NVIDIA driver. Update the driver, or uninstall CuPy and run {install}."
            ) from error
        if error.status != _NO_DEVICE:
            raise BackendError(
                f"The NVIDIA driver does not start ({error}). Check that nvidia-smi works; "
                "a driver that was just updated needs a reboot."
            ) from error
        gpus = []
    if not gpus:
        raise BackendError(
            "The NVIDIA driver sees no GPU. Ask the batch system for one, and check CUDA_VISIBLE_DEVICES."
        )
    return [Device(index, gpu["name"].decode(), 10 * gpu["major"] + gpu["minor"]) for index, gpu in enumerate(gpus)]


class CupyGpu(Gpu):
    """The queue is the device's default stream, which is also what makes the memory pool's reuse safe."""

    def __init__(self, device: Device, compiler: Nvrtc) -> None:
        self.name, self.architecture = f"GPU {device.index}", device.architecture
        self._device, self._compiler = cupy.cuda.Device(device.index), compiler
        self._kernels: dict[Kernel, cupy.RawKernel] = {}
        with self.working():
            # An earlier scan in this process leaves its blocks in the pool, where they do not count as free.
            cupy.get_default_memory_pool().free_all_blocks()
            self.memory = self._device.mem_info[0]
            if self.memory < _LEAST_MEMORY:
                raise BackendError(
                    f"{self.name} has only {self.memory // 2**20} MiB free. Stop the other programs that nvidia-smi "
                    "lists on it, or choose another with --devices."
                )
            self._downloads = cupy.cuda.Stream(non_blocking=True)
            # If kernels cannot be built here, this is the time to fail: `--backend auto` can still fall back.
            self._compiled(Kernel("transpose"))

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            # `with device` would return to device 0 afterwards, and so take memory on a GPU that is not ours.
            self._device.use()
            with cupy.cuda.Stream.null:
                yield
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise self._out_of_memory(error) from error
        except (runtime.CUDARuntimeError, driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise self._out_of_memory(error) from error
            raise BackendError(
                f"{self.name} failed ({error}). Check it with nvidia-smi and `gpumdr doctor`, or choose "
                f"another with --devices, or use --backend cpu. {_RESUME}"
            ) from error

    def _out_of_memory(self, error: Exception) -> BackendError:
        return BackendError(
            f"{self.name} ran out of memory ({error}). Stop the other programs that nvidia-smi lists on it, "
            f"or choose another with --devices. {_RESUME}"
        )

    def empty(self, size: int, dtype: DTypeLike) -> Buffer:
        array = cupy.empty(size * np.dtype(dtype).itemsize, np.uint8)
        return Buffer(array.data.ptr, size, np.dtype(dtype), array)

    def upload(self, array: NDArray) -> Buffer:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if data.nbytes <= _MOST_PINNED:
            # CuPy copies the bytes to pinned memory at once, and from there to the GPU in the queue's order.
            copy = cupy.array(data)
        else:
            copy = cupy.empty(data.nbytes, np.uint8)
            copy.set(data)
        return Buffer(copy.data.ptr, array.size, array.dtype, copy)

    def mark(self) -> Any:
        # A blocking event lets the waiting thread sleep, which leaves its core to the scoring threads.
        event = cupy.cuda.Event(block=True, disable_timing=True)
        event.record()
        return event

    def download(self, buffer: Buffer, size: int, mark: Any) -> NDArray:
        mark.synchronize()
        start = buffer.address - buffer.owner.data.ptr
        wanted = buffer.owner[start : start + size * buffer.dtype.itemsize]
        return wanted.get(stream=self._downloads).view(buffer.dtype)

    def enqueue(self, kernel: Kernel, grid: tuple[int, ...], n_threads: int, arguments: NDArray) -> None:
        # CuPy passes a NumPy array of one item by value.
        self._compiled(kernel)(grid, (n_threads,), (arguments,))

    def _compiled(self, kernel: Kernel) -> cupy.RawKernel:
        if kernel in self._kernels:
            return self._kernels[kernel]
        file = self._compiler.cubin_file(kernel, self.architecture)
        try:
            compiled = cupy.RawModule(path=str(file)).get_function(kernel.name)
        except driver.CUDADriverError as error:
            if error.status not in _BAD_CODE:
                raise
            raise BackendError(
                f"{self.name} cannot load the kernel that NVRTC {self._compiler.version} made ({error}). "
                f"Delete {file}, and if it happens again, update the driver. {_RESUME}"
            ) from error
        self._kernels[kernel] = compiled
        return compiled
