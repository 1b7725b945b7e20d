"""A tile of pairs under a group of permutations: one transform for each cell serves them all."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cuda.gpu import Buffer
from gpumdr.backends.cuda.samples import BLOCK, SampleLists, offsets
from gpumdr.backends.cuda.sources import Kernel, layout
from gpumdr.backends.cuda.survivor_list import SurvivorList
from gpumdr.backends.cuda.terms import CASE, N_ELEMENTS, lay_out, most_lost, whole_terms
from gpumdr.backends.cuda.variants import TransformVariant
from gpumdr.backends.cuda.workspace import STEP_BYTES, Operand, SampleSteps, Window, Workspace
from gpumdr.backends.protocol import Tile
from gpumdr.backends.spectra import Spectra
from gpumdr.study.genotypes import pack_bits

_THREADS = 256
_N_RUNS = 128
_N_FIXED_PASSES = 3
_LONGEST_SPAN = 4096
_ANCHORS_IN_BLOCK = 32
"""Of buckets.cu."""


class _Trait(NamedTuple):
    """One batch, on the GPU."""

    term_steps: SampleSteps
    coefficients: Buffer
    n_rounds: int
    fixed_steps: SampleSteps
    """See `FixedPass` in kernels/spectrum.cuh."""
    training_set: Buffer


class _Snps(NamedTuple):
    """A window of anchors or of partners, on the GPU."""

    window: Window
    terms: Operand
    fixed: Operand
    sums: Buffer
    losses: Buffer | None


class TransformLaunches:
    def __init__(self, workspace: Workspace, variant: TransformVariant, spectra: Spectra, traits_key: int) -> None:
        """`traits_key` stands for `spectra` in the cache."""
        self._workspace, self._gpu, self._variant = workspace, workspace.gpu, variant
        self._spectra, self._terms, self._key = spectra, spectra.once(whole_terms), (traits_key, variant)
        self._trait = workspace.cached((self._key, "trait"), self._upload_trait)
        self._n_cells = workspace.n_planes**2

    def enqueue(self, tile: Tile, thresholds: NDArray[np.float32], found: SurvivorList) -> None:
        workspace, chosen = self._workspace, slice(tile.resamples.start, tile.resamples.stop)
        resamples, reach = np.full(N_ELEMENTS, -1, np.int32), np.full(N_ELEMENTS, np.inf, np.float32)
        elements = self._spectra.outputs[chosen]
        resamples[elements], reach[elements] = tile.resamples, thresholds[chosen, 0]
        arguments = found.arguments | {"resamples": self._gpu.upload(resamples), "thresholds": self._gpu.upload(reach)}
        span_length = self._span_length()
        for anchors in map(self._prepare, workspace.windows(tile.anchors, span_length)):
            later = tile.partners[max(0, anchors.window.first_wanted + 1 - tile.partners.start) :]
            for partners in map(self._prepare, workspace.windows(later, span_length)):
                pair_fixed = workspace.count_products(partners.fixed, anchors.fixed, self._trait.fixed_steps)
                self._screen(anchors, partners, pair_fixed=pair_fixed, anchor_step=tile.anchors.step, **arguments)

    def _upload_trait(self) -> _Trait:
        upload, terms = self._gpu.upload, self._terms
        lists = lay_out(terms, self._variant.missing, self._variant.stored)
        # The bit product sums the orbits' means digit by digit, highest first.
        passes = [np.ones((1, len(terms.means)), bool)]
        for part in (np.maximum(terms.means, 0), np.maximum(-terms.means, 0)):
            passes.append(part >> np.arange(int(part.max()).bit_length())[::-1, None] & 1 != 0)
        fixed_steps = self._workspace.steps(SampleLists.of(pack_bits(np.concatenate(passes))))
        pass_starts = upload(offsets(np.array([len(digits) for digits in passes])))
        n, total = len(terms.means), terms.means.sum() // (1 if self._variant.continuous else CASE)
        return _Trait(
            SampleSteps(len(lists.samples), 0, upload(lists.samples), upload(np.zeros(1, np.int32))),
            upload(lists.coefficients),
            lists.n_rounds,
            fixed_steps._replace(n_passes=_N_FIXED_PASSES, pass_starts=pass_starts),
            upload(np.array([(n, total, total / n, terms.squares)], layout("transform", "TrainingSet").dtype)),
        )

    def _span_length(self) -> int:
        """So that a span's operands and sums, and what is fixed for the pairs of two spans, each fit in a piece."""
        workspace, trait = self._workspace, self._trait
        row_bytes = max(STEP_BYTES * max(trait.term_steps.n_steps, trait.fixed_steps.n_steps), 4 * N_ELEMENTS)
        side = math.isqrt(workspace.piece // (4 * _N_FIXED_PASSES * self._n_cells))
        return workspace.fitting(max(row_bytes * workspace.n_planes, workspace.piece // side), _LONGEST_SPAN)

    def _prepare(self, window: Window) -> _Snps:
        workspace, trait, n_planes = self._workspace, self._trait, self._workspace.n_planes
        terms, fixed = (workspace.snp_operand(window, steps) for steps in (trait.term_steps, trait.fixed_steps))
        sums = self._gpu.empty(terms.n_rows * N_ELEMENTS, np.uint32)
        self._gpu.launch(
            Kernel.of("snp_sums", missing=workspace.missing),
            (1 + workspace.missing, window.n_items // 8),
            _THREADS,
            snps=terms.bits,
            coefficients=trait.coefficients,
            buckets=self._buckets(None, range(1), terms, range(window.n_items), n_planes),
            fixed=fixed.sums,
            sums=sums,
            n_rows=terms.n_rows,
            n_rounds=trait.n_rounds,
        )
        return _Snps(window, terms, fixed, sums, self._losses(window))

    def _losses(self, window: Window) -> Buffer | None:
        if not (self._variant.continuous and self._variant.missing):
            return None

        def of_span() -> Buffer:
            lost = most_lost(self._spectra, self._workspace.genotypes, self._workspace.rows(window.span))
            return self._gpu.upload(np.pad(lost, (0, -len(lost) % BLOCK)))

        return self._workspace.cached((self._key, "losses", window.span), of_span).after(window.offset)

    def _buckets(
        self, anchors: Operand | None, some_anchors: range, partners: Operand, some_partners: range, n_cells: int
    ) -> Buffer | None:
        """Only if the variant stores them."""
        if not self._variant.stored:
            return None
        n_planes, step_words = self._workspace.n_planes, STEP_BYTES // 4
        buckets = self._gpu.empty(len(some_anchors) * len(some_partners) * self._n_cells * N_ELEMENTS, np.uint32)
        self._gpu.launch(
            Kernel.of("buckets", missing=self._variant.missing),
            (len(some_partners) // BLOCK * -(-len(some_anchors) // _ANCHORS_IN_BLOCK), n_cells, _N_RUNS),
            _THREADS,
            partners=partners.bits.after(some_partners.start * n_planes * step_words),
            anchors=anchors.bits.after(some_anchors.start * n_planes * step_words) if anchors else None,
            coefficients=self._trait.coefficients,
            buckets=buckets,
            partner_rows=partners.n_rows,
            anchor_rows=anchors.n_rows if anchors else 0,
            n_partners=len(some_partners),
            n_anchors=len(some_anchors),
            n_rounds=self._trait.n_rounds,
        )
        return buckets

    def _pieces(self, anchors: Window, partners: Window) -> Iterator[tuple[range, range]]:
        """The anchors and partners of each launch: all at once, unless their buckets must fit in a few pieces."""
        all_anchors, all_partners = range(anchors.wanted.start // 8 * 8, anchors.wanted.stop), range(partners.n_items)
        n_anchors, n_partners = len(all_anchors), len(all_partners)
        if self._variant.stored:
            n_pairs = 4 * self._workspace.piece // (4 * self._n_cells * N_ELEMENTS)
            n_anchors = max(8, min(4 * _ANCHORS_IN_BLOCK, n_pairs // BLOCK // 8 * 8))
            n_partners = BLOCK * max(1, n_pairs // n_anchors // BLOCK)
        for start in range(0, len(all_anchors), n_anchors):
            earliest = anchors.span[anchors.offset + all_anchors[start]]
            for first in range(0, len(all_partners), n_partners):
                if partners.first_snp + first + n_partners - 1 > earliest:
                    yield all_anchors[start : start + n_anchors], all_partners[first : first + n_partners]

    def _screen(self, anchors: _Snps, partners: _Snps, **arguments: object) -> None:
        for some_anchors, some_partners in self._pieces(anchors.window, partners.window):
            self._gpu.launch(
                self._variant.kernel,
                (len(some_anchors) * (1 + self._variant.missing), len(some_partners) // 8),
                _THREADS,
                partners=partners.terms.bits,
                anchors=anchors.terms.bits,
                coefficients=self._trait.coefficients,
                buckets=self._buckets(anchors.terms, some_anchors, partners.terms, some_partners, self._n_cells),
                partner_fixed=partners.fixed.sums,
                anchor_fixed=anchors.fixed.sums,
                partner_sums=partners.sums,
                anchor_sums=anchors.sums,
                partner_losses=partners.losses,
                anchor_losses=anchors.losses,
                set=self._trait.training_set,
                partner_rows=partners.terms.n_rows,
                anchor_rows=anchors.terms.n_rows,
                n_rounds=self._trait.n_rounds,
                error=self._terms.error_norm * (1 + 1e-6),
                launch_partner=some_partners.start,
                launch_anchor=some_anchors.start,
                partner_start=partners.window.wanted.start,
                partner_stop=partners.window.wanted.stop,
                anchor_start=anchors.window.wanted.start,
                first_partner=partners.window.first_snp,
                first_anchor=anchors.window.first_snp,
                **arguments,
            )
