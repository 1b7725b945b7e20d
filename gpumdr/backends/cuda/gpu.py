"""The little that the backend asks of a GPU. CuPy provides it, and so does the tests' emulator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpumdr.backends.cuda.sources import Kernel, layout

_GRID_LIMITS = (2**31 - 1, 65535, 65535)


class Buffer(NamedTuple):
    """A flat array on the GPU."""

    address: int
    size: int
    dtype: np.dtype
    owner: Any
    """The memory is freed with it."""

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def after(self, n_items: int) -> Buffer:
        assert 0 <= n_items <= self.size
        return Buffer(self.address + n_items * self.dtype.itemsize, self.size - n_items, *self[2:])


class Device(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    architecture: int
    """Its compute capability without the point: 90 for an H100."""


class Gpu(ABC):
    """Uploads and launches join one queue. All but large uploads return at once.

    A buffer may be dropped while queued work still needs it, since its next use comes later in the queue.
    """

    name: str
    memory: int
    """The bytes that were free at the start."""
    architecture: int

    @abstractmethod
    def working(self) -> AbstractContextManager[None]:
        """Every other call is made inside this. It turns the GPU's failures into `BackendError`."""

    @abstractmethod
    def empty(self, size: int, dtype: DTypeLike) -> Buffer: ...

    @abstractmethod
    def upload(self, array: NDArray) -> Buffer: ...

    @abstractmethod
    def mark(self) -> Any:
        """The present end of the queue."""

    @abstractmethod
    def download(self, buffer: Buffer, size: int, mark: Any) -> NDArray:
        """The first items of a buffer. It waits for the work before `mark`, and for none after."""

    @abstractmethod
    def enqueue(self, kernel: Kernel, grid: tuple[int, ...], n_threads: int, arguments: NDArray) -> None: ...

    def launch(self, kernel: Kernel, grid: tuple[int, ...], n_threads: int, **arguments: Any) -> None:
        """Fill the kernel's `Arguments`. A pointer that is left out is null."""
        dtype, pointers = layout(kernel.name)
        assert all(0 < size <= limit for size, limit in zip(grid, _GRID_LIMITS, strict=False)), grid
        names, values = dtype.names or (), []
        assert arguments.keys() <= set(names), kernel
        for name in names:
            if name not in pointers:
                values.append(arguments[name])
            elif (buffer := arguments.get(name)) is None:
                values.append(0)
            else:
                assert buffer.dtype == pointers[name], (kernel, name)
                values.append(buffer.address)
        self.enqueue(kernel, grid, n_threads, np.array([tuple(values)], dtype))
