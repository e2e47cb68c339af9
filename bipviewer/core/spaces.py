"""What a row means, and features as a value. Views ask a space what applies to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.errors import InputError

Shape = tuple[int, int, int]  # height, width and channels
# "tiles": rows can be drawn, in grids. "form": they have a place, a spectrum and a Gabor
# fit. "pictures": they can be cut from a picture, or rebuild one. "words": they have top words.
# "profile": they have a place, a width and a frequency along one axis.
Ability = Literal["tiles", "form", "pictures", "words", "profile"]

NOT_PICTURES = (
    "These features weigh words or codes, not pixels, so they have no extent or spectrum."
)


class Space:
    """What the numbers of a sample, or of a feature, stand for."""

    samples: ClassVar[str]  # what its samples are called
    extent_unit: ClassVar[str] = ""  # in which a feature's extent is given, if it has one
    _obstacles: ClassVar[Mapping[Ability, str]]  # what does not apply, and why

    @property
    def shape(self) -> Shape:
        """The sides of a row. One that is no picture is a single line."""
        raise NotImplementedError

    @property
    def drawn_as(self) -> "Shape | SignalSpace | CodeSpace":
        """What tells the tiles how to draw a row: as pixels of these sides, or as a curve."""
        return self.shape

    @property
    def brief(self) -> str:
        """Its size in a word, such as "14×14"."""
        raise NotImplementedError

    @property
    def dimensions(self) -> str:
        """Its exact size, such as "14×14×1" or "5,000 words"."""
        raise NotImplementedError

    @property
    def in_words(self) -> str:
        """Its samples in a few words, such as "14×14×1 pictures"."""
        raise NotImplementedError

    @property
    def legend(self) -> str:
        """What the reader of a grid must be told of its tiles, if anything."""
        return ""

    def of_filters(self, shape: Shape) -> "Space":
        """Return the space of filters of this shape, which slide over its samples."""
        return PictureSpace(shape)

    def export_entries(self) -> dict[str, Any]:
        """Return what exported arrays say of it, with the `layout` of their `components`."""
        raise NotImplementedError

    def top_words(self, row: Array, count: int) -> list[tuple[str, float]]:
        """Return the heaviest words of a row with their weights, if it has any."""
        return []

    def obstacle(self, ability: Ability) -> str:
        """Return why `ability` does not apply, or nothing if it does."""
        return self._obstacles.get(ability, "")

    def allows(self, ability: Ability) -> bool:
        """Return whether `ability` applies."""
        return not self.obstacle(ability)

    def require(self, ability: Ability) -> None:
        """Raise `InputError` unless `ability` applies."""
        if obstacle := self.obstacle(ability):
            raise InputError(obstacle)


@dataclass(frozen=True)
class PictureSpace(Space):
    """Pixels in (y, x, channel) order."""

    sides: Shape

    samples = "patches"
    extent_unit = "px"
    _obstacles: ClassVar[Mapping[Ability, str]] = {
        "words": "These features are pictures, so they have no words.",
        "profile": "These features are pictures, not signals.",
    }

    @property
    def shape(self) -> Shape:
        return self.sides

    @property
    def brief(self) -> str:
        return f"{self.sides[0]}×{self.sides[1]}"

    @property
    def dimensions(self) -> str:
        return f"{self.brief}×{self.sides[2]}"

    @property
    def in_words(self) -> str:
        return f"{self.dimensions} pictures"

    def export_entries(self) -> dict[str, Any]:
        height, width, channels = self.sides
        layout = (
            "components is M x D: a feature in each row, with its pixels in row-major order of "
            "shape = (height, width, channels). Feature m as a picture: "
            f"components[m].reshape({height}, {width}, {channels}) in numpy, "
            f"permute(reshape(components(m, :), {channels}, {width}, {height}), [3 2 1]) in MATLAB."
        )
        return {"shape": self.sides, "layout": layout}


@dataclass(frozen=True)
class SignalSpace(Space):
    """A value at each of some `positions` along one axis, as in a spectrum."""

    positions: tuple[float, ...]
    axis: str = field(default="Position", compare=False)

    samples = "signals"
    extent_unit = "values"
    _obstacles: ClassVar[Mapping[Ability, str]] = {
        "form": "These features are signals, so they have no orientation or Gabor fit.",
        "pictures": "The samples are signals, so they are not cut from pictures.",
        "words": "These features are signals, so they have no words.",
    }

    @property
    def shape(self) -> Shape:
        return 1, len(self.positions), 1

    @property
    def drawn_as(self) -> "SignalSpace":
        return self

    @property
    def brief(self) -> str:
        return f"{len(self.positions):,} values"

    @property
    def dimensions(self) -> str:
        return f"{self.brief} from {self.positions[0]:g} to {self.positions[-1]:g}"

    @property
    def in_words(self) -> str:
        return f"signals of {self.dimensions}"

    @property
    def legend(self) -> str:
        return f"{self.axis} from {min(self.positions):g} to {max(self.positions):g} in each tile"

    def of_filters(self, shape: Shape) -> "SignalSpace":
        step = (self.positions[-1] - self.positions[0]) / max(1, len(self.positions) - 1)
        return SignalSpace(tuple(step * index for index in range(shape[1])), "Offset")

    def export_entries(self) -> dict[str, Any]:
        layout = "components is M x D: a feature in each row, with a value for each of positions."
        return {"positions": self.positions, "axis": self.axis, "layout": layout}


@dataclass(frozen=True)
class WordSpace(Space):
    """A count, or a weight, for each word of a vocabulary."""

    vocabulary: tuple[str, ...]

    samples = "documents"
    _obstacles: ClassVar[Mapping[Ability, str]] = {
        "tiles": "These features are weights of words, not pictures. Export their top words.",
        "form": NOT_PICTURES,
        "profile": NOT_PICTURES,
        "pictures": "The samples are not pictures but word counts, so there are no patches.",
    }

    @property
    def shape(self) -> Shape:
        return 1, len(self.vocabulary), 1

    @property
    def brief(self) -> str:
        return "words"

    @property
    def dimensions(self) -> str:
        return f"{len(self.vocabulary):,} words"

    @property
    def in_words(self) -> str:
        return f"counts of {len(self.vocabulary):,} particular words"

    def export_entries(self) -> dict[str, Any]:
        layout = "components is M x D: a feature in each row, a word of vocabulary in each column."
        return {"vocabulary": self.vocabulary, "layout": layout}

    def top_words(self, row: Array, count: int) -> list[tuple[str, float]]:
        heaviest = np.argsort(-np.abs(row), kind="stable")[:count]
        return [(self.vocabulary[column], row[column]) for column in heaviest if row[column]]


@dataclass(frozen=True)
class CodeSpace(Space):
    """A window of a lower layer's pooled codes, in (y, x, feature) order."""

    sides: Shape
    pitch: int  # the pixels from one cell to the next
    slack: int  # and those over which a cell pools a lower feature
    parts: Array = field(compare=False, repr=False)  # the lower features as pictures, M×h×w×C

    samples = "windows"
    _obstacles: ClassVar[Mapping[Ability, str]] = {
        "form": NOT_PICTURES,
        "profile": NOT_PICTURES,
        "pictures": "The samples are windows of a lower layer's codes, not of pixels.",
        "words": "These features are made of lower ones, so they have no words.",
    }

    @classmethod
    def above(cls, lower: "Atoms", window: int, stride: int, pool: int) -> "CodeSpace":
        """Return the space of `window`×`window` cells of the `lower` features' pooled codes."""
        space, step = lower.space, stride * getattr(lower.space, "pitch", 1)
        if isinstance(space, CodeSpace):
            parts = space.in_pixels(lower.rows)
        else:
            parts = _peaks_up(lower.rows).reshape(-1, *space.shape)
        parts = unit_rows(parts.reshape(len(parts), -1)).reshape(parts.shape)
        return cls((window, window, len(parts)), step * pool, step * (pool - 1), parts)

    @property
    def shape(self) -> Shape:
        return self.sides

    @property
    def drawn_as(self) -> "CodeSpace":
        return self

    @property
    def pixel_shape(self) -> Shape:
        """The sides of the piece of picture that a window sees."""
        more = self.pitch * (self.sides[0] - 1) + self.slack
        return self.parts.shape[1] + more, self.parts.shape[2] + more, self.parts.shape[3]

    @property
    def brief(self) -> str:
        return f"{self.sides[0]}×{self.sides[1]} cells"

    @property
    def dimensions(self) -> str:
        return f"{self.brief} of {self.sides[2]:,} codes"

    @property
    def in_words(self) -> str:
        return f"windows of {self.dimensions}"

    @property
    def legend(self) -> str:
        return f"projected back to {self.pixel_shape[1]}×{self.pixel_shape[0]} pixels"

    def of_filters(self, shape: Shape) -> "CodeSpace":
        return replace(self, sides=shape)

    def export_entries(self) -> dict[str, Any]:
        layout = (
            "components is M x D: a feature in each row, in row-major order of shape = (cells "
            "down, cells across, lower features). in_pixels has each projected back to a picture."
        )
        return {"shape": self.sides, "layout": layout}

    def in_pixels(self, rows: Array) -> Array:
        """Return each row as a picture: the lower features that it calls for, at their places.

        Pooling lost their signs and exact places, so this is a sketch, led by the heaviest ones.
        """
        weights = unit_rows(_peaks_up(rows).clip(0)).reshape(-1, *self.sides) ** 2
        pictures = np.zeros((len(rows), *self.pixel_shape), np.float32)
        flat, (_, height, width, _) = self.parts.reshape(len(self.parts), -1), self.parts.shape
        for y, x in np.ndindex(self.sides[:2]):
            top, left = self.slack // 2 + y * self.pitch, self.slack // 2 + x * self.pitch
            place = pictures[:, top : top + height, left : left + width]
            place += (weights[:, y, x] @ flat).reshape(place.shape)
        return pictures

    def heaviest_parts(self, row: Array, count: int) -> list[tuple[int, int, int]]:
        """Return the y, x and lower feature of a row's entries that are largest in magnitude."""
        order = np.argsort(-np.abs(row), kind="stable")[: min(count, np.count_nonzero(row))]
        return [tuple(each) for each in np.transpose(np.unravel_index(order, self.sides)).tolist()]


def _peaks_up(rows: Array) -> Array:
    """Return each row, or its negative, so that its largest entry is positive."""
    return np.where(
        rows.max(axis=1, keepdims=True) >= -rows.min(axis=1, keepdims=True), rows, -rows
    )


@dataclass(frozen=True, eq=False)
class Atoms:
    """Features, or samples, as rows with the space that they lie in."""

    rows: Array
    space: Space
    map_columns: int = 0  # where the rows lie on a map, which a grid must keep

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice | list[int]) -> "Atoms":
        return replace(self, rows=self.rows[chosen], map_columns=0)
