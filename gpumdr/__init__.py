"""Exhaustive epistasis screening with exact MaxT, on a GPU or a CPU. docs/api.md lists these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from gpumdr.errors import BackendError, InputError
from gpumdr.version import __version__ as __version__

if TYPE_CHECKING:
    from gpumdr.api.combining import meta as meta
    from gpumdr.api.confirming import replicate as replicate
    from gpumdr.api.results import Result as Result
    from gpumdr.api.results import load as load
    from gpumdr.api.results import report as report
    from gpumdr.api.scanning import merge as merge
    from gpumdr.api.scanning import scan as scan
    from gpumdr.api.simulating import power as power
    from gpumdr.api.simulating import simulate as simulate
    from gpumdr.api.traits import TraitResults as TraitResults
    from gpumdr.api.traits import load_traits as load_traits
    from gpumdr.confirm.meta_analysis import MetaAnalysis as MetaAnalysis
    from gpumdr.confirm.replication import Replication as Replication
    from gpumdr.engine.estimate import Estimate as Estimate
    from gpumdr.simulation.power import PowerResult as PowerResult
    from gpumdr.simulation.study import SimulatedStudy as SimulatedStudy

# Loaded on first use, so that `gpumdr --help` does not wait for pandas and Numba.
_PUBLIC = {
    "scan": "api.scanning",
    "merge": "api.scanning",
    "load": "api.results",
    "report": "api.results",
    "replicate": "api.confirming",
    "meta": "api.combining",
    "simulate": "api.simulating",
    "power": "api.simulating",
    "Result": "api.results",
    "load_traits": "api.traits",
    "TraitResults": "api.traits",
    "Estimate": "engine.estimate",
    "Replication": "confirm.replication",
    "MetaAnalysis": "confirm.meta_analysis",
    "SimulatedStudy": "simulation.study",
    "PowerResult": "simulation.power",
}

__all__ = ["BackendError", "InputError", *_PUBLIC]

if not TYPE_CHECKING:  # a checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'gpumdr' has no attribute {name!r}")
        return getattr(import_module(f"gpumdr.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
