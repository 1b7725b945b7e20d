"""How often a default scan calls an interaction, in simulated studies whose truth is known.

    python -m benchmarks.calibrate --out FOLDER --studies 1000 --mice FOLDER [--part 1/8] [--set shuffle=group]

Each run adds its studies to the folder, then prints the table of all that the folder holds and draws
calibration.png there. `--studies 0` only does that. It fails if a null scenario exceeds 5% beyond sampling error.
"""

from __future__ import annotations

import argparse
import json
import logging
import sys
import time
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import gpumdr
from benchmarks.calibration import realistic, small, summary
from benchmarks.calibration.parts import Scenario


def outcome(scenario: Scenario, arm: str, seed: int, study: int, settings: dict) -> dict[str, bool]:
    """In a null study any model counts, and otherwise only the planted one."""
    rng = np.random.default_rng([seed, zlib.crc32(scenario.name.encode()), arm == "null", study])
    drawn = scenario.draw(rng, arm != "null")
    drawn = drawn.ideal if arm == "ideal" else drawn
    options = {"permutations": 99, "top": 50, "seed": int(rng.integers(2**31)), "threads": 1} | settings | drawn.options
    # These only feed figures, meta-analyses and effect sizes, and would take half of a small scan's time.
    with (
        mock.patch("gpumdr.pipeline.summary.single_snp_points"),
        mock.patch("gpumdr.confirm.verdict.ALWAYS_SIZED", 0),
        mock.patch("gpumdr.pipeline.finish.pair_quantiles"),
        mock.patch("gpumdr.pipeline.assemble.dose_terms", return_value={}),
    ):
        models = gpumdr.scan(drawn.study, **options).models
    for place, row in enumerate(sorted(drawn.pair), 1) if arm != "null" else ():
        models = models[models[f"snp{place}"] == drawn.study.snps["id"][row]]
    significant = models["verdict"] == "significant"
    flagged = significant & models["scale_dependent"].fillna(False) & scenario.true_on_its_scale
    passed = models["verdict"] != "not_significant"
    return {"passed": bool(passed.any()), "hit": bool((significant & ~flagged).any()), "flagged": bool(flagged.any())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a folder for one choice of --set")
    parser.add_argument("--studies", type=int, default=1000, help="for each null scenario; half as many are planted")
    parser.add_argument("--mice", type=Path, help="the mouse folder of the public test data")
    parser.add_argument("--only", nargs="+", default=[""], help="only scenarios whose name holds one of these texts")
    parser.add_argument("--arms", nargs="+", choices=realistic.WITH_IDEAL, default=realistic.WITH_IDEAL)
    parser.add_argument("--part", default="1/1", help="K/N: every Nth study, so that machines can share the work")
    parser.add_argument("--set", nargs="+", default=[], metavar="OPTION=VALUE", help="options for every scan")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("gpumdr").setLevel(logging.ERROR)
    settings, (part, n_parts) = dict(each.split("=", 1) for each in arguments.set), map(int, arguments.part.split("/"))

    arguments.out.mkdir(parents=True, exist_ok=True)
    small_ones = [scenario._replace(name=f"10 SNPs: {scenario.name}") for scenario in small.SCENARIOS]
    scenarios = realistic.scenarios(arguments.mice) + small_ones
    with (arguments.out / f"seed-{arguments.seed}-part-{part}-of-{n_parts}.jsonl").open("a") as records:
        for scenario in scenarios:
            if not arguments.studies or not any(text.lower() in scenario.name.lower() for text in arguments.only):
                continue
            started = time.process_time()
            for arm in (arm for arm in scenario.arms if arm in arguments.arms):
                n_studies = max(1, round(arguments.studies * scenario.share / (1 if arm == "null" else 2)))
                for study in range(part - 1, n_studies, n_parts):
                    record = {"scenario": scenario.name, "arm": arm, "seed": arguments.seed}
                    record |= {"study": study} | outcome(scenario, arm, arguments.seed, study, settings)
                    print(json.dumps(record), file=records, flush=True)
            print(f"{scenario.name}: {time.process_time() - started:.1f} CPU seconds", file=sys.stderr)

    lines = [line for file in sorted(arguments.out.glob("*.jsonl")) for line in file.read_text().splitlines()]
    if not lines:
        sys.exit(f"{arguments.out} holds no studies.")
    table = summary.rates(pd.DataFrame(map(json.loads, lines)), [scenario.name for scenario in scenarios])
    print(summary.markdown(table))
    summary.plot(table, arguments.out / "calibration.png")
    if names := summary.too_high(table):
        sys.exit(f"Above {summary.LEVEL:.0%}: " + "; ".join(names))


if __name__ == "__main__":
    main()
