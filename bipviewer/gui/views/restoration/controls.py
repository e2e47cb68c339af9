"""The panel that says which picture, which task and which features."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QComboBox, QPushButton, QWidget

from bipviewer.core.arrays import Array
from bipviewer.core.atoms import Atoms
from bipviewer.core.knobs import Knob
from bipviewer.core.restoration.settings import N_ACTIVE, SIGMA, WHITE
from bipviewer.core.spaces import PictureSpace
from bipviewer.export.tiles.colouring import feature_tiles
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.views.restoration.work import DENOISE, INPAINT, RECONSTRUCT, TASKS, Request
from bipviewer.gui.widgets.basics import STRETCH, column, holder, label, row
from bipviewer.gui.widgets.feature_grid import FeatureGrid
from bipviewer.gui.widgets.knob_controls import KnobControl
from bipviewer.gui.widgets.theme import dot_icon

_ADDED_NOISE = Knob(
    "Add noise",
    "Gaussian noise to add, in 0–255 units. At 0, the picture's own noise is removed.",
    symbol="σ",
    valid=(0, 255),
    slider=(0, 100),
    name="added_noise",
    default=25.0,
)
_MISSING = Knob(
    "Drop pixels, %",
    "The share of pixels to lose at random.",
    valid=(0, 95),
    name="drop",
    default=50,
)
_BRUSH = Knob("Brush", "The brush's width on the screen.", valid=(2, 60), name="brush", default=10)
_GRID_SIDE = 81  # in the features' own pixels
_EXPLANATIONS = {
    DENOISE: "A few features can describe a patch, but not its noise. So the noise is left behind.",
    INPAINT: "Paint on the picture. Features fitted to the pixels that remain predict the rest.",
    RECONSTRUCT: "Each patch is its mean colour plus a few features. How few will do?",
}


class Controls(QWidget):
    """Emits `changed` when the result would differ. `Inputs` acts on the buttons."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._runs: list[RunEntry] = []
        self.pictures, self.features = _choice("Picture"), _choice("Features")
        self.rivals = _choice("Features to compare with")
        self._is_users_choice = False
        self.open_button = QPushButton("Open…")
        self.tasks = QButtonGroup(self)
        for index, task in enumerate(TASKS):
            button = QPushButton(task)
            button.setCheckable(True)
            button.setChecked(task == DENOISE)
            button.setStyleSheet("padding: 7px 6px")
            self.tasks.addButton(button, index)
        self.noise, self.sigma, self.missing, self.n_active, self.brush = (
            KnobControl(knob, knob.default)
            for knob in (_ADDED_NOISE, SIGMA, _MISSING, N_ACTIVE, _BRUSH)
        )
        self.white = KnobControl(WHITE, WHITE.default)
        self.own_sigma = QCheckBox("Choose how much to remove")
        self.undo_button, self.clear_button = QPushButton("Undo"), QPushButton("Clear")
        self.mask_button = QPushButton("Mask file…")
        self._explanation = label(role="muted", wrap=True)
        self.grid, self._count = FeatureGrid(), label(role="muted")
        self.grid.setAccessibleName("The features in use")
        self.grid.setMinimumHeight(90)
        self._lay_out()
        self._show_task()
        for signal in (self.tasks.idClicked, self.own_sigma.toggled):
            signal.connect(self._show_task)
            signal.connect(self.changed)
        for control in (self.noise, self.sigma, self.missing, self.n_active):
            control.changed.connect(self.changed)
        self.features.currentIndexChanged.connect(self._take_choice)
        self.rivals.currentIndexChanged.connect(self.changed)

    @property
    def task(self) -> str:
        """One of `TASKS`."""
        return TASKS[self.tasks.checkedId()]

    @property
    def run(self) -> RunEntry | None:
        """The run whose features are chosen, or None to learn them on the spot."""
        index = self.features.currentIndex()
        return self._runs[index - 1] if index > 0 else None

    @property
    def rival(self) -> RunEntry | None:
        """The run whose result takes the damaged picture's place, if there is one."""
        index = self.rivals.currentIndex()
        return self._runs[index - 1] if index > 0 else None

    def request(self) -> Request:
        """Return what the controls say. The view adds what is painted."""
        return Request(
            task=self.task,
            added_noise=float(self.noise.value),
            sigma=float(self.sigma.value) if self.own_sigma.isChecked() else None,
            missing_percent=int(self.missing.value),
            n_active=int(self.n_active.value),
            run=self.run.shown if self.run else None,
            rival=self.rival.shown if self.rival else None,
        )

    def set_damage(self, wanted: bool) -> None:
        """Damage a built-in photograph by default, and leave the user's own as it is."""
        for control in (self.noise, self.missing):
            if not (wanted and control.value):
                control.set_value(control.knob.default if wanted else control.knob.kind(0))

    def list_runs(self, runs: list[RunEntry], usual: RunEntry | None) -> None:
        """Offer these runs' features. `usual` is chosen, unless the user has chosen."""
        chosen, rival, self._runs = self.run, self.rival, list(runs)
        self._is_users_choice &= chosen is None or chosen in runs
        wanted = chosen if self._is_users_choice else usual
        for box, first, named, current in (
            (self.features, "Learn them from this picture", "{}", wanted),
            (self.rivals, "Compare with another run…", "Against {}", rival),
        ):
            with QSignalBlocker(box):
                box.clear()
                box.addItem(first)
                for entry in runs:
                    box.addItem(dot_icon(entry.colour), named.format(entry.name))
                box.setCurrentIndex(runs.index(current) + 1 if current in runs else 0)
        if (chosen, rival) != (self.run, self.rival):
            self.changed.emit()

    def _take_choice(self) -> None:
        self._is_users_choice = True
        self.changed.emit()

    def show_features(self, features: Array | None) -> None:
        """Show as many of the result's M×h×w×C features as can be made out, or none."""
        if features is None:
            self.grid.set_tiles(None)
            self._count.clear()
            return
        _, height, width, channels = features.shape
        shown = features[: max(2, _GRID_SIDE // (max(height, width) + 1)) ** 2]
        atoms = Atoms(shown.reshape(len(shown), -1), PictureSpace.of((height, width, channels)))
        self.grid.set_tiles(feature_tiles(atoms))
        self._count.setText(f"showing {len(shown)} of {len(features)}")

    def _lay_out(self) -> None:
        painting = row(self.undo_button, self.clear_button, self.mask_button)
        self._pages = {
            DENOISE: holder(column(self.noise, self.own_sigma, self.sigma, spacing=10)),
            INPAINT: holder(column(self.missing, self.brush, painting, spacing=10)),
            RECONSTRUCT: self.n_active,
        }
        pictures = row(self.pictures, self.open_button)
        pictures.setStretch(0, 1)
        sections = (
            column(label("Picture", "title"), pictures, self.white),
            column(
                label("Task", "title"), row(*self.tasks.buttons(), spacing=4), self._explanation
            ),
            column(*self._pages.values()),
            column(
                row(label("Features", "title"), STRETCH, self._count),
                self.features,
                self.rivals,
                self.grid,
            ),
        )
        layout = column(*sections, spacing=14)
        layout.setStretch(len(sections) - 1, 1)
        self.setLayout(layout)

    def _show_task(self) -> None:
        self._explanation.setText(_EXPLANATIONS[self.task])
        self.sigma.setVisible(self.own_sigma.isChecked())
        for task, page in self._pages.items():
            page.setVisible(task == self.task)


def _choice(name: str) -> QComboBox:
    """Return a list that long names do not widen."""
    policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    choice = QComboBox(sizeAdjustPolicy=policy, minimumContentsLength=8)
    choice.setAccessibleName(name)
    return choice
