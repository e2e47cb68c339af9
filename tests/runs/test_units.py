"""A run is right in any units, and signals and vectors may lie on an offset."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bipviewer as bv
from bipviewer import Dataset, Run, export, load_dataset, load_session, save_session
from bipviewer.cli.main import main
from bipviewer.core.arrays import random_features, unit_rows
from bipviewer.runs import dataset_for, replay

STORED = Path(__file__).parents[1] / "released" / "96f5fb8"
POSITIONS = np.arange(400, 520)
PEAKS = unit_rows(np.exp(-0.5 * ((POSITIONS - np.linspace(410, 510, 8)[:, None]) / 3) ** 2))


def spectra(baseline):
    rng = np.random.default_rng(0)
    heights = rng.uniform(0.5, 1.5, (600, 8)) * (rng.random((600, 8)) < 0.25)
    return heights @ PEAKS + baseline * POSITIONS / 460 + rng.normal(0, 0.01, (600, 120))


def arrays(rows, **form):
    return Dataset.from_arrays(rows[100:], rows[:50], rows[50:100], **form)


def recovery(truth, features):
    return np.abs(truth @ unit_rows(features).T).max(axis=1).min()


@pytest.mark.parametrize("baseline", [0, 1.3, 20])
def test_the_peaks_of_a_table_are_found_on_any_baseline(baseline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = ",".join(map(str, POSITIONS))
    np.savetxt("spectra.csv", spectra(baseline), "%.5f", ",", header=header, comments="")
    assert main(["train", "spectra.csv", "-M", "10", "--steps", "150", "--out", "run.npz"]) == 0
    (run,) = load_session("run.npz").snapshots
    assert recovery(PEAKS, run.components) > 0.98
    assert run.knobs["sparsity"] == 2

    export.save(run, "out.npz", kind="codes", dataset=dataset_for(run))
    with np.load("out.npz") as out:
        errors = out["test_samples"] - out["test_codes"] @ out["components"] - out["offset"]
        assert np.mean(errors**2) < 0.1 * out["test_samples"].var(axis=0).mean()
        # The optimality condition of the lasso gives the λ in force.
        in_force = json.loads(out["knobs"].item())["sparsity"] * out["scale"]
        assert 2 * np.abs(errors @ out["components"].T).max() == pytest.approx(in_force, rel=0.01)

    sweep = bv.Sweep(
        methods=["bip"], knobs={"n_components": [10]}, sources="spectra.csv", steps=150
    )
    assert_array_equal(sweep.open(sweep.cells()[0]).snapshot().components, run.components)


def test_vectors_with_a_common_mean_are_recovered():
    rng = np.random.default_rng(99)
    truth = random_features(16, 40, rng)
    codes = rng.laplace(size=(2000, 16)) * (rng.random((2000, 16)) < 0.15)
    mean = 3 * rng.standard_normal(40)
    run = Run("sc", arrays(codes @ truth + mean), {"n_components": 20})
    assert recovery(truth, run.train(150, warn=False).components) > 0.98
    assert_allclose(run.learner.decode(np.zeros((1, 20)))[0], mean, atol=0.05)


def test_the_offset_leaves_a_poor_start():
    run = Run("sc", arrays(spectra(20)), initial_components=PEAKS)
    zigzag = np.cos(POSITIONS * np.pi)  # which no peak describes
    run.learner.offset_ += 0.02 * zigzag
    run.train(400)
    assert abs(np.mean((run.learner.offset_ - 20 * POSITIONS / 460) * zigzag)) < 0.002


@pytest.mark.parametrize("knobs", [{}, {"overlap": 0.1}], ids=str)
def test_arrays_give_the_same_run_in_any_units(knobs, small_patches):
    runs = [
        Run("bip", arrays(s * small_patches.train, shape=(8, 8)), {"n_components": 12} | knobs)
        for s in (1, 2.0**-8, 2.0**10)
    ]
    for run in runs:
        run.train(15, warn=False)
        run.edit({"sparsity": 1.0, "overlap": 0.3})
        assert_allclose(run.train(15).components, runs[0].snapshot().components, atol=1e-4)


def test_a_lambda_that_is_given_on_arrays_states_the_units(small_patches):
    data = arrays(64 * small_patches.train, shape=(8, 8))
    knobs = {"n_components": 12, "sparsity": 128.0, "overlap": 400.0}
    run = Run("bip", data, knobs)
    estimator = bv.BIP(**knobs, max_steps=30, random_state=0).fit(data.train)
    saved = run.train(30)
    assert_array_equal(saved.components, estimator.components_)
    assert knobs.items() <= saved.knobs.items()
    *_, again = replay(saved, data)
    assert_array_equal(again.snapshot().components, saved.components)
    assert Run("bip", data, {"sparsity": 128.0}).learner.overlap == pytest.approx(41, rel=0.1)


@pytest.mark.parametrize("knobs", [{}, {"overlap": 0.1}, {"sparsity": 90.0}, {"fit_offset": True}])
def test_a_saved_estimator_keeps_its_weights_and_trains_on(knobs, tmp_path):
    data = arrays(1000 * spectra(0))
    model = bv.BIP(n_components=8, max_steps=30, random_state=0, **knobs).fit(data.train)
    save_session(model, tmp_path / "run.npz", dataset=data)
    (saved,) = load_session(tmp_path / "run.npz").snapshots
    assert_array_equal(saved.learner().transform(data.test), model.transform(data.test))
    run = Run.resume(saved, data)
    run.advance()
    assert (run.learner.n_steps_, run.learner.statistics_age_) == (31, 31)
    assert run.learner.overlap == model.overlap


def test_a_stored_run_on_signals_stays_without_an_offset():
    (saved,) = load_session(STORED / "signals.npz").snapshots
    data = dataset_for(saved, [str(STORED / "spectra.csv")])
    *_, again = replay(saved, data)
    assert np.vecdot(again.snapshot().components, saved.components).min() > 0.99
    for run in (again, Run.resume(saved, data)):
        assert (run.learner.offset_, run.learner.sparsity) == (None, saved.knobs["sparsity"])
    assert Run(saved.method, data).snapshot().knobs != saved.knobs  # so it has curves of its own


def test_pictures_have_no_offset_and_their_weights_stand():
    learner = Run("bip", load_dataset("digits")).learner
    assert (learner.offset_, learner.sparsity, learner.overlap) == (None, 2, 0.01)


@pytest.mark.parametrize(("method", "count"), [("sc", 128), ("convex", 1024)])
def test_starting_features_give_m_but_lower_no_ceiling(method, count, small_patches):
    first = random_features(128, 64, np.random.default_rng(0))
    start = Run(method, small_patches, initial_components=first).snapshot(measured=False)
    assert (len(start.components), start.knobs["n_components"]) == (128, count)
