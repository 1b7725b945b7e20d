"""Find the shards of one scan, and refuse a set that is not exactly those."""

from __future__ import annotations

import glob
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from gpumdr.engine import storage
from gpumdr.engine.storage import Stored
from gpumdr.errors import InputError


def _files(name: str | Path, infix: str = "") -> list[Path]:
    path = Path(name).expanduser()
    if path.suffix == ".npz" and path.is_file():
        return [path]
    return sorted(path.parent.glob(f"{glob.escape(path.name)}{infix}.shard-*-of-*.npz"))


def shards_by_trait(names: Iterable[str | Path]) -> dict[str, list[Path]]:
    """The files of a scan of several traits at these prefixes. Empty if they stand for a single trait's."""
    files: dict[str, list[Path]] = {}
    for name in names:
        for file in [] if _files(name) else _files(name, ".*"):
            run = storage.read(file).run
            if "traits" in run and Path(name).name == run["traits"]["prefix"]:
                files |= {trait: files.get(trait, []) for trait in run["traits"]["names"]}
                files[run["options"]["pheno_name"]].append(file)
    if absent := [repr(trait) for trait, its in files.items() if not its]:
        raise InputError(f"Cannot merge. No shard has reached the traits {_listed(absent)}. Run the shards again.")
    return files


def _listed(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    return ", ".join(texts[:50]) + (f" and {len(texts) - 50:,} more" if len(texts) > 50 else "")


def read_shards(names: Iterable[str | Path]) -> list[Stored]:
    """Every shard at these prefixes, or in these files."""
    found = {name: _files(name) for name in names}
    shards = [(file, storage.read(file)) for name in names for file in found[name]]
    problems = []
    if empty := [name for name, files in found.items() if not files]:
        problems.append(f"No PREFIX.shard-K-of-N.npz at: {_listed(empty)}.")
    if shards:
        problems += _problems(shards)
    if problems or not shards:
        raise InputError("Cannot merge. " + " ".join(problems or ["Name the shards' prefixes."]))
    return sorted((stored for _, stored in shards), key=lambda stored: stored.shard)


def _problems(shards: list[tuple[Path, Stored]]) -> list[str]:
    scans = defaultdict(list)
    for file, stored in shards:
        scans[repr(sorted(stored.identity.items())), stored.shard[1]].append((file, stored))
    own, *others = sorted(scans.values(), key=len, reverse=True)
    identity, n_shards = own[0][1].identity, own[0][1].shard[1]
    files_of = defaultdict(list)
    for file, stored in own:
        files_of[stored.shard[0]].append(file)
    kinds = {
        "Foreign shards, to leave out": [
            f"{file} (differs in {storage.differences(identity, stored.identity) or 'the number of shards'})"
            for scan in others
            for file, stored in scan
        ],
        "Repeated shards, to give once": [
            f"{number}/{n_shards} ({' and '.join(map(str, files))})"
            for number, files in files_of.items()
            if len(files) > 1
        ],
        "Missing shards, to run": [f"{k}/{n_shards}" for k in range(1, n_shards + 1) if k not in files_of],
        "Unfinished shards, to run again": [f"{s.shard[0]}/{n_shards} ({file})" for file, s in own if not s.finished],
    }
    return [f"{kind}: {_listed(items)}." for kind, items in kinds.items() if items]
