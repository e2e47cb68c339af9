"""A run's earlier snapshots, for rewinding, in bounded memory."""

import math

from bipviewer.runs.snapshot import Snapshot

_MOST_FRAMES = 120
_MOST_BYTES = 32 * 2**20


class Timeline:
    """Keeps the first and the newest snapshot, and a spread between that is denser early on."""

    def __init__(self) -> None:
        self.frames: list[Snapshot] = []

    def add(self, snapshot: Snapshot) -> None:
        """Append `snapshot`. It replaces frames that are not older, as after a roll-back."""
        while self.frames and self.frames[-1].step >= snapshot.step:
            self.frames.pop()
        self.frames.append(snapshot)
        while len(self.frames) > 2 and (
            len(self.frames) > _MOST_FRAMES or self.bytes > _MOST_BYTES
        ):
            del self.frames[min(range(1, len(self.frames) - 1), key=self._gap_without)]

    def at(self, step: int) -> Snapshot:
        """Return the frame nearest to `step`."""
        return min(self.frames, key=lambda frame: abs(frame.step - step))

    @property
    def bytes(self) -> int:
        """The memory that the frames' arrays take."""
        return sum(frame.state_bytes for frame in self.frames)

    def _gap_without(self, index: int) -> float:
        return math.sqrt(self.frames[index + 1].step) - math.sqrt(self.frames[index - 1].step)
