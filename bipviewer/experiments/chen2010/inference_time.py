"""Chen et al. 2010, §4.1: the time to encode 1,000 patches, exactly and by the predictor."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bipviewer.core.learners.base import Learner
from bipviewer.data.dataset import Dataset
from bipviewer.experiments.harness import protocol
from bipviewer.experiments.harness.protocol import BIP, SC, columns_of, ratio, spread_of
from bipviewer.experiments.harness.results import Check, Entry, Report, Request, Table, Verdict
from bipviewer.experiments.harness.trials import FEED_FORWARD, Trial, run_plan, trials_of
from bipviewer.export.charts.sweep_charts import Point

_ROUNDS = 7
# The CPU clock of some systems ticks only every 16 ms.
_SECONDS_A_ROUND = 0.03
_PUBLISHED_SECONDS = {"exact": 50, "feed_forward": 0.1}


@dataclass(frozen=True, kw_only=True, eq=False)
class TimedTrial(Trial):
    """Also times both encoders. They take turns, to share whatever else the machine is doing."""

    def measured(self, learner: Learner, dataset: Dataset) -> dict[str, Any]:
        encoders = {name: getattr(learner, f"{name}_codes") for name in _PUBLISHED_SECONDS}
        rounds = [
            {name: _seconds(encode, dataset) for name, encode in encoders.items()}
            for _ in range(_ROUNDS)
        ]
        times = {f"{n}_seconds": statistics.median(each[n] for each in rounds) for n in encoders}
        return times | {"n_encoded": len(dataset.test)} | super().measured(learner, dataset)


def run(request: Request) -> Report:
    """Train sparse coding and BIP with the predictor, and time their two encoders."""
    splits, n_patches = 1 if request.quick else 3, protocol.training_patches(request.quick)
    knobs = {"n_components": 200, "predictor_weight": protocol.PREDICTOR_WEIGHT}
    plan = {
        label: [
            TimedTrial(recipe=trial.recipe, epochs=trial.epochs, data=trial.data)
            for trial in trials_of(request, model.having(**knobs), n_patches, splits)
        ]
        for label, model in protocol.models(request.quick).items()
        if label in (SC, BIP)
    }
    found = run_plan(request, plan)
    points = {label: found[label] for label in plan}
    rows: list[dict[str, Entry]] = [
        {
            "Method": label,
            "Codes": encoder.replace("_", "-"),
            "Ours (CPU ms)": spread_of(point, f"{encoder}_seconds", 1000, 2),
            "Published (ms)": 1000 * _PUBLISHED_SECONDS[encoder] if label == SC or prefix else None,
            **columns_of(point, "relative_error", "active_codes", prefix=prefix),
        }
        for label, point in points.items()
        for encoder, prefix in (("exact", ""), ("feed_forward", FEED_FORWARD))
    ]
    caption = f"Encoding {points[SC].mean('n_encoded'):,.0f} test patches with 200 features."
    return Report(
        settings=found.settings()
        | {
            "M": 200,
            "N": len(found.dataset.train),
            "Splits": splits,
            "β": protocol.PREDICTOR_WEIGHT,
        },
        verdicts=verdicts(points),
        exhibits=[Table("summary", caption, rows)],
        notes=[
            *found.notes(),
            f"Times are CPU time on one thread: the median of {_ROUNDS} rounds, in which the two "
            "encoders take turns. The report's are from another solver on a machine of 2010.",
            *protocol.DEPARTURES,
        ],
    )


def verdicts(points: Mapping[str, Point]) -> list[Verdict]:
    """Judge whether the gain is of the report's order, and within a factor of two of its 500×."""
    gain = min(
        ratio(point.mean("exact_seconds"), point.mean("feed_forward_seconds"))
        for point in points.values()
    )
    checks = [
        Check(f"For both methods it is at least {least}× quicker", gain >= least, f"{gain:.1f}×")
        for least in (100, 250)
    ]
    return [Verdict("The predictor encodes about 500× quicker than exact inference", checks)]


def _seconds(encode: Callable[[Any], Any], dataset: Dataset) -> float:
    start, calls = time.thread_time(), 0
    while (elapsed := time.thread_time() - start) < _SECONDS_A_ROUND:
        encode(dataset.test)
        calls += 1
    return elapsed / calls
