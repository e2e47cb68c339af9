"""The toolbar: the transport, the menus used most, the views and the data."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from bipviewer.gui.widgets import menu_text, named, text_button, tooltip

if TYPE_CHECKING:
    from bipviewer.gui.main_window import MainWindow


class Toolbar(QToolBar):
    """Shows actions of the window's `Menus`."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__("Toolbar", window, movable=False, iconSize=QSize(18, 18))
        self.toggleViewAction().setVisible(False)
        self._workspace, menus = window.workspace, window.menus
        self.addActions([menus.pause_action, menus.step_action, menus.reset_action])
        self.addAction(menus.slow_action)
        self.addSeparator()
        for menu in (menus.add_menu, menus.presets_menu, menus.export_menu):
            self.addWidget(_drop_down(menu))
        for widget in (_spring(), window.views, _spring()):
            self.addWidget(widget)
        self.data_button = text_button("Data…")
        self.data_button.clicked.connect(menus.data_action.trigger)
        self.addWidget(self.data_button)
        self.addAction(window.inspector.action)
        self._workspace.dataset_changed.connect(self._show_data)

    def _show_data(self) -> None:
        dataset, text, help = self._workspace.dataset, "Data…", "Choose data"
        if dataset:
            shape = dataset.info.shape
            form = f"{shape[0]}×{shape[1]}" if shape else "words"
            name = self.fontMetrics().elidedText(
                dataset.info.name, Qt.TextElideMode.ElideMiddle, 180
            )
            text = f"Data: {menu_text(name)}, {form} ▾"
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
