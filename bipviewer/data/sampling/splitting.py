"""Training, validation and test samples that share no pixel."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array

# For each band of a picture, the rows and the columns at which a patch may start.
Region = list[tuple[Array, Array]]

HELD_OUT_SAMPLES = 1000

# Validation and test each get about this share of the pictures, or of each picture.
_HELD_OUT_SHARE = 0.1
_MOST_STRIPS = 8
_BAND_PATCHES = 5  # a band is at least this many patches high
# Whitening wraps around a picture's edges, so patches keep this far from them.
_BORDER = 4
# A picture's unseen places are too few to stand for it, if they are under this share of it.
_LEAST_UNSEEN_SHARE = 0.02


class Squares(NamedTuple):
    """Patches of one size. Together, `rows` and `columns` index their top left corners."""

    rows: Array
    columns: Array
    size: int


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where in a catalogue's pictures the training samples lie."""

    # If whole pictures are held out: the numbers of the training, validation and test pictures.
    pools: list[Array] | None = None
    # Otherwise, by a picture's number:
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)
    squares: dict[int, list[Squares]] = field(default_factory=dict)

    def add(self, number: int, shape: tuple[int, ...], *squares: Squares) -> None:
        """Note a picture, and training samples in it."""
        self.shapes[number] = shape
        self.squares.setdefault(number, []).extend(squares)

    def pixels(self, number: int) -> Array:
        """Return which pixels of a picture are in a training sample."""
        seen = np.zeros(self.shapes[number][:2], bool)
        for size in {each.size for each in self.squares[number]}:
            corners = np.zeros_like(seen)
            for each in self.squares[number]:
                if each.size == size:
                    corners[each.rows, each.columns] = True
            seen |= _any_in_square(np.pad(corners, (size - 1, 0)), size)
        return seen


def split_pictures(
    count: int, is_test: Array | None, rng: np.random.Generator, most_held_out: int
) -> list[Array]:
    """Return the numbers of the training, validation and test pictures, each in random order."""
    order = rng.permutation(count)
    share = int(np.clip(round(_HELD_OUT_SHARE * count), 1, most_held_out))
    if is_test is None or np.count_nonzero(~is_test) < 2:
        return [order[2 * share :], order[:share], order[share : 2 * share]]
    rest, test = order[~is_test[order]], order[is_test[order]]
    share = min(share, max(1, round(_HELD_OUT_SHARE * len(rest))))
    return [rest[share:], rest[:share], test[:most_held_out]]


def has_room_for_strips(shape: tuple[int, ...], size: int) -> bool:
    """Return whether three patches fit side by side."""
    return max(len(_inner(side, size)) for side in shape[:2]) >= 3 * size


def whole_region(shape: tuple[int, ...], size: int) -> Region:
    """Return everywhere that a patch may start."""
    rows, columns = (_starts(_inner(side, size), size) for side in shape[:2])
    return [(rows, columns)]


def strip_regions(shape: tuple[int, ...], size: int, rng: np.random.Generator) -> list[Region]:
    """Return the training, validation and test regions of one picture.

    The picture is cut into bands, each with short strips of its own, so that the held-out
    patches meet every part of the scene and no upright edge can fill a whole strip.
    """
    rows, columns = (_inner(side, size) for side in shape[:2])
    if len(columns) < 3 * size:
        sideways = strip_regions(shape[1::-1], size, rng)
        return [[(down, across) for across, down in region] for region in sideways]
    bands = np.array_split(rows, np.clip(len(rows) // (_BAND_PATCHES * size), 1, _MOST_STRIPS))
    strips = [(_starts(band, size), _strip_starts(columns, size, rng)) for band in bands]
    return [[(down, across[part]) for down, across in strips] for part in range(3)]


def random_corners(region: Region, count: int, rng: np.random.Generator) -> Array:
    """Return the top left corners, count×2, of random patches, spread evenly over the bands."""
    corners = np.empty((count, 2), int)
    for turn, band in enumerate(rng.permutation(len(region))):
        share = corners[turn :: len(region)]
        for axis, starts in enumerate(region[band]):
            share[:, axis] = starts[rng.integers(len(starts), size=len(share))]
    return corners


def split_unseen(seen: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Return where training, validation and test crops may start, as three masks of a picture.

    Held-out crops have no pixel that is `seen`. They are taken from random cells of the picture,
    until each part has its share. A picture with too few such places is all for training.
    """
    inside = np.zeros(np.subtract(seen.shape, size - 1), bool)
    inside[np.ix_(*whole_region(seen.shape, size)[0])] = True
    unseen = inside & ~_any_in_square(seen, size)
    possible = [inside.copy(), unseen, unseen.copy()]
    held_out = {part: np.zeros_like(inside) for part in (1, 2)}
    areas = {1: 0, 2: 0}
    cells = unseen
    for axis, side in enumerate(unseen.shape):
        cells = np.logical_or.reduceat(cells, np.arange(0, side, size), axis=axis)
    for top, left in size * rng.permutation(np.argwhere(cells)):
        part = min(areas, key=lambda part: areas[part])
        if areas[part] >= _HELD_OUT_SHARE * seen.size:
            break
        rows, columns = np.nonzero(possible[part][top : top + size, left : left + size])
        if not len(rows):
            continue
        rows, columns = rows + top, columns + left
        held_out[part][rows, columns] = True
        areas[part] += (np.ptp(rows) + size) * (np.ptp(columns) + size)
        down, across = (
            slice(max(0, at.min() - size + 1), at.max() + size) for at in (rows, columns)
        )
        for other in {0, 1, 2} - {part}:
            possible[other][down, across] = False  # or their crops would touch these
    if min(areas.values()) < _LEAST_UNSEEN_SHARE * seen.size:
        return [inside, np.zeros_like(inside), np.zeros_like(inside)]
    return [possible[0], held_out[1], held_out[2]]


def corners_among(starts: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` random places, count×2, at which the mask `starts` is true."""
    places = rng.choice(np.flatnonzero(starts), count)
    return np.column_stack(np.unravel_index(places, starts.shape))


def _any_in_square(mask: Array, size: int) -> Array:
    """Return, for each corner at which a square fits, whether the square has a true pixel."""
    for _ in range(2):  # down the rows, and then down the columns
        counts = np.pad(mask, ((1, 0), (0, 0))).cumsum(axis=0, dtype=np.int32)
        mask = (counts[size:] > counts[:-size]).T
    return mask


def _strip_starts(line: Array, size: int, rng: np.random.Generator) -> list[Array]:
    """Divide `line` into equal zones, and put a validation and a test strip somewhere in each."""
    share = _HELD_OUT_SHARE * len(line)
    zones = int(np.clip(share // size, 1, _MOST_STRIPS))
    width = max(size, int(share / zones))
    parts = np.zeros(len(line), int)
    for zone in np.array_split(parts, zones):
        slack = len(zone) - 2 * width
        offsets = np.arange(slack + 1)
        start = rng.choice(offsets[np.maximum(offsets, slack - offsets) >= size])  # room to train
        zone[start : start + 2 * width] = np.repeat(rng.permutation([1, 2]), width)
    if zones > 1:  # or the zones' own edges would never be held out
        parts = np.roll(parts, rng.integers(len(parts)))
    windows = np.lib.stride_tricks.sliding_window_view(parts, size)
    return [_starts(line, size)[(windows == part).all(axis=1)] for part in range(3)]


def _inner(side: int, size: int) -> Array:
    border = min(_BORDER, (side - size) // 2)
    return np.arange(border, side - border)


def _starts(line: Array, size: int) -> Array:
    return line[: len(line) - size + 1]
