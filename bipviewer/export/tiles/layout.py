"""Where each feature lies in an exported grid."""

import math
from dataclasses import dataclass

from bipviewer.core.errors import InputError

Shape = tuple[int, int, int] | None


@dataclass(frozen=True)
class GridLayout:
    """Rows and columns of cells, in pixels. A cell has a line above it and to its left."""

    rows: int
    columns: int
    cell_height: int
    cell_width: int
    line: int

    @property
    def height(self) -> int:
        """Of the whole picture."""
        return self.rows * self.cell_height + self.line

    @property
    def width(self) -> int:
        """Of the whole picture."""
        return self.columns * self.cell_width + self.line

    def place(self, position: int) -> tuple[slice, slice]:
        """Return the pixels of the feature at `position` in reading order."""
        row, column = divmod(position, self.columns)
        return (
            slice(row * self.cell_height + self.line, (row + 1) * self.cell_height),
            slice(column * self.cell_width + self.line, (column + 1) * self.cell_width),
        )


def grid_layout(count: int, shape: Shape, scale: int, columns: int | None = None) -> GridLayout:
    """Lay out `count` features, each pixel `scale` wide, with lines half as wide between them."""
    shape = picture_shape(shape)
    columns = min(count, columns or best_columns(count, shape))
    line = max(1, scale // 2)
    rows = math.ceil(count / columns)
    return GridLayout(rows, columns, shape[0] * scale + line, shape[1] * scale + line, line)


def picture_shape(shape: Shape) -> tuple[int, int, int]:
    """Return `shape`, or refuse features that have none."""
    if shape is None:
        raise InputError(
            "These features are weights of words, not pictures. Export their top words instead."
        )
    return shape


def best_columns(count: int, shape: tuple[int, int, int]) -> int:
    """Return the columns of a square or somewhat wide grid with the fewest empty places."""
    square = math.sqrt(count * shape[0] / shape[1])
    candidates = range(math.ceil(square), math.ceil(1.3 * square) + 1)
    return min(count, min(candidates, key=lambda columns: -count % columns))
