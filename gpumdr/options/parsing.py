"""Declare options as dataclass fields, and turn what users type into their values."""

from __future__ import annotations

import dataclasses
import difflib
import numbers
import os
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from gpumdr.errors import InputError

Group = TypeVar("Group", bound="Options")


class Parser(NamedTuple):
    convert: Callable[[Any], Any]
    """Raises ValueError or TypeError for a value that it cannot take."""
    metavar: str
    expected: str
    accepts: str = "str"
    """The type of a Python keyword, as source text."""
    choices: Collection[str] = ()


def option(
    panel: str,
    parser: Parser,
    help: str,
    default: Any = None,
    *,
    name: str | None = None,
    compared: bool = False,
    per_run: bool = False,
) -> Any:
    """A dataclass field that is also a command-line option, a config key and a Python keyword.

    Checkpoints and shards of one scan must agree on a `compared` option. One whose effect shows in the data, such
    as a filter, needs no mark. A `per_run` option belongs to one process, so a merge does not take it over.
    """
    metadata = {"panel": panel, "parser": parser, "help": help, "name": name, "compared": compared, "per_run": per_run}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, eq=False)
class Options:
    """A group of options. A command's options inherit from the groups of its stages."""

    def __post_init__(self) -> None:
        for group in reversed(type(self).__mro__):
            if check := vars(group).get("check"):
                check(self)

    def check(self) -> None:
        """Refuse options that contradict each other. Every inherited group's check runs too."""

    @classmethod
    def parse(cls, config: str | os.PathLike[str] | None = None, **given: Any) -> Self:
        """Check what a user gave. It overrides the TOML file `config`."""
        from_file = _convert(cls, read_toml(config), f" in {config}") if config else {}
        return cls(**from_file | _convert(cls, given, ""))

    def only(self, group: type[Group]) -> Group:
        """These options as `group`, with defaults for any that they lack."""
        names = [field.name for field in dataclasses.fields(group) if hasattr(self, field.name)]
        return group(**{name: getattr(self, name) for name in names})

    def given(self, group: type[Options]) -> list[dataclasses.Field[Any]]:
        """Those of the group that are not at their defaults."""
        values = [(field, getattr(self, field.name)) for field in dataclasses.fields(group)]
        return [
            field for field, value in values if not isinstance(value, type(field.default)) or value != field.default
        ]


def implementation(registry: Mapping[str, str], name: str) -> Any:
    """The class that a registry gives as `module:Class`. It is imported only now, which keeps `--help` quick."""
    module, _, attribute = registry[name].partition(":")
    return getattr(import_module(module), attribute)


def public_name(field: dataclasses.Field[Any]) -> str:
    """The name on the command line, without its dashes."""
    return field.metadata["name"] or field.name.replace("_", "-")


def _require(condition: bool, value: Any) -> Any:
    if not condition:
        raise ValueError(value)
    return value


def _items(value: Any) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return [str(part).strip() for part in parts if str(part).strip()]


def integer(low: int, high: int | None = None) -> Parser:
    def convert(value: Any) -> int:
        _require(isinstance(value, str | numbers.Real) and not isinstance(value, bool), value)
        whole = int(value)
        exact = isinstance(value, str) or whole == value
        return _require(exact and low <= whole and (high is None or whole <= high), whole)

    return Parser(convert, "N", f"a whole number from {low}" + (f" to {high:,}" if high else " up"), "int")


def number(low: float, high: float) -> Parser:
    def convert(value: Any) -> float:
        return _require(not isinstance(value, bool) and low <= float(value) <= high, float(value))

    return Parser(convert, "X", f"a number from {low} to {high}", "float")


def registered(choices: Collection[str]) -> Parser:
    def convert(value: Any) -> str:
        return _require(str(value).lower() in choices, str(value).lower())

    return Parser(convert, "|".join(choices), "one of " + ", ".join(choices), choices=choices)


def choice(*choices: str) -> Parser:
    return registered(choices)._replace(accepts=f"Literal{list(choices)}")


def span(low: int, high: int) -> Parser:
    def convert(value: Any) -> tuple[int, ...]:
        if isinstance(value, str) and (ends := re.fullmatch(r"(\d)-(\d)", value.strip())):
            value = range(int(ends[1]), int(ends[2]) + 1)
        values = tuple(sorted({integer(low, high).convert(item) for item in _items(value)}))
        return _require(bool(values), values)

    return Parser(
        convert, "K|A-B", f"a number or a range such as {low}-3, from {low} to {high}", "int | str | Iterable[int]"
    )


def _fraction(value: Any) -> tuple[int, int]:
    part, whole = (int(item) for item in (value.split("/") if isinstance(value, str) else value))
    return _require(1 <= part <= whole, (part, whole))


def _file_or_ids(value: Any) -> Path | tuple[str, ...]:
    if not isinstance(value, str | os.PathLike):
        return _require(bool(ids := tuple(_items(value))), ids)
    file = os.path.expanduser(value)
    return Path(file) if os.path.exists(file) else _file_or_ids(os.fspath(value).split(","))


path = Parser(lambda value: Path(value).expanduser(), "PATH", "a path", "StrPath")
prefix = Parser(
    lambda value: path.convert(_require(not os.fspath(value).endswith(("/", os.sep)), value)),
    "PREFIX",
    "the start of the files' names, such as results/scan, not a folder",
    "StrPath",
)
file_or_ids = Parser(_file_or_ids, "FILE|A,B", "a file of ids, or the ids themselves", "StrPath | Iterable[str]")
path_or_data = Parser(
    lambda value: path.convert(value) if isinstance(value, str | os.PathLike) else value,
    "PATH",
    "a path",
    "StrPath | ArrayLike",
)
text = Parser(str, "TEXT", "text", "str | int")
flag = Parser(lambda value: bool(_require(value in (True, False), value)), "", "true or false", "bool")
probability = Parser(lambda value: _require(0 < float(value) < 1, float(value)), "P", "between 0 and 1", "float")
names = Parser(
    lambda value: tuple(_items(value)), "A,B", "names separated by commas", "str | int | Iterable[str | int]"
)
integers = Parser(
    lambda value: tuple(dict.fromkeys(map(integer(0).convert, _items(value)))),
    "N,N",
    "numbers such as 0,1",
    "int | str | Iterable[int]",
)
fraction = Parser(_fraction, "K/N", "K/N with K from 1 to N, such as 3/8", "str | tuple[int, int]")


def read_toml(file: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(
            f"Cannot read {file} as a TOML config file: {error}. It must be UTF-8, with lines such as maf = 0.05. "
            "Put text in quotes, and a path with backslashes in single quotes."
        ) from None


def _convert(cls: Any, given: Mapping[str, Any], where: str) -> dict[str, Any]:
    fields = {public_name(field): field for field in dataclasses.fields(cls)}
    aliases = {field.name.replace("_", "-"): field for field in fields.values()}
    values = {}
    for key, value in given.items():
        name = key.replace("_", "-")
        field = fields.get(name) or aliases.get(name)
        if field is None and where and isinstance(value, dict):
            raise InputError(f"Unknown section [{key}]{where}. Remove that line, and put its options before any other.")
        if field is None:
            near = difflib.get_close_matches(name, fields, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else "The options are: " + ", ".join(fields)
            raise InputError(f"Unknown option {key!r}{where}. {advice}")
        if value is None:
            continue
        parser = field.metadata["parser"]
        try:
            values[field.name] = parser.convert(value)
        except (ValueError, TypeError, OverflowError):
            raise InputError(f"--{public_name(field)}{where} is {value!r}, but must be {parser.expected}.") from None
    return values


def as_json(value: Any, absolute: bool = False) -> Any:
    """An option's value as JSON holds it. Data given from Python is named by its type."""
    if isinstance(value, Path):
        return os.path.abspath(value) if absolute else str(value)
    if isinstance(value, tuple):
        return [as_json(item, absolute) for item in value]
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


def recorded(options: Any, absolute: bool = False) -> dict[str, Any]:
    return {field.name: as_json(getattr(options, field.name), absolute) for field in dataclasses.fields(options)}
