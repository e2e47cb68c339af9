import numpy as np
import pytest

from bipviewer.core import InputError, analysis
from bipviewer.core.analysis import fit_gabors
from bipviewer.core.kernels.gabor import draw_gabor
from bipviewer.core.progress import Cancelled

EDGE = {
    "x": 6.3,
    "y": 7.1,
    "orientation": 30,
    "frequency": 0.2,
    "width": 1.8,
    "length": 3.0,
    "phase": 70,
    "amplitude": 2.5,
}


def planted(height, width_of_patch, *, x, y, orientation, frequency, width, length, **wave):
    """The textbook function, by complex rotation in a plane whose y points up."""
    rows, columns = np.indices((height, width_of_patch))
    turned = ((columns - x) + 1j * (y - rows)) * np.exp(-1j * np.radians(orientation))
    along, across = turned.real, -turned.imag
    envelope = np.exp(-0.5 * ((across / width) ** 2 + (along / length) ** 2))
    carrier = np.cos(2 * np.pi * frequency * across + np.radians(wave["phase"]))
    return wave["amplitude"] * envelope * carrier


def random_truths(count, height, width, rng):
    ranges = {
        "x": (3, width - 4),
        "y": (3, height - 4),
        "orientation": (3, 177),
        "frequency": (0.12, 0.35),
        "width": (1.3, 2.5),
        "length": (1.5, 3.5),
        "phase": (-160, 160),
        "amplitude": (0.1, 10),
    }
    return [{name: rng.uniform(*span) for name, span in ranges.items()} for _ in range(count)]


@pytest.mark.parametrize(("height", "width"), [(14, 14), (10, 21), (32, 32)])
def test_planted_parameters_are_recovered(height, width):
    truths = random_truths(50, height, width, np.random.default_rng(0))
    features = np.array([planted(height, width, **truth).ravel() for truth in truths])
    fits = fit_gabors(features, (height, width, 1))
    for truth, feature, fit in zip(truths, features, fits, strict=True):
        assert {name: getattr(fit, name) for name in truth} == pytest.approx(truth, abs=0.01)
        assert fit.nx == pytest.approx(truth["width"] * truth["frequency"], abs=1e-3)
        assert fit.ny == pytest.approx(truth["length"] * truth["frequency"], abs=1e-3)
        assert fit.quality == pytest.approx(1, abs=1e-4)
        np.testing.assert_allclose(fit.draw((height, width, 1)), feature, atol=1e-3)


def test_planted_parameters_are_recovered_under_noise():
    rng = np.random.default_rng(1)
    truths = random_truths(100, 14, 14, rng)
    clean = np.array([planted(14, 14, **truth).ravel() for truth in truths])
    noisy = clean + rng.normal(size=clean.shape) * clean.std(axis=1, keepdims=True) / 3
    fits = fit_gabors(noisy, (14, 14, 1))
    for name, allowed in {"x": 0.4, "y": 0.4, "orientation": 5, "frequency": 0.02}.items():
        misses = [abs(getattr(f, name) - t[name]) for f, t in zip(fits, truths, strict=True)]
        assert np.percentile(misses, 95) < allowed, name
    # The noise has a ninth of the signal's energy.
    assert np.median([fit.quality for fit in fits]) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("orientation", [0, 90])
def test_stripes_along_the_pixel_grid_keep_their_sign(orientation):
    feature = planted(14, 14, **EDGE | {"orientation": orientation}).ravel()
    (fit,) = fit_gabors(feature[None], (14, 14, 1))
    assert (fit.orientation, fit.phase) == pytest.approx((orientation, 70), abs=0.01)


def test_a_colour_feature_with_no_brightness_is_fitted():
    colour = np.array([2, -1, -1]) / np.sqrt(6)
    feature = (planted(14, 14, **EDGE)[..., None] * colour).ravel()
    (fit,) = fit_gabors(feature[None], (14, 14, 3))
    assert (fit.orientation, fit.quality) == pytest.approx((30, 1), abs=0.01)
    np.testing.assert_allclose(fit.draw((14, 14, 3)), feature, atol=1e-3)


@pytest.mark.parametrize("shape", [(14, 14, 1), (9, 12, 3)])
def test_quality_is_the_energy_explained_and_noise_has_little(shape):
    features = np.random.default_rng(2).normal(size=(10, np.prod(shape)))
    for feature, fit in zip(features, fit_gabors(features, shape), strict=True):
        left = np.sum((feature - fit.draw(shape)) ** 2) / np.sum(feature**2)
        assert fit.quality == pytest.approx(1 - left, abs=1e-4)
        assert not fit.is_good


@pytest.mark.parametrize("shape", [(8, 8, 1), (1, 2, 1), (1, 1, 1), (5, 1, 3)])
def test_zeros_dots_and_flat_features_give_finite_fits(shape):
    size = np.prod(shape)
    features = np.array([np.zeros(size), np.eye(size)[size // 2], np.ones(size)])
    zeros, dot, flat = fit_gabors(features, shape)
    assert all(np.isfinite(fit.draw(shape)).all() for fit in (zeros, dot, flat))
    assert zeros.quality == 0
    assert dot.quality > 0.99
    assert not dot.is_good


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({}, ""),
        ({"length": 6.5}, ""),
        ({"length": 7.5}, "larger than the patch"),
        ({"length": 1000}, "larger than the patch"),
        ({"width": 7.5}, "larger than the patch"),
        ({"x": -1.5}, "at a bound of the fitter"),
        ({"y": 14.5}, "at a bound of the fitter"),
        ({"frequency": 0, "phase": 0}, "at a bound of the fitter"),
    ],
)
def test_a_close_fit_is_not_good_if_the_patch_cannot_tell_its_parameters(change, flaw):
    (fit,) = fit_gabors(planted(14, 14, **EDGE | change).reshape(1, -1), (14, 14, 1))
    assert fit.quality > 0.95
    assert (fit.flaw, fit.is_good) == (flaw, not flaw)


def test_an_envelope_is_compared_with_the_side_that_it_lies_along():
    long = EDGE | {"x": 14, "y": 5, "length": 8}
    features = np.array([planted(10, 30, **long | {"orientation": o}).ravel() for o in (0, 90)])
    assert [fit.flaw for fit in fit_gabors(features, (10, 30, 1))] == ["", "larger than the patch"]


def test_slopes_agree_with_finite_differences():
    def drawn(parameters):
        values, slopes = np.empty((7, 9)), np.empty((8, 63))
        draw_gabor(parameters, values, slopes)
        return values.ravel(), slopes

    parameters = np.array([4.2, 2.9, 0.7, 0.21, 1.9, 2.6, 0.8, -0.5])
    differences = [(drawn(parameters + h)[0] - drawn(parameters - h)[0]) for h in 1e-6 * np.eye(8)]
    np.testing.assert_allclose(drawn(parameters)[1], np.divide(differences, 2e-6), atol=1e-6)


@pytest.mark.parametrize(
    ("features", "shape", "cause"),
    [
        (np.ones((2, 6)), None, "words"),
        (np.ones((2, 6)), (2, 2, 1), "not rows of"),
        (np.full((2, 4), np.nan), (2, 2, 1), "NaN"),
    ],
)
def test_what_is_no_picture_is_refused(features, shape, cause):
    with pytest.raises(InputError, match=cause):
        fit_gabors(features, shape)


def test_fitting_can_be_cancelled():
    def cancel(fraction, activity):
        raise Cancelled

    with pytest.raises(Cancelled):
        fit_gabors(np.eye(16), (4, 4, 1), cancel)


def test_bandwidths_are_those_of_the_spectrum():
    gabor = analysis.Gabor(
        x=64, y=64, orientation=90, frequency=0.1, width=6, length=14, phase=-150
    )
    spectrum = np.abs(np.fft.fft2(gabor.draw((128, 128, 1)).reshape(128, 128), (2000, 2000)))
    passed = np.flatnonzero(spectrum[0, :1000] >= spectrum.max() / 2)
    assert gabor.frequency_bandwidth == pytest.approx(np.log2(passed[-1] / passed[0]), rel=0.02)
    reach = np.flatnonzero(spectrum[:1000, 200] >= spectrum.max() / 2)[-1] + 0.5
    assert gabor.orientation_bandwidth == pytest.approx(2 * np.degrees(reach / 200), rel=0.03)
    assert gabor.symmetry == 30
    assert (
        analysis.Gabor(
            x=0, y=0, orientation=0, frequency=0.1, width=1, length=1
        ).frequency_bandwidth
        > 1e9
    )
