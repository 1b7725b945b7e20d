"""The design of a power study."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from gpumdr.errors import InputError
from gpumdr.options import parsing as parse
from gpumdr.options.parsing import Parser, option
from gpumdr.options.scan import ScanOptions
from gpumdr.options.simulation import FROM_FILES, SimulateOptions
from gpumdr.options.study import ReadingOptions

NOISES = ("missing", "error", "phenocopy")
ON_COMMAND_LINE = ("out", "force", "replicates", "seed")

_RUN = "Run"
_SET_BY_POWER = ("out", "force", "seed", "config", "dry_run", "shard")
_FOR_READING = {name for field in fields(ReadingOptions) for name in (field.name, parse.public_name(field))}
"""They act while an input is read, and a replicate goes to the scan without being read."""

Settings = dict[str, Any]


def _table_of(convert: Callable[[Any], Any], expected: str) -> Parser:
    def table(value: Any) -> Settings:
        if not isinstance(value, Mapping):
            raise TypeError(value)
        return {str(key): convert(item) for key, item in value.items()}

    return Parser(table, "TABLE", f"a table of {expected}", "Mapping[str, Any]")


def _settings(value: Any) -> Settings:
    """With one spelling of each name, so that a later table overrides an earlier one."""
    given = _table_of(lambda item: item, "options").convert(value)
    return {key.replace("-", "_"): item for key, item in given.items()}


def _values(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | range) or not value:
        raise TypeError(value)
    return list(value)


_options = Parser(_settings, "TABLE", "a table of options", "Mapping[str, Any]")
_named_options = _table_of(_settings, "named tables of options")
_grid = _table_of(_values, "lists, such as samples = [400, 800]")
_levels = _table_of(parse.probability.convert, "levels between 0 and 1, such as missing = 0.05")


class Scenario(NamedTuple):
    name: str
    label: str
    varied: Settings
    """Its point on the grid."""
    settings: Settings


@dataclass(frozen=True, eq=False)
class PowerOptions(parse.Options):
    out: Path | None = option(_RUN, parse.prefix, "Prefix of the tables and plots.")
    force: bool = option(_RUN, parse.flag, "Replace files at the prefix.", False)
    replicates: int = option(_RUN, parse.integer(1, 1_000_000), "Studies for each scenario.", 100)
    seed: int = option(_RUN, parse.integer(0), "Fixes every study and scan.", 1)

    simulate: Settings | None = option(_RUN, _options, "Options of `simulate` that all scenarios share.")
    scenarios: Settings | None = option(_RUN, _named_options, "Each scenario's own options of `simulate`.")
    vary: Settings | None = option(_RUN, _grid, "Options of `simulate` to try in every combination.")
    noise: Settings | None = option(_RUN, _levels, "Kinds of noise to add, one at a time.")
    scan: Settings | None = option(_RUN, _options, "Options of `scan` that all methods share.")
    methods: Settings | None = option(_RUN, _named_options, "Each method's own options of `scan`.")

    def check(self) -> None:
        if unknown := [name for name in self.noise or {} if name not in NOISES]:
            raise InputError(f"[noise] has {unknown[0]!r}, but takes only {', '.join(NOISES)}.")
        # Fail now, not hours into the run.
        for scenario in self.all_scenarios():
            for name in self.noise or {}:
                if name in scenario.settings:
                    raise InputError(f"[noise] adds {name}, which {scenario.label} already sets. Drop one.")
            _check(SimulateOptions, scenario.settings | (self.noise or {}), f"Scenario {scenario.label}")
            if not self.methods_of(scenario):
                raise InputError(f"No method takes the scenario {scenario.label}. Add it to a method's `only`.")
        for label, settings in self.all_methods().items():
            if strangers := set(_only(settings)) - set(self.scenarios or ()):
                raise InputError(f"Method {label} is `only` for {min(strangers)}, which is not under [scenarios].")
            if idle := (settings.keys() & _FOR_READING) - set(FROM_FILES):
                raise InputError(
                    f"Method {label} sets {min(idle)}, which is for reading files. Drop it, and describe the "
                    "study under [simulate]."
                )
            # A simulated study brings its own genes.
            settings = {"genes": "study.genes"} | settings if settings.get("collapse") else settings
            _check(ScanOptions, _for_scan(settings), f"Method {label}")

    def all_scenarios(self) -> list[Scenario]:
        grid = _settings(self.vary or {})
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        scenarios = []
        for (name, own), point in itertools.product((self.scenarios or {"": {}}).items(), points):
            if clash := point.keys() & own.keys():
                raise InputError(f"[vary] and the scenario {name} both set {min(clash)}. Drop one.")
            label = " ".join([name, *(f"{key}={value}" for key, value in point.items())]).strip() or "study"
            scenarios.append(Scenario(name, label, point, (self.simulate or {}) | own | point))
        return scenarios

    def all_methods(self) -> dict[str, Settings]:
        shared = self.scan or {}
        methods = self.methods or {shared.get("method", ScanOptions.method): {}}
        return {label: shared | own for label, own in methods.items()}

    def methods_of(self, scenario: Scenario) -> dict[str, Settings]:
        """Each with its options of `scan`."""
        return {
            label: _for_scan(settings)
            for label, settings in self.all_methods().items()
            if scenario.name in (_only(settings) or [scenario.name])
        }


def _only(settings: Settings) -> tuple[str, ...]:
    """The scenarios to which a method is limited, if it is."""
    return parse.names.convert(settings.get("only", ()))


def _for_scan(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name != "only"}


def _check(cls: type[parse.Options], settings: Settings, where: str) -> None:
    if reserved := [name for name in _SET_BY_POWER if name in settings]:
        raise InputError(f"{where} sets {reserved[0]}, which a power study decides itself. Drop it.")
    try:
        cls.parse(**settings)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
