"""The HTML of the experiments' pages. Plain text is escaped here."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from bipviewer.experiments.harness.results import Entry, Verdict

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: .4rem; line-height: 1.2 } h2 { margin: 2.4rem 0 .4rem }
h3 { font-size: 1rem; margin: 1.6rem 0 .3rem } p, li { margin: .35rem 0 } a { color: #0062a0 }
figure { margin: 1rem 0 2.2rem; overflow-x: auto } figcaption { margin-bottom: .5rem }
figcaption a { font-size: .88rem; white-space: nowrap } img { max-width: 100% }
.faint { color: #595959 } summary { color: #0062a0; cursor: pointer }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #e3e3e3 }
td { vertical-align: top } th { vertical-align: bottom; border-color: #999 }
figure td:first-child, td.number { white-space: nowrap } .number { text-align: right }
figure td:last-child:not(.number) { min-width: 12rem }
.checks { width: 100%; table-layout: fixed } .checks th:first-child { width: 3rem }
.checks th:last-child { width: 36% } .met { color: #00704f } .missed { color: #b23c00 }
.reduced { background: #fff3d6; padding: .7rem 1rem; border-radius: .3rem }
mark { color: #fff; padding: .1rem .5rem; margin-right: .2rem; border-radius: .3rem;
       white-space: nowrap }
.holds { background: #00704f } .partly { background: #8f6200 } .does { background: #b23c00 }
"""
_NUMBER = re.compile(r"-?\d[\d,.]*( ± [\d.]+)?( \(.*\))?|")


def document(title: str, body: Iterable[str]) -> str:
    """Return a whole page, from a plain title and parts in HTML."""
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>"
    )
    return "\n".join([head, *body, "</html>\n"])


def bullets(items: Iterable[str]) -> str:
    """Return a list of plain sentences."""
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"


def headline(verdict: Verdict) -> str:
    """Return the outcome as a badge, and the claim."""
    kind = verdict.outcome.split()[0]
    return f'<mark class="{kind}">{verdict.outcome}</mark> {escape(verdict.claim)}'


def checks(verdict: Verdict) -> str:
    """Return the table of a verdict's rules."""
    met = {True: '<td class="met">✓ yes</td>', False: '<td class="missed">✗ no</td>'}
    lines = [
        f"{met[check.passed]}<td>{escape(check.rule)}</td><td>{escape(check.evidence)}</td>"
        for check in verdict.checks
    ]
    return _table(["<th>Met</th><th>Rule</th><th>Found</th>", *lines], "checks")


def table(rows: Sequence[Mapping[str, Entry]]) -> str:
    """Return a table with a column for each key. Columns of numbers are aligned to the right."""
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = _texts([row.get(name) for row in rows])
        look = ' class="number"' if all(map(_NUMBER.fullmatch, texts)) else ""
        cells = (f"<td{look}>{escape(text)}</td>" for text in texts)
        columns.append([f"<th{look}>{escape(name)}</th>", *cells])
    return _table(map("".join, zip(*columns, strict=True)))


def _table(lines: Iterable[str], kind: str = "plain") -> str:
    rows = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return f'<table class="{kind}">\n{rows}</table>'


def _texts(column: Sequence[Entry]) -> list[str]:
    """Return a column as text, with as many decimals in every float as the longest needs."""
    fractions = (f"{each:.4f}".partition(".")[2] for each in column if isinstance(each, float))
    decimals = max((len(fraction.rstrip("0")) for fraction in fractions), default=0)
    return [_text(entry, decimals) for entry in column]


def _text(entry: Entry, decimals: int) -> str:
    if isinstance(entry, float):
        return f"{entry:,.{decimals}f}"
    return f"{entry:,}" if isinstance(entry, int) else entry or ""
