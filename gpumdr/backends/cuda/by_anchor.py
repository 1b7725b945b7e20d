"""A tile with few resamples: partners by anchors, over the samples sorted by one resample's classes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import stored_pairs
from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.launches import TileLaunches
from gpumdr.backends.cuda.samples import BLOCK, STEP, SampleLists, Words, feature_masks, offsets, padded
from gpumdr.backends.cuda.workspace import STEP_BYTES, SampleSteps, Window

_LONGEST_SPAN = 2**15
_LONGEST_STRIP = 512
_WIDE_STRIP = 192
"""Whole tiles of a wide variant, on any GPU."""
_ENOUGH_BLOCKS = 2048
"""Several for each multiprocessor, so that few stand idle at the end of a launch."""


def enqueue(launches: TileLaunches, thresholds: NDArray[np.float32]) -> None:
    for resample in launches.tile.resamples:
        _enqueue_resample(launches, range(resample, resample + 1), launches.gpu.upload(thresholds[resample]))


def _enqueue_resample(launches: TileLaunches, resample: range, thresholds: Buffer) -> None:
    workspace = launches.workspace
    features = launches.cached(
        ("features", resample), lambda: feature_masks(launches.variant, launches.traits, resample)[0]
    )
    if launches.tile.prefix:
        steps, totals = _plan(launches, features)
    else:
        steps, totals = launches.cached(("plan", resample), lambda: _plan(launches, features))
    n_runs = steps.run_starts.size - 1
    span_length = _span_length(launches, features, n_runs)
    prefix_loss = launches.losses(launches.prefix, resample).sum() if launches.variant.loses_squares else 0
    for anchors in workspace.windows(launches.tile.anchors, span_length):
        right = workspace.snp_operand(anchors, steps, spare_items=BLOCK * launches.variant.wide)
        for partners in workspace.windows(launches.partners_after(anchors.first_wanted), span_length):
            left = workspace.snp_operand(partners, steps)
            pairs = None
            if launches.variant.subtracts:
                pairs = stored_pairs.of_windows(launches, resample, features, anchors, partners)
                stored_pairs.sum_last_prefix_cell(launches, left, pairs.partner_sums, pairs.partner_rows)
                stored_pairs.sum_last_prefix_cell(launches, right, pairs.anchor_sums, pairs.anchor_rows)
            strip = _strip_length(launches, anchors, partners)
            launches.launch(
                -(-anchors.n_items // strip),
                partners,
                left,
                right,
                run_starts=steps.run_starts,
                totals=totals,
                pair_counts=pairs.counts if pairs else None,
                pair_anchor_rows=pairs.anchor_rows if pairs else 0,
                partner_losses=_losses(launches, partners, resample),
                anchor_losses=_losses(launches, anchors, resample),
                prefix_loss=prefix_loss,
                thresholds=thresholds,
                partner_sizes_stride=0,
                task_items=strip,
                task_runs=n_runs,
                first_anchor=anchors.first_snp,
                first_resample=resample.start,
                item_start=anchors.wanted.start,
                item_stop=anchors.wanted.stop,
            )


def _plan(launches: TileLaunches, features: Words) -> tuple[SampleSteps, Buffer]:
    """A run for each training set, prefix cell and feature; and what each pass counts for a row of ones."""
    masks = features[:, None] & launches.prefix_cells[:, None]
    sizes = np.bitwise_count(masks).sum(axis=-1, dtype=np.uint32)
    if launches.variant.subtracts:
        masks[:, -1] = 0
    lists = SampleLists.of(masks)
    n_visits = launches.n_sets * len(launches.prefix_cells)
    pass_starts = offsets(np.tile(launches.pass_lengths, n_visits))
    place_values = np.array([1 << digit for length in launches.pass_lengths for digit in range(length)[::-1]])
    totals = np.add.reduceat((sizes.reshape(n_visits, -1) * place_values).ravel(), pass_starts[:-1])
    steps = launches.workspace.steps(lists)
    if len(totals) < len(lists.sizes):
        steps = steps._replace(n_passes=len(totals), pass_starts=launches.gpu.upload(pass_starts))
    return steps, launches.gpu.upload(totals.astype(np.uint32))


def _span_length(launches: TileLaunches, features: Words, n_runs: int) -> int:
    """From a limit on the steps that holds for every prefix, so that all tiles share their spans."""
    n_listed = int(np.bitwise_count(features).sum()) * (1 + launches.variant.starts_with_union)
    n_steps = max(n_listed, launches.workspace.genotypes.n_samples) // STEP + n_runs
    longest = min(_LONGEST_SPAN, stored_pairs.longest_span(launches)) if launches.variant.subtracts else _LONGEST_SPAN
    return launches.workspace.fitting(n_steps * STEP_BYTES * launches.workspace.n_planes, longest)


def _strip_length(launches: TileLaunches, anchors: Window, partners: Window) -> int:
    """The anchors of one block: whole tiles, since a tile that ran into the next strip would repeat its entries."""
    unit = _WIDE_STRIP if launches.variant.wide else BLOCK
    n_blocks = anchors.n_items * partners.n_items // (unit * BLOCK)
    return unit * max(1, min(_LONGEST_STRIP // unit, n_blocks // _ENOUGH_BLOCKS))


def _losses(launches: TileLaunches, window: Window, resample: range) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    rows = launches.workspace.rows(window.span)
    whole_span = launches.cached(
        ("losses", resample, window.span),
        lambda: launches.upload_padded(launches.losses(rows, resample), (padded(len(rows)), 1)),
    )
    return whole_span.after(window.offset)
