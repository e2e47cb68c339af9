"""Labels that a MAT file holds as text: a matrix of characters, or a cell for each picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.data.faults import FileError


def matlab_text_labels(path: Path, names: Sequence[str], count: int) -> tuple[Array | None, str]:
    """Return `count` labels from the first of `names` in the file, or a sentence on why not."""
    from bipviewer.data.formats import hdf5  # slow to import

    read = _from_hdf5 if hdf5.is_hdf5(path) else _from_version_5
    for name in names:
        try:
            labels = read(path, name)
        except FileError:
            raise
        except (TypeError, ValueError):  # cells of arrays, structs and objects
            labels = []
        if labels is None:
            continue
        if len(labels) == 1 and len(labels[0]) == count:  # a letter for each picture
            labels = list(labels[0])
        if len(labels) == count:
            return np.array([label.rstrip(" \0") for label in labels]), ""
        return None, (
            f"Left out the labels of {path}: {name} is not one number or text for each of its "
            f"{count:,} pictures. Save strings and categories with cellstr()."
        )
    return None, ""


def _from_version_5(path: Path, name: str) -> list[str] | None:
    import scipy.io

    with path.open("rb") as stream:
        found = scipy.io.loadmat(stream, variable_names=[name]).get(name)
    if found is None:
        return None
    if not isinstance(found, np.ndarray) or found.dtype.kind not in "UO":
        raise TypeError
    return [_word(np.asarray(cell)) for cell in found.ravel(order="F")]


def _from_hdf5(path: Path, name: str) -> list[str] | None:
    from bipviewer.data.formats import hdf5

    def texts(item: Any) -> list[str]:
        if not hdf5.is_array(item):
            raise TypeError
        kind, values = item.attrs.get("MATLAB_class"), item[()]
        if item.attrs.get("MATLAB_empty"):
            return [""]
        if kind == b"cell":
            return [_word(np.array(texts(cell))) for cell in hdf5.cells_of(item)]
        if kind == b"char":
            return [row.astype("<u2").tobytes().decode("utf-16-le") for row in values.T]
        return [_word(values)]

    with hdf5.opened_arrays(path) as arrays:
        return texts(arrays[name]) if name in arrays else None


def _word(cell: Array) -> str:
    if not cell.size:
        return ""
    value = cell.item()  # which refuses any other number of values than one
    return value if isinstance(value, str) else f"{value:.12g}"
