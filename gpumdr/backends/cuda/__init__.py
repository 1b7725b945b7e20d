"""The `cuda` backend. docs/gpu.md describes its design."""

from gpumdr.backends.cuda.backend import CudaBackend
from gpumdr.backends.cuda.card import Device
from gpumdr.backends.cuda.devices import probe

__all__ = ["CudaBackend", "Device", "probe"]
