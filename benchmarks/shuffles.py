"""Error rate and power under `--shuffle group` beside `--shuffle random`, on the same simulated studies.

The permutations and the statistic are the product's. Tables are counted by a matrix product, which is quicker for
so small a panel, and which the tests show to give the scan's answer.

python -m benchmarks.shuffles                    every scenario, in about three minutes
python -m benchmarks.shuffles "5% cases"         one scenario
python -m benchmarks.shuffles --publish          also rewrite the table in docs/permutations.md
"""

import argparse
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import gpumdr
from benchmarks import publish
from gpumdr.nulls.groups import Groups
from gpumdr.nulls.permutations import Permutations
from gpumdr.options.permutations import PermutationOptions
from gpumdr.options.scan import ScanOptions
from gpumdr.pipeline.plan import Plan
from gpumdr.tables.coding import Tables

SNPS, PERMUTATIONS, ALPHA = 12, 99, 0.05
_TRAITS_PER_PANEL = 50
_PAIRS = np.array(list(combinations(range(SNPS), 2)))


@dataclass(frozen=True)
class Scenario:
    samples: int
    effect: float
    """Of the pair that is looked for, on a liability with unit noise."""
    cases: float | None = None
    strong: float = 0
    """The effect of another pair."""
    skewed: bool = False
    stratum: int = 0
    """Samples in each. A stratum shares its mean and some of its allele frequencies."""


SCENARIOS = {
    "half cases": Scenario(1000, 0.33, 0.5),
    "5% cases": Scenario(2000, 0.4, 0.05),
    "1% cases": Scenario(4000, 0.5, 0.01),
    "100 samples": Scenario(100, 0.9),
    "skewed trait": Scenario(1000, 0.27, skewed=True),
    "strata of 5": Scenario(1000, 0.36, stratum=5),
    "beside a strong pair": Scenario(1000, 0.55, strong=3),
    "5% cases, beside a strong pair": Scenario(2000, 0.55, 0.05, strong=1.5),
}


@cache
def _mbmdr(kind):
    """With its defaults. It scores any table of a trait of this kind."""
    study = gpumdr.simulate(snps=2, samples=100, trait=kind)
    return Plan.of(study, ScanOptions.parse(null_model="glm", permutations=0)).job.statistic


class Panel:
    """Genotypes, on which many traits are simulated. The first pair is the one that is looked for."""

    def __init__(self, scenario, rng):
        self.scenario, self.rng, n = scenario, rng, scenario.samples
        self.strata = np.arange(n) // (scenario.stratum or n)
        shifts = bool(scenario.stratum) * rng.uniform(-0.08, 0.08, (SNPS, self.strata.max() + 1))[:, self.strata]
        frequencies = np.append([0.5] * 4, rng.uniform(0.1, 0.5, SNPS - 4))[:, None] + shifts
        self.doses = (rng.random((2, SNPS, n)) < frequencies).sum(axis=0, dtype=np.uint8)
        cells = 3 * self.doses[_PAIRS[:, 0]] + self.doses[_PAIRS[:, 1]]
        self.members = (cells[:, None] == np.arange(9)[:, None]).reshape(-1, n).astype(np.float32)
        self.sizes = self.members.sum(axis=1, dtype=float).reshape(-1, 9)
        self.method = _mbmdr("binary" if scenario.cases else "continuous")

    def trait(self, planted):
        scenario, rng, n, odd = self.scenario, self.rng, self.scenario.samples, self.doses[:4] == 1
        trait = rng.exponential(size=n) if scenario.skewed else rng.normal(size=n)
        trait += 0.5 * rng.normal(size=n)[self.strata]
        trait += planted * (scenario.effect * (odd[0] ^ odd[1]) + scenario.strong * (odd[2] ^ odd[3]))
        return 1.0 * (trait > np.quantile(trait, 1 - scenario.cases)) if scenario.cases else trait - trait.mean()

    def rejected(self, trait, shuffle, seed):
        """[pair]: by step-down MaxT, before any recheck."""
        permutations = Permutations.of(len(trait), Groups(self.strata), PermutationOptions(seed=seed), PERMUTATIONS)
        permutations = permutations.from_group(trait) if shuffle == "group" else permutations
        traits = np.array([trait, *(trait[permutations[index]] for index in range(PERMUTATIONS))], np.float32)
        sums = (traits @ self.members.T).astype(float).reshape(-1, 1, 1, 9)
        sizes = np.tile(self.sizes, (len(traits), 1)).reshape(sums.shape)
        if self.scenario.cases:
            tables = Tables(2, np.concatenate([sizes - sums, sums], axis=2))
        else:
            tables = Tables(2, sizes, sums, np.full(sums.shape[:3], trait @ trait))
        statistics = self.method.score(tables).reshape(len(traits), -1)
        ranking = np.argsort(-statistics[0])
        from_here_down = np.maximum.accumulate(statistics[:, ranking[::-1]], axis=1)[:, ::-1]
        p_values = np.maximum.accumulate((from_here_down >= from_here_down[0] - 1e-9).mean(axis=0))
        return p_values[np.argsort(ranking)] <= ALPHA


def measure(name, n_nulls, n_planted):
    scenario, row = SCENARIOS[name], {"Study": name, "Samples": f"{SCENARIOS[name].samples:,}", "False hits": ""}

    def studies(count, planted):
        rng = np.random.default_rng([planted, *name.encode()])
        for seed in range(count):
            if seed % _TRAITS_PER_PANEL == 0:
                panel = Panel(scenario, rng)
            yield panel, panel.trait(planted), seed

    if n_nulls and not scenario.strong:
        hits = [panel.rejected(trait, "group", seed).any() for panel, trait, seed in studies(n_nulls, False)]
        test = binomtest(int(sum(hits)), n_nulls)
        row["False hits"] = "{:.1%} ({:.1%} to {:.1%})".format(test.statistic, *test.proportion_ci())
    found = np.array(
        [
            [panel.rejected(trait, each, seed)[0] for each in ("group", "random")]
            for panel, trait, seed in studies(n_planted, True)
        ]
    )
    gain = 100 * (found[:, 0].astype(int) - found[:, 1])
    row |= {"Power, `group`": f"{found[:, 0].mean():.0%}", "Power, `random`": f"{found[:, 1].mean():.0%}"}
    return row | {"Difference": f"{gain.mean():+.1f} ± {gain.std() / len(gain) ** 0.5:.1f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", help="; ".join(SCENARIOS).replace("%", "%%"))
    parser.add_argument("--nulls", type=int, default=2000)
    parser.add_argument("--planted", type=int, default=400)
    parser.add_argument("--publish", action="store_true")
    arguments, rows = parser.parse_args(), []
    for name in arguments.scenarios or SCENARIOS:
        rows.append(measure(name, arguments.nulls, arguments.planted))
        print(*rows[-1].values(), sep=" | ", flush=True)
    if arguments.publish:
        method = (
            f"Each row has {arguments.nulls:,} studies without an effect and {arguments.planted:,} with a planted "
            f"pair, of {SNPS} SNPs and {PERMUTATIONS} permutations."
        )
        publish.rewrite_page({"shuffles": f"{method}\n\n{publish.markdown(pd.DataFrame(rows))}"}, "permutations.md")


if __name__ == "__main__":
    main()
