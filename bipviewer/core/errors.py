"""The failures and warnings that reach a user as one plain sentence."""

import traceback
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

PLUGIN_MODULES = "bipviewer_plugin_"  # starts the name under which a plugin's file runs
PLUGIN_FAILED = "The plugin failed"


class InputError(ValueError):
    """A value or file that cannot be used. The message names the cause and what to do."""


class DivergenceError(InputError):
    """Training left the range of finite numbers, because of its knobs or its data's scale."""


def describe(error: BaseException) -> str:
    """Return the sentence to show for `error`."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Try fewer patches, smaller patches or fewer features."
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(PLUGIN_MODULES):
            place = f"{frame.f_code.co_filename}, line {line}"
            return f"{PLUGIN_FAILED} at {place}. {type(error).__name__}: {error}"
    return f"Unexpected {type(error).__name__}: {error}"


def how_to_install(extra: str) -> str:
    """Return the advice for a missing extra, as a sentence without its full stop."""
    # By its path: on the package index, the name bipviewer is not this project's.
    return f'Run pip install -e ".[{extra}]" in your clone of bipviewer'


@dataclass(frozen=True)
class Problem:
    """One reason not to trust a run. A healthy run has none."""

    kind: str  # for programs, such as "no-active-codes"
    finding: str
    advice: str

    def __str__(self) -> str:
        return f"{self.finding} {self.advice}"


def in_words(problems: Iterable[Problem]) -> str:
    """Return the problems as one text, which is empty for a healthy run."""
    return " ".join(map(str, problems))


def warn_of(problems: Iterable[Problem], name: str, stacklevel: int = 2) -> None:
    """Give scikit-learn's `ConvergenceWarning` for each problem."""
    from sklearn.exceptions import ConvergenceWarning  # slow, and snapshots do without it

    for problem in problems:
        warnings.warn(f"{name}: {problem}", ConvergenceWarning, stacklevel=stacklevel + 1)
