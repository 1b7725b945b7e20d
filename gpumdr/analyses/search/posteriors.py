"""What `--search gibbs` reports besides the top models: posteriors, and whether its chains agree."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumdr import streams
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.search import GibbsSearch, prepare_search
from gpumdr.analyses.search.archive import NO_SNP
from gpumdr.analyses.search.gibbs import Samples
from gpumdr.arrays import Floats
from gpumdr.engine.job import Job
from gpumdr.options.search import SearchOptions
from gpumdr.study.model import Study

LARGEST_AGREED_GAP = 0.3
"""Between two chains' posteriors for one SNP. Chance alone gives gaps of about 0.2 over 100 sweeps."""
LEAST_SWEEPS = 10


class Posteriors(NamedTuple):
    findings: list[Findings]
    """With the column `posterior`."""
    snps: pd.DataFrame
    """PREFIX.snps.tsv, from the chains of the highest order."""
    facts: dict[str, Any]
    """By order, for the summary."""
    notes: list[str]


def snp_posteriors(samples: Samples, n_snps: int) -> Floats:
    """[chain, alone or joint, SNP]"""
    shares = np.zeros((max(1, len(samples.modules)), 2, n_snps))
    for chain, modules in enumerate(samples.modules):
        present = modules != NO_SNP
        joint = present.sum(axis=1, keepdims=True) > 1
        shares[chain] = [np.bincount(modules[present & kind], minlength=n_snps) for kind in (~joint, joint)]
    return shares / (samples.n_sweeps or np.nan)


def _verdict(order: int, n_sweeps: int, gap: float) -> tuple[bool, str]:
    chains, advice = f"The Gibbs chains of order {order}", "Raise --evaluations and --sweeps, or scan fewer SNPs."
    if n_sweeps < LEAST_SWEEPS:
        return False, f"{chains} kept only {n_sweeps} sweeps each, too few for posteriors. {advice}"
    if gap > LARGEST_AGREED_GAP:
        return False, f"{chains} disagree by up to {gap:.2f} on a SNP's posterior, so do not rely on those. {advice}"
    return True, f"{chains} agree: no SNP's posterior differs by more than {gap:.2f} between them."


def posteriors(study: Study, job: Job, options: SearchOptions, findings: list[Findings]) -> Posteriors:
    """The observed chains follow from the seed, so they need no storing: a merge or a resumed scan repeats them."""
    described, facts, notes = [], {}, []
    for found in findings:
        search = job.searches.get(found.order) or prepare_search(study, found.order, options)
        assert isinstance(search, GibbsSearch)
        samples = search.samples(job.scores, streams.search(job.seed, found.order, None))
        times = Counter(tuple(module) for modules in samples.modules for module in modules.tolist())
        counts = np.array([times[tuple(model)] for model in found.combinations.tolist()])
        column = {"posterior": counts / (samples.n_sweeps * len(samples.modules) or np.nan)}
        described.append(replace(found, columns=found.columns | column))
        shares = snp_posteriors(samples, len(study.snps))
        gap = float(np.ptp(shares, axis=0).max())
        agree, note = _verdict(found.order, samples.n_sweeps, gap)
        facts[str(found.order)] = {
            "kept_sweeps": samples.n_sweeps,
            "largest_gap": round(gap, 6) if samples.n_sweeps else None,
            "agree": agree,
        }
        notes.append(note)
    alone, joint = shares.mean(axis=0)
    snps = study.snps[["id", "chr", "pos"]].rename(columns={"id": "snp"}).reset_index(drop=True)
    return Posteriors(described, snps.assign(posterior_alone=alone, posterior_joint=joint), facts, notes)
