"""The settings in effect, once "auto" has been settled by looking at the pictures."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.preprocessing import (
    log_intensity,
    looks_whitened,
    peak,
    standardized,
    whiten_picture,
)
from bipviewer.data.catalogue import Catalogue
from bipviewer.data.faults import FileError, by, reading
from bipviewer.data.limits import MAX_SAMPLE_VALUES, MAX_ZCA_VALUES
from bipviewer.data.pictures import is_van_hateren
from bipviewer.data.pixels import Shape, check_finite
from bipviewer.data.settings import DataSettings
from bipviewer.data.stacks import ArrayStack, Stack, TiffPages

_SMALL_PICTURE = 32 * 32
_FEWEST_WHOLE = 10
_PICTURES_TO_JUDGE = 3  # for being white: long straight edges can hide that in one


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How one picture becomes samples, up to the steps that are learned from the training set."""

    whole: bool
    shape: Shape  # of a sample
    log: bool
    whitening: str  # frequency, zca or none
    normalize_contrast: bool
    remove_mean: bool

    @property
    def n_dimensions(self) -> int:
        """The number of values in a sample."""
        return math.prod(self.shape)

    @property
    def grey(self) -> bool:
        """Whether samples have one channel."""
        return self.shape[2] == 1

    @property
    def words(self) -> str:
        """The preprocessing in a few words."""
        plain = "mean removed" if self.remove_mean else "plain intensities"
        steps = {
            "log": self.log,
            {"frequency": "whitened", "zca": "ZCA-whitened", "none": plain}[self.whitening]: True,
            "contrast normalized": self.normalize_contrast,
        }
        text = ", ".join(step for step, taken in steps.items() if taken)
        return text.replace("log, plain", "log")

    def for_intensities(self) -> "Plan":
        """Return the plan of the same samples as non-negative intensities."""
        return Plan(
            whole=self.whole,
            shape=self.shape,
            log=self.log,
            whitening="none",
            normalize_contrast=False,
            remove_mean=False,
        )

    def check_fits(self, shape: tuple[int, ...]) -> None:
        """Refuse a picture that cannot give a sample."""
        (height, width), sides = shape[:2], self.shape[:2]
        if self.whole and (height, width) != sides:
            raise FileError(f"it is {width}×{height}, and the others are {by(sides[::-1])}")
        if height < sides[0] or width < sides[1]:
            raise FileError(f"at {width}×{height}, it is smaller than a patch of {by(sides)}")

    def intensities(self, pixels: Array) -> Array:
        """Check a picture, and return it before any whitening. `pixels` may be overwritten."""
        self.check_fits(pixels.shape)
        check_finite(pixels)
        if not self.whole:
            if all(np.ptp(pixels[..., channel]) == 0 for channel in range(pixels.shape[2])):
                raise FileError("it is flat: every pixel has the same value")
            pixels /= peak(pixels)
        if self.log:
            if pixels.min() < 0:
                raise FileError("it has negative values, so it has no log intensity")
            pixels = log_intensity(pixels)
        return pixels if pixels.shape[2] == self.shape[2] else np.repeat(pixels, 3, axis=2)

    def filtered(self, intensities: Array) -> Array:
        """Return the picture from which samples are cut."""
        if self.whitening == "frequency":
            return whiten_picture(intensities)
        return standardized(intensities) if self.remove_mean and not self.whole else intensities


def plan_for(catalogue: Catalogue, settings: DataSettings) -> Plan:
    """Settle the automatic settings, and refuse samples that are too large."""
    stacks = catalogue.stacks
    counts: Counter[tuple[int, int]] = Counter()
    for stack in stacks:
        counts[stack.shape[:2]] += stack.count
    ((sides, count),) = counts.most_common(1)
    small = math.prod(sides) <= _SMALL_PICTURE and count >= max(_FEWEST_WHOLE, len(catalogue) * 0.8)
    whole = small if settings.samples == "auto" else settings.samples == "whole"
    colour = settings.colour and any(stack.shape[2] == 3 for stack in stacks)
    height, width = sides if whole else (settings.patch_size, settings.patch_size)
    whitening = settings.whitening
    if whitening == "auto":
        whitening = "none" if whole or _is_white(stacks[0]) else "frequency"
    linear = all(is_van_hateren(stack.path) for stack in stacks)
    plan = Plan(
        whole=whole,
        shape=(height, width, 3 if colour else 1),
        log=linear if settings.log_intensity == "auto" else settings.log_intensity == "on",
        whitening=whitening,
        normalize_contrast=settings.normalize_contrast,
        remove_mean=not whole or whitening != "none",
    )
    limit = MAX_ZCA_VALUES if whitening == "zca" else MAX_SAMPLE_VALUES
    if plan.n_dimensions > limit:
        raise InputError(
            f"A whole picture of {width}×{height} has {plan.n_dimensions:,} values, over the limit "
            f"of {limit:,}{' for ZCA' if whitening == 'zca' else ''}. Use --samples patches."
        )
    return plan


def _is_white(stack: Stack) -> bool:
    if isinstance(stack, ArrayStack | TiffPages):  # the others cannot hold negative values
        with contextlib.suppress(FileError), reading(stack.path):  # sampling reports it
            for pixels in stack.read(range(min(stack.count, _PICTURES_TO_JUDGE)), grey=True):
                check_finite(pixels)
                if pixels.min() >= 0:
                    return False
                if looks_whitened(pixels):
                    return True
    return False
