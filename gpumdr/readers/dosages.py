"""Imputed data is scanned as its nearest genotypes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpumdr.readers.doses import MISSING
from gpumdr.readers.source import Dosages, DosageStream, Doses, Indices

CERTAIN = 0.1
"""A dosage this near a whole number is a hard call to PLINK 2."""


def nearest(dosages: Dosages) -> tuple[Doses, NDArray[np.float32]]:
    """The genotypes, and each SNP's share of uncertain calls."""
    rounded = np.rint(dosages)
    # The margin keeps 0.9 certain, however a format has rounded it.
    uncertain = np.count_nonzero(np.abs(dosages - rounded) > CERTAIN + 1e-4, axis=1)
    return np.fmin(rounded, MISSING).astype(np.uint8), (uncertain / dosages.shape[1]).astype(np.float32)


class Rounded:
    """A stream of dosages as one of genotypes, which keeps count of the uncertain calls that pass."""

    def __init__(self, dosages: DosageStream, n_snps: int) -> None:
        self._dosages, self.uncertain = dosages, np.zeros(n_snps, np.float32)

    def __call__(self, snps: Indices, samples: Indices) -> Iterator[tuple[Indices, Doses]]:
        for chunk, values in self._dosages(snps, samples):
            doses, self.uncertain[chunk] = nearest(values)
            yield chunk, doses
