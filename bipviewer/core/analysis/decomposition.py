"""One sample as a weighted sum of features."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths

if TYPE_CHECKING:
    from bipviewer.core.learners.base import Learner


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The K active features of a sample, from the largest contribution down.

    Row k of `reconstructions` has the first k of them. Row 0 is what the learner gives without
    any: its bias or mean, and the codes below its cut-off. Row K is the whole reconstruction.
    """

    sample: Array  # D
    codes: Array  # M
    features: Array  # K indices
    reconstructions: Array  # (K + 1)×D

    @property
    def weights(self) -> Array:
        """The codes of `features`."""
        return self.codes[self.features]

    @property
    def residuals(self) -> Array:
        """What each row of `reconstructions` leaves of the sample."""
        return self.sample - self.reconstructions

    @property
    def errors(self) -> Array:
        """‖x − x̂‖² / ‖x‖² for each row of `reconstructions`."""
        return squared_lengths(self.residuals) / (self.sample @ self.sample or 1)


def decompose(learner: "Learner", sample: Array, codes: Array | None = None) -> Decomposition:
    """Describe one sample by a fitted learner's features, with its own codes or those given."""
    sample = np.asarray(sample, dtype=np.float32).ravel()
    if codes is None:
        codes = learner.transform(sample[None])[0]
    active = np.flatnonzero(np.abs(codes) > learner.code_cutoff())
    contributions = np.abs(codes[active]) * np.linalg.norm(learner.components_[active], axis=1)
    features = active[np.argsort(-contributions, kind="stable")]
    partial_codes = np.tile(codes, (len(features) + 1, 1))
    partial_codes[:, features] = np.tril(partial_codes[:, features], -1)
    return Decomposition(sample, codes, features, learner.decode(partial_codes))
