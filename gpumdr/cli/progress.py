"""Show how far a scan is: a live bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import time
from types import TracebackType
from typing import TYPE_CHECKING

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from gpumdr.cli.common import stderr
from gpumdr.words import printable

if TYPE_CHECKING:
    from gpumdr.engine.scheduler import Progress
    from gpumdr.study.model import Study

_REDRAW_SECONDS = 0.25
_FIRST_LINE_SECONDS, _LINE_SECONDS = 5, 60
_BEST_SHOWN = 5


def duration(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


class ProgressDisplay:
    def __init__(self) -> None:
        self._live = Live(console=stderr, auto_refresh=False, transient=True) if stderr.is_terminal else None
        self._first: tuple[float, float] | None = None
        self._due = 0.0

    def __enter__(self) -> ProgressDisplay:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, progress: Progress, study: Study) -> None:
        now = time.monotonic()
        if self._first is None:
            self._first = now, progress.done
            self._due = now + (_REDRAW_SECONDS if self._live else _FIRST_LINE_SECONDS)
        elapsed, advanced = now - self._first[0], progress.done - self._first[1]
        if now < self._due or advanced <= 0:
            return
        left = duration(elapsed / advanced * (1 - progress.done))
        status = f"{progress.done:.1%} done ({progress.stage}), about {left} left."
        top = progress.top
        best = [
            f"{' x '.join(study.snps['id'].iloc[top.combinations[row]])}  {top.scores[row, 0]:.6g}"
            for row in top.best(size=_BEST_SHOWN)
        ]
        if self._live:
            lines = Text(printable("\n  ".join([status + " Best so far:", *best])))
            self._live.start()
            self._live.update(Group(ProgressBar(1, progress.done, width=60), Text(), lines), refresh=True)
        else:
            stderr.print(status + (f" Best so far: {best[0]}" if best else ""))
        self._due = now + (_REDRAW_SECONDS if self._live else min(_LINE_SECONDS, elapsed))
