"""A `Gpu` on the CPU: the real kernels, built by the C++ compiler and driven by the real host code."""

import ctypes
import hashlib
import mmap
import os
import platform
import subprocess
import weakref
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np

from gpumdr.backends.cuda import CudaBackend
from gpumdr.backends.cuda.gpu import Buffer, Gpu
from gpumdr.backends.cuda.sources import layout

HERE = Path(__file__).parent
OBJECTS = HERE / "__pycache__" / "emulator"
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-fcf-protection=none", f"-I{HERE}"]
FLAGS += ["-mpopcnt", "-mfma"] * (platform.machine() == "x86_64")
# A misaligned vector access is an error on a GPU.
KERNEL_FLAGS = ["-Og", "-fvisibility=hidden", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
JUNK = 0xA5

_libc = ctypes.CDLL(None)
_one_grid_at_a_time = Lock()


def build(source, flags, mode=ctypes.DEFAULT_MODE):
    """Compiled objects are kept under the hash of all that went into them."""
    command = [os.environ.get("CXX", "c++"), *FLAGS, *flags]
    digest = hashlib.sha256(repr((command, source, (HERE / "shim.h").read_text())).encode()).hexdigest()
    path = OBJECTS / f"{digest[:24]}.so"
    if not path.exists():
        OBJECTS.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-x", "c++", "-", "-o", partial], input=source, text=True, check=True)
        partial.replace(path)
    return ctypes.CDLL(str(path), mode)


@cache
def run_grid():
    """Loading it also provides what shim.h declares."""
    run = build((HERE / "fibers.cpp").read_text(), ["-O3"], ctypes.RTLD_GLOBAL).run_grid
    run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_uint] * 3, ctypes.c_int]
    run.restype = ctypes.c_char_p
    return run


@cache
def _entry(source, name):
    dtype = layout(name).dtype
    checks = [f"sizeof(Arguments) == {dtype.itemsize}"]
    checks += [f"__builtin_offsetof(Arguments, {field}) == {dtype.fields[field][1]}" for field in dtype.names]
    text = f"""#include "shim.h"
{source}
static_assert({" && ".join(checks)}, "the host packs the arguments otherwise");
extern "C" __attribute__((visibility("default"))) void entry(const void* packed) {{
  {name}(*static_cast<const Arguments*>(packed));
}}"""
    return ctypes.cast(build(text, KERNEL_FLAGS).entry, ctypes.c_void_p)


def run(source, name, arguments, grid, n_threads):
    """Run a kernel to its end, and return what went wrong, if anything did."""
    with _one_grid_at_a_time:
        return run_grid()(_entry(source, name), arguments, *(*grid, 1, 1)[:3], n_threads)


class EmulatedGpu(Gpu):
    def __init__(self, architecture=90, memory=2**30):
        self.name, self.architecture, self.memory = f"the emulator of sm_{architecture}", architecture, memory
        self.used = self.most_used = 0
        self.launched = []

    def working(self):
        return nullcontext()

    def empty(self, size, dtype):
        """Full of junk, and followed by a page that faults, so that a kernel cannot overrun it unnoticed."""
        nbytes = size * np.dtype(dtype).itemsize
        guard = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = np.frombuffer(mmap.mmap(-1, guard + mmap.PAGESIZE), np.uint8)
        pages[:guard] = JUNK
        _libc.mprotect(ctypes.c_void_p(pages.ctypes.data + guard), mmap.PAGESIZE, 0)
        self._account(nbytes)
        weakref.finalize(pages, self._account, -nbytes)
        return Buffer(pages.ctypes.data + (guard - nbytes) // 16 * 16, size, np.dtype(dtype), pages)

    def _account(self, nbytes):
        self.used += nbytes
        self.most_used = max(self.most_used, self.used)

    def upload(self, array):
        buffer = self.empty(array.size, array.dtype)
        ctypes.memmove(buffer.address, array.tobytes(), buffer.nbytes)
        return buffer

    def mark(self):
        return None

    def download(self, buffer, size, mark):
        assert size <= buffer.size
        return np.frombuffer(ctypes.string_at(buffer.address, size * buffer.dtype.itemsize), buffer.dtype)

    def source(self, kernel):
        return kernel.source(self.architecture)

    def enqueue(self, kernel, grid, n_threads, arguments):
        self.launched.append(kernel)
        fault = run(self.source(kernel), kernel.name, arguments.tobytes(), grid, n_threads)
        assert not fault, f"{kernel}: {fault.decode()}"


class _UncheckedBackend(CudaBackend):
    """The tests compare it with NumPy themselves, and their few permutations reach both of its products."""

    many_resamples = 3

    def _check_once(self, check, kernel):
        pass


def emulated_backend(genotypes, scan_order):
    return _UncheckedBackend(genotypes, scan_order, EmulatedGpu())
