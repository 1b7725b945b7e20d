"""Triples over many samples: the prefix's level 0 is not counted, but subtracted from each pair's own counts.

Those do not depend on the prefix, so the GPU keeps them from one prefix to the next.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.launches import StackLaunches
from gpumdr.backends.cuda.samples import BLOCK, SampleLists, Words, padded
from gpumdr.backends.cuda.sources import Kernel
from gpumdr.backends.cuda.variants import Variant
from gpumdr.backends.cuda.workspace import Operand, Window, Workspace
from gpumdr.backends.digit_planes import DigitPlanes
from gpumdr.backends.protocol import Stack

FEWEST_SAMPLES = 2**14
"""Well below this, a triple's time goes into its bound, and subtracting only adds to it."""
_N_QUANTITIES = 2
"""Controls and cases."""


class StoredPairs(NamedTuple):
    """Some anchors by some partners, over all samples. Each buffer starts at their first."""

    counts: Buffer
    """See `margin_index` in kernels/square.cuh. The anchors' rows take the place of resamples."""
    anchor_sums: Buffer
    partner_sums: Buffer
    anchor_rows: int
    partner_rows: int


def pair_bytes(variant: Variant) -> int:
    return 4 * _N_QUANTITIES * variant.n_planes**2


def pay_off(workspace: Workspace, variant: Variant, traits: DigitPlanes, stack: Stack) -> bool:
    """Only if every pair stays in the cache: counting them again for each prefix would cost more than it saves."""
    few = workspace.genotypes.n_samples < FEWEST_SAMPLES
    if few or not variant.can_subtract or stack.order != 3 or stack.every_partner:
        return False
    # From prefix to prefix, a shard's anchors start at every offset within their step.
    n_snps, step = len(workspace.scan_order), stack.step
    n_pairs = step * padded(-(-n_snps // step)) * padded(n_snps)
    return n_pairs * pair_bytes(variant) * len(traits.planes) <= workspace.gpu.memory // 4


def longest_span(launches: StackLaunches) -> int:
    """A power of two, whose pairs with another such span take at most 1/32 of the GPU."""
    side = math.isqrt(launches.gpu.memory // 32 // pair_bytes(launches.variant))
    return 1 << (max(BLOCK, side).bit_length() - 1)


def of_windows(
    launches: StackLaunches, resample: range, features: Words, anchors: Window, partners: Window
) -> StoredPairs:
    spans, n_planes = (anchors.span, partners.span), launches.variant.n_planes
    stored = launches.cached(("pairs", resample, spans), lambda: _count(launches, features, *spans))
    anchor_row, partner_row = anchors.offset * n_planes, partners.offset * n_planes
    return stored._replace(
        counts=stored.counts.after(partner_row * _N_QUANTITIES * stored.anchor_rows + anchor_row * 16 * n_planes),
        anchor_sums=stored.anchor_sums.after(anchor_row),
        partner_sums=stored.partner_sums.after(partner_row),
    )


def sum_last_prefix_cell(launches: StackLaunches, operand: Operand, whole: Buffer, whole_stride: int) -> None:
    launches.gpu.launch(
        Kernel("last_prefix_cell"),
        (_N_QUANTITIES, operand.n_rows // 64),
        64,
        whole=whole,
        sums=operand.sums,
        whole_stride=whole_stride,
        n_rows=operand.n_rows,
        n_prefix_cells=launches.n_prefix_cells,
    )


def _count(launches: StackLaunches, features: Words, anchors: range, partners: range) -> StoredPairs:
    workspace = launches.workspace
    steps = workspace.steps(SampleLists.of(features))
    right, left = (workspace.snp_operand(Window(span, 0, range(len(span))), steps) for span in (anchors, partners))
    return StoredPairs(workspace.count_products(left, right, steps), right.sums, left.sums, right.n_rows, left.n_rows)
