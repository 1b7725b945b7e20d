"""Files that appear whole or not at all, written by one run at a time."""

import errno
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpumdr.errors import InputError


@contextmanager
def replacing(*targets: Path) -> Iterator[list[Path]]:
    """Yield a draft path beside each target, and move the drafts into place, in order, once all are written."""
    drafts = [target.with_name(f".{target.name}.{os.getpid()}.draft") for target in targets]
    try:
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


@contextmanager
def exclusively(name: Path, targets: list[Path]) -> Iterator[None]:
    """Hold a lock, which the system releases however the process ends, and clear a killed run's drafts."""
    import filelock

    # Locking empties the file and then deletes it, so its name must not be one that a user would choose.
    file = name.with_name(f".{name.name}.gpumdr-lock")
    try:
        lock = filelock.FileLock(file, timeout=0).acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing {name}. Wait for it, or choose another --out. If there is no such run, "
            f"delete {file}: a file system without locks keeps it after a run is killed."
        ) from None
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP):
            raise
        raise InputError(
            f"The file system of {name} has no locks, which keep two runs from writing the same files. Choose an "
            "--out on another, such as the node's own disk, or ask for it to be mounted with locks "
            "(`flock` on Lustre, `lock` on NFS)."
        ) from None
    with lock:
        try:
            for target in targets:
                for draft in target.parent.glob(f".{glob.escape(target.name)}.*.draft"):
                    draft.unlink()
            yield
        finally:
            with suppress(OSError):
                file.unlink()
