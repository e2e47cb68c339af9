"""The one way in which HDF5 is read, as MAT files of version 7.3 are.

HDF5 lets a file take its values from any other file on the reader's computer, by links, external
storage or virtual data sets. MATLAB writes none of these, and all are refused.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from bipviewer.data.faults import FileError


def is_hdf5(path: Path) -> bool:
    """Return whether the file is HDF5, whatever its name."""
    return h5py.is_hdf5(path)


@contextlib.contextmanager
def opened_arrays(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the members at the top of the file by name. The values of its data sets are its own."""
    with h5py.File(path, "r") as file:
        members = {}
        for name in file:
            if not isinstance(file.get(name, getlink=True), h5py.HardLink):
                raise _refusal(f"{name} is a link")
            members[name] = _self_contained(file[name], name)
        yield members


def is_array(member: Any) -> bool:
    """Return whether `member` holds values, unlike a group."""
    return isinstance(member, h5py.Dataset)


def cells_of(array: h5py.Dataset) -> Iterator[Any]:
    """Yield the members that an array of object references points to."""
    file = array.file
    for reference in array[()].ravel():
        if not isinstance(reference, h5py.Reference):  # text would be taken for a path, links too
            raise TypeError("A cell array holds object references.")
        yield _self_contained(file[reference], "one of its cells")


def _self_contained(member: Any, name: str) -> Any:
    if is_array(member) and (member.is_virtual or member.external):
        raise _refusal(f"{name} takes its values from elsewhere")
    return member


def _refusal(finding: str) -> FileError:
    return FileError(
        f"{finding}, which could bring in other files of this computer. Save the arrays themselves"
    )
