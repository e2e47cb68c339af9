"""The plots that compare runs: bits against error, and the learning curve."""

from collections.abc import Sequence

from bipviewer.core.measures import Measures
from bipviewer.export.chart import COLOURS, Chart, Series, SeriesKind
from bipviewer.runs.snapshot import Reading, Snapshot, caption

# Each way to measure size, with its axis label.
BITS_PANELS = {
    "feature-bits": "Feature bits (kbit)",
    "active-codes": "Active codes (per patch)",
    "total-bits": "Total bits (kbit)",
    "coded-size": "Coded size (kB)",
}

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
    reference: int = 0,
) -> Chart:
    """Plot size against test error: each run's trail, where it has settled, and where it is.

    Only runs on the same input as `snapshots[reference]` are drawn; the note names the others.
    `cutoff_multiple` is one of `CUTOFF_MULTIPLES`.
    """

    def located(measures: Sequence[Measures]) -> tuple[list[float], list[float]]:
        points = [_size_and_error(each, panel, cutoff_multiple) for each in measures]
        return [x for x, _ in points], [y for _, y in points]

    runs, note = _comparable(snapshots, colours, reference)
    series = []
    for run, colour in runs:
        usable = [past for past in run.history if _has(past.measures, panel)]
        trail = [past.measures for past in usable[_SKIPPED_READINGS:][-_TRAIL_READINGS:]]
        settled = [past for past in usable if past.settled]
        candidates = [*(past.measures for past in usable), run.measures]
        newest = [each for each in candidates if each and _has(each, panel)][-1:]
        notes = [_name(run, past.step) for past in settled]
        series += [
            Series(run.name, colour, *located(trail + newest), "trail"),
            Series(
                run.name, colour, *located([s.measures for s in settled]), "points", notes=notes
            ),
            Series(run.name, colour, *located(newest), "current", notes=[_name(run, run.step + 1)]),
        ]
    error = "Coded error (%)" if panel == "coded-size" else "Test error (%)"
    return Chart("Bits against error", BITS_PANELS[panel], error, series, note=note, key=_BITS_KEY)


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
    label = "Objective" if objective else "Error (%)"
    title = "Learning curve, on validation data"
    return Chart(title, "Step", label, series, note=note, key={"ticks": "a knob moved"})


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
    return Chart(curve.title, curve.x_label, curve.y_label, series, note=curve.note)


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


def _has(measures: Measures, panel: str) -> bool:
    return panel != "coded-size" or measures.coded_bytes is not None


def _size_and_error(measures: Measures, panel: str, multiple: float) -> tuple[float, float]:
    if panel == "coded-size":
        return (measures.coded_bytes or 0) / 1000, 100 * (measures.coded_error or 0)
    if panel == "active-codes":
        return measures.active_codes, 100 * measures.relative_error
    bits_at = measures.feature_bits_at if panel == "feature-bits" else measures.total_bits_at
    return bits_at(multiple) / 1000, 100 * measures.relative_error


def _readings_before_edits(run: Snapshot) -> dict[int, int]:
    """Map the index of each reading that edits followed to the step of the last of those edits."""
    marked, index = {}, 0
    for edit in run.recipe.edits if run.history else ():
        while index + 1 < len(run.history) and run.history[index + 1].step <= edit.step:
            index += 1
        if edit.step >= run.history[index].step:
            marked[index] = edit.step
    return marked


def _name(run: Snapshot, step: int) -> str:
    return ", ".join(filter(None, (run.name, caption(run.method, run.recipe.knobs_at(step)))))
