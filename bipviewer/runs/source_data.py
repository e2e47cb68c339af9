"""Finding the data that a saved run learned from."""

from collections.abc import Sequence

from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.core.registry import learner_class
from bipviewer.data.dataset import Dataset
from bipviewer.data.loading import load_dataset
from bipviewer.runs.snapshot import Snapshot


def dataset_for(
    snapshot: Snapshot, sources: Sequence[str] = (), progress: Progress = ignore_progress
) -> Dataset:
    """Load the run's data again, from `sources` if it has moved. Other data is refused."""
    dataset = load_dataset(sources or snapshot.data.sources, snapshot.data.settings, progress)
    own_input = dataset.for_domain(learner_class(snapshot.method).input_domain)
    if own_input.info.fingerprint != snapshot.data.fingerprint:
        place = ", ".join(dataset.info.sources) or dataset.info.name
        raise InputError(
            f"{place} is not the data that {snapshot.name} learned from, or has changed."
        )
    return dataset
