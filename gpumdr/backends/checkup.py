"""Try a backend on a small study, for `gpumdr doctor`."""

import numpy as np

from gpumdr.backends import open_backends
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.plain import NumpyBackend
from gpumdr.backends.protocol import Backend, Tile
from gpumdr.errors import BackendError
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.screens import Bound, Screen


def check_backend(name: str) -> str:
    """Name its devices, if it has any, or raise the reason why it does not work."""
    rng, n_snps, n_samples = np.random.default_rng(0), 20, 300
    genotypes = Genotypes.from_doses(rng.integers(0, 4, (n_snps, n_samples), np.uint8))
    traits = DigitPlanes.observed(Coding(rng.integers(0, 2, n_samples), 2))
    scan_order, tile = np.arange(n_snps, dtype=np.int32), Tile((), range(n_snps), range(n_snps), range(1))

    def bounds(backend: Backend[DigitPlanes]) -> np.ndarray:
        found = backend.screen(Screen(Bound.PEARSON), traits, tile, np.zeros((1, 1), np.float32), tile.n_entries)
        return np.empty(0) if found is None else found.bound[np.lexsort((found.partner, found.anchor))]

    expected = bounds(NumpyBackend(genotypes, scan_order))
    for backend in open_backends(name, (), genotypes, scan_order):
        found = bounds(backend)
        if found.shape != expected.shape or not np.allclose(found, expected, rtol=0.02, atol=0.1):
            raise BackendError("It gave wrong counts on a test. Choose another --backend, and report this.")
    if name != "cuda":
        return ""
    from gpumdr.backends.cuda import probe

    return ", ".join(f"GPU {device.index}: {device.name}" for device in probe())
