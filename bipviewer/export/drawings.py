"""The grid, the sheet and the plots of some runs, ready for a file or the clipboard."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, part_of
from bipviewer.core.quantities import BITS_PANELS
from bipviewer.export.charts.analysis_charts import population_charts
from bipviewer.export.charts.run_charts import bits_chart, learning_chart, method_chart
from bipviewer.export.kinds import POPULATION_PLOTS, RUN_PLOTS, ExportOptions
from bipviewer.export.plotting.chart import Chart
from bipviewer.export.plotting.printing import charts_figure
from bipviewer.export.subject import Subject
from bipviewer.export.tables.population import Population, measure_population
from bipviewer.export.tables.summaries import (
    figures_basis,
    joined,
    main_figures,
    title_of,
    with_sources,
)
from bipviewer.export.tiles.grids import Panel, grid_picture, sheet_figure
from bipviewer.runs.snapshot import Snapshot


def grid_of(subject: Subject, options: ExportOptions) -> Array:
    """Return the selected run's grid."""
    atoms = subject.run.atoms[subject.order(subject.selected, options.order)]
    atoms.space.require("tiles")
    return grid_picture(atoms.rows, atoms.space.shape, options, options.scale, options.columns)


def sheet_of(subject: Subject, options: ExportOptions) -> Figure:
    """Return every run's grid under its name and knobs, and above its figures."""
    cutoff = options.cutoff_multiple, options.report_cutoffs

    def caption(run: Snapshot, measured: Snapshot) -> str:
        return joined(
            f"step {run.step:,}",
            main_figures(measured.measures, *cutoff),
            figures_basis(measured.data, measured.measures, *cutoff),
            "" if measured.data.matches(run.data) else f"trained on {run.data.title}",
        )

    panels = [
        Panel(
            title_of(run),
            run.components[subject.order(index, options.order)],
            run.data.shape,
            caption(run, measured),
            options.columns,
        )
        for index, (run, measured) in enumerate(
            zip(subject.runs, subject.measured_runs(), strict=True)
        )
    ]
    return sheet_figure(panels, options)


def populations_of(subject: Subject, progress: Progress) -> list[Population]:
    """Measure every run's features."""
    share = 1 / len(subject.runs)
    return [
        measure_population(
            run, subject.data_for(run), part_of(progress, i * share, (i + 1) * share)
        )
        for i, run in enumerate(subject.runs)
    ]


def charts_of(subject: Subject, options: ExportOptions, progress: Progress) -> list[Chart]:
    """Return the panels of the plot that `options` names."""
    plot, runs, colours, selected = options.plot, subject.runs, subject.colours, subject.selected
    if plot in POPULATION_PLOTS:
        populations = populations_of(subject, progress)
        charts = population_charts(populations, colours)
        learned = {run.name: run.data for run in runs}
        return [
            chart if name == "usage" else with_sources(chart, learned)
            for name, chart in charts.items()
            if plot in (name, "population")
        ]
    if plot in ("learning", "objective"):
        return [learning_chart(runs, colours, objective=plot == "objective", reference=selected)]
    if plot == "method":
        curves = [method_chart(run, colours[i % len(colours)]) for i, run in enumerate(runs)]
        if not any(curves):
            raise InputError("None of these runs has a curve that is particular to its method.")
        return [curve for curve in curves if curve]
    return [
        replace(
            bits_chart(
                runs,
                colours,
                panel=panel,
                cutoff_multiple=options.cutoff_multiple,
                report_cutoffs=options.report_cutoffs,
                reference=selected,
            ),
            title=RUN_PLOTS[panel],
        )
        for panel in (BITS_PANELS if plot == "bits" else [plot])
    ]


def plot_of(subject: Subject, options: ExportOptions, charts: Sequence[Chart]) -> Figure:
    """Return the figure of `charts_of`, with the runs' knobs beside their names."""

    def label(run: Snapshot) -> str:
        title = title_of(run)
        shows_earlier_knobs = run.recipe.edits and options.plot in RUN_PLOTS
        return f"{title} at the end" if shows_earlier_knobs and " · " in title else title

    labels = {run.name: label(run) for run in subject.runs}
    return charts_figure(
        [replace(c, series=[replace(s, label=labels[s.label]) for s in c.series]) for c in charts]
    )
