from bipviewer.export import Chart, Series
from bipviewer.gui.views.chart_view import ChartView


def test_an_axis_without_points_does_not_keep_its_range_as_exponents(workspace, qtbot):
    qtbot.addWidget(view := ChartView(workspace))
    view.set_chart(Chart("", "x", "y", [Series("a", "#000000", x=[100, 900], y=[1, 2])]))
    view.set_chart(Chart("", "x", "y", [Series("a", "#000000", x=[], y=[])], log_x=True))
    assert view.plotItem.vb.viewRange()[0] == [0, 1]
