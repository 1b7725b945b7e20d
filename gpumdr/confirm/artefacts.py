"""Pairs that a bad genotyping plate makes.

Where several SNPs drift towards heterozygous calls on plates that hold mostly cases, or mostly controls, each two
of them correlate in that class alone, as an interacting pair does. But they do so with many unlinked partners.
"""

from __future__ import annotations

from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.linkage import CORRELATED
from gpumdr.study.genotypes import pack_bits
from gpumdr.study.model import Study

FEWEST_PARTNERS = 2
WITH_EACH = 1.5
"""The least z of a partner with each SNP of the pair."""
LEVEL = 0.05
"""The chance of one false partner among all SNPs. The best partners must reach its z on average,"""
SHORTFALL = 1.0
"""and each may fall this far short of it."""


class ArtefactFinder:
    """Looks for partners among the SNPs of the reported models."""

    def __init__(self, study: Study, reported: NDArray[np.int32]) -> None:
        self._ids, rows = study.snps["id"], np.unique(reported)
        self._rows = rows[study.snps["labels"].isna().to_numpy()[rows]]
        low, high = np.moveaxis(study.genotypes.planes[self._rows], 1, 0)
        self._bits = {"heterozygous": low & ~high, "carrier": low ^ high}
        self._called = ~(low & high)
        self._classes = [pack_bits(study.trait.outcome == status) for status in (0, 1)]
        self._needed = -NormalDist().inv_cdf(LEVEL / study.genotypes.n_snps)
        self._compare = cache(self._compare_classes)

    def _correlations(self, coding: str, snp: int, members: NDArray[np.uint64]) -> tuple[Floats, Floats]:
        """[SNP]: the correlation with this one, and the samples that it rests on."""
        bits, called = self._bits[coding], self._called & (self._called[snp] & members)
        own, other = bits[snp] & called, bits & called
        n, a, b, both = (np.bitwise_count(each).sum(axis=1, dtype=float) for each in (called, own, other, own & other))
        return (n * both - a * b) / np.sqrt(np.maximum(a * (n - a) * b * (n - b), 1)), np.maximum(n, 1)

    def _compare_classes(self, coding: str, snp: int) -> tuple[Floats, NDArray[np.bool_]]:
        """[SNP]: the z of its correlation with this one in cases against controls, and whether they are linked."""
        (controls, n_controls), (cases, n_cases) = (self._correlations(coding, snp, each) for each in self._classes)
        return (cases - controls) / np.sqrt(1 / n_cases + 1 / n_controls), np.minimum(
            cases**2, controls**2
        ) > CORRELATED

    def note(self, pair: NDArray[np.int32], recheck: float) -> str | None:
        """Why the pair looks like an artefact, if it does."""
        if not np.isin(pair, self._rows).all():
            return None
        first, second = np.searchsorted(self._rows, pair).tolist()
        with_first, linked = self._compare("heterozygous", first)
        if with_first[second] ** 2 < 0.3 * recheck:
            return None
        sign, (with_second, also_linked) = np.sign(with_first[second]), self._compare("heterozygous", second)
        together = sign * (with_first + with_second) / np.sqrt(2)
        fits = (together > self._needed - SHORTFALL) & (np.minimum(sign * with_first, sign * with_second) > WITH_EACH)
        fits &= ~linked & ~also_linked
        partners: list[int] = []
        while fits.any() and len(partners) < 3:
            partners.append(int(np.argmax(np.where(fits, together, -np.inf))))
            fits &= ~self._compare("heterozygous", partners[-1])[1]
            fits[partners] = False
        if len(partners) < FEWEST_PARTNERS or together[partners[:FEWEST_PARTNERS]].mean() < self._needed:
            return None
        # Several SNPs that truly act together do so through their carriers, homozygous or not.
        as_carriers = sign * sum(self._compare("carrier", snp)[0][partners].sum() for snp in (first, second))
        if as_carriers > np.sqrt(2) * together[partners].sum():
            return None
        return (
            f"A likely genotyping artefact: in {'cases' if sign > 0 else 'controls'}, its heterozygous calls also go "
            f"with those of {', '.join(self._ids.iloc[self._rows[partners]])}. Add the plate as a covariate."
        )
