"""The picture around the patches, for methods whose filters slide over it."""

from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.crops import CROP_SIDE
from bipviewer.core.preprocessing import RowTransform, cut_patches
from bipviewer.data.plan import Plan
from bipviewer.data.sampling.splitting import HELD_OUT_SAMPLES, Region, random_corners

# Around a held-out patch. Codes further out hardly change those in it.
MARGIN = 9
_MOST_CROPS = 4096


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Pictures N×H×W×C, prepared like the rows."""

    crops: Array  # which hold no held-out pixel, and about as many as the training patches do
    validation: Array  # float16, as every data set carries them; each is around that row
    test: Array

    @classmethod
    def empty(cls, plan: Plan, n_patches: int) -> "Surroundings | None":
        """Return room for them, unless the plan has no whole picture that is like its rows."""
        if not plan.is_seamless:
            return None
        size, _, channels = plan.shape
        count = min(-(-n_patches * size**2 // CROP_SIDE**2), _MOST_CROPS)
        held_out = (HELD_OUT_SAMPLES, size + 2 * MARGIN, size + 2 * MARGIN, channels)
        crops = np.zeros((count, CROP_SIDE, CROP_SIDE, channels), np.float32)
        return cls(crops, *np.zeros((2, *held_out), np.float16))

    def cut_crops(
        self, picture: Array, region: Region, size: int, rows: Array, rng: np.random.Generator
    ) -> None:
        """Fill the crops among `rows`, from the `region` where patches of `size` may start."""
        if len(rows := rows[rows < len(self.crops)]):
            self.crops[rows] = random_crops(picture, region, size, len(rows), rng)

    def cut_around(self, picture: Array, part: int, corners: Array, rows: Array) -> None:
        """Fill `rows` of the validation (1) or test (2) part, for the patches at `corners`."""
        target = (self.validation, self.test)[part - 1]
        down, across = (
            (corners[:, [axis]] - MARGIN + np.arange(target.shape[1])).clip(0, side - 1)
            for axis, side in enumerate(picture.shape[:2])
        )
        pieces = picture[down[:, :, None], across[:, None]]
        patches = pieces[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
        target[rows] = pieces - patches.mean(axis=(1, 2, 3), keepdims=True)

    def rescale(self, transform: RowTransform) -> None:
        """Bring them to the scale of the rows, in place."""
        for pictures in (self.crops, self.validation, self.test):
            np.divide(pictures, transform.unit * transform.spread, pictures, dtype=np.float32)


def random_crops(
    picture: Array, region: Region, size: int, count: int, rng: np.random.Generator
) -> Array:
    """Return crops without their means. Where `region` is too narrow, zeros fill them up."""
    for extra in range(CROP_SIDE - size, -1, -1):
        bands = [(_runs(down, extra), _runs(across, extra)) for down, across in region]
        if roomy := [band for band in bands if all(map(len, band))]:
            break
    side = size + extra
    rows = cut_patches(picture, random_corners(roomy, count, rng), side)
    rows -= rows.mean(axis=1, keepdims=True)
    spare = (0, CROP_SIDE - side)
    return np.pad(rows.reshape(count, side, side, -1), [(0, 0), spare, spare, (0, 0)])


def _runs(starts: Array, extra: int) -> Array:
    """Return the rising `starts` that `extra` more follow without a gap."""
    firsts = starts[: max(0, len(starts) - extra)]
    return firsts[starts[extra:] - firsts == extra]
