"""What tells one state of the code from another, which a version number does not."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

_PACKAGE = Path(__file__).parent


def source_digest(*parts: str) -> str:
    """Return a digest of the Python files in these folders or files of the package.

    It is the same wherever the package lies, on every system, and with either kind of line ending.
    """
    files = {
        path.relative_to(_PACKAGE).as_posix(): path
        for part in parts
        for path in _modules(_PACKAGE / part)
    }
    listing = "".join(f"{name} {file_digest(files[name])}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()[:12]


def file_digest(path: str | os.PathLike[str]) -> str:
    """Return a digest of one source file, whatever its line endings."""
    return hashlib.sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def kernels_digest() -> str:
    """Return a digest of all the source that the compiled kernels are made from."""
    # An import contract in pyproject.toml keeps the kernels from taking in anything else.
    return source_digest("core/kernels", "core/arrays.py")


def _modules(path: Path) -> Iterator[Path]:
    """Yield what Python could import, and so no editor's backup or cache."""
    if path.suffix == ".py" and path.stem.isidentifier():
        yield path
    elif path.name.isidentifier() and path.name != "__pycache__" and path.is_dir():
        for child in path.iterdir():
            yield from _modules(child)
