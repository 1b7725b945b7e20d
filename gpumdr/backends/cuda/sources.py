"""The text of each kernel, and the layout of its arguments, both read from kernels/."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the kernels inside the package, and an editable install leaves them beside it.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

SCALARS = {"int": np.dtype(np.int32), "u32": np.dtype(np.uint32), "float": np.dtype(np.float32)}
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_FIELD = re.compile(r"^  (?:const )?(\w+)(\*?) (\w+);", re.MULTILINE)


class Kernel(NamedTuple):
    """The function `name` of kernels/`name`.cu, with some macros set. It takes one `Arguments` struct."""

    name: str
    macros: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, name: str, **macros: int) -> Kernel:
        return cls(name, tuple((macro.upper(), int(value)) for macro, value in macros.items()))

    def source(self, architecture: int) -> str:
        """One text with the headers in it, so that a cache notices a change in any of them."""
        macros = (("ARCHITECTURE", architecture), *self.macros)
        return "".join(f"#define {macro} {value}\n" for macro, value in macros) + read(f"{self.name}.cu")

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{macro.lower()}={value}' for macro, value in self.macros)})"


class StructLayout(NamedTuple):
    """A struct of the kernels, as NumPy sees it."""

    dtype: np.dtype
    pointers: dict[str, np.dtype]
    """What each pointer points to."""


@cache
def layout(kernel: str, struct: str = "Arguments") -> StructLayout:
    """Read from the source, so that host and GPU cannot disagree. Fields are scalars or pointers."""
    body = read(f"{kernel}.cu").partition(f"\nstruct {struct} {{")[2].partition("\n};")[0]
    fields = _FIELD.findall(body)
    assert fields and len(fields) == len(re.findall(r"^  \w", body, re.MULTILINE)), (kernel, struct)
    types = {name: SCALARS.get(type_) or layout(kernel, type_).dtype for type_, _, name in fields}
    return StructLayout(
        np.dtype([(name, np.uint64 if star else types[name]) for _, star, name in fields], align=True),
        {name: types[name] for _, star, name in fields if star},
    )


@cache
def read(name: str) -> str:
    """A file of kernels/, with its headers in place."""
    return _INCLUDE.sub(lambda match: read(match[1]), (FOLDER / name).read_text(encoding="utf-8"))
