"""The knobs that turn pictures into samples."""

from dataclasses import dataclass

from bipviewer.core.knobs import HasKnobs, Knob, check_knobs


@dataclass(frozen=True, kw_only=True)
class DataSettings(HasKnobs):
    """How samples are cut and prepared. With the sources, this fixes a `Dataset`."""

    patch_size: int = Knob("Patch size", "The side of a patch, in pixels.", valid=(4, 32)).field(14)
    n_patches: int = Knob(
        "Patches",
        "How many patches to train on. Validation and test patches come on top.",
        symbol="N",
        valid=(10, 1_000_000),
        slider=(1000, 100_000),
        log=True,
        flag="--patches",
    ).field(10_000)
    data_seed: int = Knob(
        "Sampling seed", "Decides which patches are cut.", valid=(0, 2**32 - 1), advanced=True
    ).field(0)

    def __post_init__(self) -> None:
        for name, value in check_knobs(type(self), self.knob_values()).items():
            object.__setattr__(self, name, value)
