"""One input as it is changed in small steps, and its codes after each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.common_measure import relative_error
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import HasKnobs, Knob
from bipviewer.data.dataset import DataInfo, Dataset

STOPS = 101
_MOST_SHIFT = 2  # pixels
_MOST_TURN = 30  # degrees
# The two priors are matched on this many samples.
_MATCHED_SAMPLES = 40


@dataclass(frozen=True, kw_only=True)
class TrajectorySettings(HasKnobs):
    """What happens to the input, and the priors that describe it."""

    change: str = Knob(
        "Change",
        "Morph into another sample, add noise up to the sample's own size, shift it by up to "
        f"{_MOST_SHIFT} pixels, or turn it by up to {_MOST_TURN}°.",
        choices=("morph", "noise", "shift", "turn"),
    ).field("morph")
    sparsity: float = Knob(
        "L1 sparsity",
        "The L1 codes' λ. The KL codes get the λ at which they reconstruct equally well.",
        symbol="λ",
        valid=(1e-3, 1e3),
        slider=(0.1, 20),
        log=True,
    ).field(2.0)
    prior_mean: float = Knob(
        "KL prior mean",
        "Lower values make KL codes more like L1's. Higher values make them smoother and denser.",
        symbol="p",
        valid=(1e-9, 100),
        slider=(1e-4, 1),
        log=True,
    ).field(0.05)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Arrays have a row, or an entry, for each of the `STOPS`."""

    inputs: Array
    input_changes: Array
    codes: Mapping[str, Array]  # by the name of their kind
    changes: Mapping[str, Array]
    unrelated: Mapping[str, float]  # the change to other samples, which is small in a dull code
    captions: Mapping[str, str]
    data: DataInfo  # among whose validation samples the input is


def encode_trajectory(
    components: Array,
    dataset: Dataset,
    settings: TrajectorySettings,
    seed: int,
    pooled: Callable[[Array], Array] | None = None,
) -> Trajectory:
    """Pick a validation sample by `seed`, change it step by step, and encode it three ways.

    A topographic run also gives its `pooled` outputs.
    """
    from bipviewer.core.analysis import stability  # slow to import, so not on the window's thread

    rows, features = dataset.validation, unit_rows(components)
    shape = dataset.info.space.shape
    if settings.change == "turn" and shape[0] == 1:
        raise InputError("These samples are not pictures, so they cannot be turned.")
    # Most patches of a photograph are nearly flat, and have no codes to follow.
    lively = rows[np.argsort(-squared_lengths(rows), kind="stable")[: max(2, len(rows) // 3)]]
    start, end = np.split(np.random.default_rng(seed).permutation(lively)[[0, -1]], 2)
    change = {
        "morph": lambda share: stability.morphed(start, end, share),
        "noise": lambda share: stability.with_noise(start, share, seed),
        "shift": lambda share: stability.shifted(start, shape, _MOST_SHIFT * share),
        "turn": lambda share: stability.turned(start, shape, _MOST_TURN * share),
    }[settings.change]
    inputs = np.vstack([change(stop / (STOPS - 1)) for stop in range(STOPS)])
    matched = lively[:: max(1, len(lively) // _MATCHED_SAMPLES)]
    prior = stability.matched_prior(matched, features, settings.sparsity, settings.prior_mean)
    both = np.vstack([inputs, matched])
    found = stability.three_codes(both, features, settings.sparsity, prior)
    found |= {stability.POOLED: pooled(both)} if pooled else {}
    codes = {name: each[:STOPS] for name, each in found.items()}
    captions = {
        name: f"λ = {sparsity:.3g}, error {relative_error(inputs, codes[name] @ features):.0%}"
        for name, sparsity in ((stability.L1, settings.sparsity), (stability.KL, prior.sparsity))
    }
    captions[stability.POOLED] = "of the run's own codes"
    return Trajectory(
        inputs=inputs,
        input_changes=stability.relative_changes(inputs[0], inputs),
        codes=codes,
        changes={name: stability.relative_changes(each[0], each) for name, each in codes.items()},
        unrelated={
            name: float(np.median(stability.relative_changes(each[0], each[STOPS:])))
            for name, each in found.items()
        },
        captions=captions,
        data=dataset.info,
    )
