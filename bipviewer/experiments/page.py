"""A report on disk: pictures, CSV, and one HTML page that needs neither."""

import base64
import io
import itertools
import platform
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from bipviewer import __version__
from bipviewer.experiments.harness.results import Grids, Plot, Report, Table, Verdict
from bipviewer.experiments.markup import bullets, checks, document, headline, table
from bipviewer.experiments.registry import CITATIONS, Experiment
from bipviewer.export.plotting.printing import charts_figure
from bipviewer.export.tiles.grids import Panel, sheet_figure
from bipviewer.export.writers.csv_files import write_csv
from bipviewer.runs.atomic import atomic_write

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "matplotlib")
_CHART_DOTS_PER_INCH = 180
# Charts are shown smaller than they are drawn, so that their text is about the page's size.
_CHART_SCALE = 0.7
_REDUCED = (
    '<p class="reduced"><b>Reduced run.</b> It used less data, fewer repeats and shorter '
    "training than the full protocol, so its numbers and verdicts are no test of the claims.</p>"
)
_HOW_TO_READ = (
    '<p class="faint">Each published claim is judged by rules of ours. It holds if all of them are '
    "met, and partly if some are.</p>"
)
# A longer table starts folded.
_MOST_OPEN_ROWS = 20


def write_report(experiment: Experiment, report: Report, folder: Path, quick: bool) -> Path:
    """Write a report's files, and return its page. A reduced run's names say that it is one."""
    stem = _stem(experiment.name, quick)
    data, *protocol = [*report.settings.items(), ("Versions", _versions())]
    body = [
        f"<p>{escape(experiment.summary)}</p>",
        f"<p><b>Data.</b> {escape(str(data[1]))}.</p>",
        f'<p class="faint">After {escape(experiment.paper)}, {CITATIONS[experiment.paper]}.</p>',
    ]
    if report.verdicts:
        body += ["<h2>Verdicts</h2>", _HOW_TO_READ]
        body += [f"<h3>{headline(each)}</h3>{checks(each)}" for each in report.verdicts]
        write_csv(_verdict_rows(report.verdicts), folder / f"{stem}-verdicts.csv")
    body.append("<h2>Results</h2>")
    body += [_write_exhibit(each, folder, f"{stem}-{each.name}") for each in report.exhibits]
    body += ["<h2>Settings</h2>", table([{"Setting": k, "Value": v} for k, v in protocol])]
    if report.notes:
        body += ["<h2>Notes and departures</h2>", bullets(report.notes)]
    return _write_page(folder / f"{stem}.html", experiment.title, body, quick)


def write_index(
    verdicts: Mapping[Experiment, Sequence[Verdict]],
    skipped: Sequence[str],
    folder: Path,
    quick: bool,
) -> Path:
    """Write the page that links those of several experiments, and return it."""
    body = [_HOW_TO_READ]
    for paper, experiments in itertools.groupby(verdicts, lambda experiment: experiment.paper):
        body.append(f"<h2>{escape(paper)}</h2>")
        for each in experiments:
            link = f'<a href="{_stem(each.name, quick)}.html">{escape(each.title)}</a>'
            body.append(f'<h3>{link}</h3><p class="faint">{escape(each.summary)}</p>')
            body += [f"<p>{headline(verdict)}</p>" for verdict in verdicts[each]]
    if skipped:
        body += ["<h2>Skipped</h2>", bullets(skipped)]
    return _write_page(folder / f"{_stem('index', quick)}.html", "Experiments", body, quick)


def _stem(name: str, quick: bool) -> str:
    return f"{name}-quick" if quick else name


def _versions() -> str:
    ours = f"bipviewer {__version__}, Python {platform.python_version()}"
    return ", ".join([ours, *(f"{name} {version(name)}" for name in _LIBRARIES)])


def _write_page(path: Path, title: str, body: Iterable[str], quick: bool) -> Path:
    page = document(f"{title} (reduced)", [_REDUCED, *body]) if quick else document(title, body)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def _write_exhibit(exhibit: Plot | Grids | Table, folder: Path, stem: str) -> str:
    """Write the exhibit's own file, and return its part of the page."""
    caption = escape(exhibit.caption)
    if isinstance(exhibit, Table):
        write_csv(exhibit.rows, folder / f"{stem}.csv")
        caption += f' <a href="{stem}.csv">{stem}.csv</a>'
        shown = _folded_if_long(exhibit) if exhibit.on_page else ""
    else:
        png = _png(exhibit)
        with atomic_write(folder / f"{stem}.png") as file:
            file.write(png)
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        scale = _CHART_SCALE if isinstance(exhibit, Plot) else 1
        width = round(scale * Image.open(io.BytesIO(png)).width)
        shown = f'<img alt="{caption}" width="{width}" src="{source}">'
    return f"<figure><figcaption>{caption}</figcaption>{shown}</figure>"


def _folded_if_long(exhibit: Table) -> str:
    count, shown = len(exhibit.rows), table(exhibit.rows)
    if count <= _MOST_OPEN_ROWS:
        return shown
    return f"<details><summary>Show the {count} rows</summary>{shown}</details>"


def _png(exhibit: Plot | Grids) -> bytes:
    drawn, packed = io.BytesIO(), io.BytesIO()
    if isinstance(exhibit, Plot):
        charts_figure(exhibit.charts).savefig(drawn, format="png", dpi=_CHART_DOTS_PER_INCH)
    else:
        panels = [Panel(title, each, exhibit.shape) for title, each in exhibit.components.items()]
        sheet_figure(panels).savefig(drawn, format="png", dpi="figure")
    # A palette makes the file about a third of the size.
    picture = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    picture.save(packed, "PNG")
    return packed.getvalue()


def _verdict_rows(verdicts: Sequence[Verdict]) -> list[dict[str, str]]:
    return [
        {"claim": verdict.claim, "verdict": verdict.outcome}
        | {"rule": check.rule, "found": check.evidence, "passed": "yes" if check.passed else "no"}
        for verdict in verdicts
        for check in verdict.checks
    ]
