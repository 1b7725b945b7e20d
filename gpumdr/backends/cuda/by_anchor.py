"""A stack with few resamples: partners by anchors, over the samples sorted by one resample's classes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import stored_pairs
from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.launches import StackLaunches
from gpumdr.backends.cuda.samples import BLOCK, STEP, SampleLists, Words, feature_masks, offsets, padded
from gpumdr.backends.cuda.workspace import STEP_BYTES, SampleSteps, Window
from gpumdr.backends.protocol import number_items

_LONGEST_SPAN = 2**15
_LONGEST_STRIP = 512
_WIDE_STRIP = 192
"""Whole tiles of a wide variant, on any GPU."""
_ENOUGH_BLOCKS = 2048
"""Several for each multiprocessor, so that few stand idle at the end of a launch."""


def enqueue(launches: StackLaunches, thresholds: NDArray[np.float32]) -> None:
    workspace, resamples = launches.workspace, launches.stack.resamples
    item_bytes = _most_steps(launches) * STEP_BYTES * workspace.n_planes
    longest = min(_LONGEST_SPAN, stored_pairs.longest_span(launches)) if launches.variant.subtracts else _LONGEST_SPAN
    span_length = workspace.fitting(item_bytes, longest)
    tile_bytes = item_bytes * min(span_length, padded(len(workspace.scan_order)))
    # A triple of so many samples that it subtracts has work enough for launches of its own.
    for part in launches.parts(workspace.piece if launches.variant.subtracts else tile_bytes):
        for resample in resamples:
            _enqueue_resample(part, range(resample, resample + 1), part.gpu.upload(thresholds[resample]), span_length)


def _features(launches: StackLaunches, resample: range) -> Words:
    return launches.cached(
        ("features", resample), lambda: feature_masks(launches.variant, launches.traits, resample)[0]
    )


def _enqueue_resample(launches: StackLaunches, resample: range, thresholds: Buffer, span_length: int) -> None:
    workspace, variant, features = launches.workspace, launches.variant, _features(launches, resample)
    if variant.prefixed:
        steps, totals = _plan(launches, features)
    else:
        steps, totals = launches.cached(("plan", resample), lambda: _plan(launches, features))
    prefix_losses = launches.gpu.upload(launches.prefix_losses(resample)) if variant.loses_squares else None
    for anchors in workspace.windows(launches.stack.all_anchors, span_length):
        right = workspace.snp_operand(anchors, steps, spare_items=BLOCK * variant.wide)
        for partners in workspace.windows(launches.partners_of(anchors.first_wanted), span_length):
            if not (tasks := _strips(launches, anchors, partners)):
                continue
            left = workspace.snp_operand(partners, steps)
            pairs = None
            if variant.subtracts:
                pairs = stored_pairs.of_windows(launches, resample, features, anchors, partners)
                stored_pairs.sum_last_prefix_cell(launches, left, pairs.partner_sums, pairs.partner_rows)
                stored_pairs.sum_last_prefix_cell(launches, right, pairs.anchor_sums, pairs.anchor_rows)
            launches.launch(
                tasks,
                partners,
                left,
                right,
                run_starts=steps.run_starts,
                totals=totals,
                pair_counts=pairs.counts if pairs else None,
                pair_anchor_rows=pairs.anchor_rows if pairs else 0,
                partner_losses=_losses(launches, partners, resample),
                anchor_losses=_losses(launches, anchors, resample),
                prefix_losses=prefix_losses,
                thresholds=thresholds,
                partner_sizes_stride=0,
                task_runs=(steps.run_starts.size - 1) // len(launches.stack),
                first_resample=resample.start,
            )


def _plan(launches: StackLaunches, features: Words) -> tuple[SampleSteps, Buffer]:
    """A run for each prefix, training set, prefix cell and feature; and what each pass counts for a row of ones."""
    masks = features[:, None] & launches.prefix_cells[:, None, :, None]
    sizes = np.bitwise_count(masks).sum(axis=-1, dtype=np.uint32)
    if launches.variant.subtracts:
        masks[:, :, -1] = 0
    lists = SampleLists.of(masks)
    n_visits = len(launches.stack) * launches.n_sets * launches.n_prefix_cells
    pass_starts = offsets(np.tile(launches.pass_lengths, n_visits))
    place_values = np.array([1 << digit for length in launches.pass_lengths for digit in range(length)[::-1]])
    totals = np.add.reduceat((sizes.reshape(n_visits, -1) * place_values).ravel(), pass_starts[:-1])
    steps = launches.workspace.steps(lists)
    if len(totals) < len(lists.sizes):
        steps = steps._replace(n_passes=len(totals), pass_starts=launches.gpu.upload(pass_starts))
    return steps, launches.gpu.upload(totals.astype(np.uint32))


def _most_steps(launches: StackLaunches) -> int:
    """Of one prefix. The limit holds for all of them, so that all tiles share their spans."""
    features = _features(launches, launches.stack.resamples[:1])
    n_listed = int(np.bitwise_count(features).sum()) * (1 + launches.variant.starts_with_union)
    n_runs = features[..., 0].size * launches.n_prefix_cells
    return max(n_listed, launches.workspace.genotypes.n_samples) // STEP + n_runs


def _strips(launches: StackLaunches, anchors: Window, partners: Window) -> Buffer | None:
    """The tasks: each tile's anchors within the window, in strips that start where the kernel's own tiles do."""
    stack, unit = launches.stack, _WIDE_STRIP if launches.variant.wide else BLOCK
    starts, stops = (-((anchors.first_snp - stack.anchors) // stack.step)).clip(0, anchors.wanted.stop)
    firsts = starts - starts % BLOCK
    lengths = np.where(stops > starts, stops - firsts, 0)
    n_blocks = int(lengths.sum()) * partners.n_items // (unit * BLOCK)
    strip = unit * max(1, min(_LONGEST_STRIP // unit, n_blocks // _ENOUGH_BLOCKS))
    tile, number = number_items(-(-lengths // strip))
    if not len(tile):
        return None
    first = firsts[tile] + strip * number
    items = {"item_start": np.maximum(first, starts[tile]), "item_stop": np.minimum(first + strip, stops[tile])}
    return launches.upload_tasks(prefix=tile, anchor=anchors.first_snp, **items)


def _losses(launches: StackLaunches, window: Window, resample: range) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    rows = launches.workspace.rows(window.span)
    whole_span = launches.cached(
        ("losses", resample, window.span),
        lambda: launches.upload_padded(launches.losses(rows, resample), (padded(len(rows)), 1)),
    )
    return whole_span.after(window.offset)
