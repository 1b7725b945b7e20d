"""A tile with few resamples: partners by anchors, over the samples sorted by one resample's classes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda import stored_pairs
from gpumdr.backends.cuda.card import Buffer
from gpumdr.backends.cuda.job import TileLaunches
from gpumdr.backends.cuda.samples import BLOCK, STEP, SampleLists, Words, feature_masks, offsets, padded
from gpumdr.backends.cuda.workspace import STEP_BYTES, SampleSteps, Window

_LONGEST_SPAN = 2**15
_LONGEST_STRIP = 512
_WIDE_STRIP = 192
"""Whole tiles of a wide variant, with or without tensor cores."""
_ENOUGH_BLOCKS = 2048
"""Several for each multiprocessor, so that few stand idle at the end of a launch."""


def enqueue(job: TileLaunches, thresholds: NDArray[np.float32]) -> None:
    for resample in job.tile.resamples:
        _enqueue_resample(job, range(resample, resample + 1), job.card.upload(thresholds[resample]))


def _enqueue_resample(job: TileLaunches, resample: range, thresholds: Buffer) -> None:
    workspace = job.workspace
    features = job.cached(("features", resample), lambda: feature_masks(job.variant, job.traits, resample)[0])
    if job.tile.prefix:
        steps, totals = _plan(job, features)
    else:
        steps, totals = job.cached(("plan", resample), lambda: _plan(job, features))
    n_runs = steps.run_starts.size - 1
    span_length = _span_length(job, features, n_runs)
    prefix_loss = job.losses(job.prefix, resample).sum() if job.variant.loses_squares else 0
    for anchors in workspace.windows(job.tile.anchors, span_length):
        right = workspace.snp_operand(anchors, steps, spare_items=BLOCK * job.variant.wide)
        first_wanted = anchors.span[anchors.offset + anchors.wanted.start]
        for partners in workspace.windows(job.partners_after(first_wanted), span_length):
            left = workspace.snp_operand(partners, steps)
            pairs = None
            if job.variant.subtracts:
                pairs = stored_pairs.of_windows(job, resample, features, anchors, partners)
                stored_pairs.sum_last_stratum(job, left, pairs.partner_sums, pairs.partner_rows)
                stored_pairs.sum_last_stratum(job, right, pairs.anchor_sums, pairs.anchor_rows)
            strip = _strip_length(job, anchors, partners)
            job.launch(
                -(-anchors.n_items // strip),
                partners,
                left,
                right,
                run_starts=steps.run_starts,
                totals=totals,
                pair_counts=pairs.counts if pairs else None,
                pair_resamples=pairs.anchor_rows if pairs else 0,
                partner_losses=_losses(job, partners, resample),
                anchor_losses=_losses(job, anchors, resample),
                prefix_loss=prefix_loss,
                thresholds=thresholds,
                partner_sizes_stride=0,
                job_items=strip,
                job_runs=n_runs,
                first_anchor=anchors.first_snp,
                first_resample=resample.start,
                item_start=anchors.wanted.start,
                item_stop=anchors.wanted.stop,
            )


def _plan(job: TileLaunches, features: Words) -> tuple[SampleSteps, Buffer]:
    """A run for each training set, stratum and feature; and what each pass counts for a row of ones."""
    masks = features[:, None] & job.strata[:, None]
    sizes = np.bitwise_count(masks).sum(axis=-1, dtype=np.uint32)
    if job.variant.subtracts:
        masks[:, -1] = 0
    lists = SampleLists.of(masks)
    n_visits = job.n_sets * len(job.strata)
    pass_starts = offsets(np.tile(job.pass_lengths, n_visits))
    place_values = np.array([1 << digit for length in job.pass_lengths for digit in range(length)[::-1]])
    totals = np.add.reduceat((sizes.reshape(n_visits, -1) * place_values).ravel(), pass_starts[:-1])
    steps = job.workspace.steps(lists)
    if len(totals) < len(lists.sizes):
        steps = steps._replace(n_passes=len(totals), pass_starts=job.card.upload(pass_starts))
    return steps, job.card.upload(totals.astype(np.uint32))


def _span_length(job: TileLaunches, features: Words, n_runs: int) -> int:
    """From a limit on the steps that holds for every prefix, so that all tiles share their spans."""
    n_listed = int(np.bitwise_count(features).sum()) * (1 + job.variant.starts_with_union)
    n_steps = max(n_listed, job.workspace.genotypes.n_samples) // STEP + n_runs
    longest = min(_LONGEST_SPAN, stored_pairs.longest_span(job)) if job.variant.subtracts else _LONGEST_SPAN
    return job.workspace.fitting(n_steps * STEP_BYTES * job.workspace.n_planes, longest)


def _strip_length(job: TileLaunches, anchors: Window, partners: Window) -> int:
    """The anchors of one block: whole tiles, since a tile that ran into the next strip would repeat its entries."""
    unit = _WIDE_STRIP if job.variant.wide else BLOCK
    n_blocks = anchors.n_items * partners.n_items // (unit * BLOCK)
    return unit * max(1, min(_LONGEST_STRIP // unit, n_blocks // _ENOUGH_BLOCKS))


def _losses(job: TileLaunches, window: Window, resample: range) -> Buffer | None:
    if not job.variant.loses_squares:
        return None
    rows = job.workspace.rows(window.span)
    whole_span = job.cached(
        ("losses", resample, window.span),
        lambda: job.upload_padded(job.losses(rows, resample), (padded(len(rows)), 1)),
    )
    return whole_span.after(window.offset)
