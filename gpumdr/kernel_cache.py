"""Numba's disk cache, keyed so that it can never hand back stale or foreign machine code.

Numba checks only the file that defines a function, although the compiled code also holds the functions, constants
and tuple layouts that the file imports. So the key here covers every module of this package that it imports,
directly or not.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core import config
from numba.core.caching import FunctionCache, IndexDataCacheFile

_IMPORT = re.compile(rb"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
"""Unindented ones only: an import inside a function, or for type checking, defines no global."""


@cache
def _source(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _imported_files(file: Path, root: Path) -> list[Path]:
    def names() -> Iterator[bytes]:
        for origin, members, module in _IMPORT.findall(_source(file)):
            yield origin or module
            yield from (origin + b"." + member for member in re.findall(rb"\w+", members))

    paths = [root.parent.joinpath(*name.decode().split(".")) for name in names()]
    own = [path for path in paths if path.parts[: len(root.parts)] == root.parts]
    return [file for path in own for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()]


@cache
def source_digest(module: str) -> str:
    """Of a module, and of all that it imports from its own top-level package."""
    first, package = (Path(str(sys.modules[name].__file__)) for name in (module, module.partition(".")[0]))
    found, waiting = {first}, [first]
    while waiting:
        new = set(_imported_files(waiting.pop(), package.parent)) - found
        found |= new
        waiting += new
    return hashlib.sha256(b"\0".join(map(_source, sorted(found)))).hexdigest()[:16]


@cache
def _processor() -> str:
    """Nodes of a cluster share one folder, and must not write over each other's files."""
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    chosen = config.CPU_NAME, config.CPU_FEATURES  # type: ignore[attr-defined]
    return hashlib.sha256(repr((host, chosen)).encode()).hexdigest()[:8]


class KernelCache(FunctionCache):
    """Raises RuntimeError where there is no writable folder."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stem = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}.py{sys.version_info.minor}"
        self._stem = f"{re.sub(r'[<>]', '', self._stem)}.{_processor()}."
        self._digest = source_digest(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._stem + self._digest, self._digest)

    def save_overload(self, sig: Any, data: Any) -> None:
        super().save_overload(sig, data)
        for file in Path(self.cache_path).glob(f"{self._stem}*"):
            if self._digest not in file.name:
                with suppress(OSError):
                    file.unlink()
