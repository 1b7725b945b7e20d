"""Samples with one genotype: repeats of a sample, identical twins, or animals of an inbred strain.

They are one draw of the genotypes, so a shuffle that parts them is too hopeful, and one among them moves nothing.
"""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.nulls.markers import joined, remembered
from gpumdr.nulls.panel import Panel, unlinked
from gpumdr.readers.samples import NOBODY
from gpumdr.study.collinearity import independent_columns
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Chunks, Study
from gpumdr.words import counted

Rows = NDArray[np.intp]

MOST_DIFFERING = 0.04
"""The share of calls in which two typings of one sample may differ."""
DRAWS = 24
"""Samples are sorted by so many random sets of SNPs. A copy with missing calls needs one set to be whole."""
_CALLS_AT_ONCE = 2**24
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


class Comparer:
    """Compares samples on a panel."""

    def __init__(self, panel: Panel) -> None:
        genotypes = panel.genotypes
        self._levels = genotypes.levels(slice(None))
        self._low, self._high = _by_sample(self._levels & 1), _by_sample(self._levels >> 1)
        counts = genotypes.level_counts[:, :MISSING]
        surprise = -np.log(((counts / counts.sum(axis=1, keepdims=True)) ** 2).sum(axis=1))
        counted_once = unlinked(panel.correlations, 0.2)
        self.evidence = float(surprise[counted_once][genotypes.minor_frequencies[counted_once] >= 0.1].sum())
        """Minus the log of the chance that two strangers agree at every SNP."""
        self._mean_surprise = float(surprise.sum()) / max(len(surprise), 1)

    def agreement(self, first: Rows, second: Rows) -> NDArray[np.float64]:
        """[pair]: the evidence that they are copies, as `evidence` measures it; 0 where they differ."""
        (low, high), (other_low, other_high) = ((self._low[rows], self._high[rows]) for rows in (first, second))
        missing = (low & high) | (other_low & other_high)
        differing = np.bitwise_count(((low ^ other_low) | (high ^ other_high)) & ~missing).sum(axis=1, dtype=int)
        compared = len(self._levels) - np.bitwise_count(missing).sum(axis=1, dtype=int)
        evidence = self.evidence * (compared - 5 * differing) / max(len(self._levels), 1)
        return np.where(differing <= MOST_DIFFERING * compared, evidence, 0)

    def copies(self) -> tuple[Rows, Rows]:
        """Pairs that agree too well for chance, found without comparing all pairs."""
        n_snps, n = self._levels.shape
        needed, found = np.log(n * n / 2) + 10, [np.empty((2, 0), np.intp)]
        rng = np.random.default_rng(0)
        for _ in range(DRAWS if self.evidence >= needed else 0):
            snps = rng.choice(n_snps, min(n_snps, 31, int(np.log(20 * n) / self._mean_surprise)), replace=False)
            pairs = _neighbours(self._levels[snps])
            found.append(pairs[:, self.agreement(*pairs) >= needed])
        first, second = np.hstack(found)
        return first, second


def _by_sample(bits: NDArray) -> NDArray[np.uint64]:
    """[SNP, sample] values of 0 and 1 as [sample, word]. They are packed first, which leaves little to transpose."""
    packed = np.zeros((-(-len(bits) // 64) * 8, bits.shape[1]), np.uint8)
    for bit in range(8):
        packed[: len(bits[bit::8])] |= bits[bit::8] * np.uint8(1 << bit)
    return np.ascontiguousarray(packed.T).view(np.uint64)


def _neighbours(levels: NDArray[np.uint8]) -> Rows:
    """[2, pair]: each sample with the next that has the same calls at these SNPs, or by rare chance the same hash."""
    n, keys = levels.shape[1], np.zeros(levels.shape[1], np.uint64)
    for start in range(0, len(levels), 4):
        keys += sum(calls * np.uint8(4**place) for place, calls in enumerate(levels[start : start + 4]))
        keys *= _SCRAMBLER
    # Sorting keys that end in the sample's number is many times quicker than an indirect sort.
    shift = np.uint64(n.bit_length())
    keys = np.sort(keys >> shift << shift | np.arange(n, dtype=np.uint64))
    firsts = np.flatnonzero((keys[1:] ^ keys[:-1]) >> shift == 0)
    return (keys[np.array([firsts, firsts + 1])] % np.uint64(2) ** shift).astype(np.intp)


def _strains(study: Study, comparer: Comparer) -> tuple[Rows, Rows]:
    """Where nearly every family is one genotype, a few SNPs are enough to show it."""
    families = study.samples["fid"].to_numpy(object)
    _, firsts, codes = np.unique(pd.factorize(families)[0], return_index=True, return_inverse=True)
    members = np.flatnonzero((firsts[codes] != np.arange(len(codes))) & (families != NOBODY))
    evidence = comparer.agreement(firsts[codes[members]], members)
    copies = members[evidence > 0]
    if len(copies) < 0.9 * len(members) or evidence.sum() < 50:
        copies = copies[:0]
    return firsts[codes[copies]], copies


def _sets(study: Study, first: Rows, second: Rows) -> Rows:
    """[sample]: its set, numbered in order of appearance. Copies in other strata or environments stay apart."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = study.genotypes.n_samples
    keys = [connected_components(coo_array((np.ones(len(first)), (first, second)), (n, n)), directed=False)[1]]
    keys += list(study.genotypes.levels(np.flatnonzero(study.snps["labels"].notna())))
    keys += [factor.codes for factor in study.wide_factors.values()]
    keys += [study.strata.codes] if study.strata else []
    return pd.factorize(np.unique(keys, axis=1, return_inverse=True)[1].ravel())[0]


def _among(genotypes: Genotypes, samples: Rows) -> Genotypes:
    step = max(1, _CALLS_AT_ONCE // genotypes.n_samples)
    chunks = (genotypes.doses(slice(start, start + step)) for start in range(0, genotypes.n_snps, step))
    return joined([Genotypes.from_doses(doses.take(samples, axis=1)) for doses in chunks], len(samples))


def with_samples(study: Study, samples: Rows, reason: str) -> Study:
    """The study of these samples alone. The others are counted as dropped for the reason."""

    def narrowed(chunks: Chunks) -> Chunks:
        return ((snps, _among(genotypes, samples)) for snps, genotypes in chunks)

    store, key = remembered(study), samples.tobytes()
    if key not in store:  # the same object for each trait, so that they share what is derived from it
        store[key] = _among(study.genotypes, samples)
    trait, strata, genome = study.trait, study.strata, study.genome
    covariates = study.covariates.iloc[samples].reset_index(drop=True)
    dropped = study.dropped["samples"] | {reason: len(trait.outcome) - len(samples)}
    if (whole := genome) is not None:
        genome = replace(whole, read=lambda rows: narrowed(whole.read(rows)), sample_rows=whole.sample_rows[samples])
    return replace(
        study,
        genotypes=store[key],
        samples=study.samples.iloc[samples].reset_index(drop=True),
        trait=replace(
            trait,
            outcome=trait.outcome[samples],
            parts=None if trait.parts is None else trait.parts[samples],
            event=None if trait.event is None else trait.event[samples],
        ),
        covariates=covariates.loc[:, independent_columns(covariates)],
        background=lambda chromosome: narrowed(study.background(chromosome)),
        strata=strata and strata._replace(codes=pd.factorize(strata.codes[samples])[0]),
        families=study.families and study.families.among(samples),
        dropped=study.dropped | {"samples": dropped},
        genome=genome,
        read_dosages=study.read_dosages and (lambda rows: study.dosages(rows)[..., samples]),
    )


def merge_duplicates(study: Study, panel: Panel) -> tuple[Study, list[str]]:
    """One sample for each set of copies, and the reason in words."""
    comparer = Comparer(panel)
    first, second = np.hstack([comparer.copies(), _strains(study, comparer)])
    if not len(first) or (sets := _sets(study, first, second)).max() + 1 == len(sets):
        return study, []
    firsts, sizes = np.unique(sets, return_index=True)[1], np.bincount(sets)
    kept = "the first of each set is kept"
    if study.trait.kind == "continuous":
        kept = "each set counts once, with its mean trait and covariates"
        trait = replace(study.trait, outcome=(np.bincount(sets, study.trait.outcome) / sizes)[sets])
        covariates = study.covariates.groupby(sets).transform("mean") if study.covariates.size else study.covariates
        study = replace(study, trait=trait, covariates=covariates)
    example = " and ".join(repr(name) for name in study.samples["iid"][sets == np.argmax(sizes > 1)][:2])
    # Reasons are saved with the result, which holds nothing about single samples.
    logging.getLogger("gpumdr").info("Among the duplicates are samples %s.", example)
    reason = (
        f"{sizes[sizes > 1].sum():,} samples form {counted(int(np.sum(sizes > 1)), 'set')} with the same genotypes, "
        f"so {kept}. That leaves {len(firsts):,} samples."
    )
    return with_samples(study, firsts, "as duplicates"), [reason]
