"""All that the feature inspector says of one feature. This runs in the background."""

from collections.abc import Sequence
from dataclasses import dataclass

from bipviewer.core import analysis
from bipviewer.core.analysis.geometry import Geometry
from bipviewer.core.analysis.usage import Usage
from bipviewer.core.arrays import Array
from bipviewer.gui.model.follower import ShownRun


@dataclass(frozen=True, eq=False)
class Form:
    """What only a feature with pixels has."""

    geometry: Geometry  # of this feature alone
    spectrum: Array
    gabor: "analysis.Gabor"
    fitted: Array


@dataclass(frozen=True)
class Match:
    """The most alike feature of another run."""

    run: ShownRun
    feature: int
    cosine: float


@dataclass(frozen=True, eq=False)
class FeatureReport:
    """A feature's form, its use on the test samples where they are loaded, and its likes."""

    run: ShownRun
    feature: int
    form: Form | None
    usage: Usage | None
    duplicates: Array  # of all the run's features
    matches: Sequence[Match]
    unmatched: Sequence[str]  # the runs that learn from another form of the data


def report_on(
    run: ShownRun, feature: int, runs: Sequence[ShownRun], earlier: FeatureReport | None
) -> FeatureReport:
    """Analyse a feature of `run` beside `runs`. An `earlier` report may spare the encoding."""
    snapshot, space = run.snapshot, run.snapshot.atoms.space
    row = snapshot.components[feature : feature + 1]
    if earlier and earlier.run == run:
        usage, duplicates = earlier.usage, earlier.duplicates
    else:
        data, learner = run.dataset, snapshot.learner()
        usage = analysis.measure_usage(learner, data.test) if data else None
        signed = learner.has_signed_codes()
        duplicates = analysis.find_duplicates(snapshot.components, signed=signed)
    others = [other for other in runs if other != run]
    alike = [o for o in others if o.snapshot.data.matches(snapshot.data)]
    return FeatureReport(
        run=run,
        feature=feature,
        form=_form(row, space.shape) if space.allows("form") else None,
        usage=usage,
        duplicates=duplicates,
        matches=[_match(row, other) for other in alike],
        unmatched=[other.snapshot.name for other in others if other not in alike],
    )


def _form(row: Array, shape: tuple[int, int, int]) -> Form:
    (gabor,) = analysis.fit_gabors(row, shape)
    (spectrum,) = analysis.amplitude_spectra(row, shape)
    return Form(analysis.measure_geometry(row, shape), spectrum, gabor, gabor.draw(shape))


def _match(row: Array, other: ShownRun) -> Match:
    (feature,), (cosine,) = analysis.closest_matches(row, other.snapshot.components)
    return Match(other, int(feature), float(cosine))
