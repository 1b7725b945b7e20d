"""Whether stored work belongs to this scan. The data count by content, wherever their files lie."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Saved
from gpumdr.engine.storage import Stored
from gpumdr.options.parsing import public_name
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.pipeline.shared_null import fit_settings, plan_with_shared_null
from gpumdr.study.model import Study

_NULL_MODEL = "null model"


class Identifier:
    """Plans scans of one study, and says what identifies each. The genotypes are hashed once."""

    def __init__(self, study: Study) -> None:
        self._study, planes = study, study.genotypes.planes
        self._genotypes = hashlib.sha256(repr(planes.shape).encode())
        self._genotypes.update(np.ascontiguousarray(planes).data)

    def plan(self, options: ScanOptions, stored: Stored | None) -> Plan:
        """With what a stored run has settled, and with its null model if that was fitted to the same data."""
        if stored is None:
            fresh = partial(Plan.of, self._study, options)
            if options.shard and options.out:
                return plan_with_shared_null(options.out, self._null_inputs(options), fresh)
            return fresh()
        given = {field.name for field in options.given(ScanOptions)}
        settled = {name: value for name, value in stored.settled.items() if name not in given}
        format_1 = settled.pop("format_1", False)
        options = dataclasses.replace(options, **settled)
        saved = stored.attachments.get(_NULL_MODEL)
        fits = saved is not None and saved.facts["fitted_to"] == self._null_inputs(options)
        null = Saved(saved.facts["model"], saved.arrays) if saved and fits else None
        return Plan.of(self._study, options, null, format_1)

    def attachments(self, plan: Plan) -> dict[str, Saved]:
        facts, arrays = plan.null.saved()
        return {_NULL_MODEL: Saved({"fitted_to": self._null_inputs(plan.options), "model": facts}, arrays)}

    def identity(self, plan: Plan) -> dict[str, Any]:
        job, options = plan.job, plan.options
        permutations = job.permutations
        digest = self._digest(
            # Residuals may differ in their last bits between machines.
            (job.scores - np.median(job.scores)).astype(np.float32),
            job.statistic.coding.classes,
            permutations.members,
            permutations.group_ends,
            np.sort(job.scan_order[: job.n_leading]),
            np.sort(job.scan_order[: job.first_partner]),
            # Covariates that wait for the recheck leave no trace in the scores.
            None if plan.null.adjusted else plan.study.covariates.to_numpy(float),
            *permutations.scheme,
            *job.listed.values(),
            *(factor.codes for factor in plan.study.wide_factors.values()),
        )
        for row in () if permutations.given is None else permutations.given:
            digest.update(row.astype(np.int32).data)
        if options.genes:
            digest.update(options.genes.read_bytes())
        if options.genes and not plan.format_1:
            # Which gene a SNP is in depends on its position too.
            digest.update(self._study.snps["gene"].to_csv().encode())
        identity = {"the data": digest.hexdigest(), "--top": options.top, "--permutations": permutations.count}
        if options.search in ("ants", "cuckoo") and not plan.format_1:
            identity["the search's algorithm"] = 2
        # Nor does the rest of a null model that waits for the recheck, which a merge takes from one shard.
        waiting = [*plan.null.term_names, *filter(None, [plan.null.facts(plan.study)["kinship"]])]
        if waiting and not plan.null.adjusted:
            identity["the null model's terms"] = waiting
        if permutations.orbits:
            identity["--shuffle"] = permutations.shuffle
        for field in options.given(ScanOptions):
            if field.metadata["compared"]:
                identity[f"--{public_name(field)}"] = getattr(options, field.name)
        return json.loads(json.dumps(identity))

    def _null_inputs(self, options: ScanOptions) -> str:
        study, trait = self._study, self._study.trait
        strata = study.strata.codes if study.strata else None
        digest = self._digest(trait.outcome, trait.event, study.covariates.to_numpy(float), strata)
        digest.update(repr((trait.kind, list(study.covariates), fit_settings(study, options))).encode())
        digest.update(study.samples.to_csv().encode())
        return digest.hexdigest()

    def _digest(self, *arrays: NDArray | None) -> Any:
        digest = self._genotypes.copy()
        for array in arrays:
            if array is not None and array.size:
                digest.update(np.ascontiguousarray(array).data)
        return digest
