"""The `numpy` backend: every cell counted by its definition, with no shortcuts."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.backends.digit_planes import DigitPlaneBackend, DigitPlanes
from gpumdr.backends.protocol import NO_SNP, Survivors, Tile
from gpumdr.study.genotypes import unpack_bits
from gpumdr.tables import bounds
from gpumdr.tables.screens import Bound, Screen

_WORKING_VALUES = 2**21


class NumpyBackend(DigitPlaneBackend):
    name = "numpy"
    tile_work = 4e8
    joint = True
    """Which form of `bounds.t_ratio` it uses."""

    def screen(
        self, screen: Screen, traits: DigitPlanes, tile: Tile, thresholds: NDArray[np.float32], capacity: int
    ) -> Survivors | None:
        n_cells = 3 ** (len(tile.prefix) + 2)
        n_resamples = max(1, min(64, _WORKING_VALUES // (self.genotypes.n_samples * traits.coding.n_classes)))
        per_partner = max(self.genotypes.n_samples, n_cells * n_resamples * traits.coding.n_classes)
        n_partners = max(1, _WORKING_VALUES // per_partner)
        found = [Survivors.empty()]
        n_found = 0
        for start in range(0, len(tile.resamples), n_resamples):
            resamples = tile.resamples[start : start + n_resamples]
            features = _features(traits, resamples, self.genotypes.n_samples)
            for anchor in tile.anchors:
                for first in range(max(tile.partners.start, anchor + 1), tile.partners.stop, n_partners):
                    partners = np.arange(first, min(first + n_partners, tile.partners.stop), dtype=np.int32)
                    leading = [position for position in (*tile.prefix, anchor) if position != NO_SNP]
                    limits = self._bounds(screen, traits, features, leading, partners, resamples)
                    reach = thresholds[resamples.start : resamples.stop, None]
                    mean = limits.mean(axis=-1)
                    mean[(limits >= reach[..., 1:]).any(axis=-1)] = np.inf
                    resample, partner = np.nonzero(mean >= reach[..., 0])
                    n_found += len(resample)
                    if n_found > capacity:
                        return None
                    found.append(
                        Survivors(
                            np.full(len(resample), anchor, np.int32),
                            partners[partner],
                            (resample + resamples.start).astype(np.int32),
                            mean[resample, partner].astype(np.float32),
                        )
                    )
        return Survivors(*map(np.concatenate, zip(*found, strict=True)))

    def _bounds(
        self,
        screen: Screen,
        traits: DigitPlanes,
        features: Floats,
        leading: list[int],
        partners: NDArray[np.int32],
        resamples: range,
    ) -> Floats:
        """[resample, partner, training set], raised a little against float64's own rounding."""
        rows, partner_rows = self.scan_order[leading], self.scan_order[partners]
        tables = _count(self.genotypes.levels(rows), self.genotypes.levels(partner_rows), features)
        # [moment, category, resample, partner, part, prefix cell, anchor level, partner level]
        total = tables.sum(axis=4, keepdims=True)
        n_held_out = traits.coding.n_held_out
        training = total - tables[:, :, :, :, :n_held_out] if n_held_out else total
        counts, weights, fixed = training[0], training[-1], traits.fixed
        match screen.bound:
            case Bound.PEARSON:
                limits = bounds.pearson(counts[0], counts[1], screen.main_effect)
            case Bound.ACCURACY:
                limits = bounds.accuracy(weights[0], weights[1], fixed.error_sum if fixed else 0)
            case Bound.DEVIANCE:
                limits = bounds.deviance(counts[0], counts[1], screen.main_effect)
            case Bound.K2:
                limits = bounds.k2(counts[0], counts[1])
            case Bound.T_RATIO:
                assert fixed is not None
                lost = traits.lost_squares(self.genotypes, partner_rows, resamples).astype(float)
                lost += traits.lost_squares(self.genotypes, rows, resamples).sum(axis=1, keepdims=True)
                squares = traits.training_squares - (1 + 1e-6) * lost[..., None]
                limits = bounds.t_ratio(
                    counts[0], weights[0], squares, screen.main_effect, fixed.error_norm, self.joint
                )
        return limits + 1e-6 * (1 + np.abs(limits))


def _features(traits: DigitPlanes, resamples: range, n_samples: int) -> Floats:
    """[moment, category, resample, part, sample]: membership, then the fixed-point value if there is one."""
    coding = traits.coding
    members = unpack_bits(traits.planes[resamples.start : resamples.stop, : coding.n_classes], n_samples)
    members = members.reshape(len(resamples), coding.n_parts, coding.n_categories, n_samples)
    moments = [np.moveaxis(members, 2, 0).astype(float)]
    if traits.fixed:
        values = traits.fixed.digits[traits.sources[resamples.start : resamples.stop]] - traits.fixed.centre
        moments.append(moments[0] * values[:, None])
    return np.stack(moments)


def _count(leading: NDArray[np.uint8], partners: NDArray[np.uint8], features: Floats) -> Floats:
    """Sum the features over the samples in each cell of each partner's table."""
    *kinds, n_parts, _ = features.shape
    tables = np.zeros((*kinds, len(partners), n_parts, max(3, 3 ** len(leading)), 3))
    for index, cell in enumerate(product(range(3), repeat=len(leading))):
        inside = (leading == np.array(cell)[:, None]).all(axis=0)
        chosen = features[..., inside].reshape(np.prod(features.shape[:-1]), -1)
        for level in range(3):
            sums = chosen @ (partners[:, inside] == level).T.astype(float)
            tables[..., index, level] = sums.reshape(*kinds, n_parts, len(partners)).swapaxes(-1, -2)
    return tables.reshape(*tables.shape[:-2], -1, 3, 3)
