"""What can be done to one run, for its card's menu and for the Run menu."""

import functools
from collections.abc import Callable

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from bipviewer import core
from bipviewer.core.method_info import FINE_TUNING_METHOD
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import menu_text, tooltip
from bipviewer.gui.widgets.shortcuts import keys_for


def add_run_actions(
    menu: QMenu,
    workspace: Workspace,
    target: Callable[[], RunEntry | None],
    shortcuts: bool = False,
) -> None:
    """Fill `menu` with actions on whichever run `target` returns when they are chosen."""

    def add(text: str, keys: str | QKeySequence, act: Callable[[RunEntry], object]) -> None:
        action = menu.addAction(text, lambda: (entry := target()) and act(entry))
        if shortcuts:
            action.setShortcut(QKeySequence(keys))

    add("Pause or resume this run", "Shift+Space", workspace.steering.toggle_pause)
    add("Step this run", "Shift+Ctrl+Right", workspace.steering.step)
    add("Reset this run", "Shift+Ctrl+R", workspace.steering.reset)
    add("Duplicate", "Ctrl+D", lambda entry: duplicate(workspace, entry))
    add("Rename", "F2", workspace.rename_requested.emit)
    add("Fine-tune on the labels", "", lambda entry: fine_tune(workspace, entry))
    add("Add a layer on top", "", workspace.layers.add_on)
    others = menu.addMenu("Add a layer of another method")

    def add_layer(method: str) -> None:
        if entry := target():
            workspace.layers.add_on(entry, method)

    others.aboutToShow.connect(lambda: list_methods(others, add_layer))
    add("Remove", keys_for("remove"), workspace.remove)


def list_methods(menu: QMenu, choose: Callable[[str], object], enabled: bool = True) -> None:
    """Fill `menu` anew with every method, under the headings of their families."""
    from bipviewer.core.registry import BUILT_IN, FAMILIES  # slow, and the window starts without

    menu.clear()
    menu.setToolTipsVisible(True)
    own = [method for method in core.LEARNERS if method not in BUILT_IN]
    for heading, methods in [*FAMILIES.items(), *[("Your own", own)] * bool(own)]:
        menu.addSeparator()
        menu.addAction(f"{heading}:").setEnabled(False)
        for method in methods:
            cls = core.LEARNERS[method]
            action = menu.addAction(menu_text(cls.title), functools.partial(choose, method))
            action.setToolTip(tooltip(cls.summary))
            action.setEnabled(enabled)


def duplicate(workspace: Workspace, entry: RunEntry) -> None:
    """Add a run that carries on from the features shown, which may be rewound ones."""
    if entry.shown:
        if copy := workspace.add_snapshot(entry.shown, entry.paused):
            copy.lower = entry.lower
    elif copy := workspace.add_run(
        entry.method,
        entry.knobs,
        name=entry.name,
        seed=entry.seed,
        initial_components=entry.initial_components,
        below=entry.below,
        lower=entry.lower,
    ):
        copy.layer_settings = entry.layer_settings


def fine_tune(workspace: Workspace, entry: RunEntry) -> None:
    """Add a KL run that starts from the features shown, and learns to tell the classes apart."""
    if workspace.dataset is None or workspace.dataset.labels is None:
        workspace.complain("Fine-tuning needs labels. Under Data, choose Digits or a labelled set.")
    elif entry.below:
        workspace.complain("An upper layer's samples have no labels. Fine-tune the lowest run.")
    elif entry.shown:
        knobs = entry.knobs if entry.method == FINE_TUNING_METHOD else {}
        features = entry.shown.components
        workspace.add_run(
            FINE_TUNING_METHOD,
            knobs | {"n_components": len(features), "fine_tune": True},
            name=f"{entry.name}, fine-tuned",
            initial_components=features,
        )
        workspace.set_view(learning_curve="method")
