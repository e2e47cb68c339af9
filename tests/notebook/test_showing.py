import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import decomposition
from sklearn.pipeline import make_pipeline

from bipviewer import BIP, LEARNERS, InputError, Patches, Run, load_session, save_session, show
from bipviewer.cli.main import main
from bipviewer.export import grid_picture


@pytest.fixture(autouse=True)
def figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def fitted(small_patches):
    return BIP(n_components=6, data_scale=1, max_steps=5, random_state=0).fit(small_patches.train)


def test_importing_loads_nothing_heavy():
    script = "import sys, bipviewer; print({'numpy', 'PySide6'} & set(sys.modules), end='')"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()"


def test_every_form_gives_the_same_grid(fitted, small_patches):
    run, rows = Run("bip", small_patches, {"n_components": 6}), fitted.components_
    figure = show([fitted, run.train(5), run, rows, rows.reshape(6, 8, 8)], columns=3)
    for axes in figure.axes[:5]:
        np.testing.assert_array_equal(
            axes.images[0].get_array(), grid_picture(rows, (8, 8, 1), scale=12, columns=3)
        )
    assert "with 6 codes" in figure.axes[1].get_xlabel()
    assert show(decomposition.PCA(4).fit(small_patches.train[:, :50])).axes[0].get_title() == "PCA"
    with pytest.raises(InputError, match="Fit it first"):
        show(BIP())


def test_a_run_displays_briefly_and_its_name_stays_text(small_patches):
    run = Run("bip", small_patches, {"n_components": 6}, name="<script>")
    assert len(repr(run.train(3))) < 150
    page = run._repr_html_()
    assert "<img" in page
    assert "&lt;script&gt;" in page


def test_progress_shows_only_when_asked(small_patches, capsys):
    for wanted in (False, True):
        BIP(n_components=4, max_steps=2, verbose=wanted).fit(small_patches.train)
        assert ("%|" in capsys.readouterr().err) == wanted
        Run("bip", small_patches, {"n_components": 4}).train(2, progress=wanted)
        assert ("%|" in capsys.readouterr().err) == wanted


def test_an_estimator_is_saved_exported_and_trained_on(
    fitted, small_patches, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_session(fitted, "alone.npz")
    save_session(fitted, "run.npz", dataset=small_patches)
    for words in ("g.png", "s.png --sheet", "t.csv", "a.mat"):
        assert main(["export", "alone.npz", *words.split()]) == 0
    assert main(["train", "--resume", "run.npz", "--steps", "1", "--out", "run.npz"]) == 0
    resumed = load_session("run.npz").snapshots[0].components
    np.testing.assert_array_equal(resumed, fitted.partial_fit(small_patches.train).components_)


def test_a_saved_pipeline_encodes_pictures(tmp_path):
    picture = np.random.default_rng(0).random((60, 60))
    steps = Patches(patch_size=6, stride=2), BIP(n_components=6, max_steps=5, random_state=0)
    model = make_pipeline(*steps).fit([picture])
    save_session(model, tmp_path / "model.npz")
    codes = load_session(tmp_path / "model.npz").snapshots[0].encode_picture(picture, 2)
    np.testing.assert_allclose(codes.reshape(-1, 6), model.transform([picture]), atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", LEARNERS)
def test_an_estimator_fitted_on_float64_reopens_with_its_present_knobs(method, tmp_path):
    rows = np.random.default_rng(0).exponential(size=(200, 16))
    model = LEARNERS[method](n_components=4, max_steps=3, random_state=0).fit(rows)
    if hasattr(model, "sparsity"):
        model.set_params(sparsity=0.3)
    save_session(model, tmp_path / "model.npz")
    reopened = load_session(tmp_path / "model.npz").snapshots[0].learner()
    np.testing.assert_array_equal(reopened.transform(rows), model.transform(rows))


def test_a_step_that_a_run_cannot_keep_is_refused(fitted, tmp_path):
    with pytest.raises(InputError, match="cannot keep the pipeline's PCA"):
        save_session(make_pipeline(decomposition.PCA(), fitted), tmp_path / "model.npz")
