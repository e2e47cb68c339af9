"""A second chance for idle features: new ones are tried aside, and enter only if they pay.

A feature that no sample uses gets no pull from the data, so it cannot come back by itself. Under
a prior on the features, a whole dictionary can shrink to such dots before it has learned anything.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.overlap import DATA_WEIGHT, entry_overlaps, overlap_prices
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


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What some features are learning at the moment."""

    draw: Callable[[], Batch]
    code: Callable[[Array, Array], Array]  # rows and features to rough codes
    code_penalties: Callable[[Array], Array]  # for each row of codes
    # Moves features in place, given CᵀC/n, CᵀX/n, α and a price for each entry.
    update: Callable[[Array, Array, Array, float, float | Array], None]
    overlap: float = 0.0
    entry_penalty: float | Array = 0.0
    non_negative: bool = False

    @property
    def prices_features(self) -> bool:
        """Whether there is a prior on the features."""
        return self.overlap > 0 or bool(np.any(self.entry_penalty))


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
    features: Array, idle: Array, rows: Array, residuals: Array, lesson: Lesson
) -> Newcomers:
    """Train newcomers from the worst described `rows`, in the places of some `idle` features."""
    count = np.clip((len(features) - len(idle)) // 2, _FEWEST_TRIED, _MOST_TRIED)
    worst = np.argsort(-squared_lengths(residuals), kind="stable")[: min(count, len(idle))]
    places = idle[: len(worst)]
    # Samples suit features that are wholes, such as digits; residuals suit those that are parts.
    seeds = rows[worst]
    seeds[1::2] = residuals[worst[1::2]]
    trial = features.copy()
    trial[places] = unit_rows(np.maximum(seeds, 0) if lesson.non_negative else seeds)
    for _ in range(_TRAINING_BATCHES):
        _train(trial, places, lesson)

    batch = lesson.draw()
    old_codes, old_objectives = _objectives(batch.rows, features, lesson)
    codes, objectives = _objectives(batch.rows, trial, lesson)
    # What a sample gains or loses is put down to the places that it uses, before or after.
    parts = np.abs(codes[:, places], dtype=np.float64) + np.abs(old_codes[:, places])
    parts /= np.maximum(parts.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    gains = (batch.weights * (old_objectives - objectives)) @ parts
    prices = _prices(trial, lesson)[places] - _prices(features, lesson)[places]
    kept = places[(gains > _PRICE_TO_PAY * prices) & codes[:, places].any(axis=0)]

    code_moments, pulls = _moments(batch, codes, trial, kept)
    energies = code_moments.diagonal()
    usage = batch.weights @ (codes[:, kept] != 0)
    return Newcomers(kept, trial[kept], usage, energies, pulls + energies[:, None] * trial[kept])


def _train(features: Array, places: Array, lesson: Lesson) -> None:
    """Give the features at `places` their minimizers for one batch, while the others stay."""
    batch = lesson.draw()
    code_moments, pulls = _moments(batch, lesson.code(batch.rows, features), features, places)
    moving, others = features[places], np.delete(features, places, axis=0)
    prices = lesson.entry_penalty + lesson.overlap * overlap_prices(others).astype(np.float64)
    lesson.update(moving, code_moments, pulls + code_moments @ moving, lesson.overlap, prices)
    features[places] = moving


def _moments(batch: Batch, codes: Array, features: Array, places: Array) -> tuple[Array, Array]:
    """Return CᵀC/n and CᵀR/n, for the codes C at `places` and the residuals R."""
    own = codes[:, places].astype(np.float64)
    weighted = own.T * batch.weights
    return weighted @ own, weighted @ (batch.rows - codes @ features)


def _objectives(rows: Array, features: Array, lesson: Lesson) -> tuple[Array, Array]:
    codes = lesson.code(rows, features)
    penalties = lesson.code_penalties(codes.astype(np.float64))
    return codes, squared_lengths(rows - codes @ features) + penalties


def _prices(features: Array, lesson: Lesson) -> Array:
    """Return what the priors on the features would save without each, for one sample."""
    entries = lesson.entry_penalty * np.abs(features, dtype=np.float64)
    return (2 * lesson.overlap * entry_overlaps(features) + entries).sum(axis=1) / DATA_WEIGHT
