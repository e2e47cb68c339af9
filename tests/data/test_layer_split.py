"""Every pixel of a picture has a value of its own, so samples tell where they were cut."""

import numpy as np
import pytest

from bipviewer import Run, load_dataset
from bipviewer.data.layer_loading import SEEN_BELOW
from bipviewer.data.sampling.sampler import Sampler

SMALL = {"layer_window": 2, "layer_pool": 1, "layer_stride": 1}


@pytest.fixture
def pixels_cut(monkeypatch):
    """Return what gives the pixels of the training, validation and test samples last cut."""
    cut, sample = [], Sampler.sample

    def spy(sampler, progress):
        parts = sample(sampler, progress)
        cut[:] = [np.unique(part.pictures[:, None] + 1j * part.plain) for part in parts]
        return parts

    monkeypatch.setattr(Sampler, "sample", spy)
    return lambda: [set(pixels.tolist()) for pixels in cut]


def numbered(shapes, **settings):
    rng = np.random.default_rng(0)
    pictures = [rng.permutation(h * w).reshape(h, w) / (h * w) for h, w in shapes]
    usual = {"samples": "patches", "whitening": "none", "patch_size": 6, "n_patches": 600}
    return load_dataset(pictures, **usual | settings)


def lower_run(data, method="sc"):
    return Run(method, data, {"n_components": 4, "sparsity": 0.1}).snapshot(measured=False)


@pytest.mark.parametrize(
    "shapes",
    [
        [(200, 300)],
        [(150, 200), (220, 140), (14, 14)],
        [(24, 24)] * 200,
        [(24, 24), (8, 8)] * 100,  # half of which are too small for a crop
    ],
    ids=["one picture", "few", "many", "many of two sizes"],
)
def test_a_layer_is_tested_on_pixels_that_nothing_has_learned_from(shapes, pixels_cut):
    data = numbered(shapes)
    seen, _, _ = pixels_cut()
    samples = lower_run(data).layer_data(data, layer_pool=1)
    train, validation, test = pixels_cut()
    assert SEEN_BELOW not in samples.skipped
    assert min(len(validation), len(test)) > 1000
    assert not (validation | test) & (seen | train)
    assert not validation & test


def test_a_third_layer_avoids_both_runs_below_it(pixels_cut):
    data = numbered([(200, 300)], n_patches=300)
    lowest, _, _ = pixels_cut()
    samples = lower_run(data).layer_data(data, **SMALL)
    middle, _, _ = pixels_cut()
    top = lower_run(samples).layer_data(data, **SMALL)
    _, validation, test = pixels_cut()
    assert SEEN_BELOW not in top.skipped
    assert not (validation | test) & (lowest | middle)


@pytest.mark.parametrize(("method", "fresh"), [("sc", True), ("conv", False)])
def test_a_run_that_learns_beyond_its_patches_is_avoided_everywhere(method, fresh, pixels_cut):
    numbered([(60, 200)], patch_size=8, n_patches=3000)
    everywhere, _, _ = pixels_cut()
    data = numbered([(60, 200)], patch_size=8, n_patches=100, fresh_patches=fresh)
    samples = lower_run(data, method).layer_data(data, **SMALL)
    _, validation, test = pixels_cut()
    assert SEEN_BELOW not in samples.skipped
    assert not (validation | test) & everywhere


def test_a_layer_without_room_for_unseen_crops_says_so(pixels_cut):
    data = numbered([(60, 150)], n_patches=1000)
    seen, _, _ = pixels_cut()
    samples = lower_run(data).layer_data(data)
    train, _, test = pixels_cut()
    assert SEEN_BELOW in samples.skipped
    assert test & seen
    assert not test & train
