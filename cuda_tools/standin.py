"""A stand-in for the NVIDIA driver, under the real CuPy and the real NVRTC. Kernels run in the emulator.

CuPy 14.3 reaches CUDA through tables of C functions that the cuda-bindings package exports. `install` points those
tables here, so it must come before CuPy is imported, and lasts as long as the process. Queued work runs as late as
CUDA allows, so that a host that reuses memory too soon gets a wrong answer.
"""

import ctypes
import itertools
import struct
import sys
import traceback
from collections import Counter, deque
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_void_p
from threading import RLock, local

import numpy as np

from cuda_tools import emulator
from gpumdr.backends.cuda import devices, nvrtc
from gpumdr.backends.cuda.sources import layout

# Statuses of cuda.h and driver_types.h.
INVALID_VALUE, OUT_OF_MEMORY, DEVICE_UNAVAILABLE = 1, 2, 46
INVALID_HANDLE, NOT_READY, LAUNCH_FAILED, NOT_SUPPORTED = 400, 600, 719, 801
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
_MESSAGE = ctypes.create_string_buffer(b"an error of the stand-in driver")


class CudaError(Exception):
    """Its argument is the status that the call returns."""


def call(*types):
    """Mark a method as the CUDA function of that name, with these parameters. Later ones are ignored."""

    def mark(method):
        method.types = types
        return method

    return mark


def _store(address, value, type_=c_void_p):
    type_.from_address(address).value = value


class Driver:
    """`free` is each GPU's free bytes, or None for one that another process holds exclusively."""

    def __init__(self, free=(2**33,), architecture=90, version=12040):
        self.free, self.architecture, self.version = list(free), architecture, version
        self.start_status = 0
        self.counts = Counter()
        """`launches`, `uploaded` and `pinned` bytes."""
        self.launches_by_gpu, self.opened, self.sources = Counter(), set(), {}
        self.edit = lambda source, gpu: source
        """Changes a kernel on its way to the emulator."""
        self._memory, self._objects, self._handles = {}, {}, itertools.count(16)
        self._queues, self._n_done = [deque() for _ in free], [0] * len(free)
        self._thread, self._lock, self._callbacks = local(), RLock(), []

    def install(self):
        from cuda.bindings import cydriver, cyruntime

        assert "cupy" not in sys.modules
        api = ctypes.pythonapi
        api.PyCapsule_GetName.argtypes, api.PyCapsule_GetName.restype = [ctypes.py_object], c_void_p
        api.PyCapsule_New.argtypes, api.PyCapsule_New.restype = [c_void_p] * 3, ctypes.py_object
        for table in (cydriver.__pyx_capi__, cyruntime.__pyx_capi__):
            for name, capsule in list(table.items()):
                table[name] = api.PyCapsule_New(self._callback(name), api.PyCapsule_GetName(capsule), None)
        devices._driver_version = lambda: self.version
        cubin_file = nvrtc.Nvrtc.cubin_file

        def remember_source(compiler, kernel, architecture):
            file = cubin_file(compiler, kernel, architecture)
            self.sources[bytes(file)] = kernel, compiler.version
            return file

        nvrtc.Nvrtc.cubin_file = remember_source
        return self

    def _callback(self, name):
        method = getattr(self, name, None)

        def run(*arguments):
            try:
                with self._lock:
                    return (method or self._unsupported(name))(*arguments) or 0
            except CudaError as error:
                return error.args[0]
            except Exception:
                traceback.print_exc()
                return NOT_SUPPORTED

        returned = c_void_p if name.startswith("cudaGetError") else c_int
        self._callbacks.append(ctypes.CFUNCTYPE(returned, *getattr(method, "types", ()))(run))
        return ctypes.cast(self._callbacks[-1], c_void_p)

    def _unsupported(self, name):
        raise NotImplementedError(name)

    @property
    def _gpu(self):
        return getattr(self._thread, "gpu", 0)

    def _open(self):
        """What makes a context, which takes memory on a real GPU."""
        if self.free[self._gpu] is None:
            raise CudaError(DEVICE_UNAVAILABLE)
        self.opened.add(self._gpu)

    def _new_handle(self, address, value):
        self._open()
        self._objects[handle := next(self._handles)] = self._gpu, value
        _store(address, handle)

    def _object(self, handle):
        gpu, value = self._objects[handle]
        if gpu != self._gpu:
            raise CudaError(INVALID_HANDLE)
        return value

    def _allocate(self, address, size, owner):
        self._open()
        block = np.full(size + 256, emulator.JUNK, np.uint8)
        start = -(-block.ctypes.data // 256) * 256
        self._memory[start] = size, owner, block
        _store(address, start)

    def _owner(self, address, size):
        """A GPU's index, `pinned`, or None."""
        end, blocks = address + size, self._memory.items()
        return next((owner for start, (n, owner, _) in blocks if start <= address and end <= start + n), None)

    def _queue(self, stream, work):
        """The default stream waits until it must run. Any other runs at once, and so may overtake it."""
        if (stream or 0) > 1:
            self._object(stream)
            work()
        else:
            self._queues[self._gpu].append(work)

    def _finish(self, gpu, end=None):
        while self._queues[gpu] and (end is None or self._n_done[gpu] < end):
            self._n_done[gpu] += 1
            self._queues[gpu].popleft()()

    def cudaGetLastError(self):
        pass

    cudaStreamDestroy = cudaEventDestroy = cuModuleUnload = cudaFreeHost = cudaGetLastError

    def cudaGetErrorName(self):
        return ctypes.addressof(_MESSAGE)

    cudaGetErrorString = cudaGetErrorName

    @call(c_int, c_void_p)
    def cuGetErrorName(self, _, text):
        _store(text, ctypes.addressof(_MESSAGE))

    cuGetErrorString = cuGetErrorName

    @call(c_void_p)
    def cudaDriverGetVersion(self, version):
        _store(version, self.version, c_int)

    cudaRuntimeGetVersion = cudaDriverGetVersion

    @call(c_void_p)
    def cudaGetDeviceCount(self, count):
        _store(count, len(self.free), c_int)
        return self.start_status

    @call(c_void_p)
    def cudaGetDevice(self, gpu):
        _store(gpu, self._gpu, c_int)

    @call(c_int)
    def cudaSetDevice(self, gpu):
        if self.free[gpu] is None:
            raise CudaError(DEVICE_UNAVAILABLE)
        self._thread.gpu = gpu
        self._open()

    @call(c_void_p)
    def cuCtxGetCurrent(self, context):
        _store(context, 1 + self._gpu)

    @call(c_void_p)
    def cudaGetDeviceProperties(self, properties):
        """CUDA 12's cudaDeviceProp has 1,032 bytes, with the name first, and the compute capability at 360."""
        ctypes.memmove(properties, struct.pack("360s2i664x", b"Stand-in", *divmod(self.architecture, 10)), 1032)

    @call(c_void_p, c_void_p)
    def cudaMemGetInfo(self, free, total):
        self._open()
        _store(free, self.free[self._gpu], c_size_t)
        _store(total, 2**36, c_size_t)

    @call(c_void_p, c_size_t)
    def cudaMalloc(self, address, size):
        if size > self.free[self._gpu]:
            raise CudaError(OUT_OF_MEMORY)
        self.free[self._gpu] -= size
        self._allocate(address, size, self._gpu)

    @call(c_void_p)
    def cudaFree(self, address):
        if address:
            size, gpu, _ = self._memory[address]
            self._finish(gpu)
            self.free[gpu] += size
            del self._memory[address]

    @call(c_void_p, c_size_t)
    def cudaHostAlloc(self, address, size):
        self.counts["pinned"] += size
        self._allocate(address, size, "pinned")

    @call(c_void_p, c_void_p)
    def cudaPointerGetAttributes(self, attributes, address):
        owner = self._owner(address, 1)
        kind = {None: 0, "pinned": 1}.get(owner, 2)
        ctypes.memmove(attributes, struct.pack("2i2P", kind, owner if kind == 2 else 0, address, address), 24)

    @call(c_void_p, c_void_p, c_size_t, c_int, c_void_p)
    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        on_gpu, on_host = {HOST_TO_DEVICE: (to, source), DEVICE_TO_HOST: (source, to)}[kind]
        if self._owner(on_gpu, size) != self._gpu:
            raise CudaError(INVALID_VALUE)
        self.counts["uploaded"] += size * (kind == HOST_TO_DEVICE)
        self._queue(stream, lambda: ctypes.memmove(to, source, size))
        if self._owner(on_host, size) != "pinned":
            self.cudaStreamSynchronize(stream)

    @call(c_void_p, c_void_p, c_size_t, c_int)
    def cudaMemcpy(self, to, source, size, kind):
        self.cudaMemcpyAsync(to, source, size, kind, None)
        self._finish(self._gpu)

    @call(c_void_p)
    def cudaStreamCreateWithFlags(self, stream):
        self._new_handle(stream, None)

    cudaStreamCreateWithPriority = cudaStreamCreateWithFlags

    @call(c_void_p, c_void_p)
    def cudaStreamIsCapturing(self, _, status):
        _store(status, 0, c_int)

    @call(c_void_p)
    def cudaStreamSynchronize(self, stream):
        if (stream or 0) <= 1:
            self._finish(self._gpu)

    @call(c_void_p)
    def cudaEventCreateWithFlags(self, event):
        self._new_handle(event, [0])

    @call(c_void_p, c_void_p)
    def cudaEventRecord(self, event, stream):
        assert (stream or 0) <= 1
        self._object(event)[0] = self._n_done[self._gpu] + len(self._queues[self._gpu])

    @call(c_void_p)
    def cudaEventQuery(self, event):
        gpu, (end,) = self._objects[event]
        return 0 if self._n_done[gpu] >= end else NOT_READY

    @call(c_void_p)
    def cudaEventSynchronize(self, event):
        gpu, (end,) = self._objects[event]
        self._finish(gpu, end)

    @call(c_void_p, c_char_p)
    def cuModuleLoad(self, module, path):
        kernel, version = self.sources[path]
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF" or float(version) >= self.version // 1000 + 1:
                raise CudaError(200)
        self._new_handle(module, kernel)

    @call(c_void_p, c_void_p, c_char_p)
    def cuModuleGetFunction(self, function, module, name):
        assert self._object(module).name == name.decode()
        _store(function, module)

    @call(c_void_p, *[c_uint] * 7, c_void_p, ctypes.POINTER(c_void_p))
    def cuLaunchKernel(self, function, x, y, z, n_threads, *rest):
        *block, shared_bytes, stream, parameters = rest
        assert block == [1, 1] and not shared_bytes
        if not (0 < x < 2**31 and 0 < y < 2**16 and 0 < z < 2**16):
            raise CudaError(INVALID_VALUE)
        kernel = self._object(function)
        source = self.edit(kernel.source(self.architecture), self._gpu)
        arguments = ctypes.string_at(parameters[0], layout(kernel.name).dtype.itemsize)
        self.counts["launches"] += 1
        self.launches_by_gpu[self._gpu, kernel.name] += 1

        def run():
            if emulator.run(source, kernel.name, arguments, (x, y, z), n_threads):
                raise CudaError(LAUNCH_FAILED)

        self._queue(stream, run)
