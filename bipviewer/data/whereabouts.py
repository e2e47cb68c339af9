"""Where a saved run's data is: as a session states it, and as far as that may be trusted.

A session holds paths relative to itself, so it travels with its data and names no home folder.
The full paths stay on this machine, in a note that also shows that this user saved it. Without
such a note, nothing outside the session's own folder is read unless the user says so.
"""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath

import platformdirs

from bipviewer.core.errors import InputError
from bipviewer.data.fingerprints import record_digest
from bipviewer.data.paths import BUILT_IN, files_under, home_folder, is_home_folder

Place = tuple[str, ...]  # the sources of one data set


@dataclass(frozen=True)
class Whereabouts:
    """The places where some data may be, the likeliest first."""

    candidates: tuple[Place, ...]
    confined_to: str | None = None  # the session's folder, unless this user saved it

    def likeliest(self) -> Place:
        """Return the first candidate that is there, as far as one may look without asking."""
        present = (each for each in self.candidates if self._is_inside(each) and _exists(each))
        return next(present, self.candidates[0])

    def needs_consent(self) -> bool:
        """Return whether the data can only be where the user must agree to read it."""
        return not self._readable() and not self._is_allowed(self.candidates[0])

    def to_try(self) -> list[Place]:
        """Return at least one place to read, or raise `InputError` if the user must agree first."""
        if self.needs_consent():
            raise InputError(
                f"The session's data, {', '.join(self.candidates[0])}, leads outside its own "
                "folder. It is not read unasked, as the session may be somebody else's."
            )
        return self._readable() or [self.candidates[0]]

    def includes(self, file: Path) -> bool:
        """Return whether reading the data would read `file`, which exists, under any name."""
        for source in (source for place in self.candidates for source in _paths(place)):
            if not self._is_inside((str(source),)):  # so go by its name alone
                found = file == source or (file.is_relative_to(source) and _holds_data(file))
            elif source.is_dir():
                found = _holds_data(file) and any(_is_same(file, each) for each in _files(source))
            else:
                found = _is_same(file, source)
            if found:
                return True
        return False

    def _readable(self) -> list[Place]:
        return [each for each in self.candidates if self._is_allowed(each) and _exists(each)]

    def _is_inside(self, place: Place) -> bool:
        """Judge by names. On Windows, a mere look at a network path sends a password's hash."""
        folder = self.confined_to
        return folder is None or all(source.is_relative_to(folder) for source in _paths(place))

    def _is_allowed(self, place: Place) -> bool:
        """Judge by names, and then by where any links lead."""
        if self.confined_to is None:
            return True
        files = (os.path.realpath(file) for source in _paths(place) for file in _files(source))
        return self._is_inside(place) and all(self._is_inside((file,)) for file in files)


def stored_form(sources: Place, whereabouts: Whereabouts, fingerprint: str, folder: Path) -> Place:
    """Return the sources as a session in `folder` holds them, and note where they really are."""
    stored = tuple(_stored(source, folder) for source in sources)
    if _paths(sources) and whereabouts.confined_to is None:
        with contextlib.suppress(OSError):  # without the note, opening it may have to ask
            note = _note(stored, fingerprint)
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(json.dumps(sources), "ascii")
    return stored


def whereabouts_of(stored: Sequence[str], fingerprint: str, folder: Path) -> Whereabouts:
    """Undo `stored_form` for a session that is in `folder` now. Older formats have full paths."""
    stated = tuple(_absolute(source, folder) for source in stored)
    beside = tuple(each if each in BUILT_IN else str(folder / _name(each)) for each in stored)
    try:
        noted = tuple(json.loads(_note(stored, fingerprint).read_text("ascii")))
    except (OSError, ValueError):
        return Whereabouts(tuple(dict.fromkeys([stated, beside])), str(folder))
    return Whereabouts(tuple(dict.fromkeys([stated, noted, beside])))


def without_home(message: str) -> str:
    """Return a message that is to be stored, with ~ for any home folder in its paths."""
    own = re.escape(str(home_folder()))
    return re.sub(rf"({own}|(\w:)?[\\/](home|Users)[\\/][^\\/]+)(?=[\\/])", "~", message)


def state_folder() -> Path:
    """Return where this system keeps what programs remember for a user."""
    return platformdirs.user_state_path("bipviewer", appauthor=False)


def _note(stored: Sequence[str], fingerprint: str) -> Path:
    return state_folder() / "places" / f"{record_digest([list(stored), fingerprint])}.json"


def _stored(source: str, folder: Path) -> str:
    if source in BUILT_IN:
        return source
    path, home = Path(source), home_folder()
    if path.is_absolute() and path.anchor == folder.anchor:
        named = [step for step in (path, *path.parents) if not folder.is_relative_to(step)]
        # Disks and scratch folders often bear their user's name too, as /media/NAME does.
        bears_name = any(step.name == home.name and folder not in step.parents for step in named)
        if not (bears_name or any(map(is_home_folder, named))):
            relative = PurePath(os.path.relpath(path, folder)).as_posix()
            return relative if relative.startswith("../") else f"./{relative}"
    if path.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    # On another drive, in another user's home, or as another system spells it.
    return "./data" if is_home_folder(path) or path.name == home.name else f"./{_name(source)}"


def _absolute(stored: str, folder: Path) -> str:
    if stored.startswith("~/"):
        return os.path.normpath(home_folder() / stored[2:])
    if stored in BUILT_IN:
        return stored
    if PureWindowsPath(stored).drive and os.name != "nt":
        return stored
    return os.path.normpath(folder / stored)


def _name(source: str) -> str:
    """Return the last part of a path of any system."""
    name = PureWindowsPath(source).name
    return "data" if name in ("", "..", "~") else name


def _paths(place: Place) -> list[Path]:
    return [Path(source) for source in place if source not in BUILT_IN]


def _exists(place: Place) -> bool:
    return all(map(os.path.lexists, _paths(place)))


def _files(source: Path) -> Iterator[Path]:
    yield source
    yield from files_under(source, lambda error: None)


def _is_same(file: Path, other: Path) -> bool:
    try:
        return file.samefile(other)
    except (OSError, ValueError):
        return False


def _holds_data(file: Path) -> bool:
    from bipviewer.data.catalogue.listing import is_passed_over  # slow to import

    return not is_passed_over(file)
