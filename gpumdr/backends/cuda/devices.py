"""Which GPUs can run the kernels, or why none can."""

from __future__ import annotations

import ctypes

from gpumdr.backends.cuda import nvrtc
from gpumdr.backends.cuda.gpu import Device, Gpu
from gpumdr.errors import BackendError, NoDriverError

DRIVER_LIBRARY = "libcuda.so.1"


def probe() -> list[Device]:
    """The usable GPUs, of which there is at least one. It starts no work on them."""
    major = _driver_version() // 1000
    if major < 12:
        raise BackendError(
            f"The NVIDIA driver supports only CUDA {major}, and the kernels need CUDA 12. "
            "Update it to version 525 or newer, or use --backend cpu."
        )
    install = _install(min(major, 13))
    try:
        nvrtc.place_cache()
        # Importing CuPy takes a second, which a machine without a driver should not pay.
        from gpumdr.backends.cuda import cupy_gpu
    except ImportError as error:
        if error.name == "cupy":
            raise BackendError(f"CuPy is not installed. Run {install}.") from error
        cause = str(error.__cause__ or error).strip()
        raise BackendError(f"CuPy does not load ({cause}). Uninstall it, and run {install}.") from error
    except OSError as error:
        raise nvrtc.unwritable_cache(error) from error
    visible = cupy_gpu.visible_devices(install)
    if usable := [device for device in visible if _compiler(device)]:
        return usable
    device = visible[0]
    # CUDA 13 dropped the GPUs before Turing.
    install = _install(12) if device.architecture < 75 else install
    raise BackendError(
        f"No kernel compiler (NVRTC) was found that suits both the driver (CUDA {major}) and the {device.name} "
        f"(compute capability {device.architecture / 10}). Run {install}."
    )


def open_gpu(index: int) -> Gpu:
    usable = {device.index: device for device in probe()}
    if index not in usable or not (compiler := _compiler(usable[index])):
        raise BackendError(f"There is no usable GPU {index}. Choose --devices from {list(usable)}.")
    from gpumdr.backends.cuda.cupy_gpu import CupyGpu

    return CupyGpu(usable[index], compiler)


def _install(major: int) -> str:
    return f"`pip install --upgrade '.[cuda{major}]'` in gpumdr's folder"


def _compiler(device: Device) -> nvrtc.Nvrtc | None:
    """A driver loads the code of its own major version of CUDA, and of older ones."""
    suitable = (nvrtc.installed(major) for major in nvrtc.MAJOR_VERSIONS if major <= _driver_version() // 1000)
    return next((compiler for compiler in suitable if compiler and device.architecture in compiler.architectures), None)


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
