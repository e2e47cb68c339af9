import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

from bipviewer.core.arrays import random_features
from bipviewer.core.solvers import convolution
from bipviewer.core.solvers.convolution import Codes, exact_effort, solve, solve_in_bands


def problem(picture_shape, filter_shape, dtype=np.float64):
    rng = np.random.default_rng(0)
    filters = random_features(filter_shape[0], np.prod(filter_shape[1:]), rng)
    return rng.laplace(size=picture_shape).astype(dtype), filters.reshape(filter_shape)


def explicit(picture_shape, filters):
    """A row for each code: the picture that holds its filter alone."""
    (count, height, width, _), rows = filters.shape, []
    for y, x, j in np.ndindex(picture_shape[0] - height + 1, picture_shape[1] - width + 1, count):
        rows.append(np.zeros(picture_shape))
        rows[-1][y : y + height, x : x + width] = filters[j]
    return np.reshape(rows, (len(rows), -1))


SHAPES = [((9, 12, 1), (3, 4, 4, 1)), ((7, 8, 3), (9, 3, 3, 3)), ((1, 60, 1), (2, 1, 19, 1))]


@pytest.mark.parametrize(("picture_shape", "filter_shape"), SHAPES, ids=["grey", "rgb", "signal"])
@pytest.mark.parametrize("share_known", [1, 0.6])
def test_codes_are_the_lassos_on_the_explicit_matrix(picture_shape, filter_shape, share_known):
    picture, filters = problem(picture_shape, filter_shape)
    known = np.random.default_rng(1).random(picture_shape[:2]) < share_known
    matrix, seen = explicit(picture_shape, filters), np.repeat(known, picture_shape[2])
    lasso = Lasso(0.75 / seen.sum(), fit_intercept=False, tol=1e-14, max_iter=100_000)
    expected = lasso.fit(matrix[:, seen].T, picture.ravel()[seen]).coef_

    codes, residuals = solve(picture[None], filters, 1.5, exact_effort(picture), known)
    assert_allclose(codes.dense().ravel(), expected, atol=1e-5)
    assert_allclose(codes.pictures(filters).ravel(), expected @ matrix, atol=1e-5)
    assert_allclose(residuals.ravel(), seen * (picture.ravel() - expected @ matrix), atol=1e-5)


def pulls(picture, filters, codes):
    residual = picture - Codes.of(codes[None]).pictures(filters)[0]
    windows = np.lib.stride_tricks.sliding_window_view(residual, filters.shape[1:])[:, :, 0]
    return 2 * np.einsum("yxhwc,jhwc->yxj", windows, filters)


@pytest.mark.parametrize(("dtype", "slack"), [(np.float64, 1e-6), (np.float32, 2e-3)])
def test_codes_meet_their_optimality_conditions(dtype, slack):
    picture, filters = problem((50, 70, 1), (10, 7, 7, 1), dtype)
    (codes,) = solve(picture[None], filters, 5.0, exact_effort(picture))[0].dense()
    found = pulls(picture, filters, codes)
    assert np.count_nonzero(codes) > 200
    assert np.abs(found).max() <= 5 + slack
    assert_allclose(found[codes != 0], 5 * np.sign(codes[codes != 0]), atol=slack)


def test_bands_give_the_codes_of_the_whole_picture(monkeypatch):
    picture, filters = problem((200, 20, 1), (4, 5, 5, 1))
    (whole,) = solve(picture[None], filters, 5.0, exact_effort(picture))[0].dense()
    monkeypatch.setattr(convolution, "_BAND_PLACES", 1)
    bands = [
        band.dense()[0] for _, band in solve_in_bands(picture, filters, 5, exact_effort(whole))
    ]
    assert len(bands) > 2
    assert_allclose(np.vstack(bands), whole, atol=1e-4)


def test_the_gradient_on_the_filters_is_that_of_finite_differences():
    picture, filters = problem((1, 12, 12, 3), (3, 4, 4, 3))
    codes, residuals = solve(picture, filters, 2.0, exact_effort(picture))
    direction = np.random.default_rng(2).normal(size=filters.shape)
    above, below = (
        np.sum((picture - codes.pictures(filters + step * direction)) ** 2)
        for step in (1e-4, -1e-4)
    )
    slope = -2 * codes.correlate(residuals, filters, codes.values).ravel() @ direction.ravel()
    assert slope == pytest.approx((above - below) / 2e-4, rel=1e-6)
