"""The commands, and the exit status of each kind of failure."""

import logging
import signal
import sys
from typing import Annotated

import typer
from typer.core import TyperCommand, TyperGroup

from gpumdr.cli.common import WithPlainSwitches, stderr, stdout
from gpumdr.cli.doctor import doctor
from gpumdr.cli.meta import meta
from gpumdr.cli.power import power
from gpumdr.cli.replicate import replicate
from gpumdr.cli.report import report
from gpumdr.cli.scan import merge, scan
from gpumdr.cli.simulate import simulate
from gpumdr.errors import BackendError, InputError
from gpumdr.version import __version__


class _Command(WithPlainSwitches, TyperCommand):
    pass


class _Group(WithPlainSwitches, TyperGroup):
    pass


app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        stdout.print(f"gpumdr {__version__}")
        raise typer.Exit


@app.callback()
def gpumdr(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Screen SNP pairs and triples for epistasis, with p-values corrected for the whole search."""


for command in (scan, merge, report, replicate, meta, simulate, power, doctor):
    app.command(cls=_Command)(command)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


class _Stopped(BaseException):
    """Unwinds a run as Ctrl-C would, so that its checkpoint is saved on the way out."""


def _stop(number: int, frame: object) -> None:
    raise _Stopped


def run() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    logger = logging.getLogger("gpumdr")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notes())
    try:
        app()
    except (InputError, BackendError, OSError) as error:
        stderr.print(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        stderr.print("Error: out of memory. Set --memory to what is free, or ask for more. A scan will resume.")
        sys.exit(1)
    except _Stopped:
        stderr.print("Stopped before the end. Run the same command again; a scan goes on from its checkpoint.")
        sys.exit(1)
