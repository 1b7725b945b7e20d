"""Which GPUs can run the kernels, or why none can."""

from __future__ import annotations

import ctypes
import os

from gpumdr.backends.cuda.gpu import Device
from gpumdr.errors import BackendError, NoDriverError
from gpumdr.jit import private_cache_folder

DRIVER_LIBRARY = "libcuda.so.1"


def probe() -> list[Device]:
    """The usable GPUs, of which there is at least one. It starts no work on them."""
    major = _driver_version() // 1000
    if major < 12:
        raise BackendError(
            f"The NVIDIA driver supports only CUDA {major}, and the kernels need CUDA 12. "
            "Update it to version 525 or newer, or use --backend cpu."
        )
    install = f"`pip install '.[cuda{min(major, 13)}]'` in gpumdr's folder"
    try:
        _place_kernel_cache()
        # Importing CuPy takes a second, which a machine without a driver should not pay.
        from gpumdr.backends.cuda import cupy_gpu
    except ImportError as error:
        if error.name == "cupy":
            raise BackendError(f"CuPy is not installed. Run {install}.") from error
        cause = str(error.__cause__ or error).strip()
        raise BackendError(f"CuPy does not load ({cause}). Uninstall it, and run {install}.") from error
    except OSError as error:
        raise BackendError(
            f"CuPy cannot make its kernel cache ({error}). Set CUPY_CACHE_DIR to a writable folder."
        ) from error
    return cupy_gpu.usable_devices(major, install)


def _place_kernel_cache() -> None:
    """Importing CuPy makes its cache in the home folder, which a batch container may not be able to write."""
    if "CUPY_CACHE_DIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):
        os.environ["CUPY_CACHE_DIR"] = os.path.join(private_cache_folder(), "cupy")


def _driver_version() -> int:
    """The newest CUDA version that the driver supports, as 1000 major + 10 minor."""
    try:
        driver = ctypes.CDLL(DRIVER_LIBRARY)
    except OSError as error:
        raise NoDriverError(
            "No NVIDIA driver was found. On a machine with an NVIDIA GPU, install the driver; "
            "in a container, pass the GPU in (docker --gpus all, apptainer --nv)."
        ) from error
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)):
        raise BackendError(
            f"The {DRIVER_LIBRARY} found is a stub, not the NVIDIA driver. "
            "Take the CUDA toolkit's stubs folder off LD_LIBRARY_PATH."
        )
    return version.value
