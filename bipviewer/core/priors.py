"""Priors on the features B, M×D. Each is a function from B to its `Prices`.

Prices add up, so the update of the features meets one set of them however many priors there are.
A new prior is one such function, which a method returns from `feature_priors`.

References
----------
[1] Chen, Swersky, Marlin and de Freitas (2010). Sparsity priors and boosting for learning
    localized distributed feature representations.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import Knob, KnobValue

# The priors are weighed against the squared error of this many samples, the minibatch of [1].
# So α means the same at any batch size or N.
DATA_WEIGHT = 10


# The overlap of the features, C_BIP of [1], §2.1


def overlap_penalty(components: Array) -> float:
    """Return C_BIP = Σᵢ Σⱼ Σ_{l≠j} |Bⱼᵢ||Bₗᵢ| for features B, M×D, in O(MD)."""
    return float(entry_overlaps(components).sum())


def entry_overlaps(components: Array) -> Array:
    """Return each entry's part of C_BIP: |Bⱼᵢ| · Σ_{l≠j} |Bₗᵢ|."""
    magnitudes = np.abs(components, dtype=np.float64)
    return magnitudes * (magnitudes.sum(axis=0) - magnitudes)


def overlap_gradient(components: Array) -> Array:
    """Return the gradient of C_BIP on the features, taken as zero at entries that are zero."""
    magnitudes = np.abs(components)
    return 2 * np.sign(components) * (magnitudes.sum(axis=0) - magnitudes)


def overlap_prices(components: Array) -> Array:
    """Return, for each pixel, what a further feature adds to C_BIP by a unit entry there."""
    return 2 * np.abs(components).sum(axis=0)


def shift_loads(filters: Array, shares: Array) -> Array:
    """Return Σⱼ wⱼ‖Bⱼ‖₁ in each channel, for filters M×h×w×C and `shares` w that add up to 1.

    As two filters slide past each other, every entry meets every other of its channel once. So
    their overlap, Σⱼₗ wⱼwₗ Σ_shifts Σᵢ |Bⱼ(i)||Bₗ(i + shift)|, is the sum of these loads squared.
    """
    return shares @ np.abs(filters).sum(axis=(1, 2))


# The priors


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
        entries = np.broadcast_to(self.entries, shape)[chosen]
        gradient = np.broadcast_to(self.gradient, shape)[chosen]
        return replace(self, entries=entries, gradient=gradient)

    def feature_costs(self, features: Array) -> Array:
        """Return what each feature adds to the entries' price and the overlap's, for one sample."""
        entries = self.entries * np.abs(features, dtype=np.float64)
        return (2 * self.overlap * entry_overlaps(features) + entries).sum(axis=1) / DATA_WEIGHT

    def subgradient(self, features: Array) -> Array:
        """Return the slope of all the prices on the features, for one sample."""
        others = (self.entries * np.sign(features) + self.gradient) / DATA_WEIGHT
        return self.overlap / DATA_WEIGHT * overlap_gradient(features) + others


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
    read_only = features.view()
    read_only.flags.writeable = False
    prices = [_checked(prior(read_only), features.shape) for prior in priors]
    return reduce(operator.add, prices) if prices else Prices()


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


# How α changes while BIP trains ([1], §4.1)

# The epochs after which each schedule has brought α to zero.
_SCHEDULE_EPOCHS = {"warm-start": 2, "annealed": 10}

SCHEDULE = Knob(
    "Schedule of α",
    "Keep α, drop it to 0 after two epochs (the report's warm start), or lower it steadily to 0 "
    "over ten. Moving α starts the schedule again.",
    choices=("constant", *_SCHEDULE_EPOCHS),
    advanced=True,
)


def is_scheduled(knobs: Mapping[str, KnobValue]) -> bool:
    """Return whether the knob α is only where α starts."""
    return knobs.get("schedule") in _SCHEDULE_EPOCHS and bool(knobs.get("overlap"))


def overlap_in_force(knobs: Mapping[str, KnobValue], state: Mapping[str, Array]) -> float | None:
    """Return the α that acts on a learner in `state`, or None if the method has no α."""
    if "overlap" not in knobs:
        return None
    return float(knobs["overlap"]) * float(state.get("overlap_share", 1))


def overlap_share(schedule: str, epochs: float) -> float:
    """Return the share of α that acts `epochs` into `schedule`."""
    left = max(0.0, 1 - epochs / _SCHEDULE_EPOCHS[schedule])
    return left if schedule == "annealed" else float(left > 0)
