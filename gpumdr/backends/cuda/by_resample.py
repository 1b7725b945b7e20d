"""A stack with many resamples: for each anchor, partners by resamples, over its rare levels' samples only."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.launches import TASKS_TOGETHER, StackLaunches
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
    """What a span of partners counts in each cell of each prefix, whatever the anchor."""

    counts: Buffer
    sizes: Buffer
    losses: Buffer | None


def enqueue(launches: StackLaunches, thresholds: NDArray[np.float32]) -> None:
    n_resamples = launches.workspace.fitting(
        _prefix_cell_steps(launches) * _n_features(launches) * STEP_BYTES, _MOST_RESAMPLES
    )
    for start in range(0, len(launches.stack.resamples), n_resamples):
        _enqueue_resamples(launches, launches.stack.resamples[start : start + n_resamples], thresholds)


def _enqueue_resamples(launches: StackLaunches, resamples: range, thresholds: NDArray[np.float32]) -> None:
    workspace, n_planes, width = launches.workspace, launches.workspace.n_planes, padded(len(resamples))
    # A padding resample's threshold keeps it off the slow path.
    reach = launches.upload_padded(thresholds[resamples.start : resamples.stop].T, (thresholds.shape[1], width), np.inf)
    row_bytes = _prefix_cell_steps(launches) * STEP_BYTES
    partner_bytes = max(4 * _margins_of_partner(launches, width), TASKS_TOGETHER * n_planes * row_bytes)
    span_length = workspace.fitting(partner_bytes, _LONGEST_SPAN)
    n_partners = min(span_length, padded(len(workspace.scan_order)))
    rows_per_step = max(n_partners * n_planes, width * _n_features(launches))
    for part in launches.parts(max(4 * _margins_of_partner(launches, width) * n_partners, rows_per_step * row_bytes)):
        _enqueue_part(part, resamples, reach, span_length, rows_per_step)


def _enqueue_part(
    launches: StackLaunches, resamples: range, reach: Buffer, span_length: int, rows_per_step: int
) -> None:
    workspace, n_planes, width = launches.workspace, launches.workspace.n_planes, padded(len(resamples))
    stack, n_margins = launches.stack, len(launches.stack) * _margins_of_partner(launches, width)
    whole = launches.cached(
        ("prefix_cells", stack.prefixes.tobytes(), resamples),
        lambda: _prepare(launches, launches.prefix_cells[:, :, None], resamples),
    )
    for tile_of, anchors in _batches(launches, rows_per_step):
        masks = _anchor_planes(launches, anchors)[:, None] & launches.prefix_cells[tile_of, :, None]
        cells, anchor_losses = (
            _prepare(launches, masks, resamples),
            _anchor_losses(launches, tile_of, anchors, resamples),
        )
        tasks = launches.upload_tasks(prefix=tile_of, anchor=anchors, item_start=0, item_stop=len(resamples))
        for partners in workspace.windows(launches.partners_of(int(anchors.min())), span_length):
            margins = _margins(launches, partners.span, resamples, whole)
            launches.launch(
                tasks,
                partners,
                workspace.snp_operand(partners, cells.left_steps),
                cells.right,
                left_steps=cells.right_steps.list_steps,
                run_starts=cells.right_steps.run_starts,
                totals=cells.sizes,
                margins=margins.counts.after(partners.offset * n_margins),
                partner_sizes=margins.sizes.after(partners.offset * n_planes),
                partner_sizes_stride=padded(len(partners.span)) * n_planes,
                resample_totals=whole.right.sums,
                prefix_cell_sizes=whole.sizes,
                partner_losses=margins.losses and margins.losses.after(partners.offset * width),
                anchor_losses=anchor_losses,
                thresholds=reach,
                pair_anchor_rows=0,
                task_runs=_n_features(launches) * launches.n_prefix_cells * n_planes,
                first_resample=resamples.start,
            )


def _n_features(launches: StackLaunches) -> int:
    return launches.n_sets * sum(launches.pass_lengths)


def _margins_of_partner(launches: StackLaunches, n_resamples: int) -> int:
    """Under one prefix."""
    n_passes = launches.n_sets * launches.n_prefix_cells * len(launches.pass_lengths)
    return launches.workspace.n_planes * n_passes * n_resamples


def _steps(launches: StackLaunches, n_samples: int, n_planes: int) -> int:
    """A limit on the steps that some samples take, once they are split by the cells of a prefix and by planes."""
    return n_samples * (1 + launches.variant.starts_with_union) // STEP + launches.n_prefix_cells * n_planes


def _prefix_cell_steps(launches: StackLaunches) -> int:
    return _steps(launches, launches.workspace.genotypes.n_samples, 1)


def _batches(launches: StackLaunches, rows_per_step: int) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """The stack's rows, as many at a time as keep the larger operand within a piece."""
    workspace, genotypes, (tile_of, anchors) = launches.workspace, launches.workspace.genotypes, launches.stack.rows
    if anchors[0] == NO_SNP:
        yield tile_of, anchors
        return
    n_carriers = genotypes.n_samples - int(genotypes.level_counts[workspace.scan_order[anchors], 0].min())
    n_steps = _steps(launches, n_carriers, workspace.n_planes)
    size = min(_MOST_ANCHORS, max(1, workspace.piece // (n_steps * STEP_BYTES * rows_per_step)))
    if size > TASKS_TOGETHER:
        size -= size % TASKS_TOGETHER
    for start in range(0, len(anchors), size):
        yield tile_of[start : start + size], anchors[start : start + size]


def _anchor_planes(launches: StackLaunches, anchors: NDArray[np.int32]) -> Words:
    """[anchor, plane, word]"""
    workspace = launches.workspace
    if anchors[0] == NO_SNP:
        return np.zeros((1, workspace.n_planes, workspace.genotypes.planes.shape[2]), np.uint64)
    return rare_planes(workspace.genotypes, workspace.scan_order[anchors], workspace.n_planes)[:, :, 0]


def _anchor_losses(
    launches: StackLaunches, tile_of: NDArray[np.int32], anchors: NDArray[np.int32], resamples: range
) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    losses = launches.prefix_losses(resamples)[tile_of]
    if anchors[0] != NO_SNP:
        losses += launches.losses(launches.workspace.scan_order[anchors], resamples)
    return launches.upload_padded(losses, (len(anchors), padded(len(resamples))))


def _prepare(launches: StackLaunches, masks: Words, resamples: range) -> _Cells:
    """`masks` is [anchor or tile, prefix cell, plane, word]."""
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


def _runs_of_anchor(launches: StackLaunches, n_prefix_cells: int, n_planes: int) -> tuple[NDArray[np.int32], ...]:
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


def _traits_by_sample(launches: StackLaunches, resamples: range) -> Buffer:
    masks = feature_masks(launches.variant, launches.traits, resamples).reshape(
        len(resamples), _n_features(launches), -1
    )
    rows = np.zeros((masks.shape[1], padded(len(resamples)), masks.shape[2]), np.uint64)
    rows[:, : len(resamples)] = masks.swapaxes(0, 1)
    return launches.workspace.by_sample(rows)


def _margins(launches: StackLaunches, span: range, resamples: range, whole: _Cells) -> _Margins:
    def count() -> _Margins:
        left = launches.workspace.snp_operand(Window(span, 0, range(len(span))), whole.left_steps)
        counts = launches.workspace.count_products(left, whole.right, whole.right_steps)
        return _Margins(counts, left.sums, _partner_losses(launches, span, resamples))

    return launches.cached(("margins", launches.stack.prefixes.tobytes(), span, resamples), count)


def _partner_losses(launches: StackLaunches, span: range, resamples: range) -> Buffer | None:
    if not launches.variant.loses_squares:
        return None
    shape = padded(len(span)), padded(len(resamples))
    return launches.cached(
        ("losses", span, resamples),
        lambda: launches.upload_padded(launches.losses(launches.workspace.rows(span), resamples), shape),
    )
