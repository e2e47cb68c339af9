"""A snapshot as the JSON of a saved session, and back. Its arrays are stored beside that."""

import dataclasses
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from bipviewer.core.arrays import Array, checked_sides, unit_rows
from bipviewer.core.health import Problem, evident_problems
from bipviewer.core.knobs import check_knobs
from bipviewer.core.measures import CUTOFF_MULTIPLES, Measures, count_entries
from bipviewer.data.dataset import DataInfo
from bipviewer.data.settings import DataSettings
from bipviewer.runs.recipe import SEED, Edit, Recipe
from bipviewer.runs.snapshot import Reading, Snapshot, Status

# What JSON may hold for a field of each plain type.
_JSON_TYPES: dict[object, Any] = {
    str: str,
    bool: bool,
    int: int,
    float: int | float,
    float | None: int | float | None,
    int | None: int | None,
}
# What a run of format 1 is taken to say.
_ADDED_IN_FORMAT_2 = {"revision": 1, "health": [], "misclassified": {}}


def describe_run(snapshot: Snapshot) -> dict[str, Any]:
    """Return all of `snapshot` that is not an array."""
    return {
        "name": snapshot.name,
        "method": snapshot.method,
        "revision": snapshot.recipe.revision,
        "seed": snapshot.recipe.seed,
        "first_knobs": snapshot.recipe.knobs,
        "edits": [dataclasses.asdict(edit) for edit in snapshot.recipe.edits],
        "knobs": snapshot.knobs,
        "data": dataclasses.asdict(snapshot.data),
        "step": snapshot.step,
        "status": snapshot.status,
        "failure": snapshot.failure,
        "measures": snapshot.measures and dataclasses.asdict(snapshot.measures),
        "history": [dataclasses.asdict(reading) for reading in snapshot.history],
        "health": [dataclasses.asdict(problem) for problem in snapshot.health],
        "misclassified": dict(snapshot.misclassified),
    }


def restore_run(
    stored: Mapping[str, Any], state: Mapping[str, Array], initial_components: Array | None
) -> Snapshot:
    """Undo `describe_run`. An entry that it cannot have written raises some exception."""
    from bipviewer.core.registry import learner_class  # slow, and `is_session` does without it

    entry = {**_ADDED_IN_FORMAT_2, **stored}
    cls = learner_class(entry["method"])
    defaults = cls().knob_values()
    edits = (_build(Edit, e, changes=check_knobs(cls, e["changes"])) for e in entry["edits"])
    recipe = Recipe(
        entry["method"],
        defaults | check_knobs(cls, entry["first_knobs"]),
        int(SEED.check(entry["seed"])),
        tuple(edits),
        initial_components,
        int(entry["revision"]),
    )
    scale = cls.feature_cutoff_scale
    snapshot = _build(
        Snapshot,
        {name: entry[name] for name in ("name", "step", "status", "failure")},
        recipe=recipe,
        knobs=defaults | check_knobs(cls, entry["knobs"]),
        data=_build(DataInfo, entry["data"], settings=DataSettings(**entry["data"]["settings"])),
        state=state,
        health=tuple(_build(Problem, problem) for problem in entry["health"]),
        misclassified={split: float(share) for split, share in entry["misclassified"].items()},
        measures=None if entry["measures"] is None else _measures(entry["measures"], scale),
        history=tuple(
            _build(Reading, reading, measures=_measures(reading["measures"], scale))
            for reading in entry["history"]
        ),
    )
    learner = snapshot.learner()
    learner.check_state()
    _check_agreement(snapshot)
    health = snapshot.health
    if "health" not in stored and learner.aims_at_reconstruction():
        health = evident_problems(snapshot.measures)
    return dataclasses.replace(_with_common_counts(snapshot), curve=learner.curve(), health=health)


def _check_agreement(snapshot: Snapshot) -> None:
    data, first = snapshot.data, snapshot.recipe.initial_components
    width = snapshot.components.shape[1]
    shape = data.shape or (1, len(data.vocabulary), 1)
    steps = [0, *(edit.step for edit in snapshot.recipe.edits), snapshot.step]
    if (
        checked_sides(shape, width) != shape
        or steps != sorted(steps)
        or snapshot.status not in get_args(Status)
        or (first is not None and first.shape[1:] != (width,))
    ):
        raise ValueError("The record of the run contradicts itself.")


def _measures(fields: Mapping[str, Any], cutoff_scale: float) -> Measures:
    # Format 1 always counted at the method's own scale, and does not record it.
    measures = _build(Measures, {"cutoff_scale": cutoff_scale, **fields})
    common = filter(None, (measures.common_entries, measures.common_entries_in_use))
    lengths = set(map(len, (measures.entries, measures.entries_in_use, *common)))
    if lengths != {len(CUTOFF_MULTIPLES)} or measures.cutoff_scale <= 0:
        raise ValueError("There must be a count for each cut-off.")
    return measures


def _with_common_counts(snapshot: Snapshot) -> Snapshot:
    """Count an RBM of format 1 at the common cut-off, in the readings of its saved features."""
    newest = snapshot.measures
    if newest is None or newest.cutoff_scale == 1 or newest.common_entries:
        return snapshot
    magnitudes = np.abs(unit_rows(snapshot.components))
    # Figures that lag are of other features. Rounding moves an entry or two at most.
    if not np.allclose(count_entries(magnitudes, newest.cutoff), newest.entries, rtol=0, atol=2):
        return snapshot
    entries = count_entries(magnitudes, newest.bits().cutoff)
    all_in_use = newest.entries_in_use == newest.entries  # only the data could tell which are not
    counted = dataclasses.replace(
        newest, common_entries=entries, common_entries_in_use=entries if all_in_use else None
    )
    history = tuple(
        dataclasses.replace(past, measures=counted) if past.measures == newest else past
        for past in snapshot.history
    )
    return dataclasses.replace(snapshot, measures=counted, history=history)


def _build(cls: Any, fields: Mapping[str, Any], **nested: object) -> Any:
    """Return a frozen dataclass from its JSON, in which tuples had become lists."""
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
    built = cls(**values | nested)
    for field in dataclasses.fields(built):
        if not isinstance(getattr(built, field.name), _JSON_TYPES.get(field.type, object)):
            raise TypeError(f"{cls.__name__}.{field.name} is of the wrong type.")
    return built
