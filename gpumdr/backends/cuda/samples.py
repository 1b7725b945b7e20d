"""Sets of samples, as bit masks and as the lists that the GPU gathers operands from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.jit import compiled, lowest_bit
from gpumdr.study.genotypes import Genotypes, pack_bits

Words = NDArray[np.uint64]

STEP = 256
"""The samples in one step of the product."""
BLOCK = 64
"""The partners of one thread block. Operands are padded to a multiple of this many items."""


def padded(n_items: int) -> int:
    return -(-n_items // BLOCK) * BLOCK


def offsets(lengths: NDArray[np.integer]) -> NDArray[np.int32]:
    """Where each of some consecutive pieces starts, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=starts[1:])
    return starts


class SampleLists(NamedTuple):
    samples: NDArray[np.int32]
    """One list after another, each padded with -1 to whole steps."""
    starts: NDArray[np.int32]
    """[list + 1], in steps."""
    sizes: NDArray[np.uint32]

    @classmethod
    def of(cls, masks: Words) -> SampleLists:
        """One list for each [..., word] mask."""
        masks = np.ascontiguousarray(masks).reshape(-1, masks.shape[-1])
        sizes = np.bitwise_count(masks).sum(axis=1, dtype=np.uint32)
        starts = offsets((sizes + STEP - 1) // STEP)
        samples = np.full(STEP * int(starts[-1]), -1, np.int32)
        _list_members(masks, starts, samples)
        return cls(samples, starts, sizes)


@compiled
def _list_members(masks: Words, starts: NDArray[np.int32], samples: NDArray[np.int32]) -> None:
    for index, mask in enumerate(masks):
        slot = STEP * np.int64(starts[index])
        for word, members in enumerate(mask):
            while members:
                samples[slot] = 64 * word + lowest_bit(members)
                slot += 1
                members &= members - np.uint64(1)


def rare_planes(genotypes: Genotypes, snps: NDArray[np.int32], n_planes: int, group: int = 1) -> Words:
    """[SNP // group, plane, SNP % group, word]: level 1, level 2 and missing calls. Groups pad to blocks."""
    n_rows = len(snps) if group == 1 else padded(len(snps))
    planes = np.zeros((n_rows // group, n_planes, group, genotypes.planes.shape[2]), np.uint64)
    _separate_levels(genotypes.planes, np.ascontiguousarray(snps, np.int32), planes)
    return planes


@compiled
def _separate_levels(bits: Words, snps: NDArray[np.int32], planes: Words) -> None:
    _, n_planes, group, n_words = planes.shape
    for index, snp in enumerate(snps):
        rows = planes[index // group, :, index % group]
        for word in range(n_words):
            low, high = bits[snp, 0, word], bits[snp, 1, word]
            rows[0, word] = low & ~high
            rows[1, word] = high & ~low
            if n_planes == 3:
                rows[2, word] = low & high


def union_first(cells: Words) -> Words:
    """[prefix, prefix cell, word]"""
    return np.concatenate([np.bitwise_or.reduce(cells, axis=1, keepdims=True), cells], axis=1)


def common_last(levels: Words, n_samples: int, with_missing: bool) -> Words:
    """[SNP, prefix cell, word]: the samples at none of its levels if those are wanted, its rare levels, and level 0."""
    missing = pack_bits(np.ones(n_samples, bool)) & ~np.bitwise_or.reduce(levels, axis=1, keepdims=True)
    return np.concatenate([missing[:, : int(with_missing)], levels[:, 1:], levels[:, :1]], axis=1)


def pass_lengths(variant: Variant, traits: DigitPlanes) -> list[int]:
    """How many of a training set's features make up each quantity that the product counts."""
    n_digits = traits.fixed.n_planes if traits.fixed else 1
    lengths = [n_digits if variant.weighted else 1, n_digits if variant.weighted or variant.continuous else 1]
    return lengths[variant.fixed_sizes :]


def training_members(traits: DigitPlanes, resamples: range) -> Words:
    """[resample, training set, category, word]"""
    coding = traits.coding
    classes = traits.planes[resamples.start : resamples.stop, : coding.n_classes]
    classes = classes.reshape(len(resamples), coding.n_parts, coding.n_categories, -1)
    everyone = np.bitwise_or.reduce(classes, axis=1, keepdims=True)
    return everyone & ~classes[:, : coding.n_held_out] if coding.n_held_out else everyone


def feature_masks(variant: Variant, traits: DigitPlanes, resamples: range) -> Words:
    """[resample, training set, feature, word]: each quantity's members, or its digits from the highest down."""
    members = training_members(traits, resamples)
    digits = traits.planes[resamples.start : resamples.stop, None, traits.coding.n_classes :][:, :, ::-1]
    if variant.continuous:
        quantities = [members, members & digits]
    else:
        # By anchor, a feature costs as much as it has members, so the kernel adds controls to cases itself.
        controls, cases = members[:, :, :1], members[:, :, 1:]
        quantities = [controls | cases if variant.by_resample else controls, cases]
        if variant.weighted:
            quantities = [category & digits for category in quantities]
    return np.concatenate(quantities[variant.fixed_sizes :], axis=2)
