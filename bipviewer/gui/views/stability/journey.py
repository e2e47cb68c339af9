"""One input's way from itself to a changed form, and its codes at every stop."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.knobs import HasKnobs, Knob
from bipviewer.core.measures import relative_error
from bipviewer.data.dataset import DataInfo, Dataset
from bipviewer.export.tiles.colouring import Shape

STOPS = 101
_MOST_SHIFT = 2  # pixels
# The two priors are matched on this many samples.
_MATCHED_SAMPLES = 40


@dataclass(frozen=True, kw_only=True)
class JourneySettings(HasKnobs):
    """What happens to the input, and the priors that describe it."""

    change: str = Knob(
        "Change",
        "Morph into another sample, add noise up to the sample's own size, or shift it by up to "
        f"{_MOST_SHIFT} pixels.",
        choices=("morph", "noise", "shift"),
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
class Journey:
    """Arrays have a row, or an entry, for each of the `STOPS`."""

    inputs: Array
    shape: Shape
    input_changes: Array
    codes: Mapping[str, Array]  # by the name of their kind
    changes: Mapping[str, Array]
    captions: Mapping[str, str]
    data: DataInfo  # among whose validation samples the input is


def travel(components: Array, dataset: Dataset, settings: JourneySettings, seed: int) -> Journey:
    """Pick a validation sample by `seed`, change it step by step, and encode it three ways."""
    from bipviewer.core.analysis import stability  # slow to import, so not on the window's thread

    rows, features = dataset.validation, unit_rows(components)
    shape = dataset.info.space.shape
    # Most patches of a photograph are nearly flat, and have no codes to follow.
    lively = rows[np.argsort(-squared_lengths(rows), kind="stable")[: max(2, len(rows) // 3)]]
    start, end = np.split(np.random.default_rng(seed).permutation(lively)[[0, -1]], 2)
    change = {
        "morph": lambda share: stability.morphed(start, end, share),
        "noise": lambda share: stability.with_noise(start, share, seed),
        "shift": lambda share: stability.shifted(start, shape, _MOST_SHIFT * share),
    }[settings.change]
    inputs = np.vstack([change(stop / (STOPS - 1)) for stop in range(STOPS)])
    matched = lively[:: max(1, len(lively) // _MATCHED_SAMPLES)]
    prior = stability.matched_prior(matched, features, settings.sparsity, settings.prior_mean)
    codes = stability.three_codes(inputs, features, settings.sparsity, prior)
    captions = {
        name: f"λ = {sparsity:.3g}, error {relative_error(inputs, codes[name] @ features):.0%}"
        for name, sparsity in ((stability.L1, settings.sparsity), (stability.KL, prior.sparsity))
    }
    return Journey(
        inputs=inputs,
        shape=dataset.info.space.drawn_as,
        input_changes=stability.relative_changes(inputs[0], inputs),
        codes=codes,
        changes={name: stability.relative_changes(each[0], each) for name, each in codes.items()},
        captions=captions,
        data=dataset.info,
    )
