"""The mark on exported figures, so that one saved into a folder of data does not become data."""

import contextlib
from pathlib import Path

from PIL import Image

MARK = "bipviewer figure"

# Where each format keeps it.
_FIELDS = {".png": "Software", ".gif": "comment", ".webp": "xmp"}


def is_own_figure(path: Path) -> bool:
    """Return whether `path` carries the mark. A damaged file is left for its reader to name."""
    if (field := _FIELDS.get(path.suffix.lower())) and path.is_file():
        with contextlib.suppress(Exception), Image.open(path) as image:
            return MARK in str(image.info.get(field))
    return False
