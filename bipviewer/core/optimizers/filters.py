"""Learning convolutional filters, M×h×w×C, from running statistics of their codes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.priors.overlap import shift_loads
from bipviewer.core.solvers.convolution import Codes

# The residual is small beside the filter that it corrects, so filters may go further than it says.
_OVERSHOOT = 2
# Filters are recentred, and idle ones replaced, at these ages. Then a run can settle.
_TIDYING_AGES = range(10, 301, 10)
# A filter is idle below this share of the mean energy of the codes.
_IDLE_ENERGY = 0.005
# Recentring may push no more than this share of a filter's energy over its edge.
_MOST_LOST = 0.02


class FilterState(Protocol):
    """What the optimizer keeps on its learner, where sessions and pickles find it."""

    components_: Array
    filter_shape_: Array
    targets_: Array  # where the data alone would put each filter
    energies_: Array  # the running mean of each filter's squared codes, for each pixel
    statistics_age_: int  # in batches, since the start or the last edit
    rng_: np.random.Generator


def taper(shape: tuple[int, ...]) -> Array:
    """Return a bell over a filter's entries. Filters that begin under it have room to grow."""
    down, across = (np.exp(-0.5 * ((np.arange(n) - (n - 1) / 2) / (n / 5)) ** 2) for n in shape[:2])
    return np.repeat(np.outer(down, across), shape[2]).astype(np.float32)


@dataclass(frozen=True)
class FilterOptimizer:
    """Minimizes Σⱼ eⱼ‖Bⱼ − targetⱼ‖² + price·overlap, with e the energies of the codes."""

    state: FilterState

    def learn(self, codes: Codes, residuals: Array, weights: Array, price: float) -> None:
        """Take in a batch, whose pictures have `weights` that make a mean over pixels."""
        state = self.state
        shape = tuple(state.filter_shape_)
        filters = state.components_.reshape(-1, *shape)
        state.statistics_age_ += 1
        weighted = weights[codes.places[:, 0]].astype(np.float64) * codes.values
        energies = np.bincount(codes.filters, weighted * codes.values, len(filters))
        pulls = codes.correlate(residuals, filters, weighted)

        share = max(0.01, min(0.5, 4 / state.statistics_age_))
        state.energies_ = state.energies_ + share * (energies - state.energies_)
        used = energies > 0
        moves = energies[:, None] * (state.components_ - state.targets_) + _OVERSHOOT * pulls
        state.targets_[used] += share * moves[used] / state.energies_[used, None]
        if not state.energies_.any():  # the prior alone would make dots, and nothing be gained
            return
        if state.statistics_age_ in _TIDYING_AGES:
            self._replace_idle(residuals)
            for target, own in zip(state.targets_.reshape(filters.shape), filters, strict=True):
                _recentre(target, own)
        state.components_ = _shrunk(state.targets_, _OVERSHOOT * price * self._thresholds())

    def _thresholds(self) -> Array:
        """Return where a unit price cuts each entry: by the weights, alike in all filters."""
        state, total = self.state, self.state.energies_.sum()
        filters = state.components_.reshape(-1, *state.filter_shape_)
        return np.resize(shift_loads(filters, state.energies_ / total) / total, filters[0].size)

    def _replace_idle(self, residuals: Array) -> None:
        """Start idle filters again from pieces of the residual, chosen by their energy."""
        state, (height, width, _) = self.state, self.state.filter_shape_
        idle = np.flatnonzero(state.energies_ < _IDLE_ENERGY * state.energies_.mean())
        rows, columns = residuals.shape[1] - height + 1, residuals.shape[2] - width + 1
        centres = residuals[:, height // 2 :, width // 2 :][:, :rows, :columns]
        chances = np.square(centres, dtype=np.float64).sum(axis=3)
        if not (len(idle) and chances.any()):
            return
        chosen = state.rng_.choice(chances.size, len(idle), p=chances.ravel() / chances.sum())
        pieces = [
            residuals[picture, y : y + height, x : x + width].ravel()
            for picture, y, x in zip(*np.unravel_index(chosen, chances.shape), strict=True)
        ]
        state.targets_[idle] = unit_rows(np.array(pieces) * taper(tuple(state.filter_shape_)))
        state.energies_[idle] = 0


def _shrunk(targets: Array, thresholds: Array) -> Array:
    """Return the unit filters nearest to `targets`, at a price on their entries."""
    margins = np.abs(targets) - np.minimum(thresholds, 1e6)
    filters = np.copysign(margins.clip(0), targets).astype(np.float32)
    # Where all is thresholded away, the best unit filter is the cheapest single pixel.
    gone = np.flatnonzero(squared_lengths(filters) == 0)
    best = margins[gone].argmax(axis=1)
    filters[gone, best] = np.copysign(1, targets[gone, best])
    return unit_rows(filters)


def _recentre(target: Array, own: Array) -> None:
    """Shift a `target` in place by a pixel, if its filter has drifted towards an edge."""
    for axis in (0, 1):
        profile = np.square(own).sum(axis=(1 - axis, 2))
        drift = profile @ (np.arange(len(profile)) - (len(profile) - 1) / 2)
        edge = 0 if drift > 0 else -1
        if abs(drift) > 0.75 and profile[edge] < _MOST_LOST:
            np.moveaxis(target, axis, 0)[edge] = 0
            target[:] = np.roll(target, -int(np.sign(drift)), axis)
