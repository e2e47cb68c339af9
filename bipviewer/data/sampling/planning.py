"""Settles the automatic settings, by looking at the pictures."""

import contextlib
import math
from collections import Counter

from bipviewer.core.errors import InputError
from bipviewer.core.preprocessing import (
    looks_whitened,
)
from bipviewer.data.catalogue.listing import Catalogue
from bipviewer.data.catalogue.stacks import ArrayStack, Stack, TiffPages
from bipviewer.data.faults import FileError, reading
from bipviewer.data.formats.pixels import check_finite
from bipviewer.data.formats.raster import is_van_hateren
from bipviewer.data.limits import MAX_SAMPLE_VALUES, MAX_ZCA_VALUES
from bipviewer.data.plan import Plan
from bipviewer.data.settings import DataSettings

_SMALL_PICTURE = 32 * 32
_FEWEST_WHOLE = 10
_PICTURES_TO_JUDGE = 3  # for being white: long straight edges can hide that in one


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
