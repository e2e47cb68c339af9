"""The plots that compare runs: bits against error, and the learning curve."""

from collections.abc import Sequence
from dataclasses import replace

from bipviewer.core.measures import Measures
from bipviewer.core.quantities import BITS_PANELS, CUTOFF_PANELS, QUANTITIES
from bipviewer.export.plotting.chart import COLOURS, Chart, Series, SeriesKind
from bipviewer.export.tables.summaries import (
    cutoff_caption,
    data_columns,
    joined,
    knobs_caption,
    samples_caption,
    with_data,
)
from bipviewer.runs.snapshot import Reading, Snapshot

# A run's first readings lie so far from the rest that they would squash the plot.
_SKIPPED_READINGS = 3
_TRAIL_READINGS = 150

_BITS_KEY: dict[SeriesKind, str] = {"trail": "path in training", "points": "where it settled"}


def bits_chart(
    snapshots: Sequence[Snapshot],
    colours: Sequence[str] = COLOURS,
    *,
    panel: str = "feature-bits",
    cutoff_multiple: float = 1,
    report_cutoffs: bool = False,
    reference: int = 0,
) -> Chart:
    """Plot size against test error: each run's trail, where it has settled, and where it is.

    Only runs on the same input as `snapshots[reference]` are drawn; the note names the others.
    `cutoff_multiple` is one of `CUTOFF_MULTIPLES`. All runs are counted at one cut-off, unless
    `report_cutoffs` asks for a tenth of it for RBMs.
    """

    size_name, error_name = BITS_PANELS[panel]

    def point(measures: Measures) -> tuple[float, float] | None:
        figures = measures.figures_at(cutoff_multiple, report_cutoffs)
        if (size := figures[size_name]) is None:
            return None
        error = figures[error_name] or 0
        return QUANTITIES[size_name].scaled(size), QUANTITIES[error_name].scaled(error)

    def located(measures: Sequence[Measures]) -> tuple[list[float], list[float]]:
        points = list(filter(None, map(point, measures)))
        return [x for x, _ in points], [y for _, y in points]

    runs, note = _comparable(snapshots, colours, reference)
    series, cutoffs, uncounted = [], [], []
    for run, colour in runs:
        usable = [past for past in run.history if point(past.measures)]
        trail = [past.measures for past in usable[_SKIPPED_READINGS:][-_TRAIL_READINGS:]]
        settled = [past for past in usable if past.settled]
        is_counted = run.measures and point(run.measures)
        newest = (
            [run.measures] if run.measures and is_counted else [p.measures for p in usable[-1:]]
        )
        columns = dict(data_columns(run.data, "test"))
        if panel in CUTOFF_PANELS and run.measures:
            cutoffs.append(run.measures.bits(cutoff_multiple, report_cutoffs).cutoff)
            columns["cutoff"] = cutoffs[-1]
            if len(usable) < len(run.history) or not newest:
                uncounted.append(run.name)
        # A run settles only once its schedule has brought α to zero.
        notes = [_name(run, past.step, 0) for past in settled]
        now = _name(run, run.step + 1, run.overlap_in_force)
        if newest and newest[0] is not run.measures:  # an earlier reading, under its own knobs
            now = _name(run, usable[-1].step)
        marks = (
            Series(run.name, colour, *located(trail + newest), "trail"),
            Series(
                run.name, colour, *located([s.measures for s in settled]), "points", notes=notes
            ),
            Series(run.name, colour, *located(newest), "current", notes=[now]),
        )
        series += [replace(each, columns=columns) for each in marks]
    return Chart(
        "Bits against error",
        QUANTITIES[size_name].axis,
        QUANTITIES[error_name].axis,
        series,
        note=joined(note, uncounted_note(uncounted)),
        key=_BITS_KEY,
        footer=joined(
            samples_caption((run.data.title for run, _ in runs), "test"),
            cutoff_caption(cutoffs, report_cutoffs) if cutoffs else "",
        ),
    )


def uncounted_note(names: Sequence[str]) -> str:
    """Return a note on the RBMs whose saved figures have no count at the common cut-off."""
    listed = ", ".join(names)
    return listed and f"Left out: points saved with only the report's cut-off, of {listed}"


def learning_chart(
    snapshots: Sequence[Snapshot],
    colours: Sequence[str] = COLOURS,
    *,
    objective: bool = False,
    reference: int = 0,
) -> Chart:
    """Plot the validation error, or objective, against the step, with knob changes marked."""

    def height(reading: Reading) -> float:
        return reading.validation_objective if objective else 100 * reading.validation_error

    runs, note = _comparable(snapshots, colours, reference)
    series = []
    for run, colour in runs:
        steps = [reading.step for reading in run.history]
        curve = steps, [height(reading) for reading in run.history]
        series.append(Series(run.name, colour, *curve, "line" if len(steps) > 1 else "current"))
        marked = _readings_before_edits(run)
        notes = [_name(run, step + 1) for step in marked.values()]
        heights = [height(run.history[index]) for index in marked]
        series.append(
            Series(
                run.name, colour, [steps[index] for index in marked], heights, "ticks", notes=notes
            )
        )
    if objective and not all(run.shares_objective_with(snapshots[reference]) for run, _ in runs):
        note = joined(note, "These runs price their codes differently, so heights do not compare")
    label = "Objective" if objective else "Error (%)"
    title = "Learning curve, on validation data"
    chart = Chart(title, "Step", label, series, note=note, key={"ticks": "a knob moved"})
    return with_data(chart, snapshots[reference].data, "validation") if snapshots else chart


def method_chart(snapshot: Snapshot, colour: str = COLOURS[0]) -> Chart | None:
    """Plot the curve that is particular to the run's method, if it has one."""
    curve = snapshot.curve
    if curve is None or not curve.x:
        return None
    series = [Series(snapshot.name, colour, curve.x, curve.y, "joined")]
    if curve.chosen_x in curve.x:
        index = curve.x.index(curve.chosen_x)
        point = [curve.x[index]], [curve.y[index]]
        series.append(Series(snapshot.name, colour, *point, "current", notes=[curve.note]))
    chart = Chart(curve.title, curve.x_label, curve.y_label, series, note=curve.note)
    return with_data(chart, snapshot.data, curve.split)


def _comparable(
    snapshots: Sequence[Snapshot], colours: Sequence[str], reference: int
) -> tuple[list[tuple[Snapshot, str]], str]:
    runs, others = [], []
    for index, run in enumerate(snapshots):
        if run.data.matches(snapshots[reference].data):
            runs.append((run, colours[index % len(colours)]))
        else:
            others.append(run.name)
    return runs, f"Left out, as their input differs: {', '.join(others)}" if others else ""


def _readings_before_edits(run: Snapshot) -> dict[int, int]:
    """Map the index of each reading that edits followed to the step of the last of those edits."""
    marked, index = {}, 0
    for edit in run.recipe.edits if run.history else ():
        while index + 1 < len(run.history) and run.history[index + 1].step <= edit.step:
            index += 1
        if edit.step >= run.history[index].step:
            marked[index] = edit.step
    return marked


def _name(run: Snapshot, step: int, overlap: float | None = None) -> str:
    settings = knobs_caption(run.method, run.recipe.knobs_at(step), overlap)
    return ", ".join(filter(None, (run.name, settings)))
