"""Opening whatever the user points at: by path, by dialog, by a drop or as a preset."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.gui import session_state
from bipviewer.gui.data import DataDialog, open_dictionary
from bipviewer.gui.dialogs import choose_files, choose_folder
from bipviewer.gui.loading import apply_preset, load_data, warm_up
from bipviewer.gui.session_files import SESSION_FILTER
from bipviewer.runs.presets import OPENING, Preset
from bipviewer.runs.session import is_session

if TYPE_CHECKING:
    from bipviewer.gui.main_window import MainWindow


class Opener(QObject):
    """Whatever fails to open leaves the workspace as it is."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self._workspace.dataset_changed.connect(self._note_dataset)

    def start(self, paths: Sequence[str], settings: DataSettings) -> None:
        """Load the learners, then `paths` or the photographs, and set the first runs training."""
        window, tasks = self._window, self._workspace.tasks
        message = window.features.board.message

        def fall_back(problem: str) -> None:
            self._workspace.complain(problem)
            load_data(self._workspace, (), DataSettings(), self._begin_on)

        def load(_: None) -> None:
            tasks.progressed.disconnect(show_activity)
            message.setText("Loading the data…")
            window.set_ready(True)
            if len(paths) == 1 and is_session(paths[0]):
                window.files.open(paths[0], fall_back)
            else:
                load_data(self._workspace, paths, settings, self._begin_on, fall_back)
            window.autosave.offer_recovery(window.offers)

        def show_activity() -> None:
            message.setText(task.activity)

        task = tasks.start(warm_up, load)
        tasks.progressed.connect(show_activity)

    def open_paths(self, paths: Sequence[str]) -> None:
        """Open a session, or train on data. The data panel shows the loading, and any question."""
        files = self._window.files
        if len(paths) == 1 and is_session(paths[0]):
            files.after_saving(lambda: files.open(paths[0]))
        else:

            def load(dialog: DataDialog) -> None:
                dialog.set_sources(paths)
                dialog.apply()

            self.show_data_panel(load)

    def show_data_panel(self, then: Callable[[DataDialog], object] | None = None) -> None:
        """Open the panel with the data's sources and settings."""
        dialog = DataDialog(self._workspace, self._window)
        dialog.open()
        if then:
            then(dialog)

    def choose_files(self) -> None:
        """Ask for a session or for data files."""
        choose_files(self._window, "Open", self.open_paths, f"All files (*);;{SESSION_FILTER}")

    def choose_folder(self) -> None:
        """Ask for a folder of data."""
        choose_folder(self._window, "Open folder", lambda path: self.open_paths([path]))

    def choose_dictionary(self) -> None:
        """Ask for a file of features, and add a run that starts from them."""
        choose_files(
            self._window,
            "Open dictionary",
            lambda paths: open_dictionary(self._workspace, paths[0], self._window),
            "Features (*.npy *.npz *.mat)",
        )

    def apply_preset(self, preset: Preset) -> None:
        """Replace the runs without a question, but with a way back if there was unsaved work."""
        workspace = self._workspace
        if self._window.files.unsaved:
            before = session_state.OpenedSession(
                session_state.capture(workspace), workspace.dataset
            )
            undo = {"Bring them back": lambda: session_state.restore(workspace, before)}
            self._window.offers.say("The preset has replaced runs that were not saved.", undo)
        self._window.guide.hide()
        apply_preset(workspace, preset, self._window.files.mark_saved)

    def _begin_on(self, dataset: Dataset) -> None:
        self._workspace.set_dataset(dataset)
        apply_preset(self._workspace, OPENING, self._window.files.mark_saved)
        self._window.guide.show_step()

    def _note_dataset(self) -> None:
        if (dataset := self._workspace.dataset) is None:
            return
        if dataset.skipped:
            self._workspace.complain(" ".join(dataset.skipped))
        if len(dataset.info.sources) == 1 and Path(dataset.info.sources[0]).is_absolute():
            self._window.preferences.remember_file(dataset.info.sources[0])
