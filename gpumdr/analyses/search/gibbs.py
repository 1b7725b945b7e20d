"""BEAM's sampler (Zhang and Liu 2007), with epiMODE's several modules (Tang et al. 2009, PLoS Genetics 5:e1000464).

A state splits the SNPs into unassociated ones and modules, and weighs the product over its modules of
exp(B) times the prior odds for each SNP. A module is known by its row in the archive.
"""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpumdr.analyses.search.archive import NO_SNP, Archive, Space, allowed, find_or_add, sort_in_place
from gpumdr.analyses.search.counter import Counter, count
from gpumdr.analyses.search.guide import Guide
from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled, inlined, keep_loops, subroutine, uncounted
from gpumdr.methods.beam import log_bayes_factor

LEAST_GAP = 100_000
"""SNPs within so many bases of each other share no module."""
_NONE, _FREE = cast(tuple[int, int], (np.int64(-1), np.int64(NO_SNP)))
"""No module, and a free place in one. Plain constants would make Numba compile each function again for them."""


def prior_odds(n_snps: int) -> float:
    """That a SNP is in a module. BEAM's formula fails below three SNPs."""
    share = min(1 / 3, max(0.01, 1 / n_snps))
    return share / (1 - 2 * share)


class Scorer(NamedTuple):
    """An archive as compiled code uses it."""

    space: Space
    counter: Counter
    gammas: Floats
    table: NDArray[np.int32]
    known: Combinations
    merits: Floats
    status: NDArray[np.int64]
    """The archive's size, and whether a set has found it full."""
    snps: NDArray[np.int32]
    """Room for one set."""
    alone: NDArray[np.int64]
    """[SNP]: its module of one, once that is scored."""


class Chain(NamedTuple):
    module_of: NDArray[np.int64]
    """[SNP]"""
    modules: NDArray[np.int64]
    sizes: NDArray[np.int64]
    """How many modules there are, and how many of them have several SNPs."""


@compiled
def log_bayes_factors(counter: Counter, gammas: Floats, sets: Combinations) -> Floats:
    out = np.empty(len(sets))
    for row in range(len(sets)):
        count(counter, sets[row])
        out[row] = log_bayes_factor(counter.counts, sets.shape[1], gammas)
    return out


@inlined
def _size(known: Combinations, module: int) -> int:
    size = 0
    for snp in known[module]:
        size += snp != NO_SNP
    return size


@inlined
def _changed(scorer: Scorer, module: int, old: int, new: int) -> int:
    """The module, or none, with one SNP or free place replaced. The result is scored, or _NONE if not allowed."""
    snps, size, replaced = scorer.snps, 0, False
    for axis in range(len(snps)):
        snps[axis] = NO_SNP if module == _NONE else scorer.known[module, axis]
        if snps[axis] == old and not replaced:
            snps[axis], replaced = new, True
        size += snps[axis] != NO_SNP
    sort_in_place(snps)
    members = snps[len(snps) - size :]
    if not replaced or size == 0 or (size > 1 and not allowed(scorer.space, members)):
        return _NONE
    row = find_or_add(snps, scorer.table, scorer.known, scorer.status[0])
    if row == scorer.status[0]:
        count(scorer.counter, members)
        scorer.merits[row, 0] = scorer.merits[row, 1] = log_bayes_factor(scorer.counter.counts, size, scorer.gammas)
        scorer.status[0] += 1
    scorer.status[1] |= row == _NONE
    return row


@inlined
def _alone(scorer: Scorer, snp: int) -> int:
    if scorer.alone[snp] == _NONE:
        scorer.alone[snp] = _changed(scorer, _NONE, _FREE, snp)
    return scorer.alone[snp]


@subroutine
def _replace(known: Combinations, chain: Chain, old: int, new: int) -> None:
    """Either module may be none."""
    modules, sizes = chain.modules, chain.sizes
    for module, change in ((old, -1), (new, 1)):
        if module == _NONE:
            continue
        for snp in known[module]:
            if snp != NO_SNP:
                chain.module_of[snp] = module if change > 0 else _NONE
        place = 0
        while place < sizes[0] and modules[place] != module:
            place += 1
        modules[place] = module if change > 0 else modules[sizes[0] - 1]
        sizes[0] += change
        sizes[1] += change * (_size(known, module) > 1)


@inlined
def _visit(scorer: Scorer, chain: Chain, snp: int, most_joint: int, log_odds: float, uniform: float) -> None:
    """Take the SNP out. Then leave it out, set it alone or add it to a module, in proportion to the weights."""
    own = chain.module_of[snp]
    if own != _NONE:
        rest = _changed(scorer, own, snp, _FREE)
        if rest == _NONE and _size(scorer.known, own) > 1:
            return  # the others are no module without it
        _replace(scorer.known, chain, own, rest)
    # Each option replaces the choice so far with its share of the weight so far, and the rest of `uniform` is reused.
    log_unit, total, chosen_host, chosen = 0.0, 1.0, _NONE, _NONE
    for place in range(-1, chain.sizes[0]):
        host = chain.modules[place] if place >= 0 else _NONE
        if host != _NONE and chain.sizes[1] >= most_joint and _size(scorer.known, host) == 1:
            continue
        joined = _alone(scorer, snp) if host == _NONE else _changed(scorer, host, _FREE, snp)
        if joined == _NONE:
            continue
        log_weight = log_odds + scorer.merits[joined, 0] - (scorer.merits[host, 0] if host != _NONE else 0.0)
        if log_weight > log_unit:  # the unit is the largest weight so far, so that none overflows
            total, log_unit = total * math.exp(log_unit - log_weight), log_weight
        weight = math.exp(log_weight - log_unit)
        total += weight
        share = weight / total
        if uniform < share or share >= 1:
            chosen_host, chosen, uniform = host, joined, uniform / share
        else:
            uniform = (uniform - share) / (1 - share)
    if chosen != _NONE:
        _replace(scorer.known, chain, chosen_host, chosen)


@inlined
def _join_or_dissolve(
    scorer: Scorer, chain: Chain, first: int, second: int, most_joint: int, log_odds: float, uniform: float
) -> None:
    """Single steps never reach a pair that lacks main effects, since each SNP alone is far too unlikely."""
    module = chain.module_of[first]
    if first == second or module != chain.module_of[second]:
        return
    if module != _NONE:
        if _size(scorer.known, module) == 2 and math.log(uniform) < -2 * log_odds - scorer.merits[module, 0]:
            _replace(scorer.known, chain, module, _NONE)
        return
    alone = _alone(scorer, first)
    pair = _changed(scorer, alone, _FREE, second) if alone != _NONE else _NONE
    if pair != _NONE and chain.sizes[1] < most_joint and math.log(uniform) < 2 * log_odds + scorer.merits[pair, 0]:
        _replace(scorer.known, chain, _NONE, pair)


@uncounted
def _sweep(
    scorer: Scorer, chain: Chain, snps: NDArray[np.int64], uniforms: Floats, most_joint: int, log_odds: float
) -> None:
    """`snps` is [visited or first or second, step]."""
    keep_loops()
    for step in range(snps.shape[1]):
        _visit(scorer, chain, snps[0, step], most_joint, log_odds, uniforms[0, step])
        _join_or_dissolve(scorer, chain, snps[1, step], snps[2, step], most_joint, log_odds, uniforms[1, step])
        if scorer.status[1]:
            return


class Samples(NamedTuple):
    """The sweeps after burn-in."""

    n_sweeps: int
    """Of each chain."""
    modules: list[Combinations]
    """[chain][module of any sweep, place], with NO_SNP in the first places of a small one."""


class Sampler(NamedTuple):
    gammas: Floats
    most_joint: int
    n_chains: int
    n_sweeps: int

    def sample(self, guide: Guide, archive: Archive, rng: Generator) -> Samples:
        """The chains take turns, so that all are equally long when the budget ends."""
        space, n_snps = archive.space, archive.space.n_snps
        # A chain may never hold a module of more than two SNPs, so higher orders leave room for a climb.
        end = archive.size + archive.spare if space.order > 2 else archive.budget
        status, room = np.array([archive.size, 0]), np.empty(space.order, np.int32)
        stored = archive.table, archive.known[:end], archive.merits
        scorer = Scorer(space, guide.counter, self.gammas, *stored, status, room, np.full(n_snps, _NONE))
        chains = [
            Chain(np.full(n_snps, _NONE), np.empty(n_snps, np.int64), np.zeros(2, np.int64))
            for _ in range(self.n_chains)
        ]
        required, log_odds = np.flatnonzero(space.required), math.log(prior_odds(n_snps))
        states: list[list[NDArray[np.int64]]] = []
        while len(states) < self.n_sweeps and not status[1]:
            for chain in chains:
                firsts = required[rng.integers(len(required), size=n_snps)]
                snps = np.stack([rng.permutation(n_snps), firsts, rng.integers(n_snps, size=n_snps)])
                _sweep(scorer, chain, snps, rng.random((2, n_snps)), self.most_joint, log_odds)
            if not status[1]:
                states.append([chain.modules[: chain.sizes[0]].copy() for chain in chains])
        archive.size = int(status[0])
        kept = states[len(states) // 2 :]
        return Samples(len(kept), [archive.known[np.concatenate(rows)] for rows in zip(*kept, strict=True)])
