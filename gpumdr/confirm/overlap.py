"""Samples of a second study that were also in the scan, and so would only repeat its luck.

A result holds no sample's id or genotypes, so the scan's own input is read again, if it is still in its place.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.confirm.alignment import readings_of
from gpumdr.errors import InputError
from gpumdr.nulls.duplicates import Comparer
from gpumdr.nulls.markers import spread
from gpumdr.nulls.panel import CANDIDATES, Panel
from gpumdr.options.study import StudyOptions, TraitOptions
from gpumdr.results.tables import ResultTables
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study

_CHOOSING_SAMPLES = ("keep", "remove", "chr", "autosome_num", "autosomes", "strata")
_FILES = ("pheno", "covar", "keep", "remove", "sample")


def scanned_study(
    discovery: ResultTables, prefix: str | None, load: Callable[[Any, StudyOptions], Study]
) -> Study | None:
    """The scan's samples, with the SNPs that `load` reads. None if its files are gone or have changed."""
    summary = discovery.summary
    names = [*(field.name for field in dataclasses.fields(TraitOptions)), *_CHOOSING_SAMPLES]
    given: dict[str, Any] = {name: summary["options"].get(name) or None for name in names}
    inputs = [summary["input"]] if isinstance(summary["input"], str) else summary["input"]
    # Relative paths start where the scan ran, which its own --out gives away.
    depth = len(Path(summary["options"].get("out") or "").parts)
    folders = [Path(), *(Path(prefix).resolve().parents[depth - 1 : depth] if prefix and depth else ())]
    for folder in folders:
        files = {name: folder / given[name] for name in _FILES if given.get(name)}
        try:
            study = load([folder / name for name in inputs], StudyOptions.parse(**given | files))
        except (InputError, OSError):
            continue
        if _is_unchanged(discovery, study):
            return study
    return None


def _is_unchanged(discovery: ResultTables, study: Study) -> bool:
    """Whether the best models' SNPs have the frequencies that they had."""
    models = discovery.models.head(100)
    now = pd.Series(study.genotypes.minor_frequencies, study.snps["id"]).groupby(level=0).first()
    # Samples that were dropped for their genotypes are back, which shifts the frequencies a little.
    extra = abs(1 - discovery.summary["samples"] / study.genotypes.n_samples)
    return bool((models["maf1"] - models["snp1"].map(now)).abs().median() <= 1e-5 + extra / 4)


def shared_samples(first: Study, second: Study) -> NDArray[np.bool_]:
    """[sample of the second study]: it has the genotypes of a sample of the first, or its id and genotypes."""
    comparer, n_first = Comparer(_joint_panel(first, second)), first.genotypes.n_samples
    ids = [study.samples[["iid"]].assign(row=np.arange(len(study.samples))) for study in (first, second)]
    # An id such as 1 may recur in every family, and only so many of its pairs are worth comparing.
    ids = [frame.groupby("iid").head(1000 if len(frame) < 5000 else 10) for frame in ids]
    here, there = ids[0].merge(ids[1], on="iid")[["row_x", "row_y"]].to_numpy().T + np.array([[0], [n_first]])
    named = there[comparer.agreement(here, there) > 0]
    # Unrelated studies may number their samples alike, and on a few SNPs some of those will agree by chance.
    by_chance = max(
        np.sum(comparer.agreement(here, np.roll(there, len(there) // 2)) > 0), len(here) / np.exp(comparer.evidence)
    )
    shared = np.arange(n_first + second.genotypes.n_samples) < n_first
    shared[named] = len(named) > 2 * by_chance + min(5, 100 * by_chance)
    earlier, later = comparer.copies()
    while (reached := later[shared[earlier] & ~shared[later]]).size:
        shared[reached] = True
    return shared[n_first:]


def _joint_panel(first: Study, second: Study) -> Panel:
    """Of the SNPs that both have, over the first study's samples and then the second's."""
    frames = [
        study.snps.assign(row=np.arange(len(study.snps))).drop_duplicates("id", keep=False) for study in (first, second)
    ]
    both = frames[0][frames[0]["labels"].isna()].merge(frames[1], on="id", suffixes=("", "_there"))
    alleles = both[["allele1", "allele0", "allele1_there", "allele0_there"]].map(str.upper).to_numpy()
    readings = np.array([readings_of(tuple(row[:2])).get(tuple(row[2:]), "") for row in alleles], str)
    rows = spread(np.flatnonzero(readings != ""), CANDIDATES)
    both, swapped = both.iloc[rows], np.char.endswith(readings[rows], "swapped")[:, None]
    theirs = second.genotypes.doses(both["row_there"].to_numpy(int))
    theirs = np.where(swapped & (theirs != MISSING), 2 - theirs, theirs)
    return Panel.among(
        both, Genotypes.from_doses(np.hstack([first.genotypes.doses(both["row"].to_numpy(int)), theirs]))
    )
