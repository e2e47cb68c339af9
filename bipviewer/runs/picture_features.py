"""A run's features, in the form that restores pictures."""

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.runs.snapshot import Snapshot


def picture_features(snapshot: Snapshot) -> Array:
    """Return the features as M×h×w×C, or say why they cannot restore a picture."""
    shape = snapshot.data.shape
    if shape is None or min(shape[:2]) < 2:
        raise InputError(
            f"{snapshot.name} cannot restore a picture: it learned from {snapshot.data.name}, "
            "whose samples are not pictures."
        )
    return snapshot.components.reshape(-1, *shape)
