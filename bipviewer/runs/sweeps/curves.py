"""Trade-off curves: a run's size and error as one knob moves, each point from a fresh run.

A run whose knob was dragged remembers its path, so its own trail is not the curve.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bipviewer import core
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError, in_words
from bipviewer.core.knobs import Knob, KnobValue, knobs_of
from bipviewer.core.measures import Measures
from bipviewer.runs.recipe import SEED
from bipviewer.runs.snapshot import Snapshot

REPEATS = Knob(
    "Seeds",
    "How many seeds each point of a curve stands for. With several, it has error bars.",
    valid=(1, 100),
    slider=(1, 10),
    name="repeats",
    default=1,
)
MAX_VALUES = 100
SHOWN_FEATURES = 32
_ROUND_NUMBERS = (1, 1.5, 2, 3, 5, 8)
_RUNGS_BELOW, _RUNGS_ABOVE = 4, 2

# The knob's value. It is None for a method without that knob, whose curve is a single point.
Value = int | float | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where one fresh run ended."""

    steps: int
    settled: bool  # False: it was cut short, to give a first answer soon
    measures: Measures | None
    features: Array | None = None  # the first few, to show
    trouble: str = ""  # its poor health or, without `measures`, why it failed
    size: int = 0  # how many features it has

    @classmethod
    def of(cls, run: Snapshot) -> "Outcome":
        """Return the outcome of a run that has been measured."""
        features = run.components[:SHOWN_FEATURES].copy()
        settled = run.status == "settled"
        return cls(
            run.step, settled, run.measures, features, in_words(run.health), len(run.components)
        )


@dataclass(frozen=True)
class Basis:
    """All that a curve depends on. Runs that differ only in `knob` have the same."""

    method: str
    knob: str
    others: tuple[tuple[str, KnobValue], ...]  # the other knobs
    seed: int  # the first of its repeats
    fingerprint: str  # of the data
    revision: int

    @classmethod
    def of(cls, run: Snapshot, knob: str) -> "Basis":
        """Return the basis of the curve that passes through `run`."""
        others = sorted(item for item in run.knobs.items() if item[0] not in (knob, "max_steps"))
        return cls(
            run.method,
            knob if knob in run.knobs else "",
            tuple(others),
            run.recipe.seed,
            run.data.fingerprint,
            core.LEARNERS[run.method].revision,
        )

    def seed_of(self, repeat: int) -> int:
        """Return the seed of repeat number 0, 1 and so on."""
        return (self.seed + repeat) % (int(SEED.valid[1]) + 1)


@dataclass(frozen=True, eq=False)
class TradeOff:
    """The points that a curve should have, and the outcomes so far, by value and repeat."""

    basis: Basis
    values: tuple[Value, ...]  # in rising order
    repeats: int = 1
    outcomes: Mapping[tuple[Value, int], Outcome] = field(default_factory=dict)

    def at(self, value: Value) -> list[Outcome]:
        """Return the repeats that make up a point. Short runs count only while none has settled."""
        found = (self.outcomes.get((value, repeat)) for repeat in range(self.repeats))
        measured = [each for each in found if each and each.measures]
        return [each for each in measured if each.settled] or measured

    def value_of(self, run: Snapshot) -> Value:
        """Return where `run` belongs on this curve."""
        return run.knobs.get(self.basis.knob)  # type: ignore[return-value]

    def lacking(self) -> list[tuple[Value, int]]:
        """Return the value and repeat of each run that has yet to settle or to fail."""
        wanted = ((value, repeat) for repeat in range(self.repeats) for value in self.values)
        return [
            key
            for key in wanted
            if (found := self.outcomes.get(key)) is None or (found.measures and not found.settled)
        ]

    def with_common_measure_only(self) -> "TradeOff":
        """Return it without the outcomes that were stored before there was a common measure."""
        outcomes = {
            key: each
            for key, each in self.outcomes.items()
            if each.measures is None or each.measures.matched_error is not None
        }
        return dataclasses.replace(self, outcomes=outcomes)

    def having(self, value: Value, repeat: int, outcome: Outcome) -> "TradeOff":
        """Return this curve with one more outcome."""
        return dataclasses.replace(self, outcomes={**self.outcomes, (value, repeat): outcome})


def plan_curves(
    runs: Sequence[Snapshot],
    knob: str,
    repeats: int = 1,
    values: Sequence[float] = (),
    known: Iterable[TradeOff] = (),
) -> list[TradeOff]:
    """Return the runs' curves, with what is `known` of them. Runs of one basis share a curve.

    Without `values`, a curve has seven round ones, and those at which its runs have settled.
    A run that started from given features has no curve, since fresh runs would not show it.
    """
    earlier = {curve.basis: curve.outcomes for curve in known}
    groups: dict[Basis, list[Snapshot]] = {}
    for run in runs:
        if run.recipe.initial_components is None:
            groups.setdefault(Basis.of(run, knob), []).append(run)
    curves = []
    for basis, members in groups.items():
        wanted = sorted({value for run in members for value in _values(run, knob, values)})
        curve = TradeOff(basis, tuple(wanted) or (None,), repeats, earlier.get(basis, {}))
        for run in filter(_is_fresh, members):
            curve = curve.having(curve.value_of(run), 0, Outcome.of(run))
        curves.append(curve)
    return curves


def curve_of(run: Snapshot, curves: Iterable[TradeOff]) -> TradeOff | None:
    """Return the one of `curves` that belongs to `run` as it is now."""
    if run.recipe.initial_components is not None:
        return None
    return next((each for each in curves if each.basis == Basis.of(run, each.basis.knob)), None)


def traceable_knob(word: str, runs: Sequence[Snapshot]) -> Knob:
    """Return the numeric knob of these runs that has `word` as its name, symbol or flag."""
    numeric = {
        name: knob
        for run in runs
        for name, knob in knobs_of(core.LEARNERS[run.method]).items()
        if knob.shown and knob.kind in (int, float)
    }
    for knob in numeric.values():
        if knob.answers_to(word):
            return knob
    raise InputError(
        f"None of these runs has a knob {word!r} to trace. They have {', '.join(numeric)}."
    )


def ladder(knob: Knob, start: float) -> list[float]:
    """Return up to seven round values of `knob`, for a run that began at `start`."""
    if knob.zero and knob.slider:  # a prior's weight: off, and then the slider's upper decades
        low, top = knob.slider
        if start and not low <= start <= top:  # the data has other units
            top = 10.0 ** (math.ceil(math.log10(start)) + 1)
        rungs = [0, *(top * share for share in (0.003, 0.01, 0.03, 0.1, 0.3, 1))]
    else:
        start = start or float(knob.default) or 1
        decade = math.floor(math.log10(start))
        every = [n * 10.0**power for power in range(decade - 1, decade + 2) for n in _ROUND_NUMBERS]
        nearest = min(range(len(every)), key=lambda index: abs(math.log(every[index] / start)))
        rungs = every[nearest - _RUNGS_BELOW : nearest + _RUNGS_ABOVE + 1]
    rounded = (knob.kind(float(f"{rung:.3g}")) for rung in rungs)
    return sorted({value for value in rounded if knob.valid[0] <= value <= knob.valid[1]})


def _values(run: Snapshot, name: str, chosen: Sequence[float]) -> list[float]:
    if (knob := knobs_of(core.LEARNERS[run.method]).get(name)) is None:
        return []
    if len(chosen) > MAX_VALUES:
        raise InputError(f"A curve has at most {MAX_VALUES} values, not {len(chosen):,}.")
    if len(chosen):
        return [knob.kind(knob.check(value)) for value in chosen]
    # By where the run began, so that the points stay put while its knob is dragged.
    rungs = ladder(knob, float(run.recipe.knobs[name]))
    return [*rungs, knob.kind(run.knobs[name])] if run.status == "settled" else rungs


def _is_fresh(run: Snapshot) -> bool:
    """Return whether tracing would only train this very run again."""
    first_rest = next((reading.step for reading in run.history if reading.settled), None)
    return (
        run.status == "settled"
        and run.step == first_rest
        and not run.recipe.edits
        and run.recipe.revision == core.LEARNERS[run.method].revision
    )
