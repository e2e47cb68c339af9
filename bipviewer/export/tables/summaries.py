"""Runs in words and rows: captions, the table of runs, and the top words of features."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from bipviewer.core.arrays import Array
from bipviewer.core.knobs import KnobValue
from bipviewer.core.measures import Measures
from bipviewer.core.priors.schedules import is_scheduled
from bipviewer.core.quantities import QUANTITIES
from bipviewer.data.dataset import DataInfo
from bipviewer.export.tables.provenance import cutoff_caption, joined
from bipviewer.export.writers.csv_files import Row
from bipviewer.runs.snapshot import Snapshot, caption


def knobs_caption(method: str, knobs: Mapping[str, KnobValue], overlap: float | None) -> str:
    """Return `caption`, with a schedule's α as it is in force: `overlap`, or None if unknown."""
    settings = caption(method, knobs)
    if not is_scheduled(knobs):
        return settings
    first = f"{knobs['overlap']:g}"
    words = f"α from {first}" if overlap is None else f"α = {overlap:.2g} (from {first})"
    return settings.replace(f"α = {first}", words, 1)


def title_of(run: Snapshot) -> str:
    """Return `titled` for a run as it is now."""
    return titled(run.name, run.method, run.knobs, run.overlap_in_force)


def titled(
    name: str, method: str, knobs: Mapping[str, KnobValue], overlap: float | None = None
) -> str:
    """Return a run's name with the knobs that set it apart. `overlap` is the α in force."""
    settings = knobs_caption(method, knobs, overlap)
    return name if settings in name.split(" · ") or not settings else f"{name} · {settings}"


def told_apart(runs: Sequence[Snapshot]) -> list[Snapshot]:
    """Return the runs. Namesakes get their knobs and, if that is not enough, their number."""

    def renamed(runs: Sequence[Snapshot], rename: Callable[[Snapshot, int], str]) -> list[Snapshot]:
        counts = Counter(run.name for run in runs)
        return [
            replace(run, name=rename(run, number)) if counts[run.name] > 1 else run
            for number, run in enumerate(runs, start=1)
        ]

    with_knobs = renamed(runs, lambda run, _: title_of(run))
    return renamed(with_knobs, lambda run, number: f"{run.name} · run {number}")


def main_figures(
    measures: Measures | None, cutoff_multiple: float = 1, report_cutoffs: bool = False
) -> str:
    """Return the test error and the feature bits in a few words."""
    if measures is None:
        return ""
    features = measures.bits(cutoff_multiple, report_cutoffs).features
    size = "" if features is None else QUANTITIES["feature_bits"].text(features)
    return joined(f"test error {QUANTITIES['relative_error'].text(measures.relative_error)}", size)


def figures_basis(
    data: DataInfo, measures: Measures | None, cutoff_multiple: float, report_cutoffs: bool
) -> str:
    """Return the data and the cut-off of `main_figures`."""
    if measures is None:
        return data.title
    bits = measures.bits(cutoff_multiple, report_cutoffs)
    cutoff = cutoff_caption([bits.cutoff], report_cutoffs)
    return joined(data.title, cutoff if bits.features is not None else f"not counted at {cutoff}")


def run_row(snapshot: Snapshot, trained_on: DataInfo | None = None) -> Row:
    """Return a run's figures on the test samples of its `data`, and its knobs."""
    figures = snapshot.figures()
    # M among the figures is the number of features that there are, whatever the knob asks for.
    knobs = {name: v for name, v in snapshot.knobs.items() if name not in (*figures, "max_steps")}
    return {
        "name": snapshot.name,
        **figures,
        "status": snapshot.status,
        "seed": snapshot.recipe.seed,
        "edits": len(snapshot.recipe.edits),
        **knobs,
        "fingerprint": snapshot.data.fingerprint,
        "trained_on": (trained_on or snapshot.data).title,
    }


def word_rows(snapshot: Snapshot, order: Array, count: int) -> Iterator[Row]:
    """Yield the `count` words of largest magnitude in each feature, without those of weight 0."""
    atoms = snapshot.atoms
    atoms.space.require("words")
    for feature in order:
        for rank, (word, weight) in enumerate(atoms.space.top_words(atoms.rows[feature], count), 1):
            yield {
                "run": snapshot.name,
                "feature": feature,
                "rank": rank,
                "word": word,
                "weight": weight,
                "trained_on": snapshot.data.title,
            }
