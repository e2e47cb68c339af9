"""The keys that differ between systems. On macOS, Qt's "Ctrl" is Cmd, and its "Meta" is Ctrl."""

import sys

from PySide6.QtGui import QKeySequence

# Elsewhere, and on macOS, which keeps Cmd+Tab, Cmd+W, Cmd+M and F11 for itself.
_KEYS = {
    "next run": ("Ctrl+Tab", "Meta+Tab"),
    "remove": ("Ctrl+W", "Ctrl+Backspace"),
    "enlarge": ("Ctrl+M", "Ctrl+Return"),
    "full screen": ("F11", "Ctrl+Meta+F"),
    "close": ("", "Ctrl+W"),
}


def keys_for(action: str) -> QKeySequence:
    """Return this system's keys for one of the actions above."""
    return QKeySequence(_KEYS[action][sys.platform == "darwin"])
