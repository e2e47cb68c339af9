"""Whether a run that was trained again is the saved one and, if not, why."""

import math
from typing import Literal

import numpy as np

from bipviewer import core
from bipviewer.core.arrays import Array, unit_rows
from bipviewer.runs.snapshot import Snapshot

Agreement = Literal["identical", "rounding", "other-algorithm", "mismatch"]

EXPLANATIONS: dict[Agreement, str] = {
    "identical": "The features are identical to the saved ones.",
    "rounding": "The features differ from the saved ones as machines and libraries round apart.",
    "other-algorithm": "The features differ: the method has been revised since the run was "
    "trained. The saved features are not affected.",
    "mismatch": "Mismatch: the saved features did not come from this seed, these knobs and edits.",
}

# Rounding has hardly grown by the first reading. Later it moves the objective by little, and
# leaves many features in place.
_EARLY_DRIFT, _LATE_DRIFT = 0.02, 0.15
_FEWEST_IN_PLACE = 0.25


def agreement(saved: Snapshot, replayed: Snapshot) -> Agreement:
    """Compare a run with the end of its `replay`."""
    if np.array_equal(saved.components, replayed.components):
        return "identical"
    if _seed_mark(saved) != _seed_mark(replayed) or saved.knobs != replayed.knobs:
        return "mismatch"
    if saved.recipe.revision != core.LEARNERS[saved.method].revision:
        return "other-algorithm"
    alike = _share_in_place(saved.components, replayed.components) >= _FEWEST_IN_PLACE
    return "rounding" if alike and _read_alike(saved, replayed) else "mismatch"


def _seed_mark(snapshot: Snapshot) -> int:
    """Return the generator's increment, which its seed decides and no draw changes."""
    return snapshot.learner().rng_.bit_generator.state["state"]["inc"]


def _read_alike(saved: Snapshot, replayed: Snapshot) -> bool:
    again = {reading.step: reading for reading in replayed.history}
    pairs = [(reading, again[reading.step]) for reading in saved.history if reading.step in again]
    return all(
        math.isclose(
            one.validation_objective,
            other.validation_objective,
            rel_tol=_LATE_DRIFT if index else _EARLY_DRIFT,
        )
        or max(one.validation_error, other.validation_error) < 1e-3  # much of it is rounding
        for index, (one, other) in enumerate(pairs)
    )


def _share_in_place(saved: Array, replayed: Array) -> float:
    """Return the share of the features that are as like their namesakes as any other."""
    likeness = np.abs(unit_rows(saved) @ unit_rows(replayed).T)
    own = likeness.diagonal()
    best = likeness.max(axis=1)[: len(own)]
    return float(np.mean((own >= best - 1e-3) & (own > 0.5)))
