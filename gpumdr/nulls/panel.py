"""A small panel of unlinked SNPs, on which a study is tested for structure in milliseconds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls import markers
from gpumdr.study.genotypes import Genotypes
from gpumdr.study.model import Study

SIZE, CANDIDATES, FEWEST = 200, 300, 20
COMMON, LINKED = 0.05, 0.5
CORRELATED_ON = 2000
"""Samples."""
CAP = 12.0
"""A chi-square counts for no more than this, so that a few true signals do not look like inflation."""
MOST_AXES = 4
_SNPS_IN_AN_AXIS = (3, 10)
"""The fewest that an axis may rest on, in a small panel and in a large one."""
_SAMPLES_AT_ONCE = 8192
_CALLS_AT_ONCE = 2**18
"""Few enough to stay in the cache."""


class Inflation(NamedTuple):
    mean: float = 1.0
    """Of chi-squares with one degree of freedom."""
    z: float = 0.0
    """Its distance from 1, in standard errors."""


def unlinked(correlations: NDArray, limit: float) -> NDArray[np.intp]:
    """The SNPs that no earlier survivor is correlated with, at an r² above the limit."""
    kept, linked = np.ones(len(correlations), bool), np.triu(correlations**2 > limit, 1)
    for snp in np.flatnonzero(linked.any(axis=1)):
        if kept[snp]:
            kept &= ~linked[snp]
    return np.flatnonzero(kept)


def unit_doses(genotypes: Genotypes, samples: slice = slice(None)) -> NDArray[np.float32]:
    """[SNP, sample], with mean 0 and variance 1."""
    values = np.empty((genotypes.n_snps, len(range(genotypes.n_samples)[samples])), np.float32)
    step, frequencies = max(1, _CALLS_AT_ONCE // genotypes.n_samples), genotypes.minor_frequencies
    for rows in (slice(start, start + step) for start in range(0, len(values), step)):
        part = markers.standardised(genotypes.levels(rows)[:, samples], frequencies[rows], np.float32)
        part -= part.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.einsum("ij,ij->i", part, part) / part.shape[1])
        np.divide(part, np.maximum(spreads, 1e-6)[:, None], out=values[rows])
    return values


@dataclass(frozen=True, eq=False)
class Panel:
    genotypes: Genotypes
    correlations: NDArray[np.float32]
    n_left: int
    """The SNPs before this one lie on other chromosomes than the rest, if there are several."""

    @classmethod
    def of(cls, study: Study) -> Panel:
        """Of the scanned SNPs, which cost no reading, unless they are few and the input has more."""
        store = markers.remembered(study)
        if "panel" not in store:
            few = len(study.snps) < SIZE and markers.genome_of(study).readable.sum() > 2 * len(study.snps)
            snps, genotypes = markers.read_markers(study, 2 * CANDIDATES) if few else (study.snps, study.genotypes)
            store["panel"] = cls.among(snps, genotypes)
        return replace(store["panel"])  # a copy, so that the unpacked doses are freed with it

    @classmethod
    def among(cls, snps: pd.DataFrame, genotypes: Genotypes) -> Panel:
        usable = markers.informative(genotypes, COMMON) & markers.autosomal(snps) & snps["labels"].isna().to_numpy()
        chromosomes, rows = pd.factorize(snps["chr"])[0], np.flatnonzero(usable)
        rows = markers.spread(rows[np.argsort(chromosomes[rows], kind="stable")], CANDIDATES)
        values = unit_doses(markers.take(genotypes, rows), slice(None, None, -(-genotypes.n_samples // CORRELATED_ON)))
        correlations = values @ values.T / values.shape[1]
        kept = markers.spread(unlinked(correlations, LINKED), SIZE)
        edges, middle = np.flatnonzero(np.diff(chromosomes[rows[kept]])) + 1, len(kept) // 2
        edge = min(edges[abs(edges - middle) < 0.7 * middle], key=lambda edge: abs(edge - middle), default=middle)
        return cls(markers.take(genotypes, rows[kept]), correlations[np.ix_(kept, kept)], int(edge))

    @property
    def can_test(self) -> bool:
        return self.genotypes.n_snps >= FEWEST

    @cached_property
    def _values(self) -> NDArray[np.float32]:
        return unit_doses(self.genotypes)

    @cached_property
    def _cross(self) -> NDArray[np.float32]:
        """[left SNP, right SNP]: correlations."""
        return self._values[: self.n_left] @ self._values[self.n_left :].T / self.genotypes.n_samples

    def _redundancy(self, snps: slice) -> float:
        """How many times fewer independent tests these SNPs give than their number."""
        block = self.correlations[snps, snps].astype(float)
        by_chance = (len(block) - 1) / min(self.genotypes.n_samples, CORRELATED_ON)
        return max(1.0, float(np.sum(block**2)) / len(block) - by_chance)

    def single_inflation(self, residuals: Floats) -> Inflation:
        if not (self.can_test and residuals.std()):
            return Inflation()
        tests = (self._values @ _unit(residuals)) ** 2 / len(residuals)
        return _inflation(tests, self._redundancy(slice(None)))

    def pair_inflation(self, residuals: Floats) -> Inflation:
        """Over the products of a left and a right SNP's doses, less their main effects."""
        if not (self.can_test and residuals.std()):
            return Inflation()
        left, right, n = slice(self.n_left), slice(self.n_left, None), len(residuals)
        trait, r, means = _unit(residuals), self._cross, np.zeros((5, *self._cross.shape))
        for start in range(0, n, _SAMPLES_AT_ONCE):
            values, y = self._values[:, start : start + _SAMPLES_AT_ONCE], trait[start : start + _SAMPLES_AT_ONCE]
            a, b, aa, bb = values[left], values[right].T, values[left] ** 2, values[right].T ** 2
            means += np.array([(a * y) @ b, aa @ b, a @ bb, aa @ bb, (aa * y**2) @ bb]) / n
        (with_trait, with_left, with_right, whole, variances), singles = means, self._values @ trait / n
        spread = np.maximum(1 - r**2, 1e-3)
        on_left, on_right = (with_left - r * with_right) / spread, (with_right - r * with_left) / spread
        scores = with_trait - on_left * singles[left, None] - on_right * singles[right]
        spanned = (r**2 + on_left * with_left + on_right * with_right) / np.maximum(whole, 1e-6)
        # Each sample's own squared residual, so that unequal variances are not taken for relatedness.
        tests = n * scores**2 / np.maximum(np.maximum(1 - spanned, 1e-3) * variances, 1e-9)
        return _inflation(tests.ravel(), self._redundancy(left) * self._redundancy(right))

    def ancestry_axes(self) -> Floats:
        """[sample, axis]: what makes many SNPs on different chromosomes correlate, which linkage cannot."""
        n, axes = self.genotypes.n_samples, []
        if self.genotypes.n_snps >= FEWEST // 2:
            left, right = self._values[: self.n_left], self._values[self.n_left :]
            on_left, strengths, on_right = np.linalg.svd(self._cross.astype(float), full_matrices=False)
            # Against the samples in another order, the halves keep their linkage and lose all that they share.
            # That falls with the root of their number, so some thousands stand for them all.
            some = np.random.default_rng(0).permutation(n)[:_SAMPLES_AT_ONCE]
            by_chance = np.linalg.norm(left[:, np.sort(some)] @ right[:, some].T, 2) / np.sqrt(n * len(some))
            for a, b, strength in zip(on_left.T[:MOST_AXES], on_right, strengths, strict=False):
                # One pair, which cases may correlate through a true interaction, is no axis.
                n_snps = 4 / (np.sum(a**4) + np.sum(b**4))
                if strength > 1.5 * by_chance and n_snps > np.clip(self.genotypes.n_snps / 6, *_SNPS_IN_AN_AXIS):
                    axis = a.astype(np.float32) @ left + b.astype(np.float32) @ right
                    axes.append(axis / axis.std() * np.sign(axis[np.argmax(abs(axis))]))
        return np.array(axes, float).reshape(-1, n).T


def _unit(values: Floats) -> NDArray[np.float32]:
    return ((values - values.mean()) / values.std()).astype(np.float32)


def _inflation(tests: NDArray, redundancy: float) -> Inflation:
    mean = float(np.minimum(tests, CAP).mean(dtype=float))
    return Inflation(round(mean, 3), (mean - 1) / np.sqrt(2 * redundancy / len(tests)))
