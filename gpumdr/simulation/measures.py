"""How well a scan finds what was planted, by the measures of Shang et al. 2011."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpumdr.results.tables import HITS, ResultTables
from gpumdr.simulation.models import Floats

ROC_RATES = np.arange(101) / 1000
"""The false positive rates of the curve's left side."""


def snp_sets(frame: pd.DataFrame) -> list[frozenset[str]]:
    """The SNPs of each row of a truth or a result."""
    rows = frame[[name for name in frame if name[:3] == "snp" and name[3:].isdigit()]].to_numpy(object)
    return [frozenset(name for name in row if isinstance(name, str)) for row in rows]


@dataclass(frozen=True, eq=False)
class SnpRanking:
    """SNPs ranked by the best model that holds them, as a curve of how many are true.

    The new SNPs of one model tie, and so do those in no model. Across a tie the curve is straight, which is
    what breaking it at random gives on average.
    """

    taken: Floats
    true: Floats

    @classmethod
    def of(cls, models: list[frozenset[str]], planted: frozenset[str], n_snps: int) -> SnpRanking:
        seen: set[str] = set()
        points = [(0, 0)]
        for model in models:
            seen |= model
            points.append((len(seen), len(seen & planted)))
        taken, true = np.array([*points, (n_snps, len(planted))], float).T
        return cls(taken, true)

    def share_in_top(self, n_snps: int) -> float:
        return float(np.interp(n_snps, self.taken, self.true) / self.true[-1])

    def sensitivity(self, false_positive_rates: ArrayLike) -> Floats:
        false = self.taken - self.true
        # Where the curve is vertical, only its top counts.
        allowed = np.asarray(false_positive_rates) * false[-1] + 1e-12
        return np.interp(allowed, false, self.true) / self.true[-1]


def _by_verdict(result: ResultTables, planted: list[frozenset[str]]) -> dict[str, float]:
    models, orders = result.models, result.summary["orders"]
    if any(facts["verdicts"] is None for facts in orders.values()):
        return dict.fromkeys(("power_significant", "family_wise_error", "false_discovery_rate"), np.nan)
    causal = frozenset().union(*planted)

    def is_false(hit: frozenset[str]) -> bool:
        # One causal SNP makes a joint association true, but not an interaction.
        return not (hit <= causal if orders[str(len(hit))]["tests_interaction"] else hit & causal)

    hits = snp_sets(models[models["verdict"].isin(HITS)])
    return {
        "power_significant": np.mean([model in hits for model in planted]).item() if planted else np.nan,
        "family_wise_error": float(any(map(is_false, hits))),
        "false_discovery_rate": sum(hit not in planted for hit in hits) / max(1, len(hits)),
    }


def measure(result: ResultTables, truth: pd.DataFrame, n_snps: int) -> tuple[dict[str, float], Floats]:
    """One study's measures, and its sensitivity at each of `ROC_RATES`."""
    planted = snp_sets(truth)
    causal = frozenset().union(*planted)
    measures = dict.fromkeys(("power_1", "power_2", "power_3", "power_listed", "sensitivity"), np.nan)
    curve = np.full(len(ROC_RATES), np.nan)
    if causal:
        # Statistics of different orders do not compare, so the orders take turns.
        listed = snp_sets(result.models.sort_values("rank", kind="stable"))
        ranking = SnpRanking.of(listed, causal, n_snps)
        share = ranking.share_in_top(len(causal))
        measures = {
            "power_1": float(share == 1),
            "power_2": share,
            "power_3": ranking.share_in_top(2 * len(causal)),
            "power_listed": np.mean([model in listed for model in planted]).item(),
            "sensitivity": float(ranking.sensitivity(0.01)),
        }
        curve = ranking.sensitivity(ROC_RATES)
    tried = result.summary["combinations"]
    possible = sum(math.comb(result.summary["snps"], order) for order in result.orders)
    return measures | _by_verdict(result, planted) | {"tried": tried, "coverage": tried / possible}, curve


def degree_of_robustness(clean_power: float, noisy_power: float, level: float) -> float:
    """Twice the normal tail of the relative loss of power per unit of noise: 1 for no loss, less for more."""
    loss = (1 - noisy_power / (clean_power + 1e-12)) / level
    return math.erfc(loss / math.sqrt(2))
