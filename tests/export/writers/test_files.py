import csv

import numpy as np
import pytest

from bipviewer.export.writers.files import write_csv


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_columns_are_those_of_all_rows_and_missing_values_are_empty(tmp_path):
    rows = [{"a": -1.5, "b": None}, {"c": np.float32(0.1), "a": np.nan, "b": np.int64(-3)}]
    write_csv(rows, tmp_path / "t.csv")
    assert read(tmp_path / "t.csv") == [["a", "b", "c"], ["-1.5", "", ""], ["", "-3", "0.1"]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-a", "@SUM(A1)", "\t=1", " =1"])
def test_formulas_stay_text(tmp_path, text):
    write_csv([{text: text}], tmp_path / "t.csv")
    assert read(tmp_path / "t.csv") == [[f"'{text}"], [f"'{text}"]]


def test_other_text_is_kept_and_marked_as_utf8(tmp_path):
    texts = ["α = 0.1, M = 3", 'two\nlines, "quoted"', "特徴", "<b>x", r"$\frac$", "../a"]
    write_csv([{"name": text} for text in texts], tmp_path / "t.csv")
    assert [row[0] for row in read(tmp_path / "t.csv")[1:]] == texts
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
