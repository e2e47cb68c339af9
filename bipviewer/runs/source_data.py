"""Finding the data that a saved run learned from."""

from collections.abc import Sequence

from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.loading import load_dataset
from bipviewer.runs.snapshot import Snapshot


def dataset_for(
    snapshot: Snapshot, sources: Sequence[str] = (), progress: Progress = ignore_progress
) -> Dataset:
    """Load the run's data again, from `sources` if it has moved. Other data is refused."""
    if not snapshot.data.sources:
        raise InputError(f"{snapshot.name} learned from arrays in memory, which no file records.")
    dataset = load_dataset(sources or snapshot.data.sources, snapshot.data.settings, progress)
    snapshot.own_input(dataset)
    return dataset
