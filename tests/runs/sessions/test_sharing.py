"""A session is safe to share, and travels with its data."""

import dataclasses
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from bipviewer import InputError, Run, load_dataset, load_session, save_session
from bipviewer.cli.main import main
from bipviewer.data import loading, whereabouts
from bipviewer.runs import dataset_for

STORED = Path(__file__).parents[2] / "released" / "96f5fb8"


@pytest.fixture
def become(tmp_path, monkeypatch):
    """`become(name)` acts as that user from now on, and returns their home."""

    def become(name):
        home = tmp_path / "accounts" / name
        home.mkdir(parents=True, exist_ok=True)
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("USERPROFILE", str(home))
        monkeypatch.setattr(whereabouts, "state_folder", lambda: home / ".state")
        return home

    return become


def saved(data, path):
    """Put pictures into the folder `data`, and save a run on them at `path`."""
    for folder in (data, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    np.save(data / "scans.npy", np.random.default_rng(0).random((40, 6, 6)))
    save_session(Run("pca", load_dataset(data), {"n_components": 4}).train(), path)
    return path


def manifest_of(path):
    with np.load(path) as archive:
        return archive["bipviewer_session"].item()


def found_for(path, *sources):
    (source,) = dataset_for(load_session(path).snapshots[0], sources).info.sources
    return Path(source)


@pytest.mark.parametrize(
    ("data", "session", "stored"),
    [
        ("accounts/owner/study/scans", "accounts/owner/study", "./scans"),
        ("accounts/owner/study/scans", "accounts/owner/study/runs", "../scans"),
        ("accounts/owner/digits", "accounts/owner", "./digits"),
        ("accounts/owner/study/scans", "scratch", "~/study/scans"),
        ("accounts/owner", "scratch", "~/."),
        ("home/owner/study/scans", "scratch", "./scans"),
        ("media/owner/disk/scans", "scratch", "./scans"),
        ("accounts/owner/site/home/scans", "accounts/owner/site", "./home/scans"),
        ("Users/owner", "scratch", "./data"),
    ],
)
def test_no_home_folder_is_named_and_the_owner_finds_the_data(
    data, session, stored, become, tmp_path
):
    become("owner")
    path = saved(tmp_path / data, tmp_path / session / "run.npz")
    assert "owner" not in manifest_of(path)
    assert json.loads(manifest_of(path))["runs"][0]["data"]["sources"] == [stored]
    assert found_for(path) == tmp_path / data
    (tmp_path / "far" / "away").mkdir(parents=True)
    assert found_for(shutil.move(path, tmp_path / "far" / "away")) == tmp_path / data


def test_no_message_in_it_names_a_home_folder(become):
    home = become("owner")
    (run,) = load_session(saved(home / "scans", home / "run.npz")).snapshots
    failure = f"It failed at {home / 'mine.py'}, and at C:\\Users\\owner\\yours.py."
    save_session(dataclasses.replace(run, failure=failure), home / "run.npz")
    assert "owner" not in manifest_of(home / "run.npz")
    assert "mine.py" in manifest_of(home / "run.npz")


@pytest.mark.parametrize("session", ["run.npz", "scans/run.npz", "runs/run.npz"])
def test_it_finds_its_data_when_both_have_moved(session, become, tmp_path):
    home = become("owner")
    saved(home / "study" / "scans", home / "study" / session)
    moved = (home / "study").rename(tmp_path / "archive")
    assert found_for(moved / session) == moved / "scans"


def test_a_colleague_is_asked_only_about_data_outside_its_folder(become, tmp_path, monkeypatch):
    study = become("owner") / "study"
    for name in ("run.npz", "runs/run.npz"):
        saved(study / "scans", study / name)
    copy = shutil.copytree(study, become("colleague") / "inbox")
    assert found_for(copy / "run.npz") == copy / "scans"
    with monkeypatch.context() as patch:
        patch.delattr(loading, "load_dataset")  # nothing may be read
        # Saving it again does not make it the colleague's own.
        save_session(load_session(copy / "runs/run.npz"), copy / "runs/again.npz")
        for name in ("runs/run.npz", "runs/again.npz"):
            with pytest.raises(InputError, match="outside its own folder"):
                found_for(copy / name)
    resume = ["train", "--resume", str(copy / "runs/run.npz"), "--out", str(copy / "runs/run.npz")]
    assert main(resume) == 2
    assert main([*resume, str(copy / "scans")]) == 0
    assert main(resume) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Making links takes special rights there")
@pytest.mark.parametrize("linked", ["scans", "scans/scans.npy"])
def test_a_link_does_not_lead_out_of_its_folder_unasked(linked, become):
    study = become("owner") / "study"
    saved(study / "scans", study / "run.npz")
    private = (study / linked).rename(become("colleague") / Path(linked).name)
    (study / linked).symlink_to(private)
    with pytest.raises(InputError, match="outside its own folder"):
        found_for(study / "run.npz")


@pytest.mark.parametrize(
    "source", ["//server/share/scans", "\\\\server\\share\\scans", "D:\\scans"]
)
def test_a_path_to_another_machine_or_drive_needs_consent(source, become, tmp_path):
    become("colleague")
    assert whereabouts.whereabouts_of([source], "", tmp_path).needs_consent()


def test_an_older_session_finds_data_beside_it_and_loses_its_full_path(become, tmp_path):
    become("colleague")
    assert found_for(STORED / "signals.npz") == STORED.resolve() / "spectra.csv"
    alone = Path(shutil.copy(STORED / "signals.npz", tmp_path))
    with pytest.raises(InputError, match="outside its own folder"):
        found_for(alone)
    save_session(load_session(alone), alone)
    assert json.loads(manifest_of(alone))["runs"][0]["data"]["sources"] == ["./spectra.csv"]


def test_a_layer_on_data_that_has_moved_knows_the_new_place(become, monkeypatch):
    monkeypatch.chdir(become("owner"))
    np.save("old.npy", np.random.default_rng(0).random((6, 40, 40)))
    quickly = "-M 3 --steps 1 --out"
    assert main(f"train old.npy --patch-size 4 --patches 200 {quickly} low.npz".split()) == 0
    Path("old.npy").rename("new.npy")
    assert main(f"train new.npy --on low.npz --layer-window 1 {quickly} up.npz".split()) == 0
    assert found_for("up.npz").name == "new.npy"
