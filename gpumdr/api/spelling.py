"""Messages are written once, for the command line. In Python, `--pheno-name` becomes `pheno_name`."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from gpumdr.errors import BackendError, InputError
from gpumdr.options.parsing import Options, flag, public_name
from gpumdr.options.power import PowerOptions
from gpumdr.options.scan import ScanOptions
from gpumdr.options.simulation import SimulateOptions

Verb = TypeVar("Verb", bound=Callable[..., Any])

_OPTION = re.compile(r"`[^`]*`|(?<![\w/'-])--(?P<name>[a-z\d]+(?:-[a-z\d]+)*)(?: (?P<value>-?[\w/]+(?:[.,/-]+\w+)*))?")
"""A command in backquotes is matched whole, so that it stays as the shell needs it."""
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_PLACEHOLDERS = ("N", "K", "P", "X", "NAME", "FILE", "PREFIX")
_FIELDS = [field for group in (PowerOptions, SimulateOptions, ScanOptions) for field in dataclasses.fields(group)]


def python_spelling(message: str, fields: dict[str, dataclasses.Field[Any] | None]) -> str:
    def respell(match: re.Match[str]) -> str:
        if match["name"] not in fields:
            return match[0]
        field, value = fields[match["name"]], match["value"]
        keyword, rest = field.name if field else match["name"], f" {value}" if value else ""
        if field and field.metadata["parser"] is flag:
            return f"{keyword}=True{rest}"
        if value and _NUMBER.fullmatch(value):
            return f"{keyword}={value}"
        # A plain lower-case word is more likely the rest of the sentence than a value.
        choices = ("none", *(field.metadata["parser"].choices if field else ()))
        if value and (value in choices or not re.fullmatch("[a-z-]+", value)):
            return f"{keyword}={value}" if value in _PLACEHOLDERS else f'{keyword}="{value}"'
        return f"`{keyword}`{rest}"

    return _OPTION.sub(respell, message)


def verb(options: type[Options] | None = None) -> Callable[[Verb], Verb]:
    """Respell a function's errors, and show each of the options in its signature, for `help` and notebooks."""
    own = dataclasses.fields(options) if options else ()

    def decorate(function: Verb) -> Verb:
        signature = inspect.signature(function)
        named = {name: each for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
        fields = dict.fromkeys(named) | {public_name(field): field for field in (*_FIELDS, *own)}

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                return function(*arguments, **keywords)
            except (InputError, BackendError) as error:
                error.args = (python_spelling(str(error), fields),)
                raise

        keywords = [
            inspect.Parameter(
                f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.metadata["parser"].accepts
            )
            for f in own
            if f.name not in named
        ]
        call.__signature__ = signature.replace(parameters=[*named.values(), *keywords])  # type: ignore[attr-defined]
        return cast(Verb, call)

    return decorate
