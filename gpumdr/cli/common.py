"""What all commands share: the two consoles, and options built from a dataclass."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from gpumdr.options import parsing
from gpumdr.options.common import PANELS
from gpumdr.words import printable


class _PlainConsole(Console):
    def render_str(self, text: str, **styles: Any) -> Text:
        return super().render_str(printable(text), **styles)


# Without markup, a SNP named `[bold]` prints as that text.
stdout = _PlainConsole(markup=False, emoji=False, highlight=False)
stderr = _PlainConsole(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

Command = Callable[..., None]

_PANEL_ORDER = {panel: place for place, panel in enumerate(PANELS)}


class WithPlainSwitches:
    """Typer would show a type after each switch in `--help`, as if it took a value."""

    def get_params(self, context: Any) -> list[Any]:
        parameters = super().get_params(context)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    parser, default, help = field.metadata["parser"], field.default, field.metadata["help"]
    metavar = parser.metavar
    if metavar.count("|") > 1:
        metavar, help = "NAME", f"{help} {parser.expected.capitalize()}."
    if default is not None and default is not False and default != ():
        help += f" Default: {default[0] if isinstance(default, tuple) else default}."
    declaration = typer.Option(
        f"--{parsing.public_name(field)}",
        help=help,
        metavar=metavar or None,
        rich_help_panel=field.metadata["panel"],
        show_default=False,
    )
    # Values stay text and default to None: the dataclass checks them, and a config file can fill the gaps.
    kind = bool | None if parser is parsing.flag else str | None
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, declaration]
    )


def with_options(options: type, only: Collection[str] | None = None) -> Callable[[Command], Command]:
    """Give a command's `**options` one command-line option for each field of a dataclass."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        own = [p for p in signature.parameters.values() if p.kind is not inspect.Parameter.VAR_KEYWORD]
        fields = [field for field in dataclasses.fields(options) if only is None or field.name in only]
        fields.sort(key=lambda field: _PANEL_ORDER.get(field.metadata["panel"], 0))
        parameters = own + [_parameter(field) for field in fields]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
