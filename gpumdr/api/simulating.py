"""`gpumdr.simulate` and `gpumdr.power`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack, overload

import pandas as pd

from gpumdr.api.keywords import PowerKeywords, SimulateKeywords, StrPath
from gpumdr.api.spelling import verb
from gpumdr.options.power import PowerOptions
from gpumdr.options.simulation import SimulateOptions
from gpumdr.simulation import study
from gpumdr.simulation.study import SimulatedStudy

if TYPE_CHECKING:
    from gpumdr.simulation.power import PowerResult


@overload
def simulate(
    *, config: StrPath | None = None, out: None = None, **options: Unpack[SimulateKeywords]
) -> SimulatedStudy: ...
@overload
def simulate(*, config: StrPath | None = None, out: StrPath, **options: Unpack[SimulateKeywords]) -> pd.DataFrame: ...
@verb(SimulateOptions)
def simulate(
    *, config: StrPath | None = None, out: StrPath | None = None, **options: Unpack[SimulateKeywords]
) -> SimulatedStudy | pd.DataFrame:
    """Simulate a study. The options are those of `gpumdr simulate`, with underscores.

    Without `out`, return a `SimulatedStudy`, which `gpumdr.scan` takes and whose `.truth` lists the planted
    models. With `out`, stream the study to files and return the truth alone.
    """
    checked = SimulateOptions.parse(config, out=out, **options)
    return study.simulate_to_files(checked, checked.out) if checked.out else study.simulate(checked)


@verb(PowerOptions)
def power(config: StrPath | None = None, **options: Unpack[PowerKeywords]) -> PowerResult:
    """Run a power study. Keywords override the TOML file `config`, and take dicts in place of its tables."""
    from gpumdr.simulation.power import run_power_study

    return run_power_study(PowerOptions.parse(config, **options), config)
