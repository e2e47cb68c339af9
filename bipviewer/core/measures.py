"""Size and error on held-out samples: the report's counts (§4.2), and the coded size."""

import copy
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from bipviewer.core.arrays import Array, checked_rows, squared_lengths, unit_rows

BITS_PER_NUMBER = 64
# Total bits count the codes of this many samples, the size of the report's test set.
CODED_SAMPLES = 1000
# Entries are also counted at these multiples of the cut-off, so a plot can vary it afterwards.
CUTOFF_MULTIPLES = (0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.4, 2, 3)
# The quantizer's step, as a share of a unit feature's root-mean-square entry.
QUANTIZER_STEP = 0.35


class Coder(Protocol):
    """What measuring asks of a fitted `Learner`."""

    components_: Array
    feature_cutoff_scale: ClassVar[float]

    def encode_quickly(self, X: Array) -> Array: ...
    def decode(self, codes: Array) -> Array: ...
    def objective(self, X: Array, codes: Array) -> float: ...
    def code_cutoff(self) -> float: ...


class Assessment(NamedTuple):
    """What the codes of some samples come to."""

    objective: float
    relative_error: float
    active_codes: float
    in_use: Array  # for each feature
    is_estimate: bool = False  # from a few of the samples


@dataclass(frozen=True)
class Bits:
    """Sizes at one cut-off. A size is None where a saved run lacks the count for it."""

    cutoff: float
    features: int | None
    total: int | None


@dataclass(frozen=True)
class Measures:
    """How well some features describe held-out samples, and at what price.

    `cutoff`, the entries, `feature_bits` and `total_bits` follow the report, which counts RBMs at
    a tenth of the cut-off that is common to the other methods. To compare methods, use `bits`.
    """

    objective: float  # mean of the squared error plus the penalty on the codes
    relative_error: float  # Σ‖x − x̂‖² / Σ‖x‖²
    active_codes: float  # for each sample
    cutoff: float
    entries: tuple[int, ...]  # entries of the unit features above each multiple of the cut-off
    entries_in_use: tuple[int, ...]  # the same, without features that no sample uses
    coded_bytes: float | None = None
    coded_error: float | None = None  # the relative error with the quantized features
    cutoff_scale: float = 1.0  # `cutoff` over the common cut-off
    # The counts at multiples of the common cut-off, where `cutoff` is another.
    common_entries: tuple[int, ...] | None = None
    common_entries_in_use: tuple[int, ...] | None = None
    unused_features: int | None = None  # that no sample uses; None in files that do not say
    is_estimate: bool = False  # from a few of the samples, as while convolutional filters train

    @property
    def feature_bits(self) -> int:
        """64 bits for each feature entry above the cut-off."""
        return self.feature_bits_at(1)

    @property
    def total_bits(self) -> int:
        """The bits of the features in use, plus 64 for each active code of 1,000 samples."""
        return self.total_bits_at(1)

    def feature_bits_at(self, multiple: float) -> int:
        """Return `feature_bits` for one of `CUTOFF_MULTIPLES`."""
        return BITS_PER_NUMBER * self.entries[CUTOFF_MULTIPLES.index(multiple)]

    def total_bits_at(self, multiple: float) -> int:
        """Return `total_bits` for one of `CUTOFF_MULTIPLES`."""
        return self._with_codes(self.entries_in_use[CUTOFF_MULTIPLES.index(multiple)])

    def bits(self, multiple: float = 1, report_cutoffs: bool = False) -> Bits:
        """Return the sizes at a multiple of the common cut-off, or else of the report's."""
        if report_cutoffs or self.cutoff_scale == 1:
            features, total = self.feature_bits_at(multiple), self.total_bits_at(multiple)
            return Bits(multiple * self.cutoff, features, total)
        index = CUTOFF_MULTIPLES.index(multiple)
        entries, in_use = self.common_entries, self.common_entries_in_use
        return Bits(
            multiple * self.cutoff / self.cutoff_scale,
            BITS_PER_NUMBER * entries[index] if entries else None,
            self._with_codes(in_use[index]) if in_use else None,
        )

    def figures(self) -> dict[str, float | None]:
        """Return the figures that tables and JSON show, by name."""
        names = ("objective", "relative_error", "feature_bits", "active_codes", "total_bits")
        figures = {name: getattr(self, name) for name in (*names, "coded_bytes", "coded_error")}
        common = self.bits()
        return figures | {
            "cutoff": self.cutoff,
            "common_cutoff": common.cutoff,
            "common_feature_bits": common.features,
            "common_total_bits": common.total,
            "unused_features": self.unused_features,
        }

    def figures_at(self, multiple: float, report_cutoffs: bool) -> dict[str, float | None]:
        """Return `figures`, with the sizes and the cut-off that `bits` gives."""
        bits = self.bits(multiple, report_cutoffs)
        counted = {"feature_bits": bits.features, "total_bits": bits.total, "cutoff": bits.cutoff}
        return self.figures() | counted

    def _with_codes(self, entries: int) -> int:
        return BITS_PER_NUMBER * (entries + round(CODED_SAMPLES * self.active_codes))


def default_cutoff(n_dimensions: int) -> float:
    """Return 1.4/√D: the report's 0.1 at 14×14, and as strict at any other size."""
    return 1.4 / math.sqrt(n_dimensions)


def relative_error(X: Array, reconstruction: Array) -> float:
    """Return Σ‖x − x̂‖² / Σ‖x‖²."""
    energy = squared_lengths(X).sum(dtype=np.float64)
    return float(squared_lengths(X - reconstruction).sum(dtype=np.float64) / (energy or 1))


def assess(
    learner: Coder, X: Array, around: Array | None = None, roughly: bool = False
) -> Assessment:
    """Encode the rows of `X`. A learner with an `assess` of its own may use the other arguments."""
    if own := getattr(learner, "assess", None):
        return own(X, around, roughly)
    codes = learner.encode_quickly(X)
    active = np.abs(codes) > learner.code_cutoff()
    error, count = relative_error(X, learner.decode(codes)), int(np.count_nonzero(active))
    return Assessment(learner.objective(X, codes), error, count / len(X), np.asarray(active.any(0)))


def row_length(learner: Coder) -> int:
    """Return how many values a sample has. A convolutional filter has fewer."""
    return getattr(learner, "n_features_in_", 0) or learner.components_.shape[1]


def measure(
    learner: Coder,
    X: Array,
    *,
    cutoff: float | None = None,
    coded: bool = True,
    around: Array | None = None,
    roughly: bool = False,
) -> Measures:
    """Measure a fitted learner on the rows of `X`. `coded` costs a second encoding.

    A `cutoff` that is given holds for every method alike. Convolutional filters code each row
    within the picture `around` it, if that is given, and `roughly` only a few of the rows.
    """
    X = checked_rows(X, row_length(learner))
    scale = learner.feature_cutoff_scale if cutoff is None else 1.0
    # By the rows and not by the features, so that filters are counted at the patches' cut-off.
    common = default_cutoff(X.shape[1]) if cutoff is None else cutoff
    found = assess(learner, X, around, roughly)
    magnitudes, in_use = np.abs(unit_rows(learner.components_)), found.in_use
    entries, entries_in_use = _count_all_and_used(magnitudes, in_use, scale * common)
    common_entries, common_entries_in_use = (
        (None, None) if scale == 1 else _count_all_and_used(magnitudes, in_use, common)
    )
    coded_bytes, coded_error = None, None
    if coded:
        coded_bytes, coded_error = coded_size(learner, X, around=around, roughly=True)
        if hasattr(learner, "assess") and not roughly:  # a few rows tell what quantizing adds
            coded_error += found.relative_error - assess(learner, X, around, True).relative_error
    return Measures(
        objective=found.objective,
        relative_error=found.relative_error,
        active_codes=found.active_codes,
        cutoff=scale * common,
        entries=entries,
        entries_in_use=entries_in_use,
        coded_bytes=coded_bytes,
        coded_error=coded_error,
        cutoff_scale=scale,
        common_entries=common_entries,
        common_entries_in_use=common_entries_in_use,
        unused_features=int(np.count_nonzero(~in_use)),
        is_estimate=found.is_estimate,
    )


def coded_size(
    learner: Coder,
    X: Array,
    step: float = QUANTIZER_STEP,
    *,
    around: Array | None = None,
    roughly: bool = False,
) -> tuple[float, float]:
    """Return the entropy in bytes of the quantized features, and the error with those features."""
    features = learner.components_
    levels = np.rint(unit_rows(features) * (math.sqrt(features.shape[1]) / step))
    counts = np.unique_counts(levels).counts
    bits = float(counts @ np.log2(levels.size / counts))
    quantized = copy.copy(learner)
    quantized.components_ = unit_rows(levels) * np.linalg.norm(features, axis=1, keepdims=True)
    return bits / 8, assess(quantized, X, around, roughly).relative_error


def count_entries(magnitudes: Array, cutoff: float) -> tuple[int, ...]:
    """Return how many of `magnitudes` exceed each of the `CUTOFF_MULTIPLES` of `cutoff`."""
    return tuple(int(np.count_nonzero(magnitudes > k * cutoff)) for k in CUTOFF_MULTIPLES)


def _count_all_and_used(
    magnitudes: Array, in_use: Array, cutoff: float
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    # In two parts, so that the features in use are not counted twice.
    used, unused = (count_entries(magnitudes[rows], cutoff) for rows in (in_use, ~in_use))
    return tuple(a + b for a, b in zip(used, unused, strict=True)), used
