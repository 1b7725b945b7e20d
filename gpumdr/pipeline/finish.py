"""What follows the last tile, in a scan or a merge: correct, confirm and write."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpumdr.analyses.correction import Rescorer
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.search.posteriors import posteriors
from gpumdr.atomic import replacing
from gpumdr.backends.plain import NumpyBackend
from gpumdr.engine.checkpoint import Checkpoint
from gpumdr.engine.memory import plan_memory
from gpumdr.engine.scheduler import States
from gpumdr.engine.worker import Worker
from gpumdr.options.parsing import recorded
from gpumdr.pipeline.afterwards import extend
from gpumdr.pipeline.assemble import assemble
from gpumdr.pipeline.gene_tables import with_gene_tables
from gpumdr.pipeline.plan import Plan
from gpumdr.pipeline.plot_data import pair_quantiles
from gpumdr.results import files
from gpumdr.results.tables import ResultTables


def finish(plan: Plan, states: States, run: dict[str, Any], checkpoint: Checkpoint | None = None) -> ResultTables:
    job, options, started = plan.job, plan.options, time.perf_counter()
    if job.exhaustive and any(state.n_tried != job.n_combinations(order) for order, state in states.items()):
        raise RuntimeError("The scan did not cover every combination exactly once. Please report this.")
    worker = Worker(job, [NumpyBackend(job.genotypes, job.scan_order)])
    rescorer = Rescorer(worker, plan_memory(job).batch_size(worker.capacity().bytes_per_permutation))
    findings = plan.correction.conclude(states, rescorer)
    run |= {
        "options": recorded(options),
        "exhaustive": all(found.n_tried == job.n_combinations(found.order) for found in findings),
        "permutations": job.permutations.count,
        "shuffle": job.permutations.shuffle if job.permutations.count else None,
        "correction": options.correction,
        "notes": list(_cautions(plan, findings)),
        "pair_quantiles": None if job.stand_ins else pair_quantiles(rescorer),
    }
    extras = {}
    if options.search == "gibbs":
        findings, extras["snps"], run["chains"], notes = posteriors(plan.study, job, options, findings)
        run["notes"] += notes
    result = assemble(plan, findings, run, checkpoint)
    result.extras.update(extras)
    result = with_gene_tables(result, plan)
    run["notes"] += extend(result, plan, findings, rescorer)
    result.summary["extra_tables"] = list(result.extras)
    run["timings"]["finishing"] = time.perf_counter() - started
    for note in run["notes"]:
        logging.getLogger("gpumdr").info("%s", note)
    if options.out:
        try:
            if options.save_permutations:
                with replacing(Path(f"{options.out}.permutations.npy")) as (draft,):
                    job.permutations.save(draft)
            files.save(result, options.out)
        except OSError as error:
            raise OSError(
                f"Cannot write {options.out}.tsv and its companions: {error.strerror}. The scan is not lost: "
                "once that is fixed, run the same command again."
            ) from None
    return result


def _cautions(plan: Plan, findings: list[Findings]) -> Iterator[str]:
    job, options = plan.job, plan.options
    yield from plan.correction.cautions()
    for found in findings:
        if found.n_tried < job.n_combinations(found.order):
            yield (
                f"The {options.search} search was not exhaustive: it tried {found.n_tried:,} of "
                f"{job.n_combinations(found.order):,} combinations of {found.order}."
            )
    if job.permutations.count and options.test == "training" and any(found.threshold is None for found in findings):
        yield f"{job.permutations.count} permutations are too few for any p-value to reach --alpha {options.alpha}."
