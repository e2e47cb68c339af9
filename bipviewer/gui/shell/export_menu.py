"""The menu of every export."""

import dataclasses
import functools

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from bipviewer.export.kinds import (
    KINDS,
    POPULATION_PLOTS,
    RISING_ALPHA_METHODS,
    RUN_PLOTS,
    ExportOptions,
    Kind,
)
from bipviewer.export.subject import Subject
from bipviewer.gui.dialogs.export_options import OptionsDialog
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.export_actions import copy_runs, save_runs_interactively

_GROUP_STARTS = ("training", "table", "arrays")
# The window's view, or the menu entry, settles these. The dialog asks for the rest.
_NOT_ASKED = ("colours", "contrast", "order", "cutoff_multiple", "report_cutoffs", "plot")


class ExportMenu(QMenu):
    """Exports what the window shows at the moment of the click."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__("&Export", parent)
        self._workspace, self._owner = workspace, parent
        self._options = ExportOptions()  # as last chosen
        self._kinds: dict[QAction, Kind] = {}
        self.setToolTipsVisible(True)
        for kind in KINDS.values():
            if kind.name in _GROUP_STARTS:
                self.addSeparator()
            if kind.name == "plot":
                self._add_plots(kind)
                continue
            action = self.addAction(f"{kind.title}…", functools.partial(self._export, kind))
            self._kinds[action] = kind
            if kind.name == "grid":
                action.setShortcut(QKeySequence("Ctrl+E"))
        self.addSeparator()
        for name, text, keys in (
            ("grid", "Copy grid", "Ctrl+Shift+C"),
            ("sheet", "Copy sheet", ""),
        ):
            action = self.addAction(text, functools.partial(self._copy, KINDS[name]))
            action.setShortcut(QKeySequence(keys))
            self._kinds[action] = KINDS[name]
        self.aboutToShow.connect(self._mark_unavailable)
        self.aboutToHide.connect(self._enable_shortcuts)

    def _add_plots(self, kind: Kind) -> None:
        plots = self.addMenu("Plot with its numbers")
        self._kinds[plots.menuAction()] = kind
        for group in (RUN_PLOTS, POPULATION_PLOTS):
            plots.addSeparator()
            for name, title in group.items():
                plots.addAction(f"{title}…", functools.partial(self._export_plot, name))

    def _mark_unavailable(self) -> None:
        for action, kind in self._kinds.items():
            obstacle = self._obstacle(kind)
            action.setEnabled(not obstacle)
            action.setVisible(not (obstacle and kind.name == "words"))  # few runs have words
            action.setToolTip(obstacle or f"{kind.summary}.")

    def _enable_shortcuts(self) -> None:
        """A shortcut must work once a run is there, even if the menu is never opened again."""
        for action in self._kinds:
            if not action.shortcut().isEmpty():
                action.setEnabled(True)

    def _obstacle(self, kind: Kind) -> str:
        """Return why `kind` cannot be exported now, if there is a reason."""
        entry = self._workspace.selected
        run = entry.shown if entry else None
        if run is None:
            return "There is nothing to export until the selected run has started."
        if kind.ability and (obstacle := run.atoms.space.obstacle(kind.ability)):
            return obstacle
        if kind.needs_data and self._workspace.dataset is None:
            return "This needs the runs' data. See File → Locate data."
        if kind.name == "rising-alpha" and run.method not in RISING_ALPHA_METHODS:
            return "Select a run of BIP or of sparse coding."
        return ""

    def _subject(self, kind: Kind) -> Subject | None:
        """Return the runs as they are shown, or complain."""
        workspace = self._workspace
        if obstacle := self._obstacle(kind):
            workspace.complain(obstacle)
            return None
        entries, runs = zip(*workspace.shown_runs(), strict=True)
        orders = {index: entry.shown_order for index, entry in enumerate(entries)}
        return Subject(
            runs,
            workspace.dataset,
            [entry.colour for entry in entries],
            entries.index(workspace.selected),
            {index: order for index, order in orders.items() if order is not None},
            own_data_only=True,
        )

    def _shown_options(self) -> ExportOptions:
        view = self._workspace.view
        style = view.grid_style.knob_values()
        return dataclasses.replace(
            self._options,
            cutoff_multiple=view.cutoff_multiple,
            report_cutoffs=view.report_cutoffs,
            **style,
        )

    def _export_plot(self, name: str) -> None:
        self._options = dataclasses.replace(self._options, plot=name)
        self._export(KINDS["plot"])

    def _export(self, kind: Kind) -> None:
        if not (subject := self._subject(kind)):
            return
        window = self._owner.window()

        def proceed(options: ExportOptions) -> None:
            self._options = options
            save_runs_interactively(self._workspace, kind, subject, options, window)

        if names := [name for name in kind.knobs if name not in _NOT_ASKED]:
            dialog = OptionsDialog(kind, subject, self._shown_options(), names, window)
            dialog.chosen.connect(proceed)
            dialog.open()
        else:
            proceed(self._shown_options())

    def _copy(self, kind: Kind) -> None:
        if subject := self._subject(kind):
            copy_runs(self._workspace, kind, subject, self._shown_options())
