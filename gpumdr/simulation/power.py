"""`gpumdr.power`: scan replicate studies with each method, and tabulate how often the truth is found."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpumdr.atomic import replacing
from gpumdr.errors import InputError
from gpumdr.options.power import PowerOptions, Scenario, Settings
from gpumdr.options.scan import ScanOptions
from gpumdr.options.simulation import SimulateOptions
from gpumdr.pipeline.scan import scan
from gpumdr.results.files import check_destination, output_paths
from gpumdr.results.tables import ResultTables
from gpumdr.results.tsv import write_tsv
from gpumdr.simulation.design import choose_models
from gpumdr.simulation.measures import ROC_RATES, degree_of_robustness, measure, snp_sets
from gpumdr.simulation.models import Floats
from gpumdr.simulation.replicates import replicate_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("power", "roc", "time", "comparison")
SUFFIXES = (".roc.tsv", *(f".{name}.svg" for name in FIGURES), ".power.tsv")

_log = logging.getLogger("gpumdr")


@dataclass(frozen=True, eq=False)
class PowerResult:
    table: pd.DataFrame
    """A row for each scenario, noise and method. docs/power.md describes the columns."""
    roc: pd.DataFrame
    """The mean sensitivity of each row of `table` at each false positive rate up to 0.1."""

    def plot(self, figure: str = "power") -> Figure:
        """Draw `power`, `roc`, `time` or `comparison`."""
        from gpumdr.simulation.plots import draw

        if figure not in FIGURES:
            raise InputError(f"There is no figure {figure!r}. Choose one of {', '.join(FIGURES)}.")
        return draw(self.table, self.roc, figure)


@contextmanager
def _hushed(warned: set[str]) -> Iterator[None]:
    """Thousands of scans would bury the progress under their notes. Each kind of warning still shows once."""

    def is_news(record: logging.LogRecord) -> bool:
        origin = f"{record.pathname}:{record.lineno}"
        if record.levelno < logging.WARNING or origin in warned:
            return False
        warned.add(origin)
        return True

    _log.addFilter(is_news)
    try:
        yield
    finally:
        _log.removeFilter(is_news)


def _replicate(settings: Settings, methods: dict[str, Settings], seed: int) -> list[tuple[dict[str, float], Floats]]:
    """Every method scans the same study, at the planted models' orders unless told otherwise."""
    outcomes = []
    with replicate_study(SimulateOptions.parse(**settings, seed=seed)) as replicate:
        orders = sorted({len(model) for model in snp_sets(replicate.truth)}) or None
        for own in methods.values():
            study, scan_settings = replicate.input_for(own)
            clock, processor = time.perf_counter(), time.process_time()
            result = scan(study, ScanOptions.parse(**{"order": orders, **scan_settings, "seed": seed}))
            if not isinstance(result, ResultTables):
                raise InputError("A method of a power study scans one score. Name one trait, or add --combine.")
            times = {"seconds": time.perf_counter() - clock, "cpu_seconds": time.process_time() - processor}
            measures, curve = measure(replicate.by_marker(result), replicate.truth, replicate.n_markers)
            outcomes.append((measures | times, curve))
    return outcomes


def _summarise(outcomes: list[dict[str, float]]) -> dict[str, float]:
    frame = pd.DataFrame(outcomes)
    # Medians, since the first scan also loads the compiled code.
    row = frame.mean().to_dict() | frame[["seconds", "cpu_seconds"]].median().to_dict()
    error = np.sqrt(row["power_1"] * (1 - row["power_1"]) / len(frame))
    first = {"replicates": len(frame), "power_1": row["power_1"], "power_1_se": error}
    return first | row | {"false_discovery_rate_se": frame["false_discovery_rate"].sem()}


def _run_scenario(
    scenario: Scenario, seeds: list[int], options: PowerOptions
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The noisy studies share their seeds with the clean ones, so that only the noise differs."""
    methods, clean = options.methods_of(scenario), dict[str, Any]()
    for noise, level in {"none": 0.0, **(options.noise or {})}.items():
        settings = scenario.settings | ({noise: level} if level else {})
        by_replicate = [_replicate(settings, methods, seed) for seed in seeds]
        for method, outcomes in zip(methods, zip(*by_replicate, strict=True), strict=True):
            row = _summarise([measures for measures, _ in outcomes])
            baseline = clean.setdefault(method, row)
            for number in "123" if options.noise else "":
                powers = baseline[f"power_{number}"], row[f"power_{number}"]
                row[f"robustness_{number}"] = degree_of_robustness(*powers, level) if level else np.nan
            names = {"scenario": scenario.label, "noise": noise, "method": method}
            varied = {name: str(value) for name, value in scenario.varied.items()}
            curve = np.mean([curve for _, curve in outcomes], axis=0)
            roc = pd.DataFrame(names | {"false_positive_rate": ROC_RATES, "sensitivity": curve})
            yield names | varied | row, roc


def _save(result: PowerResult, prefix: Path) -> None:
    with replacing(*output_paths(prefix, SUFFIXES)) as (roc, *figures, table):
        write_tsv(result.table, table)
        write_tsv(result.roc, roc)
        for name, file in zip(FIGURES, figures, strict=True):
            result.plot(name).savefig(file, format="svg")


def run_power_study(options: PowerOptions, config: str | os.PathLike[str] | None) -> PowerResult:
    """`config` is the file that the options came from, which the output must not replace."""
    if options.out:
        check_destination(options.out, options.force, [Path(config)] if config else [], SUFFIXES)
    scenarios = options.all_scenarios()
    for scenario in scenarios:
        # A misspelt or impossible model should stop the run now, not hours into it.
        if not (settings := SimulateOptions.parse(**scenario.settings)).genotypes:
            choose_models(settings)
    rows: list[tuple[dict[str, Any], pd.DataFrame]] = []
    warned: set[str] = set()
    for index, scenario in enumerate(scenarios):
        _log.info(f"Scenario {index + 1} of {len(scenarios)}: {scenario.label}")
        seeds = np.random.SeedSequence([options.seed, index]).generate_state(options.replicates).tolist()
        with _hushed(warned):
            rows += _run_scenario(scenario, seeds, options)
    result = PowerResult(pd.DataFrame([row for row, _ in rows]), pd.concat([roc for _, roc in rows], ignore_index=True))
    if options.out:
        _save(result, options.out)
    return result
