"""The saved file: runs as plain arrays and one JSON manifest in an .npz, without pickle."""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bipviewer import __version__
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.runs.atomic import atomic_write
from bipviewer.runs.sessions.curves import curve_arrays, describe_curve, restore_curve
from bipviewer.runs.sessions.manifest import describe_run, preprocessing_arrays, restore_run
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.curves import TradeOff

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 4 * 2**30
_MANIFEST = "bipviewer_session"
_HEADER_BYTES = 256  # at most, before each array


@dataclass(frozen=True)
class Session:
    """Runs on one data set. `view` is the window's own JSON: selection, links and pauses."""

    snapshots: tuple[Snapshot, ...]
    view: Mapping[str, Any] = field(default_factory=dict)
    curves: tuple[TradeOff, ...] = ()


def save_session(
    session: Session | Snapshot | Sequence[Snapshot], path: str | os.PathLike[str]
) -> None:
    """Write a session, or the snapshots of one or more runs, atomically."""
    if not isinstance(session, Session):
        session = Session(tuple(session) if isinstance(session, Iterable) else (session,))
    if not all(isinstance(snapshot, Snapshot) for snapshot in session.snapshots):
        raise InputError("A session holds snapshots, such as run.snapshot() or run.train() gives.")
    if not session.snapshots:
        raise InputError("There is no run to save.")
    arrays: dict[str, Any] = {"components": session.snapshots[0].components}
    if shape := session.snapshots[0].data.shape:
        arrays["shape"] = np.array(shape)
    for index, snapshot in enumerate(session.snapshots):
        arrays |= {f"run{index}/state/{name}": array for name, array in snapshot.state.items()}
        arrays |= preprocessing_arrays(snapshot)
        if snapshot.recipe.initial_components is not None:
            arrays[f"run{index}/initial_components"] = snapshot.recipe.initial_components
    for index, curve in enumerate(session.curves):
        arrays |= {f"curve{index}/{name}": array for name, array in curve_arrays(curve).items()}
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "runs": [describe_run(snapshot) for snapshot in session.snapshots],
        "view": dict(session.view),
        "curves": [describe_curve(curve) for curve in session.curves],
    }
    arrays[_MANIFEST] = np.array(json.dumps(manifest))
    _check_size(sum(array.nbytes + _HEADER_BYTES for array in arrays.values()))
    with atomic_write(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def is_session(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a saved session, rather than data or a dictionary."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{_MANIFEST}.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError):  # as a damaged one gives
        return False


def load_session(path: str | os.PathLike[str]) -> Session:
    """Read a session whole, or raise `InputError`. It needs none of the data."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            zipped = zipfile.ZipFile(file)
            entries = zipped.infolist()
            _check_size(sum(entry.file_size for entry in entries))
            for entry in entries:  # or an array whose name is damaged would pass for absent
                zipped.open(entry).close()
            return _session_in(archive)
    except InputError as error:
        raise InputError(f"Could not open {path}. {error}") from error
    except OSError as error:
        raise InputError(f"Could not open {path}: {error.strerror or error}.") from error
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # damage shows as every kind of error, in zip, JSON and beyond
        raise InputError(
            f"Could not open {path}: it is cut short, damaged, or not a bipviewer session."
        ) from error


def _session_in(archive: Mapping[str, Array]) -> Session:
    if _MANIFEST not in archive:
        raise InputError("It is not a bipviewer session.")
    manifest = json.loads(archive[_MANIFEST].item())
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError("A newer bipviewer wrote it. Upgrade to open it.")
    if not manifest["runs"]:
        raise InputError("It holds no runs.")
    snapshots = tuple(
        restore_run(
            entry,
            _arrays_under(archive, f"run{index}/state/"),
            archive.get(f"run{index}/initial_components"),
            archive,
        )
        for index, entry in enumerate(manifest["runs"])
    )
    curves = tuple(
        restore_curve(entry, _arrays_under(archive, f"curve{index}/"))
        for index, entry in enumerate(manifest.get("curves", ()))
    )
    return Session(snapshots, dict(manifest["view"]), curves)


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The session unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB, which is the limit. "
            "Save its runs apart."
        )


def _arrays_under(archive: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    arrays = {
        name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)
    }
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
