"""A progress bar on standard error, shown on a terminal only."""

import contextlib
from collections.abc import Iterator

from tqdm import tqdm

from bipviewer.core.progress import Progress


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar, and clear the bar afterwards."""
    layout = "{percentage:3.0f}%|{bar:30}| {elapsed} {desc}"
    tqdm.monitor_interval = 0  # no helper thread
    with tqdm(total=1, bar_format=layout, leave=False, disable=None, miniters=0) as bar:

        def show(fraction: float, activity: str) -> None:
            bar.set_description_str(activity, refresh=False)
            bar.update(min(fraction, 1) - bar.n)

        yield show
