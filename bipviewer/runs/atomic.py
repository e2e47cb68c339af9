"""Writing a file so that it is either whole or as it was."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bipviewer.core.errors import InputError


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is complete. A failure names `path`."""
    target = Path(path).resolve()
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # a new file, or a disk that has no permissions
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now, rather than after long work, a file that cannot be written."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"Could not write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Could not write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Could not write {path}: the folder {target.parent} is read-only.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Could not write {path}: it is read-only.")
