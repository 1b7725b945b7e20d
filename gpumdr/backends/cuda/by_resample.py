"""A tile with many resamples: for each anchor, partners by resamples, over its rare levels' samples only."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.launches import TASKS_TOGETHER, TileLaunches
from gpumdr.backends.cuda.samples import STEP, SampleLists, Words, feature_masks, offsets, padded, rare_planes
from gpumdr.backends.cuda.workspace import STEP_BYTES, Operand, SampleSteps, Window
from gpumdr.backends.protocol import NO_SNP

_MOST_RESAMPLES = 1024
_LONGEST_SPAN = 8192
_MOST_ANCHORS = 1024


class _Cells(NamedTuple):
    """Some sets of samples, ready to be counted under every resample."""

    left_steps: SampleSteps
    """Each set once, for the partners."""
    right_steps: SampleSteps
    """Each set once for each feature, for the resamples."""
    right: Operand
    sizes: Buffer


class _Margins(NamedTuple):
    """What a span of partners counts in each prefix cell, whatever the anchor."""

    counts: Buffer
    sizes: Buffer
    losses: Buffer | None


def enqueue(launches: TileLaunches, thresholds: NDArray[np.float32]) -> None:
    n_resamples = launches.workspace.fitting(
        _prefix_cell_steps(launches) * _n_features(launches) * STEP_BYTES, _MOST_RESAMPLES
    )
    for start in range(0, len(launches.tile.resamples), n_resamples):
        _enqueue_resamples(launches, launches.tile.resamples[start : start + n_resamples], thresholds)


def _enqueue_resamples(launches: TileLaunches, resamples: range, thresholds: NDArray[np.float32]) -> None:
    workspace, n_planes, width = launches.workspace, launches.workspace.n_planes, padded(len(resamples))
    # A padding resample's threshold keeps it off the slow path.
    reach = launches.upload_padded(thresholds[resamples.start : resamples.stop].T, (thresholds.shape[1], width), np.inf)
    whole = launches.cached(
        ("prefix_cells", launches.tile.prefix, resamples),
        lambda: _prepare(launches, launches.prefix_cells[None, :, None], resamples),
    )
    margin_bytes = 4 * n_planes * whole.right_steps.n_passes * width
    partner_bytes = TASKS_TOGETHER * n_planes * _prefix_cell_steps(launches) * STEP_BYTES
    span_length = workspace.fitting(max(margin_bytes, partner_bytes), _LONGEST_SPAN)
    for anchors in _batches(launches, max(span_length * n_planes, width * _n_features(launches))):
        cells = _prepare(
            launches, _anchor_planes(launches, anchors)[:, None] & launches.prefix_cells[:, None], resamples
        )
        anchor_losses = _anchor_losses(launches, anchors, resamples)
        for partners in workspace.windows(launches.partners_after(anchors.start), span_length):
            margins = _margins(launches, partners.span, resamples, whole)
            launches.launch(
                len(anchors),
                partners,
                workspace.snp_operand(partners, cells.left_steps),
                cells.right,
                left_steps=cells.right_steps.list_steps,
                run_starts=cells.right_steps.run_starts,
                totals=cells.sizes,
                margins=margins.counts.after(partners.offset * margin_bytes // 4),
                partner_sizes=margins.sizes.after(partners.offset * n_planes),
                partner_sizes_stride=padded(len(partners.span)) * n_planes,
                resample_totals=whole.right.sums,
                prefix_cell_sizes=whole.sizes,
                partner_losses=margins.losses and margins.losses.after(partners.offset * width),
                anchor_losses=anchor_losses,
                prefix_loss=0,
                thresholds=reach,
                pair_anchor_rows=0,
                task_items=width,
                task_runs=_n_features(launches) * len(launches.prefix_cells) * n_planes,
                first_anchor=anchors.start,
                first_resample=resamples.start,
                item_start=0,
                item_stop=len(resamples),
            )


def _n_features(launches: TileLaunches) -> int:
    return launches.n_sets * sum(launches.pass_lengths)


def _prefix_cell_steps(launches: TileLaunches) -> int:
    """A limit on the steps that the prefix cells take together."""
    return launches.workspace.genotypes.n_samples * (1 + launches.variant.starts_with_union) // STEP + len(
        launches.prefix_cells
    )


def _batches(launches: TileLaunches, rows_per_step: int) -> Iterator[range]:
    """The tile's anchors, as many at a time as keep the larger operand within a piece."""
    workspace, anchors = launches.workspace, launches.tile.anchors
    if anchors.start == NO_SNP:
        yield anchors
        return
    genotypes = workspace.genotypes
    n_carriers = genotypes.n_samples - int(genotypes.level_counts[workspace.rows(anchors), 0].min())
    n_steps = (
        n_carriers * (1 + launches.variant.starts_with_union) // STEP + len(launches.prefix_cells) * workspace.n_planes
    )
    size = min(_MOST_ANCHORS, max(1, workspace.piece // (n_steps * STEP_BYTES * rows_per_step)))
    if size > TASKS_TOGETHER:
        size -= size % TASKS_TOGETHER
    for start in range(0, len(anchors), size):
        yield anchors[start : start + size]


def _anchor_planes(launches: TileLaunches, anchors: range) -> Words:
    """[anchor, plane, word]"""
    workspace = launches.workspace
    if anchors.start == NO_SNP:
        return np.zeros((1, workspace.n_planes, launches.prefix_cells.shape[1]), np.uint64)
    return rare_planes(workspace.genotypes, workspace.rows(anchors), workspace.n_planes)[:, :, 0]


def _anchor_losses(launches: TileLaunches, anchors: range, resamples: range) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    losses = launches.losses(launches.prefix, resamples).sum(axis=0, keepdims=True)
    if anchors.start != NO_SNP:
        losses = losses + launches.losses(launches.workspace.rows(anchors), resamples)
    return launches.upload_padded(losses, (len(anchors), padded(len(resamples))))


def _prepare(launches: TileLaunches, masks: Words, resamples: range) -> _Cells:
    """`masks` is [anchor, prefix cell, plane, word]."""
    workspace, upload = launches.workspace, launches.gpu.upload
    n_anchors, n_prefix_cells, n_planes, _ = masks.shape
    lists = SampleLists.of(masks)
    run_lists, run_features, pass_lengths = launches.cached(
        ("runs", n_planes, n_prefix_cells), lambda: _runs_of_anchor(launches, n_prefix_cells, n_planes)
    )
    run_lists = (n_prefix_cells * n_planes * np.arange(n_anchors)[:, None] + run_lists).ravel()
    lengths = np.diff(lists.starts)[run_lists]
    run_starts = offsets(lengths)
    n_steps = int(run_starts[-1])
    list_steps = np.repeat(lists.starts[run_lists] - run_starts[:-1], lengths) + np.arange(n_steps)
    left_steps = workspace.steps(lists)
    right_steps = SampleSteps(
        n_steps,
        n_anchors * len(pass_lengths),
        left_steps.samples,
        upload(run_starts),
        upload(offsets(np.tile(pass_lengths, n_anchors))),
        upload(list_steps.astype(np.int32)),
        upload(np.repeat(np.tile(run_features, n_anchors), lengths)),
    )
    by_sample = launches.cached(("traits", resamples), lambda: _traits_by_sample(launches, resamples))
    right = workspace.operand(by_sample, 0, padded(len(resamples)), right_steps)
    return _Cells(left_steps, right_steps, right, upload(lists.sizes))


def _runs_of_anchor(launches: TileLaunches, n_prefix_cells: int, n_planes: int) -> tuple[NDArray[np.int32], ...]:
    """Each run's sample list and feature, and each pass's runs, in the order that the kernel counts them."""
    runs, pass_lengths = [], []
    first_features = offsets(np.tile(launches.pass_lengths, launches.n_sets))[:-1].reshape(launches.n_sets, -1)
    for set_, prefix_cell, quantity, plane in np.ndindex(
        launches.n_sets, n_prefix_cells, len(launches.pass_lengths), n_planes
    ):
        pass_lengths.append(launches.pass_lengths[quantity])
        first = first_features[set_, quantity]
        runs += [(prefix_cell * n_planes + plane, first + digit) for digit in range(pass_lengths[-1])]
    return *np.array(runs, np.int32).T, np.array(pass_lengths, np.int32)


def _traits_by_sample(launches: TileLaunches, resamples: range) -> Buffer:
    masks = feature_masks(launches.variant, launches.traits, resamples).reshape(
        len(resamples), _n_features(launches), -1
    )
    rows = np.zeros((masks.shape[1], padded(len(resamples)), masks.shape[2]), np.uint64)
    rows[:, : len(resamples)] = masks.swapaxes(0, 1)
    return launches.workspace.by_sample(rows)


def _margins(launches: TileLaunches, span: range, resamples: range, whole: _Cells) -> _Margins:
    def count() -> _Margins:
        left = launches.workspace.snp_operand(Window(span, 0, range(len(span))), whole.left_steps)
        counts = launches.workspace.count_products(left, whole.right, whole.right_steps)
        return _Margins(counts, left.sums, _partner_losses(launches, span, resamples))

    return launches.cached(("margins", launches.tile.prefix, span, resamples), count)


def _partner_losses(launches: TileLaunches, span: range, resamples: range) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    shape = padded(len(span)), padded(len(resamples))
    return launches.cached(
        ("losses", span, resamples),
        lambda: launches.upload_padded(launches.losses(launches.workspace.rows(span), resamples), shape),
    )
