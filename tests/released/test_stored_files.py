"""What a release stored opens whole, and can be trained further or plotted.

Each folder here is named after the commit that wrote its files. `answers.npz` has the codes that
this commit gave for them. Never write these files again.
"""

import csv
import dataclasses
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from skimage.data import lfw_subset
from sklearn.datasets import load_digits

from bipviewer import export
from bipviewer.cli.main import main
from bipviewer.core.registry import BUILT_IN
from bipviewer.data import read_dictionary
from bipviewer.runs import Run, dataset_for, load_session, save_session

STORED = Path(__file__).parent / "96f5fb8"
SESSIONS = ("methods.npz", "layer.npz", "signals.npz", "curves.npz")
METHODS = tuple(BUILT_IN)[:13]


@pytest.fixture(scope="module")
def answers():
    with np.load(STORED / "answers.npz") as archive:
        return dict(archive)


@pytest.fixture(scope="module")
def methods():
    runs = load_session(STORED / "methods.npz").snapshots
    return {run.method: run for run in runs}, dataset_for(runs[0])


def assert_near(codes, expected, name=""):
    """Solvers stop at a tolerance, and processors round apart."""
    np.testing.assert_allclose(codes, expected, atol=0.02 * np.abs(expected).max(), err_msg=name)


def assert_trains_on(saved, dataset):
    run = Run.resume(saved, dataset)
    objective = run.snapshot().measures.objective
    assert objective == pytest.approx(saved.measures.objective, rel=1e-2)
    later = run.train(3, warn=False)
    assert np.isfinite(later.components).all()
    assert later.step == saved.step + 3 or run.learner.finished_


@pytest.mark.parametrize("name", SESSIONS)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_session_opens_whole(name, saved_again, tmp_path):
    session = load_session(STORED / name)
    if saved_again:
        save_session(session, tmp_path / name)
        session = load_session(tmp_path / name)
    with np.load(STORED / name) as archive:
        arrays = dict(archive)
    manifest = json.loads(arrays["bipviewer_session"].item())
    assert len(session.curves) == len(manifest["curves"])
    for index, (run, stored) in enumerate(zip(session.snapshots, manifest["runs"], strict=True)):
        assert (run.name, run.step, run.status) == tuple(
            map(stored.get, ("name", "step", "status"))
        )
        assert stored["knobs"].items() <= run.knobs.items()
        assert [edit.step for edit in run.recipe.edits] == [e["step"] for e in stored["edits"]]
        assert [each.step for each in run.history] == [each["step"] for each in stored["history"]]
        assert run.measures.objective == stored["measures"]["objective"]
        assert run.measures.coded_bytes == stored["measures"]["coded_bytes"]
        prefix = f"run{index}/state/"
        for key in (key for key in arrays if key.startswith(prefix)):
            np.testing.assert_array_equal(run.state[key.removeprefix(prefix)], arrays[key])


@pytest.mark.parametrize("method", METHODS)
def test_a_method_gives_its_codes_and_trains_on(method, methods, answers):
    runs, dataset = methods
    rows = runs[method].own_input(dataset).test[:4]
    assert_near(runs[method].learner().transform(rows), answers[f"codes/{method}"])
    assert_trains_on(runs[method], dataset)


def test_a_layer_trains_on():
    lower, upper = load_session(STORED / "layer.npz").snapshots
    np.testing.assert_array_equal(upper.lowest.components, lower.components)
    assert_trains_on(upper, dataset_for(upper))


def test_signals_train_on():
    (run,) = load_session(STORED / "signals.npz").snapshots
    assert run.data.positions == tuple(range(400, 640, 10))
    assert_trains_on(run, dataset_for(run, [str(STORED / "spectra.csv")]))


def test_curves_are_plotted_without_training(tmp_path):
    session = load_session(STORED / "curves.npz")
    options = {"plot": "feature-bits", "trace": "overlap", "values": [0.01, 0.1], "repeats": 1}
    picture, numbers = export.save(session, tmp_path / "curves.png", **options)
    rows = csv.DictReader(numbers.read_text("utf-8-sig").splitlines())
    plotted = {(row["x"], row["y"]) for row in rows}
    assert picture.stat().st_size
    assert len(plotted) >= 4  # BIP's two points, sparse coding and the RBM


def test_a_sweeps_table_is_read_and_plotted(tmp_path):
    results = export.read_sweep(STORED / "sweep.csv")
    assert [result.cell.method for result in results] == ["sc", "bip", "bip", "rbm"] * 2
    assert results[0].figures["feature_bits"] == 6336
    target = tmp_path / "sweep.png"
    assert main(["export", str(STORED / "sweep.csv"), str(target), "--plot", "feature-bits"]) == 0
    assert target.stat().st_size


@pytest.mark.parametrize("name", ["arrays.npz", "arrays.mat"])
def test_exported_arrays_open_as_a_dictionary(name, methods):
    components, shape = read_dictionary(STORED / name)
    assert shape == (6, 6, 1)
    np.testing.assert_allclose(components, methods[0]["bip"].components, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pickled_estimators_answer_as_they_did_and_learn_on(answers):
    estimators = pickle.loads((STORED / "estimators.pickle").read_bytes())
    rows, faces = (load_digits().data[:600] / 6).astype(np.float32), lfw_subset()[:2]
    assert estimators.keys() >= set(METHODS)
    for name, estimator in estimators.items():
        use = estimator.predict if name.startswith("kl-") else estimator.transform
        given = faces if name in ("patches", "stack") else rows[:4]
        assert_near(use(given), answers[f"pickled/{name}"], name)
        assert repr(estimator).startswith(type(estimator).__name__)
    for name in METHODS:
        before = estimators[name].components_.copy()
        after = estimators[name].partial_fit(rows[300:]).components_
        assert not np.array_equal(after, before), name


def plotted(runs, path, **options):
    (numbers,) = export.save(runs, path, **options)
    return list(csv.DictReader(numbers.read_text("utf-8-sig").splitlines()))


def test_a_stored_run_is_measured_anew_where_its_data_is_there(methods, tmp_path):
    runs, dataset = methods
    *_, row = plotted(runs["pca"], tmp_path / "a.csv", plot="coded-size")
    measures = Run.resume(runs["pca"], dataset).snapshot().measures
    assert (row["y_label"], float(row["y"])) == (
        "Error with 4 codes (%)",
        100 * measures.matched_error,
    )


def test_without_its_data_it_is_only_shown_on_the_axes_that_it_was_measured_for(tmp_path):
    (old,) = load_session(shutil.copy(STORED / "signals.npz", tmp_path)).snapshots
    rows = plotted(old, tmp_path / "a.csv", plot="coded-size")
    assert {row["y_label"] for row in rows} == {"Error with own codes (% of energy)"}
    anew = Run.resume(old, dataset_for(old, [str(STORED / "spectra.csv")])).snapshot()
    for panel in ("coded-size", "feature-bits"):
        chart = export.bits_chart([dataclasses.replace(old, name="Old"), anew], panel=panel)
        assert {each.label for each in chart.series if len(each.x)} == {"BIP"}
        assert "saved without this measure: points of Old" in chart.note


def test_a_stored_table_has_one_cutoff_and_the_reports(tmp_path):
    rbm = export.read_sweep(STORED / "sweep.csv")[3].figures
    assert rbm["report_feature_bits"] > rbm["feature_bits"]
    assert rbm["report_cutoff"] == pytest.approx(rbm["cutoff"] / 10)
    assert main(["export", str(STORED / "sweep.csv"), str(tmp_path / "a.csv")]) == 0
    assert "Error with own codes (%)" in (tmp_path / "a.csv").read_text("utf-8-sig")
