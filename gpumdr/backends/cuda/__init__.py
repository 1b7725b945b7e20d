"""The `cuda` backend. docs/gpu.md describes its design."""

from gpumdr.backends.cuda.backend import CudaBackend
from gpumdr.backends.cuda.devices import probe
from gpumdr.backends.cuda.gpu import Device

__all__ = ["CudaBackend", "Device", "probe"]
