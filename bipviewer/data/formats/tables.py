"""Tables of text and numbers, as spreadsheets save them."""

import csv
import io
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import charset_normalizer

from bipviewer.core.errors import InputError
from bipviewer.core.knobs import Knob, KnobValue

MAX_TABLE_BYTES = 64 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SUMMARIES = (
    "total",
    "sum",
    "mean",
    "average",
    "median",
    "sd",
    "grand total",
    "summe",
    "gesamt",
    "mittelwert",
    "somme",
    "moyenne",
    "totale",
    "suma",
    "promedio",
    "totaal",
)


@dataclass(frozen=True)
class TableRow:
    """One row's text, by the headings in lower case."""

    place: str  # the file and the line
    cells: Mapping[str, str]
    has_decimal_commas: bool

    @property
    def is_summary(self) -> bool:
        """Whether it sums the other rows up, as a spreadsheet's last rows may."""
        return any(text.lower().rstrip(":") in SUMMARIES for text in self.cells.values())

    def value(self, knob: Knob) -> KnobValue | None:
        """Return the cell that is named and typed like `knob`, or None if it is empty."""
        if not (text := self.cells.get(knob.name)):
            return None
        try:
            is_decimal = self.has_decimal_commas and knob.kind is float
            return knob.parse(text.replace(",", ".") if is_decimal else text)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from error

    def number(self, heading: str, kind: type = float) -> float | None:
        """Return a number that is not negative, or None if its cell is empty."""
        knob = replace(Knob("This column", ""), name=heading, default=kind())
        return self.value(knob)  # type: ignore[return-value]


def read_table(path: str | os.PathLike[str], needed: Collection[str]) -> list[TableRow]:
    """Return the rows under the first line that has the `needed` headings, but for empty ones."""
    text = text_of(Path(path))
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        lines = ([cell.strip() for cell in line] for line in reader)
        try:
            lowered = ([cell.lower() for cell in line] for line in lines)
            if headings := next((line for line in lowered if set(needed) <= set(line)), None):
                found = {f"{path}, line {reader.line_num}": line for line in lines if any(line)}
                return _rows(headings, found, has_decimal_commas=delimiter == ";")
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}.") from error
    raise InputError(f"{path} has no line with the headings {', '.join(needed)}.")


def _rows(
    headings: list[str], lines: Mapping[str, list[str]], has_decimal_commas: bool
) -> list[TableRow]:
    rows = []
    for place, line in lines.items():
        if any(line[len(headings) :]):
            raise InputError(f"{place} has more cells than there are headings.")
        pairs = [(heading, cell) for heading, cell in zip(headings, line, strict=False) if heading]
        if len(set(pairs)) > len(cells := dict(pairs)):
            raise InputError(f"{place} has two different cells under one heading.")
        if [cell.lower() for cell in line] != headings:  # as where two tables were joined
            rows.append(TableRow(place, cells, has_decimal_commas))
    return rows


def text_of(path: Path, most_bytes: int | None = None) -> str:
    """Return a table's text, in whichever encoding a spreadsheet saved it."""
    if path.stat().st_size > (limit := most_bytes or MAX_TABLE_BYTES):
        raise InputError(f"{path} is over {limit // 2**20} MiB, the limit for a table.")
    text = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not text. Save it as CSV UTF-8.")
    return str(text).removeprefix("\ufeff")
