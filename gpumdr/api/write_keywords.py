"""Write `keywords.py` from the options' declarations, since editors read source and do not run it.

Run `make keywords` after changing an option. A test fails until then.
"""

import dataclasses
import textwrap
from pathlib import Path

from gpumdr.options.power import PowerOptions
from gpumdr.options.replication import ReplicateOptions
from gpumdr.options.scan import ScanOptions
from gpumdr.options.simulation import SimulateOptions

FILE = Path(__file__).with_name("keywords.py")

_GROUPS = {
    ScanOptions: ("dry_run", "shard", "pheno_name"),
    ReplicateOptions: (),
    SimulateOptions: ("out",),
    PowerOptions: (),
}
"""With the options that decide a verb's return type, which it spells out itself."""

_HEAD = '''"""The keywords of each public verb. `make keywords` writes this file from `gpumdr/options`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

StrPath = str | PathLike[str]
'''


def source() -> str:
    lines = [_HEAD]
    for group, spelled_out in _GROUPS.items():
        lines.append(f"\nclass {group.__name__.replace('Options', 'Keywords')}(TypedDict, total=False):")
        for field in sorted(dataclasses.fields(group), key=lambda field: field.name):
            if field.name not in spelled_out:
                lines.append(f"    {field.name}: {field.metadata['parser'].accepts} | None".replace("'", '"'))
                lines += textwrap.wrap(
                    f'"""{field.metadata["help"]}"""', 116, initial_indent="    ", subsequent_indent="    "
                )
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    FILE.write_text(source(), encoding="utf-8")
