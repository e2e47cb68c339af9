"""How α changes while BIP trains (Chen et al. 2010, §4.1)."""

from collections.abc import Mapping

from bipviewer.core.arrays import Array
from bipviewer.core.knobs import Knob, KnobValue

# The epochs after which each schedule has brought α to zero.
_EPOCHS = {"warm-start": 2, "annealed": 10}

SCHEDULE = Knob(
    "Schedule of α",
    "Keep α, drop it to 0 after two epochs (the report's warm start), or lower it steadily to 0 "
    "over ten. Moving α starts the schedule again.",
    choices=("constant", *_EPOCHS),
    advanced=True,
)


def is_scheduled(knobs: Mapping[str, KnobValue]) -> bool:
    """Return whether the knob α is only where α starts."""
    return knobs.get("schedule") in _EPOCHS and bool(knobs.get("overlap"))


def overlap_in_force(knobs: Mapping[str, KnobValue], state: Mapping[str, Array]) -> float | None:
    """Return the α that acts on a learner in `state`, or None if the method has no α."""
    if "overlap" not in knobs:
        return None
    return float(knobs["overlap"]) * float(state.get("overlap_share", 1))


def overlap_share(schedule: str, epochs: float) -> float:
    """Return the share of α that acts `epochs` into `schedule`."""
    left = max(0.0, 1 - epochs / _EPOCHS[schedule])
    return left if schedule == "annealed" else float(left > 0)
