"""An upper layer's crops, held out where none of the runs below it has learned."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.data.catalogue.listing import Catalogue, Skipped
from bipviewer.data.plan import Plan
from bipviewer.data.sampling.sampler import Part, Sampler
from bipviewer.data.sampling.splitting import Footprint, Squares, corners_among, split_unseen
from bipviewer.data.settings import DataSettings


class LayerSampler(Sampler):
    """Cuts crops from the catalogue of the lowest run, given the `Footprint` of those below.

    Its own `footprint` includes theirs.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        plan: Plan,
        settings: DataSettings,
        skipped: Skipped,
        below: Footprint,
    ):
        super().__init__(catalogue, plan, settings, skipped)
        self._below = below
        squares = {number: [*each] for number, each in below.squares.items()}
        self.footprint = Footprint(below.pools, dict(below.shapes), squares)
        self._parts_pictures = self._find_pools()

    @property
    def has_room(self) -> bool:
        """Whether there is a place for crops of each of the three parts."""
        return all(len(pool) for pool in self._parts_pictures)

    def _find_pools(self) -> list[Array]:
        size, stacks = self._plan.shape[0], self._catalogue.stacks
        fits = self._catalogue.per_picture([min(stack.shape[:2]) >= size for stack in stacks])
        if self._below.pools is not None:
            return [pool[fits[pool]] for pool in self._below.pools]
        pools: list[list[int]] = [[], [], []]
        for number in self._rng(0).permutation(sorted(self._below.shapes)).tolist():
            if fits[number]:
                for pool, starts in zip(pools, self._starts(number), strict=True):
                    if starts.any():
                        pool.append(number)
        return [np.array(pool, int) for pool in pools]

    def _starts(self, number: int) -> list[Array]:
        return split_unseen(self._below.pixels(number), self._plan.shape[0], self._rng(1, number))

    def _pools(self) -> tuple[list[Array], Array]:
        return self._parts_pictures, np.full(len(self.usable), self._below.pools is None)

    def _cut_picture(
        self,
        plain: Array,
        number: int,
        attempt: int,
        in_strips: bool,
        parts: list[Part],
        rows_by_part: list[Array | None],
    ) -> None:
        if not in_strips:
            super()._cut_picture(plain, number, attempt, in_strips, parts, rows_by_part)
            return
        size, filtered = self._plan.shape[0], self._plan.filtered(plain)
        for index, (part, starts, rows) in enumerate(
            zip(parts, self._starts(number), rows_by_part, strict=True)
        ):
            if rows is not None:
                corners = corners_among(starts, len(rows), self._rng(2, number, index, attempt))
                self._fill(part, rows, corners, plain, filtered)
                if index == 0:
                    self.footprint.add(
                        number, plain.shape, Squares(corners[:, 0], corners[:, 1], size)
                    )
