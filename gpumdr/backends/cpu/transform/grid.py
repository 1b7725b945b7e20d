"""The trait in whole steps, as the transform kernel adds it up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.backends.cpu.transform.shorts import LARGEST_SHORT
from gpumdr.backends.spectra import Spectra
from gpumdr.nulls.orbits import MOST_WORDS, Terms

_FINEST_STEP = 0.04
"""In standard errors of the mean. Rounding then moves a bound by 0.02 standard deviations."""
_USUAL_COEFFICIENT = 1500
"""At most, in steps, so that a 16-bit bucket holds some dozens of terms."""


class Grid(NamedTuple):
    """Every term and mean is whole and fits in an int16, and any sum of samples times doses fits in an int32."""

    values: Floats
    """[sample]: about their mean."""
    centre: float
    """What was taken off, in steps."""
    step: float
    """A binary trait loses nothing: it is exactly (values + centre) * step."""
    error_norm: float
    """The Euclidean norm of the rounding errors, in steps."""
    distance: float
    """Of `values` from the trait about its exact mean, in steps."""

    @classmethod
    def of(cls, spectra: Spectra, least_step: float = 0) -> Grid:
        tallied, n_samples = spectra.tallied, len(spectra.tallied)
        centred, terms = tallied - tallied.mean(), spectra.once(_centred_terms)
        sizes = np.abs(terms.coefficients)
        step = max(
            least_step,
            _FINEST_STEP * centred.std() / np.sqrt(n_samples),
            sizes.sum() / max(1, len(sizes)) / _USUAL_COEFFICIENT,
            max(sizes.max(initial=0), np.abs(terms.means).max()) / (LARGEST_SHORT - 1),
            np.abs(centred).sum() * 3 / (2**31 - 96 * n_samples),
        )
        step, largest_orbit = step or 1.0, 2**MOST_WORDS
        if np.isin(tallied, (0, 1)).all():
            per_unit = largest_orbit * max(1, 1 // (largest_orbit * step))
            centre = np.rint(tallied.mean() * per_unit)
            return cls(tallied * per_unit - centre, centre, 1 / per_unit, 0.0, np.sqrt(n_samples) / 2)
        # An orbit's members share each coefficient but for its sign, so they round it alike.
        values: Floats = np.rint(terms.means / step)
        values += np.bincount(terms.samples, np.rint(terms.coefficients / step), n_samples)
        error_norm = float(np.sqrt(np.sum((values - centred / step) ** 2)))
        return cls(values, tallied.mean() / step, step, error_norm, error_norm)


def _centred_terms(spectra: Spectra) -> Terms:
    return spectra.orbits.terms(spectra.tallied - spectra.tallied.mean())
