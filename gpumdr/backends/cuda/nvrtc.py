"""NVRTC, which compiles the kernels and needs no driver.

CuPy could call it for us, but takes the newest one installed, even if that is too new for the driver. PyTorch
installs such a one.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from gpumdr.atomic import replacing
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.errors import BackendError
from gpumdr.jit import private_cache_folder

MAJOR_VERSIONS = (12, 13)

_OPTIONS = ("--std=c++17", "--ftz=true", "--ptxas-options=-v")
_filling_cache = Lock()


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str
    log: str


class Nvrtc:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        major, minor, n_architectures = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        library.nvrtcGetNumSupportedArchs(ctypes.byref(n_architectures))
        architectures = (ctypes.c_int * n_architectures.value)()
        library.nvrtcGetSupportedArchs(architectures)
        self.version, self.architectures = f"{major.value}.{minor.value}", list(architectures)

    def compile(self, kernel: Kernel, architecture: int) -> Compiled:
        options = [option.encode() for option in (*_OPTIONS, f"--gpu-architecture=sm_{architecture}")]
        array = (ctypes.c_char_p * len(options))(*options)
        program, source = ctypes.c_void_p(), kernel.source(architecture).encode()
        self._library.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None)
        try:
            failed = self._library.nvrtcCompileProgram(program, len(options), array)
            log = self._output(program, "ProgramLog").decode().strip("\0\n")
            if failed:
                raise BackendError(
                    f"NVRTC {self.version} cannot compile the kernel {kernel} for sm_{architecture}. Run with "
                    f"--backend cpu, and report this with the output of `gpumdr doctor`.\n{log}"
                )
            return Compiled(self._output(program, "CUBIN"), self._output(program, "PTX").decode(), log)
        finally:
            self._library.nvrtcDestroyProgram(ctypes.byref(program))

    def cubin_file(self, kernel: Kernel, architecture: int) -> Path:
        """Compile it, unless an earlier run has."""
        digest = hashlib.sha256(repr((self.version, _OPTIONS, kernel.source(architecture))).encode()).hexdigest()
        try:
            file = _cache_folder() / f"gpumdr-{kernel.name}-{digest[:24]}.cubin"
            with _filling_cache:
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    with replacing(file) as (draft,):
                        draft.write_bytes(self.compile(kernel, architecture).cubin)
        except OSError as error:
            raise unwritable_cache(error) from error
        return file

    def _output(self, program: ctypes.c_void_p, kind: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(self._library, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(self._library, f"nvrtcGet{kind}")(program, text)
        return text.raw


@cache
def installed(major: int) -> Nvrtc | None:
    """From pip, conda, a CUDA toolkit or the system's library path, in that order."""
    name = f"libnvrtc.so.{major}"
    folders = [folder for root in sys.path for folder in Path(root).glob("nvidia/*/lib")]
    toolkit = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    for folder in (*folders, Path(sys.prefix, "lib"), Path(toolkit, "lib64")):
        with suppress(OSError):
            library = ctypes.CDLL(str(folder.absolute() / name))
            # NVRTC opens its builtins by name, which finds them only if they are loaded already.
            for builtins in folder.absolute().glob(f"libnvrtc-builtins.so.{major}.*"):
                ctypes.CDLL(str(builtins))
            return Nvrtc(library)
    with suppress(OSError):
        return Nvrtc(ctypes.CDLL(name))
    return None


def place_cache() -> None:
    """CuPy's import makes the cache in the home folder, which a batch container may not be able to write."""
    if "CUPY_CACHE_DIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = os.path.join(private_cache_folder(), "cupy")


def unwritable_cache(error: OSError) -> BackendError:
    return BackendError(f"The kernel cache cannot be written ({error}). Set CUPY_CACHE_DIR to a writable folder.")


def _cache_folder() -> Path:
    return Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser()
