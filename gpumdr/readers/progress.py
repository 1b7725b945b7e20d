"""Say how far a long read or write is. A quick one says nothing."""

import logging
import time

FIRST_LINE_SECONDS, _LINE_SECONDS = 2.0, 60.0


class Meter:
    """Logs a line after a few seconds, and then ever less often."""

    def __init__(self, task: str, noun: str, total: int | None = None) -> None:
        self._task, self._noun, self._total, self._done = task, noun, total, 0
        self._started = time.monotonic()
        self._due = self._started + FIRST_LINE_SECONDS

    def add(self, count: int = 1) -> None:
        self._done += count
        if (now := time.monotonic()) >= self._due:
            self._due = now + min(_LINE_SECONDS, now - self._started)
            of = f" of {self._total:,}" if self._total else ""
            logging.getLogger("gpumdr").info("%s: %s%s %s.", self._task, f"{self._done:,}", of, self._noun)
