"""Priors on the features. Each is a function from the features, M×D, to their `Prices`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.priors.overlap import entry_overlaps, overlap_gradient
from bipviewer.core.solvers.features import (
    DATA_WEIGHT,
    EVERY_TURN,
    Turn,
    update_features,
    update_non_negative_features,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Prices:
    """What features B pay at and near their present values, against the error of ten samples.

    Attributes
    ----------
    entries : number, or array that broadcasts to M×D
        The price γ ≥ 0 of each entry's magnitude, in Σ γⱼᵢ|Bⱼᵢ|.
    overlap : float
        The price α of features sharing pixels, in α·C_BIP(B).
    gradient : array of shape (M, D)
        The gradient of a smooth penalty.
    curvature : float
        A bound on that penalty's second derivative, which keeps a step from overshooting.
    non_negative : bool
        Whether negative entries are forbidden.
    """

    entries: float | Array = 0.0
    overlap: float = 0.0
    gradient: float | Array = 0.0
    curvature: float = 0.0
    non_negative: bool = False

    def __add__(self, other: "Prices") -> "Prices":
        return Prices(
            entries=self.entries + other.entries,
            overlap=self.overlap + other.overlap,
            gradient=self.gradient + other.gradient,
            curvature=self.curvature + other.curvature,
            non_negative=self.non_negative or other.non_negative,
        )

    @property
    def shrink_features(self) -> bool:
        """Whether a feature that the data does not pull on would become a dot."""
        return self.overlap > 0 or bool(np.count_nonzero(self.entries))

    def of_features(self, chosen: Array, shape: tuple[int, ...]) -> "Prices":
        """Return the prices of the `chosen` rows among features of this `shape`."""
        entries, gradient = (
            np.broadcast_to(each, shape)[chosen] for each in (self.entries, self.gradient)
        )
        return replace(self, entries=entries, gradient=gradient)

    def savings(self, features: Array) -> Array:
        """Return what the entries and the overlap would save without each feature, a sample."""
        entries = self.entries * np.abs(features, dtype=np.float64)
        return (2 * self.overlap * entry_overlaps(features) + entries).sum(axis=1) / DATA_WEIGHT

    def subgradient(self, features: Array) -> Array:
        """Return the slope of all the prices on the features, for one sample."""
        others = (self.entries * np.sign(features) + self.gradient) / DATA_WEIGHT
        return self.overlap / DATA_WEIGHT * overlap_gradient(features) + others

    def improve(
        self,
        features: Array,
        code_moments: Array,
        cross_moments: Array,
        unit: float,
        turn: Turn = EVERY_TURN,
    ) -> None:
        """Give each feature its minimizer in place, given CᵀC/n and CᵀX/n of the data / `unit`."""
        square = np.float64(unit) ** 2
        overlap, entries = self.overlap / square, self.entries / square
        if is_pulled := bool(self.curvature or np.count_nonzero(self.gradient)):
            pull = (self.curvature * features - self.gradient) / (2 * DATA_WEIGHT * square)
            cross_moments = (cross_moments + pull).astype(np.float32)
        problem = features, code_moments, cross_moments, overlap
        if self.non_negative:
            update_non_negative_features(*problem, entry_penalty=entries)
        else:
            movable = (code_moments.diagonal() > 0) | (self.shrink_features or is_pulled)
            update_features(*problem, entry_penalty=entries, movable=movable, turn=turn)


FeaturePrior = Callable[[Array], Prices]
_NUMBER = (float, Real)  # asking for `Real` alone is slow


def overlap_prior(weight: float) -> FeaturePrior:
    """Return the Basis Interaction Prior, α·Σᵢ Σⱼ Σ_{l≠j} |Bⱼᵢ||Bₗᵢ|."""
    return lambda features: Prices(overlap=weight)


def l1_prior(weight: float | Array) -> FeaturePrior:
    """Return Σⱼᵢ γᵢ|Bⱼᵢ|, for one γ or one for each pixel."""
    return lambda features: Prices(entries=weight)


def non_negative_prior(features: Array) -> Prices:
    """Keep B ≥ 0."""
    return Prices(non_negative=True)


def total_prices(priors: Iterable[FeaturePrior], features: Array) -> Prices:
    """Return what `features` pay under all the `priors`."""
    frozen = features.view()
    frozen.flags.writeable = False
    prices = [_checked(prior(frozen), features.shape) for prior in priors] or [Prices()]
    return sum(prices[1:], prices[0])


def _checked(prices: Prices, shape: tuple[int, ...]) -> Prices:
    """Refuse prices under which training would go wrong in silence."""
    if not isinstance(prices.curvature, _NUMBER) or not 0 <= prices.curvature < np.inf:
        raise InputError("A prior's curvature must be one finite number, 0 or more.")
    # Most prices are plain numbers, for which NumPy would cost each step a few per cent.
    least = prices.entries if isinstance(prices.entries, _NUMBER) else np.min(prices.entries)
    if not (least >= 0 and prices.overlap >= 0):
        raise InputError("A prior's prices of entries and of overlap must be 0 or more.")
    if not isinstance(prices.gradient, _NUMBER) or prices.gradient:
        if np.shape(prices.gradient) not in ((), shape):
            raise InputError(
                f"A prior's gradient must be {shape}, not {np.shape(prices.gradient)}."
            )
        if not np.isfinite(prices.gradient).all():
            raise InputError("A prior's gradient holds NaN or infinity.")
        if not prices.curvature and np.any(prices.gradient):
            raise InputError("A prior with a gradient needs a curvature above 0, to limit a step.")
    return prices
