import csv

import pytest

from bipviewer.cli.main import main

SMALL = ["sweep", "-M", "8", "--patch-size", "6", "--steps", "3", "--jobs", "0"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_a_sweep_survives_a_bad_cell_and_reuses_finished_ones(tmp_path, capsys):
    command = [*SMALL, "--methods", "bip,rbm", "--alpha", "0.01,0.1", "--patches", "300"]
    command += ["--learning-rate", "10", "--sigma", "0.01"]
    assert main(command) == 0
    rows = table(tmp_path / "sweep.csv")
    assert [row["overlap"] for row in rows] == ["0.01", "0.1", ""]
    assert float(rows[0]["relative_error"]) > 0
    assert "diverged" in rows[2]["failure"]
    assert "Gaussian RBM, seed 0 failed" in capsys.readouterr().err

    assert main([*command, "--plot", "plot.svg"]) == 0
    assert "0 trained, 2 resumed, 1 failed" in capsys.readouterr().out
    assert (tmp_path / "plot.svg").stat().st_size

    assert table(tmp_path / "plot-means.csv")[0]["repeats"] == "1"

    for out in ("sweep.csv", "other.csv"):
        assert main([*command, "--alpha", "0.1,0.2", "--out", out]) == 0
        assert table(tmp_path / out)[0] == rows[1]
    first, second = capsys.readouterr().out.splitlines()
    assert ("1 trained, 1 resumed" in first, "0 trained, 2 resumed" in second) == (True, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--alpha", "0.01", "0.1"], "with commas"),
        (["--alpha", "0.1,much"], "Overlap"),
        (["--patches", "12,500"], "12,500 is ambiguous"),
        (["--patches", "1,000", "--lambda", "1,000"], "could be 1000 or 1."),
        (["--out", "missing/sweep.csv"], "does not exist"),
        (["--plot", "plot.doc"], ".png"),
        (["--scheduler", "127.0.0.1:1"], "not both"),
        (["nowhere.png"], "nowhere.png"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(words, cause, tmp_path, capsys):
    assert main([*SMALL, *words]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
