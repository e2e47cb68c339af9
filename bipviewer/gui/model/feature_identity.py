"""Which feature of one snapshot is which in another of the same run."""

import numpy as np

from bipviewer import core
from bipviewer.core.analysis.matching import closest_matches
from bipviewer.core.arrays import Array
from bipviewer.core.knobs import knobs_of
from bipviewer.runs.snapshot import Snapshot

GONE = -1
# A feature that has changed its number must still look this much like itself.
_LEAST_COSINE = 0.9


def follow_features(numbers: Array, before: Snapshot, after: Snapshot) -> Array:
    """Return the numbers in `after`, or `GONE`, of some features of `before`."""
    earlier, later = sorted((before, after), key=lambda run: len(run.recipe.edits))
    shared = len(earlier.recipe.edits)
    changes = [edit.changes for edit in later.recipe.edits[shared:]]
    method = core.LEARNERS[after.method]
    knobs = knobs_of(method)
    if not all(knobs[name].live for change in changes for name in change):
        return np.full(len(numbers), GONE)  # training started again in between
    sizes = [int(c["n_components"]) for c in (earlier.knobs, *changes) if "n_components" in c]
    is_one_history = later.recipe.edits[:shared] == earlier.recipe.edits
    # Lowering M closes the gaps that it leaves.
    keeps_numbers = before.layout == after.layout and sizes == sorted(sizes)
    if is_one_history and keeps_numbers and not method.info.replaces_features:
        return np.where(numbers < len(after.components), numbers, GONE)
    found, cosines = closest_matches(before.components[numbers], after.components)
    # The twin of a dropped feature is nearer still to its own earlier self.
    is_mutual = closest_matches(after.components[found], before.components)[0] == numbers
    return np.where(is_mutual & (np.abs(cosines) >= _LEAST_COSINE), found, GONE)


def follow_order(order: Array, before: Snapshot, after: Snapshot) -> Array:
    """Return a grid order of `before` for the features of `after`. New features come last."""
    kept = follow_features(order, before, after)
    kept = kept[kept != GONE]
    return np.concatenate([kept, np.setdiff1d(np.arange(len(after.components)), kept)])
