"""One patch, as each run builds it from features."""

from PySide6.QtWidgets import QWidget

from bipviewer.gui.model.follower import Follower, ShownRun, Work
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.inspectors.patch_card import PatchCard, PatchReport, report_on_patch
from bipviewer.gui.views.inspectors.patch_source import PatchSource
from bipviewer.gui.widgets.basics import STRETCH, column, holder, label, row, say, scrolling
from bipviewer.gui.widgets.knob_controls import Slider


class PatchInspector(QWidget):
    """A source of patches, a slider that adds features one at a time, and a card for each run."""

    def __init__(self, workspace: Workspace, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.cards: list[PatchCard] = []
        self._wanted: int | None = None  # the slider's value; None at its end, which means all
        self.source = PatchSource(workspace)
        self.slider, self._count = Slider(accessibleName="Features added", pageStep=5), label()
        self.slider.valueChanged.connect(self._slide)
        self.message = label(role="muted", wrap=True)
        self.message.setMargin(10)
        adding = row(label("Features added", "muted"), STRETCH, self._count)
        self._footer = holder(column(adding, self.slider, margin=10, spacing=2))
        self._cards_column = column(spacing=0)
        body = column(self.source, self.message, self._cards_column, STRETCH, spacing=0)
        self.setLayout(column(scrolling(holder(body)), self._footer, spacing=0))
        self.follower = Follower(
            workspace, self, plan=self._plan, show=self._show, failed=self._say, pause=250
        )
        self.source.changed.connect(self.follower.catch_up)
        workspace.dataset_changed.connect(self._clear)
        workspace.view_changed.connect(self._draw)

    def show_test_patch(self, index: int) -> None:
        """Inspect a row of the test set."""
        self.source.show_test_patch(index)

    def _plan(self, runs: list[ShownRun]) -> Work | None:
        dataset, sampler = self._workspace.dataset, self.source.sampler
        for control in (self.source, self._footer):
            control.setVisible(bool(dataset and dataset.info.space.allows("pictures")))
        forms = [(run, run.dataset) for run in runs if run.dataset]
        if sampler and forms:
            return lambda progress: [report_on_patch(run, sampler(form)) for run, form in forms]
        if dataset is None:
            self._say("Patches can be inspected once the data is loaded.")
        elif obstacle := dataset.info.space.obstacle("pictures"):
            self._say(obstacle)
        else:
            self._say("" if forms else "Each run will show here how it builds the patch.")
        return None

    def _clear(self) -> None:
        self._wanted = None
        self._show([])

    def _say(self, message: str) -> None:
        self._clear()
        say(self.message, message)

    def _show(self, reports: list[PatchReport]) -> None:
        self.message.hide()
        while len(self.cards) > len(reports):
            spare = self.cards.pop()
            spare.hide()
            spare.deleteLater()
        while len(self.cards) < len(reports):
            self.cards.append(PatchCard(self._workspace))
            self._cards_column.addWidget(self.cards[-1])
        for each, report in zip(self.cards, reports, strict=True):
            each.set_report(report)
        most = max((report.most_terms for report in reports), default=0)
        self.slider.blockSignals(True)
        self.slider.setRange(0, most)
        self.slider.setValue(most if self._wanted is None else self._wanted)
        self.slider.blockSignals(False)
        self._draw()

    def _slide(self, value: int) -> None:
        self._wanted = None if value == self.slider.maximum() else value
        self._draw()

    def _draw(self) -> None:
        self._count.setText("All" if self._wanted is None else str(self.slider.value()))
        for each in self.cards:
            each.show_terms(self._wanted)
