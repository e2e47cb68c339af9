"""The knobs that turn pictures into samples, and that say how an array is laid out."""

import re
from dataclasses import dataclass

from bipviewer.core.errors import InputError
from bipviewer.core.knobs import HasKnobs, Knob, check_knobs

AXES = {
    "hw": "one grey picture",
    "hwc": "one colour picture",
    "chw": "one colour picture, channels first",
    "nhw": "a picture for each first index",
    "hwn": "a picture for each last index",
    "nhwc": "colour pictures, channels last",
    "nchw": "colour pictures, channels first",
    "hwcn": "colour pictures, one for each last index",
    "nd": "a picture in each row",
    "dn": "a picture in each column",
}

_VARIABLE = Knob("Variable", "The array to read from an .npz or .mat file.", advanced=True)
_AXES = Knob(
    "Axes",
    "The order of an array's axes: n pictures, height, width, channels, or d flattened pixels.",
    choices=("auto", *AXES),
    advanced=True,
)
_SHAPE = Knob(
    "Flattened from",
    "The shape of a flattened picture that is not square and grey: 16x8, 8x8x3 or 3x32x32. "
    "In a CSV table, 1x256 is a signal.",
    advanced=True,
)
_TRANSPOSE = Knob("Transpose", "Swap the rows and columns of an array's pictures.", advanced=True)


@dataclass(frozen=True)
class Layout:
    """What the user has said about an array file. `prefix` starts the names of those knobs."""

    variable: str = ""
    axes: str = "auto"
    image_shape: tuple[int, ...] = ()
    transpose: bool = False
    prefix: str = ""
    label_column: str = ""

    def flag(self, knob: str) -> str:
        """Return the command-line flag of one of the four knobs."""
        return "--" + (self.prefix + knob).replace("_", "-")


class _Settings(HasKnobs):
    _prefix = ""

    def __post_init__(self) -> None:
        for name, value in check_knobs(type(self), self.knob_values()).items():
            object.__setattr__(self, name, value)
        _parse_shape(getattr(self, self._prefix + "image_shape"))

    @property
    def layout(self) -> Layout:
        """The knobs that concern array files."""
        names = ("variable", "axes", "image_shape", "transpose")
        variable, axes, shape, transpose = (getattr(self, self._prefix + name) for name in names)
        return Layout(
            variable,
            axes,
            _parse_shape(shape),
            transpose,
            self._prefix,
            getattr(self, "label_column", ""),
        )


@dataclass(frozen=True, kw_only=True)
class DataSettings(_Settings):
    """How samples are cut and prepared. With the sources, this fixes a `Dataset`.

    Examples
    --------
    >>> from bipviewer import DataSettings, load_dataset
    >>> load_dataset(settings=DataSettings(patch_size=6, n_patches=100)).train.shape
    (100, 36)
    """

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
    samples: str = Knob(
        "Samples",
        "Cut patches, or use each picture whole. Auto uses small pictures of one size whole.",
        choices=("auto", "patches", "whole"),
    ).field("auto")
    whitening: str = Knob(
        "Whitening",
        "Even out coarse and fine detail. Auto filters by frequency, "
        "unless the pictures are used whole or are white already.",
        choices=("auto", "frequency", "zca", "none"),
    ).field("auto")
    log_intensity: str = Knob(
        "Log intensity",
        "Take the logarithm of linear light. Auto does so for van Hateren's files.",
        choices=("auto", "on", "off"),
    ).field("auto")
    colour: bool = Knob("Colour", "Keep red, green and blue apart.", flag="--color").field(False)
    normalize_contrast: bool = Knob(
        "Normalize contrast", "Bring faint and strong samples to about the same contrast."
    ).field(False)
    fresh_patches: bool = Knob(
        "Fresh patches",
        "Cut new patches for every step, from anywhere but the held-out strips. The N fixed ones "
        "still set the preprocessing.",
    ).field(False)
    data_seed: int = Knob(
        "Sampling seed",
        "Decides which patches are cut, and which are held out.",
        valid=(0, 2**32 - 1),
        advanced=True,
    ).field(0)
    variable: str = _VARIABLE.field("")
    axes: str = _AXES.field("auto")
    image_shape: str = _SHAPE.field("")
    transpose: bool = _TRANSPOSE.field(False)
    label_column: str = Knob(
        "Label column",
        "The column of a CSV table with the classes: its heading, its number from 1, or none.",
        advanced=True,
    ).field("")


@dataclass(frozen=True, kw_only=True)
class DictionarySettings(_Settings):
    """How a file of features is laid out, where the file leaves that open."""

    _prefix = "init_"

    init_variable: str = _VARIABLE.field("")
    init_axes: str = _AXES.field("auto", choices=("auto", *(axes for axes in AXES if "n" in axes)))
    init_image_shape: str = _SHAPE.field("")
    init_transpose: bool = _TRANSPOSE.field(False)


def _parse_shape(text: str) -> tuple[int, ...]:
    if not text.strip():
        return ()
    if re.fullmatch(r"\s*[1-9]\d{0,5}(\s*[xX×,]\s*[1-9]\d{0,5}){1,2}\s*", text):
        sides = tuple(map(int, re.findall(r"\d+", text)))
        if len(sides) == 2 or {sides[0], sides[2]} & {1, 3}:
            return sides
    raise InputError(f"A picture's shape must look like 16x8, 8x8x3 or 3x32x32, not {text!r}.")
