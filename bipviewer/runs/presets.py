"""Ready-made comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bipviewer.core.knobs import KnobValue
from bipviewer.data.settings import DataSettings


@dataclass(frozen=True)
class PresetRun:
    """A method with the knobs that differ from its defaults."""

    method: str
    knobs: Mapping[str, KnobValue] = field(default_factory=dict)
    name: str = ""


@dataclass(frozen=True)
class Preset:
    """Runs to put side by side, the last of them selected. Without `source`, the data stays."""

    summary: str
    runs: tuple[PresetRun, ...]
    linked: tuple[str, ...] = ()
    source: str = ""
    settings: DataSettings = field(default_factory=DataSettings)


OPENING = Preset("What the prior changes.", (PresetRun("sc"), PresetRun("bip")))

PRESETS = {
    "Sparse coding and BIP": OPENING,
    "The report's Figure 2": Preset(
        "Six methods on the same patches.",
        tuple(PresetRun(method) for method in ("sc", "boosted", "rbm", "bip", "pca", "srbm")),
    ),
    "α ladder": Preset(
        "From edges to dots, as overlap gets dearer.",
        tuple(
            PresetRun("bip", {"overlap": overlap}, name)
            for overlap, name in (
                (0, "No prior"),
                (0.01, "Gentle"),
                (0.1, "Strong"),
                (1, "Extreme"),
            )
        ),
        linked=("sparsity", "n_components"),
    ),
    "Warm start": Preset(
        "Two epochs of BIP and then none, beside plain sparse coding.",
        (PresetRun("sc"), PresetRun("bip", {"schedule": "warm-start"}, "Warm start")),
        linked=("sparsity", "n_components"),
    ),
    "Parts of digits": Preset(
        "Three ways to parts, on the same non-negative input.",
        (
            PresetRun("nmf", {"n_components": 24}),
            PresetRun("lnmf", {"n_components": 24}),
            PresetRun("bip", {"n_components": 24, "overlap": 1, "positive_codes": True}),
        ),
        linked=("n_components",),
        source="digits",
    ),
    "Parts of faces": Preset(
        "Three ways to parts, on the same non-negative input.",
        (
            PresetRun("nmf", {"n_components": 24}),
            PresetRun("lnmf", {"n_components": 24}),
            PresetRun("bip", {"n_components": 24, "overlap": 1, "positive_codes": True}),
        ),
        linked=("n_components",),
        source="faces",
    ),
}
