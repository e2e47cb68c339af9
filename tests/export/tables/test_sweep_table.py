import csv

import numpy as np
import pytest

from bipviewer.cli.main import main
from bipviewer.core import InputError
from bipviewer.data import DataSettings
from bipviewer.export import read_sweep, save, sweep_chart, sweep_lines, sweep_rows, write_csv
from bipviewer.runs import Run, Sweep

# As the first release wrote it.
RELEASED = """\
method,n_components,overlap,sparsity,n_patches,seed,n_learned,steps,objective,relative_error,\
feature_bits,active_codes,total_bits,coded_bytes,coded_error,n_train,input,cpu_seconds,failure
bip,6,0.1,2.0,300,0,6,2,20.5,0.25,1280,2.5,161280,60.5,0.26,300,whitened,0.1,
bip,6,0.1,2.0,300,1,6,2,20.5,0.35,2560,2.5,162560,60.5,0.36,300,whitened,0.1,
bip,6,0.1,2.0,300,2,,,,,,,,,,,,,It diverged.
"""


@pytest.fixture(scope="module")
def results():
    knobs = {"overlap": [0.01, 0.5], "n_components": [4, 6], "positive_codes": [True]}
    settings = DataSettings(patch_size=5, n_patches=300)
    return list(Sweep(knobs=knobs, seeds=[0, 1], steps=2, settings=settings).run(jobs=0))


@pytest.fixture
def table(results, tmp_path):
    write_csv(sweep_rows([each.cell for each in results], results), tmp_path / "sweep.csv")
    return tmp_path / "sweep.csv"


def plotted(results, panel="coded-size"):
    chart = sweep_chart(sweep_lines([each.cell for each in results], results), panel)
    series = [(s.label, s.x, s.y, s.x_spread, s.y_spread, s.point_labels) for s in chart.series]
    return series, chart.footer


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_table_plots_as_its_sweep_did_however_it_was_saved(results, table, delimiter, encoding):
    rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
    with table.open("w", encoding=encoding, errors="replace", newline="") as file:
        point = "," if delimiter == ";" else "."
        cells = ([cell.replace(".", point) for cell in row] for row in rows)
        csv.writer(file, delimiter=delimiter).writerows([["Café"], [], *cells, [""] * 3])
    assert plotted(read_sweep(table)) == plotted(results)
    assert plotted(results)[1].endswith("mean ± SD of 2 seeds")


def test_a_table_of_the_first_release_plots(tmp_path):
    (tmp_path / "old.csv").write_text(RELEASED)
    ((_, x, y, x_spread, _, _),), footer = plotted(read_sweep(tmp_path / "old.csv"), "feature-bits")
    assert [*x, *y, *x_spread] == pytest.approx([1.92, 30, 1.28 / np.sqrt(2)])
    assert "2 seeds" in footer


def test_the_command_plots_a_part_with_its_means_beside_it(results, table, capsys):
    before = table.read_bytes()
    out = table.with_suffix(".pdf")
    flags = ["--plot", "feature-bits", "--where", "alpha=0.5", "--where", "M=6", "--width", "89mm"]
    assert main(["export", str(table), str(out), *flags]) == 0
    assert capsys.readouterr().out.split() == [str(out), str(table.with_name("sweep-means.csv"))]
    rows = list(
        csv.DictReader(table.with_name("sweep-means.csv").read_text("utf-8-sig").splitlines())
    )
    errors = [
        100 * each.figures["relative_error"]
        for each in results
        if (each.cell.knobs.get("overlap"), each.cell.knobs["n_components"]) == (0.5, 6)
    ]
    assert [(row["series"], row["repeats"]) for row in rows] == [
        ("Sparse coding · M = 6, positive codes: on", "2"),
        ("BIP · α = 0.5, M = 6, positive codes: on", "2"),
    ]
    assert float(rows[1]["y"]) == pytest.approx(np.mean(errors))
    assert float(rows[1]["y_spread"]) == pytest.approx(np.std(errors, ddof=1))
    assert main(["export", str(table), str(table)]) == 2
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "where", "cause"),
    [
        ("a,b\n1,2\n", {}, "no line with the headings"),
        (RELEASED.replace("0.35", "35%"), {}, "line 3.*relative_error.*35%"),
        (RELEASED.replace("0.35", ""), {}, "line 3 has no relative_error"),
        (RELEASED.replace("0.35", "0,35").replace("0.1,\n", "0.1,x\n"), {}, "more cells"),
        (RELEASED.replace("300,1,", "300,0,"), {}, "line 3 repeats an earlier cell"),
        (RELEASED.replace("bip", "dip"), {}, "no method 'dip'"),
        (RELEASED, {"n_components": [7]}, "no cell with n_components = 7. It has 6"),
        (RELEASED, {"seed": [2]}, "no finished cell"),
    ],
    ids=range(8),
)
def test_a_table_that_would_mislead_is_refused(tmp_path, text, where, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_sweep(tmp_path / "t.csv", where)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"steps": 3}, "how long they trained"),
        ({"settings": DataSettings(patch_size=6, n_patches=300)}, "size of their patches"),
        ({"settings": DataSettings(patch_size=5, n_patches=300, whitening="zca")}, "settings"),
    ],
    ids=range(3),
)
def test_tables_of_unlike_sweeps_share_no_curve(table, tmp_path, changes, cause):
    def other(**changes):
        settings = DataSettings(patch_size=5, n_patches=300)
        sweep = Sweep(knobs={"n_components": [5]}, **{"steps": 2, "settings": settings} | changes)
        write_csv(sweep_rows(sweep.cells(), sweep.run(jobs=0)), tmp_path / "other.csv")
        return read_sweep([table, tmp_path / "other.csv"])

    assert len(other()) == 14
    with pytest.raises(InputError, match=cause):
        other(**changes)


def test_the_numbers_of_another_plot_do_not_replace_a_table(table, small_patches):
    with pytest.raises(InputError, match=r"sweep\.csv, which goes with .*not an earlier result"):
        save(Run("pca", small_patches).snapshot(), table.with_suffix(".pdf"), plot="learning")


@pytest.mark.parametrize(
    ("cutoffs", "fingerprint"),
    [
        (("0.175", "0.17499999999999996"), ""),
        (("0.2333333333333333", "0.233"), ""),
        (("0.175", "0.18"), "837b6032"),
    ],
)
def test_cutoffs_that_differ_by_rounding_share_a_curve(tmp_path, cutoffs, fingerprint):
    heading, *rows = RELEASED.splitlines()[:3]
    lines = [f"{row},{cutoff},{fingerprint}" for row, cutoff in zip(rows, cutoffs, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join([f"{heading},common_cutoff,fingerprint", *lines]))
    assert len(read_sweep(tmp_path / "t.csv")) == 2


def test_a_sweep_with_an_rbm_plots_from_its_table(tmp_path):
    settings = DataSettings(patch_size=8, n_patches=300)
    sweep = Sweep(methods=["bip", "rbm"], knobs={"n_components": [4]}, steps=2, settings=settings)
    results = list(sweep.run(jobs=0))
    write_csv(sweep_rows(sweep.cells(), results), tmp_path / "t.csv")
    assert plotted(read_sweep(tmp_path / "t.csv")) == plotted(results)
