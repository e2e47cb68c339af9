"""A catalogue's pictures one after another, past those that turn out to be faulty."""

import functools
from collections.abc import Callable, Iterator

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress
from bipviewer.data.catalogue import Catalogue, Skipped
from bipviewer.data.faults import FileError

_PICTURES_A_REPORT = 256


def read_pictures(
    catalogue: Catalogue,
    numbers: Array,
    grey: bool,
    prepare: Callable[[Array], Array],
    skipped: Skipped,
    progress: Progress,
    on_digest: Callable[[bytes], None] | None = None,
) -> Iterator[tuple[int, Array]]:
    """Yield the number and prepared pixels of each sound picture among ascending `numbers`."""
    done = 0
    for stack, first, indices in catalogue.locate(numbers):
        activity = f"Reading {stack.path.name}"
        progress(done / len(numbers), activity)
        # Tiny pictures pass so quickly that a report for each would be most of the work.
        interval = _PICTURES_A_REPORT if stack.shape[0] * stack.shape[1] < 64 * 64 else 1
        with skipped.noting(stack.path):
            if on_digest:
                on_digest(stack.digest(functools.partial(progress, done / len(numbers), activity)))
            for index, pixels in zip(indices, stack.read(indices, grey), strict=True):
                done += 1
                if done % interval == 0:
                    progress(done / len(numbers), activity)
                try:
                    prepared = prepare(pixels)
                except FileError as error:
                    error.file = stack.name_of(index)
                    skipped.add(error)
                else:
                    yield first + index, prepared
