"""The saved file: runs as plain arrays and one JSON manifest in an .npz, without pickle."""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bipviewer import __version__
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import check_knobs
from bipviewer.core.measures import Measures
from bipviewer.data.dataset import DataInfo
from bipviewer.data.settings import DataSettings
from bipviewer.runs.atomic import atomic_write
from bipviewer.runs.recipe import Edit, Recipe
from bipviewer.runs.snapshot import Reading, Snapshot

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 4 * 2**30
_MANIFEST = "bipviewer_session"


@dataclass(frozen=True)
class Session:
    """Runs on one data set. `view` is the window's own JSON: selection, links and pauses."""

    snapshots: tuple[Snapshot, ...]
    view: Mapping[str, Any] = field(default_factory=dict)


def save_session(session: Session | Snapshot, path: str | os.PathLike[str]) -> None:
    """Write a session, or a single run, atomically."""
    if isinstance(session, Snapshot):
        session = Session((session,))
    if not session.snapshots:
        raise InputError("There is no run to save.")
    arrays: dict[str, Any] = {"components": session.snapshots[0].components}
    if shape := session.snapshots[0].data.shape:
        arrays["shape"] = np.array(shape)
    for index, snapshot in enumerate(session.snapshots):
        arrays |= {f"run{index}/state/{name}": array for name, array in snapshot.state.items()}
        if snapshot.recipe.initial_components is not None:
            arrays[f"run{index}/initial_components"] = snapshot.recipe.initial_components
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "runs": [_describe_run(snapshot) for snapshot in session.snapshots],
        "view": dict(session.view),
    }
    arrays[_MANIFEST] = np.array(json.dumps(manifest))
    with atomic_write(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def is_session(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a saved session, rather than data or a dictionary."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{_MANIFEST}.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def load_session(path: str | os.PathLike[str]) -> Session:
    """Read a session whole, or raise `InputError`. It needs none of the data."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if _MANIFEST not in archive:
                raise InputError("it is not a bipviewer session")
            if (
                sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
                > MAX_UNPACKED_BYTES
            ):
                raise InputError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB")
            manifest = json.loads(archive[_MANIFEST].item())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError("a newer bipviewer wrote it. Upgrade to open it")
            if not manifest["runs"]:
                raise InputError("it holds no runs")
            snapshots = tuple(
                _restore_run(entry, _arrays_under(archive, f"run{index}/"))
                for index, entry in enumerate(manifest["runs"])
            )
            return Session(snapshots, manifest["view"])
    except InputError as error:
        raise InputError(f"Could not open {path}: {str(error).removesuffix('.')}.") from error
    except OSError as error:
        raise InputError(f"Could not open {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"Could not open {path}: it is cut short, damaged, or not a bipviewer session."
        ) from error


def _describe_run(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "name": snapshot.name,
        "method": snapshot.method,
        "seed": snapshot.recipe.seed,
        "first_knobs": snapshot.recipe.knobs,
        "edits": [dataclasses.asdict(edit) for edit in snapshot.recipe.edits],
        "knobs": snapshot.knobs,
        "data": dataclasses.asdict(snapshot.data),
        "step": snapshot.step,
        "status": snapshot.status,
        "failure": snapshot.failure,
        "measures": snapshot.measures and dataclasses.asdict(snapshot.measures),
        "history": [dataclasses.asdict(reading) for reading in snapshot.history],
    }


def _restore_run(entry: dict[str, Any], arrays: dict[str, Array]) -> Snapshot:
    from bipviewer.core.registry import learner_class  # slow, and `is_session` does without it

    cls = learner_class(entry["method"])
    defaults = cls().knob_values()
    snapshot = Snapshot(
        name=entry["name"],
        recipe=Recipe(
            entry["method"],
            defaults | check_knobs(cls, entry["first_knobs"]),
            entry["seed"],
            tuple(Edit(**edit) for edit in entry["edits"]),
            arrays.get("initial_components"),
        ),
        knobs=defaults | check_knobs(cls, entry["knobs"]),
        data=_build(DataInfo, entry["data"], settings=DataSettings(**entry["data"]["settings"])),
        step=entry["step"],
        status=entry["status"],
        failure=entry["failure"],
        state=_arrays_under(arrays, "state/"),
        measures=entry["measures"] and _build(Measures, entry["measures"]),
        history=tuple(
            _build(Reading, reading, measures=_build(Measures, reading["measures"]))
            for reading in entry["history"]
        ),
    )
    return dataclasses.replace(snapshot, curve=snapshot.learner().curve())


def _arrays_under(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _build(cls: type, fields: dict[str, Any], **nested: object) -> Any:
    """Return a frozen dataclass from its JSON, in which tuples had become lists."""
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    return cls(**values | nested)
