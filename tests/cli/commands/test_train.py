import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bipviewer import __version__
from bipviewer.cli.main import COMMANDS, main
from bipviewer.core import BIP
from bipviewer.data import load_dataset
from bipviewer.runs import Run, load_session, save_session

QUICK = ["-M", "12", "--patch-size", "8", "--patches", "2000", "--steps", "20"]


def test_train_is_the_same_run_as_in_python(small_patches, tmp_path, capsys):
    out = tmp_path / "run.npz"
    flags = ["--method", "bip", "--alpha", "0,05", "--lambda", "1e0", "--seed", "4"]
    assert main(["train", *QUICK, *flags, "--out", str(out), "--json"]) == 0
    knobs = {"n_components": 12, "overlap": 0.05, "sparsity": 1.0}
    expected = Run("bip", small_patches, knobs, seed=4).train(20)
    printed = capsys.readouterr()
    assert json.loads(printed.out) == expected.figures()
    assert {"objective", "feature_bits", "active_codes", "total_bits"} < expected.figures().keys()
    assert printed.err == ""
    with np.load(out) as archive:
        np.testing.assert_array_equal(archive["components"], expected.components)


def test_a_flag_that_does_not_apply_is_named(capsys):
    assert main(["train", *QUICK, "--method", "pca", "--alpha", "0.1"]) == 0
    printed = capsys.readouterr()
    assert printed.err == "bipviewer: --alpha has no effect on pca.\n"
    assert "test error" in printed.out


def test_training_on_from_a_dictionary(tmp_path, capsys):
    first, second = str(tmp_path / "first.npz"), str(tmp_path / "second.npz")
    main(["train", *QUICK, "--out", first])
    assert (
        main(["train", "--patch-size", "8", "--init", first, "--steps", "0", "--out", second]) == 0
    )
    features = [load_session(path).snapshots[0].components for path in (first, second)]
    np.testing.assert_allclose(*features, atol=1e-6)
    assert main(["train", "--init", first]) == 2
    assert "8×8×1, but the samples are 14×14×1" in capsys.readouterr().err


@pytest.fixture
def two_runs(small_patches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [Run(method, small_patches, {"n_components": 12}) for method in ("sc", "bip")]
    save_session([run.train(20) for run in runs], "two.npz")
    return runs


def test_resuming_is_the_same_as_never_stopping(two_runs):
    words = ["train", "--resume", "two.npz", "--run", "bip", "--alpha", "0.2", "--steps", "15"]
    assert main([*words, "--out", "two.npz"]) == 0
    two_runs[1].edit({"overlap": 0.2})
    expected = two_runs[0].snapshot(), two_runs[1].train(15)
    for saved, run in zip(load_session("two.npz").snapshots, expected, strict=True):
        np.testing.assert_array_equal(saved.components, run.components)
        assert saved.recipe.edits == run.recipe.edits


def test_every_command_takes_a_run_by_its_name(two_runs):
    assert main(["train", *QUICK, "--init", "two.npz", "--run", "BIP", "--out", "new.npz"]) == 0
    first = load_session("new.npz").snapshots[0].recipe.initial_components
    np.testing.assert_array_equal(first, two_runs[1].learner.components_)
    assert main(["export", "two.npz", "grid.png", "--run", "BIP", "--scale", "1"]) == 0
    for word in ("BIP", "2", "1"):
        flags = ["--features", "two.npz", "--run", word]
        assert main(["reconstruct", "grid.png", f"{word}.png", *flags]) == 0
    by_name, by_number, other = (Path(f"{word}.png").read_bytes() for word in ("BIP", "2", "1"))
    assert by_name == by_number != other


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["two.npz"], "--resume"),
        (["--init", "two.npz"], "1 (Sparse coding), 2 (BIP)"),
        (["--resume", "two.npz"], "1 (Sparse coding), 2 (BIP)"),
        (["--resume", "two.npz", "--run", "2", "--seed", "1"], "--init"),
        (["--resume", "two.npz", "--run", "2", "bars"], "not the data"),
        (["--run", "2"], "needs a saved session"),
    ],
)
def test_a_session_in_the_wrong_place_is_explained(two_runs, words, cause, capsys):
    assert main(["train", *words]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", [[".", "--out", "mine.npz"], ["--init", "mine.npz", "--out", "./mine.npz"]]
)
def test_no_input_is_replaced_by_the_run(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("mine.npz", images=np.eye(64))
    before = Path("mine.npz").read_bytes()
    assert main(["train", *QUICK, *words]) == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert Path("mine.npz").read_bytes() == before


def test_a_diverging_run_keeps_its_last_good_state(small_patches, tmp_path, monkeypatch, capsys):
    out = tmp_path / "run.npz"
    wild = ["--method", "rbm", "--learning-rate", "1", "--sigma", "0.01"]
    assert main(["train", *QUICK, *wild, "--out", str(out)]) == 2
    assert "diverged at step 1" in capsys.readouterr().err
    assert not out.exists()

    def fragile(learner, data, step=BIP.learn_step):
        step(learner, data)
        learner.components_ *= np.nan if learner.n_steps_ == 15 else 1

    monkeypatch.setattr(BIP, "learn_step", fragile)
    assert main(["train", *QUICK, "--out", str(out), "--json"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, "last good state, of step 10" in printed.err) == ("", True)
    (saved,) = load_session(out).snapshots
    expected = Run("bip", small_patches, {"n_components": 12}).train(10)
    assert saved.status == "failed"
    np.testing.assert_array_equal(saved.components, expected.components)


def test_a_patch_size_for_whole_pictures_is_named(capsys):
    assert main(["train", "digits", "-M", "3", "--steps", "1", "--patch-size", "6"]) == 0
    assert "--patch-size has no effect" in capsys.readouterr().err


def test_output_survives_a_pipe_without_greek(monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", pipe)
    assert main(["train", *QUICK]) == 0
    assert b"test error" in pipe.buffer.getvalue()


@pytest.mark.skipif(sys.platform == "win32", reason="its pipes break in another way")
def test_a_reader_that_has_left_is_no_fault(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["train", *QUICK]) == 141
    assert capsys.readouterr().err == ""


def test_a_read_only_file_is_refused_before_training(tmp_path, monkeypatch, capsys):
    out = tmp_path / "run.npz"
    out.write_bytes(b"earlier")
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != out.name)
    assert main(["train", *QUICK, "--out", str(out)]) == 2
    assert "it is read-only" in capsys.readouterr().err
    assert out.read_bytes() == b"earlier"


def test_replay_reproduces_the_saved_features(tmp_path, capsys):
    out = str(tmp_path / "run.npz")
    main(["train", *QUICK, "--out", out])
    capsys.readouterr()
    assert main(["replay", out, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["identical"] is True
    assert main(["replay", out, "--data", "bars"]) == 2
    assert "--data" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train", "--alpha", "-1"], "0 or more"),
        (["train", "--lambda", "nan"], "Sparsity λ"),
        (["train", "-M", "many"], "whole number"),
        (["train", "-M", "1000000"], "4,096"),
        (["train", "--patch-size", "99"], "from 4 to 32"),
        (["train", "--steps", "-5"], "Steps"),
        (["train", "--method", "svm"], "svm"),
        (["train", "--frobnicate"], "--frobnicate"),
        (["train", "missing.png"], "missing.png"),
        (["train", "broken.png"], "broken.png"),
        (["train", "--out", "missing/run.npz"], "does not exist"),
        (["train", "broken.png", "--out", "broken.png"], "must end in .npz"),
        (["train", "--out", "bases.png"], "must end in .npz"),
        (["replay", "broken.png"], "broken.png"),
        (["missing.png"], "missing.png"),
    ],
)
def test_bad_input_gets_one_message(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n no picture")
    assert main(words) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert len(printed.err.splitlines()) == 1
    assert cause in printed.err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: bipviewer {command}" in capsys.readouterr().out


def test_version_loads_no_slow_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bipviewer", "--version"],
        capture_output=True,
        text=True,
    )
    assert process.stdout == f"bipviewer {__version__}\n"
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"sklearn", "numba", "scipy", "PySide6", "matplotlib"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lacks these")
class TestWhatLinuxLacks:
    @pytest.fixture(autouse=True)
    def plain_x11(self, monkeypatch):
        for variable in ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "DISPLAY"):
            monkeypatch.delenv(variable, raising=False)

    def test_a_display(self, capsys):
        assert main([]) == 2
        assert "xvfb-run" in capsys.readouterr().err

    def test_a_library(self, monkeypatch, capsys):
        monkeypatch.setenv("DISPLAY", "unused")
        monkeypatch.setattr(
            "bipviewer.gui.shell.platform_check._loads", lambda name: "cursor" not in name
        )
        assert main([]) == 2
        assert capsys.readouterr().err.endswith("sudo apt install libxcb-cursor0\n")


def train_json(capsys, *words):
    assert main(["train", *words, "--json"]) == 0
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


def test_poor_health_is_on_standard_error_and_in_the_json(capsys):
    figures, said = train_json(capsys, *QUICK, "--lambda", "50")
    assert figures["health_kinds"] == "no-active-codes"
    assert "λ = 50 is high for this data: try λ = 2" in figures["health"]
    assert said == f"bipviewer: BIP: {figures['health']}\n"
    assert figures["unused_features"] == 12


def test_unused_features_are_counted_on_the_test_samples(tmp_path, capsys):
    figures, said = train_json(capsys, "digits", "--steps", "60", "--out", str(tmp_path / "r.npz"))
    learner = load_session(tmp_path / "r.npz").snapshots[0].learner()
    unused = np.sum(~learner.transform(load_dataset("digits").test).any(axis=0))
    assert figures["unused_features"] == pytest.approx(unused, abs=2)
    assert unused > 50
    assert (figures["data"], figures["split"]) == ("Digits", "test")
    assert "features are unused on 1,437 training samples" in said


def test_mistakes_are_given_for_each_split_by_name(tmp_path, capsys):
    words = ["digits", "--method", "kl", "-M", "12", "--fine-tune", "--tuning-steps", "30"]
    figures, _ = train_json(capsys, *words, "--out", str(tmp_path / "tuned.npz"))
    (run,), digits = load_session(tmp_path / "tuned.npz").snapshots, load_dataset("digits")
    learner = run.learner()
    for split in ("validation", "test"):
        scores = learner.transform(getattr(digits, split)) @ learner.head_[:-1] + learner.head_[-1]
        wrong = np.mean(scores.argmax(axis=1) != getattr(digits, f"{split}_labels"))
        assert figures[f"{split}_misclassified"] == pytest.approx(wrong, abs=0.006)  # one digit
    assert run.figures() == figures
    main(["train", *words])
    shares = figures["validation_misclassified"], figures["test_misclassified"]
    assert "{:.1%} of validation samples, {:.1%} of test".format(*shares) in capsys.readouterr().out
