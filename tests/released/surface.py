"""The public names, arguments and flags of the installed bipviewer, as JSON values."""

import argparse
import dataclasses
import importlib
import inspect
from unittest import mock

from bipviewer.cli.main import COMMANDS, main

PACKAGES = ("core", "core.analysis", "data", "runs", "export", "experiments")


def names():
    """Return each public name and member with its parameters, or None if it takes none."""
    found = {}
    for package in PACKAGES:
        module = importlib.import_module(f"bipviewer.{package}")
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{package}.{name}"] = _parameters(value)
            if inspect.isclass(value):
                found |= {f"{package}.{name}.{key}": own for key, own in _members(value).items()}
    return found


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("bipviewer")]
    members = {name: _parameters(getattr(cls, name)) for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        members |= {field.name: None for field in dataclasses.fields(cls)}
    return {name: members[name] for name in sorted(members) if not name.startswith("_")}


def _parameters(value):
    """Return "name" or "name=default" for each. A "*" before it marks a keyword-only one."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, BaseException)):
        return None
    return [
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + _default(each)
        for each in inspect.signature(value).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _default(parameter):
    if parameter.default is parameter.empty:
        return ""
    is_plain = isinstance(parameter.default, bool | int | float | str | None)
    return f"={parameter.default!r}" if is_plain else "=..."


def flags():
    """Return each command's flags, and each choice that one offers as "--flag=choice"."""
    return {command: _flags_of([command] * bool(command)) for command in ("", *COMMANDS)}


def _flags_of(words):
    parse = mock.patch.object(
        argparse.ArgumentParser,
        "parse_intermixed_args",
        autospec=True,
        side_effect=KeyboardInterrupt,
    )
    with parse as parsing:
        main(words)
    return sorted(
        flag + choice
        for action in parsing.call_args.args[0]._actions
        for flag in action.option_strings
        for choice in ("", *(f"={each}" for each in action.choices or ()))
    )
