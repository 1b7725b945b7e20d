"""Numbers and lists as messages spell them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(items: Iterable[Any], limit: int = 5) -> str:
    """The first few items, for a message."""
    shown = [repr(str(item)[:60]) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (" and more" if len(shown) > limit else "")
