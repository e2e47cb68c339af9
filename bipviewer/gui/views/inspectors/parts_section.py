"""The lower features that a feature of an upper layer is made of."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from bipviewer.gui.model.live_analysis import ShownRun
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import column, label
from bipviewer.gui.widgets.tile_panel import Tile, TilePanel, own_scale_tiles, signed

_PARTS = 10


class PartsSection(QWidget):
    """A click on a part picks it in the lower run."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: tuple[ShownRun, list[int]] | None = None
        self.whole = TilePanel("The feature, projected back to pixels", 2)
        self.parts = TilePanel("Lower features that it is made of", 5, clickable=True)
        self.parts.clicked.connect(self._pick)
        note = label(
            "Each with its weight, and its row and column in the window.", "muted", wrap=True
        )
        self.setLayout(column(self.whole, label("Made of", "title"), self.parts, note, spacing=8))

    def show_feature(self, run: ShownRun, feature: int) -> None:
        """Show a feature's parts, or nothing if `run` lies on no other."""
        atoms, style = run.snapshot.atoms, self._workspace.view.grid_style
        self.setVisible(atoms.allows("parts"))
        if not atoms.allows("parts"):
            return
        lower, weights = run.snapshot.source.lower, atoms.rows[feature].reshape(atoms.space.shape)
        parts = atoms.space.heaviest_parts(atoms.rows[feature], _PARTS)
        numbers = [number for *_, number in parts]
        self._shown = replace(run, dataset=None), numbers
        self.whole.set_tiles([Tile(own_scale_tiles(atoms[[feature]], style)[0], "In pixels")])
        self.parts.set_tiles(
            [
                Tile(
                    picture,
                    f"{signed(weights[y, x, number])}\n{y + 1}, {x + 1}",
                    f"Feature {number} of {lower.name}",
                )
                for (y, x, number), picture in zip(
                    parts, own_scale_tiles(lower.atoms[numbers], style), strict=True
                )
            ]
        )

    def _pick(self, place: int) -> None:
        assert self._shown is not None
        run, numbers = self._shown
        if (lower := run.entry.lower) in self._workspace.runs:
            assert lower is not None
            self._workspace.pick_feature(lower, numbers[place], run.snapshot.source.lower)
