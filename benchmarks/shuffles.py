"""Error rate and power under `--shuffle group` beside `--shuffle random`, on the same simulated studies.

python -m benchmarks.shuffles                    every scenario, in about ten minutes
python -m benchmarks.shuffles "5% cases"         one scenario
python -m benchmarks.shuffles --publish          also rewrite the table in docs/permutations.md
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks import publish
from gpumdr.analyses.correction import Rescorer
from gpumdr.engine.pools import local_pool, open_worker
from gpumdr.engine.scheduler import Scheduler
from gpumdr.study.model import Strata
from tests.studies import make_study, plan_of

SNPS, PERMUTATIONS, ALPHA = 16, 99, 0.05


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


def simulate(scenario, rng, planted):
    n = scenario.samples
    strata = np.arange(n) // (scenario.stratum or n)
    frequencies = np.append([0.5] * 4, rng.uniform(0.1, 0.5, SNPS - 4))[:, None]
    frequencies = frequencies + bool(scenario.stratum) * rng.uniform(-0.08, 0.08, (SNPS, strata.max() + 1))[:, strata]
    doses = (rng.random((2, SNPS, n)) < frequencies).sum(axis=0, dtype=np.uint8)
    trait = (rng.exponential(size=n) if scenario.skewed else rng.normal(size=n)) + 0.5 * rng.normal(size=n)[strata]
    if planted:
        odd = doses[:4] == 1
        trait += scenario.effect * (odd[0] ^ odd[1]) + scenario.strong * (odd[2] ^ odd[3])
    if scenario.cases:
        return make_study(doses, trait > np.quantile(trait, 1 - scenario.cases))
    study = make_study(doses, trait, "continuous")
    return replace(study, strata=Strata(strata, "strata")) if scenario.stratum else study


def significant(study, shuffle, seed):
    """The pairs that MaxT rejects, before any recheck."""
    options = {"permutations": PERMUTATIONS, "top": 3, "null_model": "glm", "backend": "cpu"}
    plan = plan_of(study, shuffle=shuffle, seed=seed, **options)
    worker = open_worker(plan.job)
    with local_pool(worker, 1) as pool:
        states = Scheduler(plan.job, pool, PERMUTATIONS).run({})
    (found,) = plan.correction.conclude(states, Rescorer(worker, PERMUTATIONS))
    return found.combinations[found.p_adjusted <= ALPHA].tolist()


def measure(name, n_nulls, n_planted):
    scenario, row = SCENARIOS[name], {"Study": name, "Samples": f"{SCENARIOS[name].samples:,}", "False hits": ""}

    def studies(count, planted):
        for seed in range(count):
            yield seed, simulate(scenario, np.random.default_rng([seed, planted, *name.encode()]), planted)

    if n_nulls and not scenario.strong:
        test = binomtest(sum(bool(significant(study, "group", seed)) for seed, study in studies(n_nulls, 0)), n_nulls)
        row["False hits"] = "{:.1%} ({:.1%} to {:.1%})".format(test.statistic, *test.proportion_ci())
    found = np.array(
        [
            [[0, 1] in significant(study, each, seed) for each in ("group", "random")]
            for seed, study in studies(n_planted, 1)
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
