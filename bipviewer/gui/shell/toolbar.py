"""The toolbar: the transport, the menus used most, the views and the data."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.menus import Menus
from bipviewer.gui.widgets.basics import menu_text, named, text_button, tooltip


class Toolbar(QToolBar):
    """Shows actions of the window's `Menus`."""

    def __init__(
        self, workspace: Workspace, menus: Menus, views: QWidget, show_inspector: QAction
    ) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(18, 18))
        self.toggleViewAction().setVisible(False)
        self._workspace = workspace
        self.addActions([menus.pause_action, menus.step_action, menus.reset_action])
        self.addAction(menus.slow_action)
        self.addSeparator()
        for menu in (menus.add_menu, menus.presets_menu, menus.export_menu):
            self.addWidget(_drop_down(menu))
        for widget in (_spring(), views, _spring()):
            self.addWidget(widget)
        self.data_button = text_button("Data…")
        self.data_button.clicked.connect(menus.data_action.trigger)
        self.addWidget(self.data_button)
        self.addAction(show_inspector)
        self._workspace.dataset_changed.connect(self._show_data)

    def _show_data(self) -> None:
        dataset, text, help = self._workspace.dataset, "Data…", "Choose data"
        if dataset:
            name = self.fontMetrics().elidedText(
                dataset.info.name, Qt.TextElideMode.ElideMiddle, 180
            )
            text = f"Data: {menu_text(name)}, {dataset.info.space.brief} ▾"
            help = f"{len(dataset.train):,} training samples, {dataset.info.preprocessing}"
        self.data_button.setText(text)
        self.data_button.setToolTip(tooltip(help))


def _drop_down(menu: QMenu) -> QToolButton:
    title = menu.title().replace("&", "")
    button = named(text_button(f"{title} ▾"), title)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    return button


def _spring() -> QWidget:
    spring = QWidget()
    spring.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return spring
