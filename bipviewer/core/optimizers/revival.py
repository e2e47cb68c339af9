"""A second chance for idle features: new ones are tried aside, and enter only if they pay.

A feature that no sample uses gets no pull from the data, so it cannot come back by itself. Under
a prior on the features, a whole dictionary can shrink to such dots before it has learned anything.
"""

from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.optimizers.lesson import Lesson
from bipviewer.core.priors.features import Prices
from bipviewer.core.priors.overlap import overlap_prices
from bipviewer.core.solvers.features import reconstruct
from bipviewer.core.training import Batch

# A feature is idle below this share of the mean usage, or of its part in the remaining error.
_IDLE_USAGE = 0.02
_IDLE_ENERGY = 0.01
# Many newcomers at once would share the samples out so thinly that none of them paid.
_FEWEST_TRIED, _MOST_TRIED = 4, 32
_TRAINING_BATCHES = 2
# A feature that is in place stays there well below break-even. Asking more of a newcomer would
# leave a cold start with far fewer features than the same knobs reached by an edit.
_PRICE_TO_PAY = 0.5


class Newcomers(NamedTuple):
    """Features that earned a place, and what a batch that they had not seen says of them."""

    places: Array
    features: Array
    usage: Array
    code_energies: Array  # their entries on the diagonal of CᵀC/n
    cross_moments: Array  # their rows of CᵀX/n, where X lacks what the other features describe


def idle_features(usage: Array, code_energies: Array, error: float, shrunk: Array) -> Array:
    """Return the features that hardly help with a mean squared `error`, the weakest first.

    Those that a prior has `shrunk` to dots count too: even one in use cannot grow back.
    """
    weak = code_energies < _IDLE_ENERGY * error / len(usage)
    idle = (usage <= _IDLE_USAGE * usage.mean()) | weak | shrunk
    places = np.flatnonzero(idle)
    return places[np.argsort(code_energies[places], kind="stable")]


def try_newcomers(
    features: Array, idle: Array, rows: Array, residuals: Array, lesson: Lesson, unit: float
) -> Newcomers:
    """Train newcomers from the worst described `rows`, in the places of some `idle` features."""
    count = np.clip((len(features) - len(idle)) // 2, _FEWEST_TRIED, _MOST_TRIED)
    worst = np.argsort(-squared_lengths(residuals), kind="stable")[: min(count, len(idle))]
    places = idle[: len(worst)]
    # Samples suit features that are wholes, such as digits; residuals suit those that are parts.
    seeds = rows[worst]
    seeds[1::2] = residuals[worst[1::2]]
    trial, prices = features.copy(), lesson.prices(features)
    trial[places] = unit_rows(np.maximum(seeds, 0) if prices.non_negative else seeds)
    for _ in range(_TRAINING_BATCHES):
        _train(trial, places, lesson, unit)

    batch = lesson.draw()
    old_codes, old_objectives = _objectives(batch.rows, features, lesson)
    codes, objectives = _objectives(batch.rows, trial, lesson)
    # What a sample gains or loses is put down to the places that it uses, before or after.
    parts = np.abs(codes[:, places], dtype=np.float64) + np.abs(old_codes[:, places])
    parts /= np.maximum(parts.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    gains = (batch.weights * (old_objectives - objectives)) @ parts
    costs = lesson.prices(trial).savings(trial)[places] - prices.savings(features)[places]
    kept = places[(gains > _PRICE_TO_PAY * costs) & codes[:, places].any(axis=0)]

    code_moments, pulls = _moments(batch, codes, trial, kept)
    energies = code_moments.diagonal()
    usage = batch.weights @ (codes[:, kept] != 0)
    return Newcomers(kept, trial[kept], usage, energies, pulls + energies[:, None] * trial[kept])


def _train(features: Array, places: Array, lesson: Lesson, unit: float) -> None:
    """Give the features at `places` their minimizers for one batch, while the others stay."""
    batch = lesson.draw()
    codes = lesson.penalty.trial_codes(batch.rows, features)
    code_moments, pulls = _moments(batch, codes, features, places)
    moving, others = features[places], np.delete(features, places, axis=0)
    prices = lesson.prices(features).of_features(places, features.shape)
    prices += Prices(entries=prices.overlap * overlap_prices(others).astype(np.float64))
    code_moments, cross_moments = (
        (each / unit**2).astype(np.float32)
        for each in (code_moments, pulls + code_moments @ moving)
    )
    prices.improve(moving, code_moments, cross_moments, unit)
    features[places] = moving


def _moments(batch: Batch, codes: Array, features: Array, places: Array) -> tuple[Array, Array]:
    """Return CᵀC/n and CᵀR/n, for the codes C at `places` and the residuals R."""
    own = codes[:, places].astype(np.float64)
    weighted = own.T * batch.weights
    return weighted @ own, weighted @ (batch.rows - reconstruct(codes, features))


def _objectives(rows: Array, features: Array, lesson: Lesson) -> tuple[Array, Array]:
    codes = lesson.penalty.trial_codes(rows, features)
    penalties = lesson.penalty.values(codes.astype(np.float64))
    return codes, squared_lengths(rows - reconstruct(codes, features)) + penalties
