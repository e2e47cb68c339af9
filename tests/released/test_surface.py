"""Programs that were written for a release keep working. Each JSON file here records one."""

import json
from pathlib import Path

import pytest

from tests.released import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)


def accepts_every_call(now, then):
    """Return whether all calls that fit the parameters `then` mean the same to those `now`."""
    positional = [each for each in then if not each.startswith("*")]
    for old, new in zip(positional, [*now, *[""] * len(then)], strict=False):
        if new != old and not new.startswith(f"{old}="):
            return False
    now, then = ({each.lstrip("*") for each in listed} for listed in (now, then))
    required = {each for each in now if "=" not in each}
    return required <= then <= now | {each.partition("=")[0] for each in now}


@pytest.mark.parametrize(
    ("now", "accepted"),
    [
        (["x", "y=1", "*z=2"], True),
        (["x=0", "y=1", "z=2", "*more=3"], True),
        (["x", "y=2", "*z=2"], False),
        (["x", "*y=1", "*z=2"], False),
        (["x", "w=0", "y=1", "*z=2"], False),
        (["x", "y=1"], False),
        (["x", "y=1", "*z=2", "*more"], False),
    ],
)
def test_the_comparison_tells_additions_from_breaks(now, accepted):
    assert accepts_every_call(now, ["x", "y=1", "*z=2"]) == accepted


@each_release
def test_names_and_arguments_stay(release):
    then, now = json.loads(release.read_text("utf-8"))["names"], surface.names()
    assert then.keys() - now.keys() == set()
    changed = {
        name: (parameters, now[name])
        for name, parameters in then.items()
        if parameters is not None and not accepts_every_call(now[name], parameters)
    }
    assert changed == {}


@each_release
def test_flags_stay(release):
    now = surface.flags()
    for command, flags in json.loads(release.read_text("utf-8"))["flags"].items():
        assert set(flags) - set(now[command]) == set(), command
