"""Whatever goes wrong, the old file is whole and the new work is kept."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bipviewer.cli import keeping
from bipviewer.cli.main import main
from bipviewer.core import InputError
from bipviewer.runs import Run, atomic, load_session
from bipviewer.runs.replacing import is_session

SMALL = "digits -M 8 --patches 300"
RESTORED = ("jpg", "bmp", "png", "tif", "webp", "pgm")
WRITERS = [
    f"train {SMALL} --steps 2 --out out.npz",
    *(f"denoise noise.png out.{suffix} --sigma 1 --features run.npz" for suffix in RESTORED),
    *(f"export run.npz out.{suffix}" for suffix in ("png", "tif", "svg", "pdf", "eps")),
    *(f"export run.npz out.{suffix}" for suffix in ("gif", "webp", "npz", "mat", "csv")),
    "encode run.npz noise.png out.npz",
]


def bipviewer(command):
    return main(command.split())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save("noise.png")
    assert bipviewer(f"train {SMALL} --steps 2 --out run.npz") == 0


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", WRITERS)
def test_a_disk_that_fills_up_leaves_the_old_file(command, capsys):
    resource = pytest.importorskip("resource")
    assert bipviewer(command) == 0
    before, usual = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    size = max(len(content) for name, content in before.items() if name.startswith("out"))
    for room in (size // 2, size - 30):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            status = bipviewer(command)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert (status, contents()) == (2, before)
        assert "Could not write out." in capsys.readouterr().err


def test_a_file_that_is_held_open_does_not_cost_the_result(monkeypatch, capsys):
    def refuse(draft, target):
        if target.name == "run.npz":
            raise PermissionError(13, "Access is denied")
        return os.replace(draft, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(atomic, "SECONDS_BEFORE_RETRIES", (0,))
    monkeypatch.setattr(keeping, "CHECKPOINT_SECONDS", 0)
    assert bipviewer(f"train {SMALL} --steps 9 --out run.npz") == 2
    assert "run-2.npz" in capsys.readouterr().err
    steps = {path.name: load_session(path).snapshots[0].step for path in Path().glob("*.npz")}
    assert steps == {"run.npz": 2, "run-2.npz": 9}


def at_step(monkeypatch, step, act):
    advance = Run.advance

    def advance_and_act(run):
        advance(run)
        if run.step == step:
            act()

    monkeypatch.setattr(Run, "advance", advance_and_act)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_is_kept_and_goes_on_as_told(stop, monkeypatch, capsys):
    bipviewer(f"train {SMALL} --steps 30 --out whole.npz")
    earlier = signal.signal(stop, signal.default_int_handler)  # a job in the background ignores it
    at_step(monkeypatch, 17, lambda: [signal.raise_signal(stop) for _ in range(2)])
    status = bipviewer(f"train {SMALL} --steps 30 --out out.npz")
    signal.signal(stop, earlier)
    assert (status, load_session("out.npz").snapshots[0].step) == (128 + stop, 17)
    assert bipviewer(capsys.readouterr().err.partition("To go on: bipviewer")[2]) == 0
    whole, resumed = (load_session(name).snapshots[0] for name in ("whole.npz", "out.npz"))
    np.testing.assert_array_equal(resumed.components, whole.components)


def test_a_long_run_is_saved_as_it_goes(monkeypatch):
    monkeypatch.setattr(keeping, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(keeping, "_MOST_TIME_SAVING", np.inf)
    at_step(monkeypatch, 7, lambda: sys.exit("killed"))
    with pytest.raises(SystemExit):
        bipviewer(f"train {SMALL} --steps 30 --out out.npz")
    assert load_session("out.npz").snapshots[0].step == 6


def test_a_flipped_bit_in_the_zip_directory_changes_nothing_or_is_refused():
    whole, state = Path("run.npz").read_bytes(), load_session("run.npz").snapshots[0].state
    for place in range(whole.index(b"PK\x01\x02"), len(whole), 3):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        Path("bad.npz").write_bytes(damaged)
        is_session("bad.npz")
        try:
            (snapshot,) = load_session("bad.npz").snapshots
        except InputError:
            continue
        np.testing.assert_equal(dict(snapshot.state), dict(state))


@pytest.mark.parametrize(
    "command",
    [
        f"train {SMALL} --name caf\udce9",
        f"train {SMALL} --out loop.npz",
        f"train {SMALL} --out loop.npz/run.npz",
        f"sweep {SMALL} --out loop.csv --plot loop.png",
        "export run.npz loop.png",
        "denoise noise.png loop.png",
        "reproduce figure2 --quick --out loop.png",
    ],
    ids=ascii,
)
@pytest.mark.skipif(sys.platform == "win32", reason="Making links takes special rights there")
def test_odd_names_get_a_message(command, capsys):
    for suffix in ("npz", "csv", "png"):
        Path(f"loop.{suffix}").symlink_to(f"loop.{suffix}")
    assert bipviewer(command) == 2
    assert capsys.readouterr().err.startswith("bipviewer: ")


def test_patterns_are_expanded_where_the_shell_has_not(capsys):
    Path("noise[2].png").write_bytes(Path("noise.png").read_bytes())
    assert bipviewer("encode run.npz *.png codes.npz") == 0
    assert bipviewer("encode run.npz noise[2].pn? codes.npz") == 0
    assert capsys.readouterr().out.count("codes_") == 3
    assert bipviewer("train *.jpg") == 2
    assert "*.jpg" in capsys.readouterr().err
