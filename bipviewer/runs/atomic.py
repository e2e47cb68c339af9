"""The one way to write a file: it is either whole or as it was."""

import contextlib
import errno
import io
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bipviewer.core.errors import InputError


class KeptElsewhere(InputError):
    """The file is complete, but could not take the old one's place. It is at `kept`."""

    kept: Path


class _Draft(io.BufferedRandom):
    def fileno(self) -> int:
        """Keep libraries to `write`. Pillow's own writing overlooks a disk that fills up."""
        raise io.UnsupportedOperation("fileno")


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is complete. A failure names `path`."""
    check_writable(path)
    target = real_path(path)
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        with _Draft(io.FileIO(draft, "x+")) as file:
            yield file
            file.flush()
            os.fsync(file.raw.fileno())
        with contextlib.suppress(OSError):  # a new file, or a disk that has no permissions
            shutil.copymode(target, draft)
        _put_in_place(draft, target)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _put_in_place(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    except PermissionError as error:  # Windows replaces no file that a program holds open
        names = (target.with_stem(f"{target.stem}-{number}") for number in itertools.count(2))
        kept = draft.rename(next(name for name in names if not os.path.lexists(name)))
        refusal = KeptElsewhere(
            f"Could not replace {target}, which another program may have open. "
            f"The new file is {kept}."
        )
        refusal.kept = kept
        raise refusal from error


def real_path(path: str | os.PathLike[str]) -> Path:
    """Return where `path` leads. Unlike `Path.resolve`, this takes links that go in a circle."""
    return Path(os.path.realpath(path))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now, rather than after long work, a file that cannot be written."""
    target = real_path(path)
    try:
        target.stat()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise InputError(f"Could not write {path}: {error.strerror}.") from error
    if target.is_dir():
        raise InputError(f"Could not write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Could not write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Could not write {path}: the folder {target.parent} is read-only.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Could not write {path}: it is read-only.")
