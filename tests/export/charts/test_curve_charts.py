import dataclasses

import numpy as np
import pytest

from bipviewer.core.measures import CUTOFF_MULTIPLES, Measures
from bipviewer.export import Chart, Series, trade_off_chart
from bipviewer.export.charts.curve_charts import Counting, comparison, drift, framed
from bipviewer.export.plotting.chart import COLOURS, colours_for
from bipviewer.runs import Run, TradeOff
from bipviewer.runs.recipe import Edit
from bipviewer.runs.sweeps.curves import Basis, Outcome

BITS = Counting()


def measures(kbit, error):
    entries = (round(kbit * 1000 / 64),) * len(CUTOFF_MULTIPLES)
    return Measures(1, error / 100, 5, 0.1, entries, entries, 900, error / 100)


@pytest.fixture
def placed(small_patches):
    """`placed(method, kbit, error)` is a run that has settled there."""

    def place(method, kbit, error, **knobs):
        run = Run(method, small_patches, {"n_components": 4, **knobs}).snapshot(measured=False)
        return dataclasses.replace(run, status="settled", measures=measures(kbit, error))

    return place


def curve(run, points, knob="overlap", settled=True):
    """`points` has, for each value, the kbit and the error of each seed."""
    outcomes = {
        (value, repeat): Outcome(500, settled, measures(*seed), run.components)
        for value, seeds in points.items()
        for repeat, seed in enumerate(seeds)
    }
    return TradeOff(Basis.of(run, knob), tuple(points), max(map(len, points.values())), outcomes)


ALONG_ALPHA = {0: [(256, 16)], 0.01: [(192, 15)], 1: [(32, 24)]}


def test_points_are_labelled_means_with_sample_deviations(placed):
    bip = placed("bip", 192, 15)
    points = {0: [(64, 10), (128, 12), (192, 17)], 0.1: [(32, 20)] * 3}
    chart = trade_off_chart([bip], [curve(bip, points)])
    (series,) = chart.series
    assert [series.x, series.y] == [pytest.approx([128, 32]), pytest.approx([13, 20])]
    assert series.x_spread == pytest.approx([64, 0])
    assert series.y_spread == pytest.approx([np.sqrt(13), 0], abs=1e-9)
    assert (series.point_labels, series.point_columns["overlap"]) == (["0", "α = 0.1"], [0, 0.1])
    assert chart.footer.startswith("Test samples of Photographs")
    assert chart.footer.endswith("mean ± SD of 3 seeds")


def test_runs_that_differ_in_the_knob_share_a_curve_and_keep_their_dots(placed):
    runs = [placed("sc", 256, 16), placed("bip", 192, 15), placed("bip", 32, 24, overlap=1)]
    runs[2] = dataclasses.replace(runs[2], name="Strong")
    curves = [curve(runs[1], ALONG_ALPHA, settled=False)]
    live = trade_off_chart(runs, curves, reference=2, live=True).series
    assert [(each.label, each.kind) for each in live] == [
        ("Strong", "joined"),
        *((run.name, "current") for run in runs),
    ]
    assert live[0].moving == [True] * 3
    assert [each.label for each in trade_off_chart(runs, curves).series] == ["BIP", "Sparse coding"]


@pytest.mark.parametrize(
    ("kbit", "error", "words"),
    [
        (192, 15, "BIP: 25% fewer feature bits than Sparse coding, at no more error"),
        (32, 24, "BIP: 88% fewer feature bits than Sparse coding, with 50% more error"),
        (320, 16, "BIP: 25% more feature bits than Sparse coding, at no more error"),
    ],
)
def test_a_run_is_compared_with_a_baseline_that_its_curve_reaches(placed, kbit, error, words):
    bip, others = placed("bip", kbit, error), [placed("pca", 1, 16), placed("sc", 256, 16)]
    assert comparison(bip, [bip, *others], [curve(bip, ALONG_ALPHA)], BITS) == words


def test_a_baselines_curve_is_read_at_the_same_error_and_never_beyond_its_ends(placed):
    sc = placed("sc", 256, 10)
    curves = [curve(sc, {2: [(128, 20)], 4: [(256, 10)]}, "n_components")]
    words = comparison(placed("bip", 96, 15), [sc], curves, BITS)
    assert words == "BIP: 50% fewer feature bits than the curve of Sparse coding, at the same error"
    assert comparison(placed("bip", 96, 20.1), [sc], curves, BITS) == ""


def test_nothing_is_said_of_runs_that_do_not_compare(placed):
    sc, bip = placed("sc", 256, 16), placed("bip", 192, 16)
    assert comparison(bip, [sc], [], BITS)
    assert comparison(placed("rbm", 300, 34), [sc], [], BITS) == ""
    assert comparison(placed("nmf", 192, 16), [sc], [], BITS) == ""
    assert comparison(bip, [dataclasses.replace(sc, status="training")], [], BITS) == ""


@pytest.mark.parametrize(
    ("kbit", "error", "words"),
    [(240, 15, "25% more feature bits"), (192, 16.5, "10% more error"), (196, 15.1, "")],
)
def test_a_dragged_run_that_left_its_curve_says_so(placed, kbit, error, words):
    run = placed("bip", kbit, error)
    curves = [curve(run, ALONG_ALPHA)]
    assert drift(run, curves, BITS) == ""
    recipe = dataclasses.replace(run.recipe, edits=(Edit(0, {"overlap": 0.01}),))
    dragged = dataclasses.replace(run, recipe=recipe)
    assert drift(dragged, curves, BITS) == (
        words and f"BIP remembers its earlier knobs: {words} than a fresh run"
    )
    assert drift(dragged, [curve(run, ALONG_ALPHA, settled=False)], BITS) == ""


@pytest.mark.parametrize("log", [False, True])
def test_far_off_runs_do_not_squeeze_the_others(log):
    near = [Series("a", "", [30, 90, 270], [24, 17, 16]), Series("b", "", [275], [16])]
    far = [Series("c", "", [300], [90]), Series("d", "", [310], [85])]
    assert framed(Chart("", "", "", near, log_x=log)).x_limits == (None, None)
    chart = framed(Chart("", "", "", [*far, *near], log_x=log))
    assert chart.x_limits[0] < 30 < 275 < chart.x_limits[1]
    assert 14 < chart.y_limits[0] < 16 < 24 < chart.y_limits[1] < 26


def test_a_method_has_its_colour_in_any_company():
    alone = {method: colours_for([method])[0] for method in ("sc", "bip", "rbm", "ica")}
    methods = ["rbm", "bip", "bip", "ica", "sc"]
    colours = colours_for(methods)
    assert [colours[methods.index(method)] for method in alone] == list(alone.values())
    assert len(set(colours)) == len(methods)
    assert set(colours_for(["bip"] * 9)) == set(COLOURS)
