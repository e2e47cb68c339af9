"""A report on disk: pictures, CSV, and one HTML page that needs neither."""

import base64
import io
import platform
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path

from PIL import Image

from bipviewer import __version__
from bipviewer.experiments.registry import Experiment
from bipviewer.experiments.report import Entry, Grids, Plot, Report, Table, Verdict
from bipviewer.export.figures import charts_figure
from bipviewer.export.grids import Panel, sheet_figure
from bipviewer.export.tables import write_csv
from bipviewer.runs.atomic import atomic_write

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "matplotlib")
_CHART_DOTS_PER_INCH = 130
_REDUCED = (
    '<p class="reduced"><b>Reduced run.</b> It used less data, fewer repeats and shorter '
    "training than the full protocol, so its numbers and verdicts are no test of the claims.</p>"
)
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin-top: 2.2rem } h3 { font-size: 1rem; margin: 1.6rem 0 .3rem }
figure { margin: 1.8rem 0; overflow-x: auto } img { max-width: 100% }
figcaption, .faint { color: #595959 }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.1rem .2rem 0; border-bottom: 1px solid #e3e3e3 }
.checks table { width: 100%; table-layout: fixed } .checks th:first-child { width: 58% }
.checks th:last-child { width: 3rem }
.reduced { background: #fff3d6; padding: .7rem 1rem; border-radius: .3rem }
mark { color: #fff; padding: .1rem .5rem; border-radius: .3rem; white-space: nowrap }
.holds { background: #00704f } .partly { background: #8f6200 } .does { background: #b23c00 }
"""


def write_report(experiment: Experiment, report: Report, folder: Path, quick: bool) -> Path:
    """Write a report's files, and return its page. A reduced run's names say that it is one."""
    stem = _stem(experiment.name, quick)
    body = [f'<p class="faint">After {escape(experiment.paper)}.</p>']
    if report.verdicts:
        body += ["<h2>Verdicts</h2>", *map(_verdict, report.verdicts)]
        write_csv(_verdict_rows(report.verdicts), folder / f"{stem}-verdicts.csv")
    body.append("<h2>Results</h2>")
    body += [_write_exhibit(each, folder / f"{stem}-{each.name}") for each in report.exhibits]
    versions = {"bipviewer": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    settings = {**report.settings, "Versions": ", ".join(map(" ".join, versions.items()))}
    body += ["<h2>Settings</h2>", _table([{"Setting": k, "Value": v} for k, v in settings.items()])]
    if report.notes:
        body += ["<h2>Notes and departures</h2>", _list(map(escape, report.notes))]
    return _write_page(folder / f"{stem}.html", experiment.title, body, quick)


def write_index(
    verdicts: Mapping[Experiment, Sequence[Verdict]],
    skipped: Sequence[str],
    folder: Path,
    quick: bool,
) -> Path:
    """Write the page that links those of several experiments, and return it."""
    body = []
    for experiment, judged in verdicts.items():
        link = f'<a href="{_stem(experiment.name, quick)}.html">{escape(experiment.title)}</a>'
        body += [f"<h3>{link}</h3>", _list(map(_headline, judged))]
    if skipped:
        body += ["<h2>Skipped</h2>", _list(map(escape, skipped))]
    return _write_page(folder / f"{_stem('index', quick)}.html", "Experiments", body, quick)


def _stem(name: str, quick: bool) -> str:
    return f"{name}-quick" if quick else name


def _write_page(path: Path, title: str, body: Iterable[str], quick: bool) -> Path:
    title = escape(title) + " (reduced)" * quick
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>{_REDUCED * quick}"
    )
    with atomic_write(path) as file:
        file.write("\n".join([head, *body, "</html>\n"]).encode(errors="replace"))
    return path


def _write_exhibit(exhibit: Plot | Grids | Table, stem: Path) -> str:
    """Write the exhibit's own file, and return its part of the page."""
    if isinstance(exhibit, Table):
        path = stem.with_name(f"{stem.name}.csv")
        write_csv(exhibit.rows, path)
        shown = _table(exhibit.rows) if exhibit.on_page else ""
    else:
        path, png = stem.with_name(f"{stem.name}.png"), _png(exhibit)
        with atomic_write(path) as file:
            file.write(png)
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        width = ' width="540"' if isinstance(exhibit, Plot) and len(exhibit.charts) == 1 else ""
        shown = f'<img alt="{escape(exhibit.caption)}"{width} src="{source}">'
    caption = escape(f"{exhibit.caption} ({path.name})")
    return f"<figure><figcaption>{caption}</figcaption>{shown}</figure>"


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


def _headline(verdict: Verdict) -> str:
    kind = verdict.outcome.split()[0]
    return f'<mark class="{kind}">{verdict.outcome}</mark> {escape(verdict.claim)}'


def _verdict(verdict: Verdict) -> str:
    rows = [
        {"Rule": row["rule"], "Found": row["found"], "Met": row["passed"]}
        for row in _verdict_rows([verdict])
    ]
    return f'<h3>{_headline(verdict)}</h3><div class="checks">{_table(rows)}</div>'


def _list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{item}</li>' for item in items)}</ul>"


def _table(rows: Sequence[Mapping[str, Entry]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = ["".join(f"<th>{escape(name)}</th>" for name in columns)]
    lines += ["".join(f"<td>{_text(row.get(name))}</td>" for name in columns) for row in rows]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _text(entry: Entry) -> str:
    if isinstance(entry, float):
        return f"{entry:,.0f}" if abs(entry) >= 1000 else f"{entry:.4g}"
    return "" if entry is None else escape(str(entry))
