import math

import numpy as np
import pytest
from constriction import stream
from sklearn.linear_model import orthogonal_mp

import bipviewer as bv
from bipviewer.core.arrays import unit_rows
from bipviewer.core.common_measure import quantized, relative_error, with_usual_signs
from bipviewer.core.progress import Cancelled
from bipviewer.core.rate_distortion import (
    CodeModel,
    NoSharedErrors,
    RateCurve,
    RatePoint,
    bd_rate,
    break_even,
    lower_hull,
    magnitude_symbols,
    matched_cost,
    rate_curve,
)


@pytest.fixture(scope="module")
def data(small_patches):
    parts = small_patches.train[:600], small_patches.validation, small_patches.test[:300]
    return bv.Dataset.from_arrays(*parts, (8, 8))


@pytest.fixture(scope="module")
def features(small_patches):
    return bv.Run("bip", small_patches, {"n_components": 80}).train(30).components


@pytest.fixture(scope="module")
def curve(features, data):
    return rate_curve(quantized(features), data.train, data.test)


def sent_dictionary(features):
    """Write the rounded features with a range coder. Return the bytes, and what is read back."""
    levels = with_usual_signs(quantized(features))
    values, symbols, counts = np.unique(levels.ravel(), return_inverse=True, return_counts=True)
    table, encoder = (
        stream.model.Categorical(counts / counts.sum(), perfect=False),
        stream.queue.RangeEncoder(),
    )
    encoder.encode(symbols.astype(np.int32), table)
    message = encoder.get_compressed()
    read = values[stream.queue.RangeDecoder(message).decode(table, levels.size)]
    return message.nbytes, unit_rows(read.reshape(levels.shape).astype(float))


def sent_codes(codes, model):
    """Write whole-numbered codes with a range coder. Return the bits, and what is read back."""
    flag, uniform = stream.model.Bernoulli(perfect=False), stream.model.Uniform()
    table = stream.model.Categorical(model.symbol_rates, perfect=False)
    rates, active = np.tile(model.active_rates, len(codes)), codes[codes != 0].astype(np.int32)
    symbols, plain_bits = magnitude_symbols(active)
    sign_and_rest = 2 * (np.abs(active) % 2**plain_bits) + (active < 0)
    encoder = stream.queue.RangeEncoder()
    encoder.encode((codes != 0).ravel().astype(np.int32), flag, rates)
    encoder.encode(symbols.astype(np.int32), table)
    encoder.encode(sign_and_rest.astype(np.int32), uniform, (2 << plain_bits).astype(np.int32))
    message = encoder.get_compressed()

    decoder, read = stream.queue.RangeDecoder(message), np.zeros(codes.size)
    places = np.flatnonzero(decoder.decode(flag, rates))
    symbols = decoder.decode(table, len(places))
    plain_bits = np.maximum(symbols // 8 - 1, 0)
    rest, is_negative = np.divmod(decoder.decode(uniform, 2 << plain_bits), 2)
    read[places] = (((symbols - 8 * plain_bits) << plain_bits) + rest) * (1 - 2 * is_negative)
    return 8 * message.nbytes, read.reshape(codes.shape)


def sent(features, data, step, n_nonzero_coefs=None, tol=None):
    """Return the dictionary's bytes, the bits a sample, and the error of what is read back."""

    def codes_of(X):
        X = X.astype(float)
        codes = orthogonal_mp(atoms.T, X.T, n_nonzero_coefs=n_nonzero_coefs, tol=tol).T
        codes[np.square(X).sum(axis=1) <= (tol or 0)] = 0  # scikit-learn always takes one
        return np.rint(codes / step)

    size, atoms = sent_dictionary(features)
    bits, codes = sent_codes(codes_of(data.test), CodeModel.fit(codes_of(data.train)))
    return size, bits / len(codes), relative_error(data.test, step * codes @ atoms)


def test_a_row_of_compare_is_a_message_that_can_be_decoded(features, data):
    row = bv.compare({"BIP": features}, data).loc["BIP"]
    step = matched_cost(quantized(features), data.train, data.test).step
    size, bits, error = sent(features, data, step, n_nonzero_coefs=int(row.matched_codes))
    assert size == pytest.approx(row.coded_bytes, rel=0.01)
    assert bits == pytest.approx(row.code_bits, rel=0.01)
    assert 1.005 < error / row.matched_error < 1.021


def test_a_point_of_the_curve_is_a_message_that_can_be_decoded(features, data, curve):
    point = curve.points[len(curve.points) // 2]
    size, bits, error = sent(features, data, point.step, tol=point.tolerance)
    assert (8 * size, bits, error) == pytest.approx(
        (curve.dictionary_bits, point.bits, point.error), rel=0.01
    )


def test_codes_that_training_never_saw_can_be_sent():
    rng = np.random.default_rng(0)
    train = rng.integers(-40, 41, (200, 6)) * [1, 1, 1, 1, 1, 0]
    test, model = rng.integers(-60, 61, (200, 6)), CodeModel.fit(train)
    test[0, 0] = -100_001
    bits, read = sent_codes(test, model)
    np.testing.assert_array_equal(read, test)
    assert bits == pytest.approx(200 * model.bits(test), rel=0.01)


@pytest.mark.parametrize(("unit", "offset"), [(1e-25, 0), (1e25, 0), (3, 500)])
def test_units_and_offsets_change_nothing(features, data, curve, unit, offset):
    train, test = (np.float32(unit) * rows + offset for rows in (data.train, data.test))
    other = rate_curve(quantized(features), train, test, offset)
    np.testing.assert_allclose(np.array(other.points)[:, :2], np.array(curve.points)[:, :2], 2e-3)


def test_test_samples_choose_nothing(features, data, curve):
    noise = np.random.default_rng(0).standard_normal((50, 64), np.float32)
    other = rate_curve(quantized(features), data.train, noise)
    assert {point[2:] for point in other.points} == {point[2:] for point in curve.points}
    assert bd_rate(other, curve) > 0.5


def test_rounding_adds_little_even_where_test_samples_are_easier(features, data):
    atoms = unit_rows(quantized(features))
    easy = 5 * atoms + 0.1 * np.random.default_rng(0).standard_normal(atoms.shape, np.float32)
    codes = orthogonal_mp(atoms.T.astype(float), easy.T.astype(float), n_nonzero_coefs=6).T
    cost = matched_cost(quantized(features), data.train, easy)
    assert cost.error < 1.021 * relative_error(easy, codes @ atoms)


def test_progress_rises_and_can_stop_the_work(features, data):
    seen = []

    def progress(fraction, activity):
        seen.append(fraction)
        if fraction > 0.8:
            raise Cancelled

    with pytest.raises(Cancelled):
        rate_curve(quantized(features), data.train, data.test, 0, progress)
    assert seen == sorted(seen)
    assert np.diff(seen).max() < 0.4


def test_the_hull_has_no_point_that_a_mixture_beats():
    pairs = [(10, 0.5), (10, 0.6), (20, 0.4), (30, 0.2), (35, 0.3), (60, 0.1), (90, 0.099)]
    hull = lower_hull([RatePoint(*pair, 0, 1) for pair in pairs])
    assert [point[:2] for point in hull] == [(10, 0.5), (30, 0.2), (60, 0.1)]


def power_law(kbit, power, errors):
    return RateCurve(1000 * kbit, tuple(RatePoint(error**-power, error, 0, 1) for error in errors))


def test_bd_rate_and_break_even_of_known_curves():
    # Their ratio is 1/error, whose geometric mean from 0.1 to 0.4 is 5.
    steep, flat = power_law(1, 2, [0.8, 0.3, 0.1]), power_law(3, 1, [0.4, 0.2, 0.07, 0.05])
    assert (bd_rate(steep, flat), bd_rate(flat, steep)) == pytest.approx((4, -0.8))
    assert break_even(steep, flat, 0.2).samples == pytest.approx(2000 / (25 - 5))
    assert break_even(flat, steep, 0.2).samples == pytest.approx(100)
    assert break_even(steep, flat, 0.01).error == 0.1
    assert break_even(power_law(9, 2, [0.8, 0.1]), flat, 0.2).samples == math.inf
    for errors in [0.9, 0.5], [0.2], []:
        with pytest.raises(NoSharedErrors):
            bd_rate(power_law(1, 1, errors), flat)
