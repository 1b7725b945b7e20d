"""What each reported model amounts to: its verdict, the reason, its effect size, and the finding it belongs to."""

from __future__ import annotations

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtri

from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Floats, Saved
from gpumdr.confirm.artefacts import ArtefactFinder
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.designs import cells_of
from gpumdr.confirm.linkage import CORRELATED, NEARBY, Linkage
from gpumdr.confirm.recheck import Hit, Rechecked, Rechecker
from gpumdr.confirm.shadows import find_sources
from gpumdr.engine.checkpoint import Checkpoint
from gpumdr.nulls.choices import STILL_INFLATED
from gpumdr.nulls.panel import Panel
from gpumdr.readers.progress import Meter
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.tables.statistic import Claim

ALWAYS_SIZED = 10
"""An effect size costs a regression, so only the first models get one whatever their p-values."""
DETAILED_HITS = 1000
"""So many hits get an effect size, loci and a finding. A recheck gives an effect size anyway."""
SAVE_SECONDS = 30.0
_BATCH = 64


class Judgement(NamedTuple):
    verdicts: NDArray[np.object_]
    columns: Columns
    cautions: list[str]


@dataclass(frozen=True, eq=False)
class Judge:
    rechecker: Rechecker
    alpha: float
    shuffled_freely: bool
    """The permutations make no allowance for relatives or structure."""
    n_threads: int = 1
    checkpoint: Checkpoint | None = None

    def judge(self, found: Findings, labels: NDArray[np.str_], linkage: Linkage, claim: Claim) -> Judgement:
        """A test of interaction is rechecked, and so is a scan that ignored the polygenic effect."""
        study, null, n_models = self.rechecker.study, self.rechecker.null, len(found.combinations)
        passed = found.passes(self.alpha)
        threshold = found.statistics[passed].min(initial=np.inf) if found.threshold is None else found.threshold
        ignored = self.shuffled_freely and not null.adjusted and null.facts(study)["kind"] == "polygenic"
        if ignored and not claim.interaction:
            threshold = chdtri(3**found.order - 1, self.alpha / max(found.n_tried, 1))
        rechecked = passed & (claim.interaction or ignored)
        sized = np.arange(n_models) < np.where(passed, DETAILED_HITS, ALWAYS_SIZED)
        hits = {
            int(model): Hit(found.combinations[model], labels[model], claim)
            for model in np.flatnonzero(sized | rechecked)
        }

        recheck, effects = np.full(n_models, np.nan), np.full((n_models, 3), np.nan)
        cells, notes, scale_dependent = np.full((3, n_models), None, object)
        with one_blas_thread():
            for model, examined in self._examine(found, hits, rechecked, threshold).items():
                recheck[model], cells[model], effects[model], notes[model], scale_dependent[model] = examined
            confirmed, cautions = passed & ~(recheck < threshold), []
            findings = np.full(n_models, np.nan)
            for model, note in self._inflation_doubts(found, confirmed & rechecked, recheck, threshold).items():
                confirmed[model], notes[model], scale_dependent[model] = False, note, None
            if claim.interaction and confirmed.any():
                models = np.flatnonzero(confirmed)[:DETAILED_HITS]
                sources = models[find_sources(self.rechecker, [hits[k] for k in models], recheck[models], threshold)]
                artefacts = self._artefacts(found, models, sources, recheck)
                for model, note in artefacts.items():
                    confirmed[model], notes[model], scale_dependent[model] = False, note, None
                models, sources = models[confirmed[models]], sources[confirmed[models]]
                findings[models] = 1 + np.unique(sources, return_inverse=True)[1]
                notes[models[sources != models]] = [f"A shadow of rank {k + 1}." for k in sources[sources != models]]
                cautions += ["Some pairs look like genotyping artefacts. Their notes name the SNPs."] * bool(artefacts)

        notes[confirmed & linkage.correlated] = f"Two of its SNPs are correlated (r2 > {CORRELATED})."
        notes[confirmed & linkage.nearby] = f"Two of its SNPs lie within {NEARBY / 1e6:g} Mb."
        verdicts = np.full(n_models, None if found.p_adjusted is None else "not_significant", object)
        if found.p_adjusted is not None:
            verdicts[np.isnan(found.p_adjusted)] = None  # --test gives only the first model a p-value
        verdicts[passed] = "unconfirmed"
        verdicts[confirmed] = "significant"
        verdicts[confirmed & (linkage.correlated | linkage.nearby)] = "linked"
        if n_models < found.n_tried and passed.all() and n_models >= ALWAYS_SIZED:
            cautions.append(
                f"All {n_models:,} listed models of order {found.order} pass the correction, so weaker hits may be "
                "missing. Raise --top, or thin the SNPs with --prune-r2."
            )
        intervals = dict(zip(("effect", "effect_low", "effect_high"), effects.T, strict=True))
        columns = {"recheck": recheck, "effect_cells": cells, **intervals, "note": notes, "finding": findings}
        return Judgement(verdicts, columns | {"scale_dependent": pd.array(scale_dependent, "boolean")}, cautions)

    def _examine(
        self, found: Findings, hits: dict[int, Hit], rechecked: NDArray[np.bool_], threshold: float
    ) -> dict[int, Rechecked]:
        """On all threads, going on from what the checkpoint holds."""
        rechecker, designs, name = self.rechecker, self.rechecker.designs, f"recheck of order {found.order}"
        study, null = rechecker.study, rechecker.null
        digest = hashlib.sha256(repr((float(threshold), null.facts(study), null.unscanned)).encode())
        for array in (found.combinations, study.trait.outcome, study.covariates.to_numpy(float)):
            digest.update(array.tobytes())
        key = digest.hexdigest()
        stored = self.checkpoint and self.checkpoint.stored.attachments.get(name)
        rows = stored.facts["done"] if stored and stored.facts["key"] == key else []
        done = {model: Rechecked(*values) for model, *values in rows}

        def examine(model: int) -> Rechecked:
            if rechecked[model]:
                return rechecker.recheck(hits[model], found.statistics[model], threshold)
            return rechecker.effect(hits[model])

        # Models on the same chromosomes share a fit, so they run together.
        chromosomes = {model: designs.chromosomes_of(hit.rows) for model, hit in hits.items() if model not in done}
        waiting = sorted(chromosomes, key=chromosomes.__getitem__)
        tested = [model for model in waiting if rechecked[model] and hits[model].claim.interaction]
        searched = sorted({chromosome for model in tested for chromosome in chromosomes[model]})
        meter = Meter("Finding single-SNP signals", "chromosomes", len(searched))
        for chromosome in searched:  # one at a time, since the input's reader is not for threads
            designs.signals.on([chromosome])
            meter.add()
        meter, saved_at = Meter("Rechecking", "models", len(waiting)), time.monotonic()
        with ThreadPoolExecutor(self.n_threads) as pool:
            for start in range(0, len(waiting), _BATCH):
                batch = waiting[start : start + _BATCH]
                done.update(zip(batch, pool.map(examine, batch), strict=True))
                meter.add(len(batch))
                if self.checkpoint and time.monotonic() - saved_at >= SAVE_SECONDS:
                    self.checkpoint.attach(name, Saved({"key": key, "done": [[k, *v] for k, v in done.items()]}, {}))
                    saved_at = time.monotonic()
        return done

    def _inflation_doubts(
        self, found: Findings, confirmed: NDArray[np.bool_], recheck: Floats, threshold: float
    ) -> dict[int, str]:
        """Notes for the hits that structure could explain, where the null model could not remove it."""
        study, residuals = self.rechecker.study, self.rechecker.null.unexplained_structure
        if residuals is None or not self.shuffled_freely or not confirmed.any():
            return {}
        # In a small panel, one true interaction and its shadows can be all of the inflation.
        cell = cells_of(study.genotypes.levels(found.combinations[np.argmax(confirmed)]))
        means = np.bincount(cell, residuals) / np.maximum(np.bincount(cell), 1)
        inflation = Panel.of(study).pair_inflation(residuals - means[cell])
        if inflation.z <= STILL_INFLATED:
            return {}
        # Structure lends a pair the product of a chi-square for each SNP, and the largest of M is about 2 log M.
        lent = (inflation.mean - 1) * (2 * np.log(study.genotypes.n_snps)) ** found.order
        note = "Pairs are inflated by relatedness or structure that the null model could not remove."
        doubted = confirmed & (recheck < (np.sqrt(threshold) + np.sqrt(lent)) ** 2)
        return dict.fromkeys(np.flatnonzero(doubted).tolist(), note)

    def _artefacts(
        self, found: Findings, models: NDArray[np.intp], sources: NDArray[np.intp], recheck: Floats
    ) -> dict[int, str]:
        study = self.rechecker.study
        if study.trait.kind != "binary" or found.order != 2 or study.matched:
            return {}
        finder = ArtefactFinder(study, found.combinations[:DETAILED_HITS])
        notes = {source: finder.note(found.combinations[source], recheck[source]) for source in np.unique(sources)}
        return {int(model): note for model, source in zip(models, sources, strict=True) if (note := notes[source])}
