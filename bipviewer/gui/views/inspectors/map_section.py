"""Where the picked feature is active in a whole picture."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from PySide6.QtWidgets import QPushButton, QSpinBox, QWidget

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.faults import naming
from bipviewer.data.plan import Preprocessing
from bipviewer.gui.model.live_analysis import LiveAnalysis, ShownRun
from bipviewer.gui.model.tasks import Work
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.inspectors.rebuild_section import Rebuilding, RebuildSection
from bipviewer.gui.widgets.basics import STRETCH, column, label, row, say
from bipviewer.gui.widgets.prompts import choose_files
from bipviewer.gui.widgets.tile_panel import Tile, TilePanel
from bipviewer.runs.encoding import encode_windows, least_stride

if TYPE_CHECKING:
    from bipviewer.data.previews import SourcePicture

# The stride is the smallest that gives no more codes than this, so that a map takes a moment.
_MOST_CODES = 5_000_000
_MOST_WINDOWS = 40_000
_THUMBNAIL_SIDE = 600
_REBUILT_SIDE = 640
_POSITIVE, _NEGATIVE = (255, 150, 30), (40, 170, 255)


@dataclass(frozen=True, eq=False)
class PictureCodes:
    """The codes of all of a run's features in one picture."""

    run: ShownRun
    picture: "SourcePicture"
    codes: Array  # rows × columns × M
    stride: int
    backdrop: Array  # the picture, small and grey, from 0 to 1
    doubt: str  # about the picture's units
    rebuilding: Rebuilding | None = None  # of convolutional filters, perhaps in a part of it

    def overlay(self, feature: int) -> Array:
        """Return the dimmed picture, with each of a feature's codes at its window's centre."""
        codes = self.codes[..., feature]
        places = []
        sample = self.run.snapshot.atoms.space.shape
        sides = (self.rebuilding.picture if self.rebuilding else self.picture.shown).shape
        # A filter's entry is the largest of `stride` places, and stands in their middle.
        lead = self.stride - 1 if self.rebuilding else 0
        for axis in (0, 1):
            shown = self.backdrop.shape[axis]
            pixels = (np.arange(shown) + 0.5) * sides[axis] / shown
            nearest = np.rint((pixels - (sample[axis] + lead) / 2) / self.stride).astype(int)
            places.append((nearest + 1).clip(0, codes.shape[axis] + 1))
        values = np.pad(codes, 1)[np.ix_(*places)][..., None]
        # The root keeps the many weak codes in sight beside the few strong ones.
        strength = np.sqrt(np.abs(values) / (np.abs(codes).max() or 1))
        colours = np.where(values > 0, _POSITIVE, _NEGATIVE)
        return (140 * self.backdrop[..., None] * (1 - strength) + strength * colours).astype(
            np.uint8
        )


class MapSection(QWidget):
    """Shows one of the data's pictures, or any that the user opens."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.coded: PictureCodes | None = None
        self._path = ""
        self._read = _remembering_reader()
        self.number, self.open_button = QSpinBox(minimum=1), QPushButton("Open…")
        self.number.setAccessibleName("Number of the data's picture")
        self.number.setKeyboardTracking(False)
        self.open_button.setToolTip("Show the map over any picture")
        self.picture = TilePanel("The feature's codes over a picture", 1)
        self.note = label(role="muted", wrap=True)
        header = row(label("In a picture", "title"), STRETCH, self.number, self.open_button)
        self.rebuild = RebuildSection(workspace)
        self.setLayout(column(header, self.picture, self.note, self.rebuild, margin=10))
        self.analysis = LiveAnalysis(
            workspace, self, plan=self._plan, show=self._show, failed=self._say, pause=1500
        )
        self.number.valueChanged.connect(lambda: self.open(""))
        self.open_button.clicked.connect(self._ask_for_picture)
        workspace.selection_changed.connect(self._start_again)
        workspace.dataset_changed.connect(self._start_again)
        workspace.feature_picked.connect(self._draw)

    def open(self, path: str) -> None:
        """Show the picture in a file or, without a path, the data's own."""
        self._path = path
        self._start_again()

    def _ask_for_picture(self) -> None:
        choose_files(self, "Open a picture", lambda paths: self.open(paths[0]))

    def _start_again(self) -> None:
        self._read = _remembering_reader()
        self._say("")
        self.analysis.refresh()

    def _plan(self, runs: list[ShownRun]) -> Work | None:
        run = next((run for run in runs if run.entry is self._workspace.selected), None)
        if run is None or (self.coded and self.coded.run == run):
            return None
        origin = run.dataset.origin if run.dataset else None
        # A sample that is a whole picture has one code for each feature, and so no map.
        count = len(origin.numbers) if origin and not origin.plan.whole else 0
        self.number.setVisible(count > 0)
        self.number.blockSignals(True)
        self.number.setMaximum(max(count, 1))
        self.number.blockSignals(False)
        if not (self._path or count):
            self._say("Open a picture to see where this feature is active.")
            return None
        if self.coded is None:
            say(self.note, "Encoding the picture…")
        return functools.partial(_encode, run, self._read, self._path or self.number.value() - 1)

    def _say(self, message: str) -> None:
        self.coded = None
        self.picture.hide()
        self.rebuild.hide()
        say(self.note, message)

    def _show(self, coded: PictureCodes) -> None:
        self.coded = coded
        self._draw()

    def _draw(self) -> None:
        coded, feature = self.coded, self._workspace.picked_feature
        if coded is None or feature is None or feature >= coded.codes.shape[2]:
            self.picture.hide()
            self.rebuild.hide()
            return
        self.rebuild.setVisible(coded.rebuilding is not None)
        if coded.rebuilding:
            self.rebuild.show_picture(coded.rebuilding, feature)
        self.picture.set_tiles([Tile(coded.overlay(feature), coded.picture.name)])
        self.picture.show()
        say(self.note, " ".join(filter(None, (_legend(coded, feature), coded.doubt))))


def _legend(coded: PictureCodes, feature: int) -> str:
    windows = "all windows" if coded.stride == 1 else f"windows {coded.stride} pixels apart"
    if coded.rebuilding:
        is_whole = coded.rebuilding.picture.shape == coded.picture.shown.shape
        windows = "the whole picture" if is_whole else "the picture's middle"
    if peak := float(np.abs(coded.codes[..., feature]).max()):
        return f"Its codes in {windows}: orange above 0, blue below, up to {peak:.3g}."
    return f"Its codes are 0 in {windows}."


_Reader = Callable[[Preprocessing, Dataset | None, str | int], "SourcePicture"]


def _remembering_reader() -> _Reader:
    """Return `_read`, keeping its last picture for a run that is still training."""
    return functools.lru_cache(1)(_read)


def _read(
    preprocessing: Preprocessing, dataset: Dataset | None, which: str | int
) -> "SourcePicture":
    from bipviewer.data.formats.picture_files import first_picture  # slow to import
    from bipviewer.data.previews import SourcePicture, source_picture

    if isinstance(which, int):
        assert dataset is not None
        return source_picture(dataset, which)
    picture, count = first_picture(Path(which), preprocessing.plan.grey)
    name = Path(which).name
    if count > 1:
        name += f", page 1 of {count:,}"
    with naming(which):
        return SourcePicture(name, picture.pixels, preprocessing)


def _encode(run: ShownRun, read: _Reader, which: str | int, progress: Progress) -> PictureCodes:
    snapshot, learner = run.snapshot, run.snapshot.learner()
    preprocessing, count = snapshot.preprocessing, len(snapshot.components)
    picture = read(preprocessing, run.dataset, which)
    if learner.info.input_domain == "non-negative" and picture.windows.picture.min() < 0:
        raise InputError(f"{snapshot.name} needs a picture without negative values.")
    most, shown, rebuilding = min(_MOST_WINDOWS, _MOST_CODES // count), picture.shown, None
    if snapshot.layout.slides:
        shown, rebuilding = _middle(shown), _rebuilding(learner, _middle(picture.preprocessed))
        stride = least_stride(snapshot.window_plan, shown.shape, most // 4)
        codes = rebuilding.strongest(stride)
    else:
        stride = least_stride(preprocessing.plan, shown.shape, most)
        codes = encode_windows(picture.windows, learner, stride, progress, quickly=True)
    small = Image.fromarray(shown.mean(axis=2))
    scale = _THUMBNAIL_SIDE / max(small.size)
    sides = max(1, round(scale * small.width)), max(1, round(scale * small.height))
    backdrop = np.asarray(small.resize(sides, Image.Resampling.BOX))
    doubt = snapshot.source.doubt(picture.windows.picture, preprocessing)
    doubt = doubt or snapshot.source.file_caveat
    return PictureCodes(run, picture, codes, stride, backdrop, doubt, rebuilding)


def _middle(picture: Array) -> Array:
    top, left = (max(0, side - _REBUILT_SIDE) // 2 for side in picture.shape[:2])
    return picture[top : top + _REBUILT_SIDE, left : left + _REBUILT_SIDE]


def _rebuilding(learner: Any, picture: Array) -> Rebuilding:
    from bipviewer.core.crops import check_room
    from bipviewer.core.solvers.convolution import MEASURING, solve  # slow to import

    check_room(picture.shape, learner.feature_shape)
    codes, _ = solve(picture[None], learner.filters_, learner.sparsity, MEASURING)
    return Rebuilding(picture, learner.filters_, codes)
