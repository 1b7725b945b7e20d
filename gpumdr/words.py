"""Numbers and lists as messages spell them."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Control characters as their escapes, so that an id cannot steer a terminal or reorder a line."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def some(items: Iterable[Any], limit: int = 5) -> str:
    """The first few items, for a message."""
    shown = [repr(str(item)[:60]) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (" and more" if len(shown) > limit else "")
