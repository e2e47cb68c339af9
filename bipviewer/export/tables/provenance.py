"""Where numbers come from, as words under a plot and as columns beside them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bipviewer.core.errors import InputError
from bipviewer.data.dataset import DataInfo, Dataset
from bipviewer.export.plotting.chart import Chart
from bipviewer.export.writers.csv_files import Row
from bipviewer.runs.snapshot import Snapshot


def input_of(snapshot: Snapshot, dataset: Dataset) -> Dataset:
    """Return the form of `dataset` that suits a run. Other data never bears the name of its own."""
    learned, dataset = snapshot.data, dataset.as_it_is_now()
    if own := dataset.form_matching(learned):
        return own
    plain = dataset.intensities
    if plain and plain.info.preprocessing == learned.preprocessing:
        dataset = plain
    form = dataset.for_domain(snapshot.learner().input_domain)
    given = form.info
    other_words = learned.vocabulary and given.vocabulary not in ((), learned.vocabulary)
    if form.test.shape[1] != snapshot.components.shape[1] or other_words:
        raise InputError(f"The features of {snapshot.name} do not fit the samples of this data.")
    if given.name == learned.name:
        return replace(form, info=replace(given, name=f"{given.name} (other samples)"))
    return form


def data_columns(data: DataInfo, split: str) -> Row:
    """Return the columns that say which samples a row's numbers come from."""
    return {"data": data.name, "preprocessing": data.preprocessing, "split": split}


def samples_caption(titles: Iterable[str], split: str) -> str:
    """Return words such as "Test samples of Photographs, whitened". No split is for features."""
    names = "; ".join(dict.fromkeys(titles))
    return names and (f"{split.title()} samples of {names}" if split else f"Learned from {names}")


def cutoff_caption(cutoffs: Iterable[float], report_cutoffs: bool) -> str:
    """Return words for the cut-offs at which bits were counted."""
    values = ", ".join(dict.fromkeys(f"{each:.2g}" for each in sorted(cutoffs, reverse=True)))
    if report_cutoffs:
        return f"the report's cut-offs, a tenth for RBMs{values and ': '}{values}"
    return f"cut-off {values}" if values else ""


def with_data(chart: Chart, data: DataInfo, split: str = "") -> Chart:
    """Return `chart`, saying that all of its numbers come from one split of `data`."""
    series = [replace(each, columns=data_columns(data, split)) for each in chart.series]
    return replace(chart, series=series, footer=samples_caption([data.title], split))


def with_sources(chart: Chart, sources: Mapping[str, DataInfo], split: str = "") -> Chart:
    """Return `chart`, saying which data each series comes from. `sources` go by their labels."""
    series = [
        replace(each, columns=data_columns(sources[each.label], split))
        if each.label in sources
        else each
        for each in chart.series
    ]
    titles = (sources[each.label].title for each in series if each.label in sources)
    return replace(chart, series=series, footer=samples_caption(titles, split))


def joined(*parts: str) -> str:
    """Return those of `parts` that are not empty, as one line."""
    return " · ".join(filter(None, parts))
