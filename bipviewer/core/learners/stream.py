"""The rows that `partial_fit` has been given lately."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.training import TrainingData

_POOLED_ROWS = 2048


@dataclass
class Stream:
    """Tells new rows from the last ones again, and pools batches too small to learn from."""

    checksum: int | None = None
    pool: TrainingData | None = None

    def is_new(self, data: TrainingData) -> bool:
        """Note `data`, and return whether it differs from what came just before it."""
        last, self.checksum = self.checksum, zlib.crc32(data.train.data)
        return self.checksum != last

    def pooled(self, data: TrainingData, is_new: bool, enough: int) -> TrainingData:
        """Return `data` if it has `enough` rows, or else with the newest rows before it."""
        if len(data.train) >= enough:
            self.pool = None
            return data
        if self.pool is None or (self.pool.labels is None) != (data.labels is None):
            # A copy, since the caller may fill the same array with the next batch.
            self.pool = replace(data, train=data.train.copy())
        elif is_new:
            newest = slice(-max(enough, _POOLED_ROWS), None)
            labels = None if data.labels is None else np.r_[self.pool.labels, data.labels][newest]
            self.pool = TrainingData(np.vstack([self.pool.train, data.train])[newest], None, labels)
        return self.pool
