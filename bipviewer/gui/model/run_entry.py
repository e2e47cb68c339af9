"""What the window knows of one run."""

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field

from bipviewer import core
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import KnobValue, check_knobs
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.timeline import Timeline
from bipviewer.runs.trainer import Failure, Job, Refusal


@dataclass(eq=False, kw_only=True)
class RunEntry:
    """Views read this. Only the `Workspace` and its driver change it."""

    name: str
    colour: str
    method: str
    knobs: dict[str, KnobValue]  # as the user has set them, which the run follows shortly
    seed: int = 0
    initial_components: Array | None = None
    paused: bool = False
    job: Job | None = None  # None while the data is missing
    snapshot: Snapshot | None = None  # the newest
    failure: str = ""
    refusal: str = ""  # why the last edit was not made
    timeline: Timeline = field(default_factory=Timeline)
    rewound: Snapshot | None = None
    order: Array | None = None  # feature indices in grid order; None for their own order
    numbered_by: Snapshot | None = None  # whose numbers `order` and the picked feature go by

    @property
    def shown(self) -> Snapshot | None:
        """The snapshot that views and exports should use: the newest, unless rewound."""
        return self.rewound or self.snapshot

    @property
    def shown_order(self) -> Array | None:
        """`order`, if it fits the features that are shown."""
        fits = (
            self.order is not None and self.shown and len(self.order) == len(self.shown.components)
        )
        return self.order if fits else None

    @property
    def state(self) -> str:
        """A word or two for the run's card."""
        if self.rewound:
            return "Rewound"
        if self.failure:
            return "Stopped"
        if self.job is None:
            return "No data"
        if self.snapshot is None:
            return "Starting"
        if self.paused:
            return "Paused"
        return "Settled" if self.snapshot.status == "settled" else "Training"

    def acceptable(self, changes: Mapping[str, KnobValue]) -> dict[str, KnobValue]:
        """Return those of `changes` that the run's method has, and whose value it takes."""
        accepted: dict[str, KnobValue] = {}
        for name, value in changes.items():
            with contextlib.suppress(InputError):
                accepted |= check_knobs(core.LEARNERS[self.method], {name: value})
        return accepted

    def receive(self, news: Snapshot | Failure) -> None:
        """Take in what the run's job has reported."""
        if isinstance(news, Refusal):
            self.refusal = news.message
            return
        if isinstance(news, Failure):
            self.failure = news.message
            return
        if self.snapshot and len(news.recipe.edits) > len(self.snapshot.recipe.edits):
            self.refusal = ""
        self.snapshot = (
            news if news.name == self.name else dataclasses.replace(news, name=self.name)
        )
        self.failure = news.failure
        self.timeline.add(self.snapshot)

    def forget(self) -> None:
        """Drop the job and all that it has reported."""
        if self.job:
            self.job.cancel()
        self.job = self.snapshot = self.rewound = self.order = None
        self.failure, self.refusal, self.timeline = "", "", Timeline()
