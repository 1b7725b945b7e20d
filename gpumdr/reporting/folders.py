"""A run's record with its files named without their folders."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from gpumdr.options.scan import ScanOptions


def _paths(record: Any) -> list[str]:
    """Every path that a summary records as one, at any depth."""
    if isinstance(record, list):
        return [path for item in record for path in _paths(item)] if record and isinstance(record[0], dict) else []
    if not isinstance(record, dict):
        return []
    fields = dataclasses.fields(ScanOptions)
    names = ["input", "prefix", *(field.name for field in fields if "StrPath" in field.metadata["parser"].accepts)]
    values = [*record.get("fingerprints", ()), *map(record.get, names)]
    values += record["input"] if isinstance(record.get("input"), list) else []
    return [value for value in values if isinstance(value, str)] + [p for v in record.values() for p in _paths(v)]


def without_folders(summary: dict[str, Any]) -> dict[str, Any]:
    """A folder can name a person, a project or a machine, and a report is made to be sent on."""
    folders = {match[0] for path in _paths(summary) if (match := re.match(r".*[/\\]", path, re.DOTALL))}
    if not folders:
        return summary
    pattern = re.compile(r"(?<![\w./\\-])(" + "|".join(map(re.escape, sorted(folders, key=len, reverse=True))) + ")")

    def stripped(value: Any) -> Any:
        if isinstance(value, dict):
            return {stripped(key): stripped(item) for key, item in value.items()}
        if isinstance(value, list):
            return [stripped(item) for item in value]
        return pattern.sub("", value) if isinstance(value, str) else value

    return stripped(summary)
