"""Try a backend on a small study, for `gpumdr doctor`."""

from itertools import product
from typing import TYPE_CHECKING, cast

import numpy as np

from gpumdr.backends import open_backends
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Backend, Tile
from gpumdr.errors import BackendError
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, Screen

if TYPE_CHECKING:
    from gpumdr.backends.cuda import CudaBackend

_N_PERMUTATIONS = 63


def check_backend(name: str) -> str:
    """Name its devices, if it has any, or raise the reason why it does not work."""
    rng, n_snps, n_samples = np.random.default_rng(0), 20, 300
    genotypes = Genotypes.from_doses(rng.integers(0, 4, (n_snps, n_samples), np.uint8))
    permutations = (rng.permutation(n_samples) for _ in range(_N_PERMUTATIONS))
    traits = DigitPlanes.build(Coding(rng.integers(0, 2, n_samples), 2), permutations, _N_PERMUTATIONS)
    scan_order, thresholds = np.arange(n_snps, dtype=np.int32), np.zeros((_N_PERMUTATIONS, 1), np.float32)

    def bounds(backend: Backend[DigitPlanes], n_resamples: int) -> np.ndarray:
        tile = Tile((), range(n_snps), range(n_snps), range(n_resamples))
        found = backend.screen(Screen(Bound.PEARSON), traits, tile, thresholds, tile.n_entries)
        return np.empty(0) if found is None else found.bound[np.lexsort(found[:3])]

    backends = open_backends(name, (), genotypes, scan_order)
    # One trait and many permutations take different kernels.
    for backend, n_resamples in product(backends, (1, _N_PERMUTATIONS)):
        found, expected = bounds(backend, n_resamples), bounds(NumpyBackend(genotypes, scan_order), n_resamples)
        if found.shape != expected.shape or not np.allclose(found, expected, rtol=0.02, atol=0.1):
            raise BackendError("It gave wrong counts on a test. Choose another --backend, and report this.")
    if name != "cuda":
        return ""
    from gpumdr.backends.cuda import probe

    gpus = cast("list[CudaBackend]", backends)
    for gpu in gpus:
        gpu.check_transforms()
    models = {f"GPU {device.index}": device.name for device in probe()}
    return ", ".join(f"{gpu.gpu_name}: {models[gpu.gpu_name]}" for gpu in gpus)
