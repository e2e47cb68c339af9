"""The Gabor function that best describes a feature."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.analysis.geometry import (
    DOT_EXTENT,
    Geometry,
    Shape,
    as_pictures,
    half_turn,
    measure_geometry,
)
from bipviewer.core.arrays import Array
from bipviewer.core.kernels.gabor import N_PARAMETERS, draw_gabor, refine_gabor
from bipviewer.core.progress import Progress, ignore_progress

GOOD_QUALITY = 0.7
# Pixels cannot tell narrower envelopes apart.
_NARROWEST = 0.3
# The centre, the frequency and the envelope have bounds. This share of a range counts as its end.
_BOUNDED = [0, 1, 3, 4, 5]
_NEAR_BOUND = 1e-3
# The spectrum of a Gaussian with σ = 1 falls to half at this frequency.
_HALF_WIDTH = math.sqrt(math.log(2) / 2) / math.pi

# Why a fit's parameters do not describe its feature, in the order in which they are looked for.
NO_STRIPES = "without stripes"
POOR = "poor"
OVERSIZED = "larger than the patch"
AT_BOUND = "at a bound of the fitter"
FLAWS = (NO_STRIPES, POOR, OVERSIZED, AT_BOUND)


@dataclass(frozen=True, kw_only=True)
class Gabor:
    """amplitude · exp(−u²/2·width² − v²/2·length²) · cos(2π·frequency·u + phase).

    From the centre, v runs along the stripes and u across them: downwards at an orientation
    of 0, and to the right at 90. Lengths are in pixels, and angles in degrees.
    """

    x: float  # columns from the left
    y: float  # rows from the top
    orientation: float  # of the stripes, anticlockwise from the horizontal, from 0 up to 180
    frequency: float  # cycles per pixel
    width: float
    length: float
    phase: float = 0.0  # 0 is a bright bar, ±180 a dark one, and ±90 an edge
    amplitude: float = 1.0
    colour: tuple[float, ...] = (1.0,)  # the weight of each channel, at unit length
    quality: float = 1.0  # the share of the feature's energy that this explains
    is_good: bool = True  # it has no flaw, so its parameters describe the feature
    flaw: str = ""  # the first of `FLAWS` that it has

    @property
    def nx(self) -> float:
        """The envelope's width in periods of the stripes."""
        return self.width * self.frequency

    @property
    def ny(self) -> float:
        """The envelope's length in periods of the stripes."""
        return self.length * self.frequency

    @property
    def frequency_bandwidth(self) -> float:
        """The full width at half amplitude, in octaves. Infinite if it reaches frequency 0."""
        share = _HALF_WIDTH / self.nx if self.nx else math.inf
        return math.log2((1 + share) / (1 - share)) if share < 1 else math.inf

    @property
    def orientation_bandwidth(self) -> float:
        """The full width at half amplitude, in degrees."""
        return 2 * math.degrees(math.atan2(_HALF_WIDTH, self.ny))

    @property
    def symmetry(self) -> float:
        """The phase folded into 0 to 90: 0 is a bar of either sign, and 90 an edge."""
        return 90 - abs(90 - abs(self.phase))

    def draw(self, shape: Shape) -> Array:
        """Return the function as a feature: one row, in (y, x, channel) order."""
        angle, phase = math.radians(self.orientation), math.radians(self.phase)
        form = (self.x, self.y, angle, self.frequency, self.width, self.length)
        values = np.empty(shape[:2])
        parameters = np.array([*form, math.cos(phase), -math.sin(phase)])
        draw_gabor(parameters, values, np.empty((N_PARAMETERS, values.size)))
        return (self.amplitude * values[..., None] * np.broadcast_to(self.colour, shape[2])).ravel()


def fit_gabors(
    components: Array, shape: Shape | None, progress: Progress = ignore_progress
) -> list[Gabor]:
    """Fit each row of `components`, a picture of `shape`, by least squares from a few starts."""
    pictures = as_pictures(components, shape)
    lengths = np.linalg.norm(components, axis=1)
    colours = _dominant_colours(pictures)
    planes = np.ascontiguousarray(np.einsum("mhwc,mc->mhw", pictures, colours))
    form = measure_geometry(components, shape)
    starts = _starts(planes, form)
    lower, upper = _bounds(starts, *planes.shape[1:])
    fits = np.clip(starts, lower, upper)
    gabors = []
    for index, plane in enumerate(planes):
        progress(index / len(planes), "Fitting Gabor functions")
        attempts = zip(fits[index], lower[index], upper[index], strict=True)
        errors = [refine_gabor(plane, *attempt) for attempt in attempts]
        best = errors.index(min(errors))
        quality = min(max(float(np.vdot(plane, plane)) - errors[best], 0.0), 1.0)
        gabor = _as_gabor(fits[index, best], float(lengths[index]), colours[index], quality)
        found = {
            NO_STRIPES: not form.extent[index] > DOT_EXTENT,  # any stripes would fit a dot
            POOR: quality < GOOD_QUALITY,
            OVERSIZED: _is_oversized(gabor, *plane.shape),
            AT_BOUND: _is_at_bound(fits[index, best], lower[index, best], upper[index, best]),
        }
        flaw = next((flaw for flaw in FLAWS if found[flaw]), "")
        gabors.append(replace(gabor, is_good=not flaw, flaw=flaw))
    return gabors


def _is_oversized(gabor: Gabor, height: int, width: int) -> bool:
    """Return whether the envelope, from −σ to σ, is longer or wider than the patch.

    The patch then shows too little of its fall to tell its size.
    """
    angle = math.radians(gabor.orientation)
    sine, cosine = math.sin(angle), math.cos(angle)
    along = 2 * gabor.length * math.hypot(cosine / width, sine / height)
    across = 2 * gabor.width * math.hypot(sine / width, cosine / height)
    return max(along, across) > 1


def _is_at_bound(parameters: Array, lower: Array, upper: Array) -> bool:
    """Return whether a bound, and not the feature, decided one of the parameters."""
    values, low, high = parameters[_BOUNDED], lower[_BOUNDED], upper[_BOUNDED]
    return bool((np.minimum(values - low, high - values) <= _NEAR_BOUND * (high - low)).any())


def _dominant_colours(pictures: Array) -> Array:
    """Return the unit mix of channels that holds most of each feature's energy."""
    colours = np.linalg.eigh(np.einsum("mhwc,mhwd->mcd", pictures, pictures)).eigenvectors[..., -1]
    return colours * np.where(colours.sum(axis=1, keepdims=True) < 0, -1, 1)


def _starts(planes: Array, form: Geometry) -> Array:
    """Return first guesses, M×starts×8. Their amplitudes are zero: the first step finds those."""
    peaks = np.abs(planes).reshape(len(planes), -1).argmax(axis=1)
    peak_y, peak_x = np.unravel_index(peaks, planes.shape[1:])
    stripes, axis = np.radians(form.orientation), np.radians(form.axis)
    guesses: list[tuple[Array | float, ...]] = [
        (form.x, form.y, stripes, form.frequency, form.extent, form.extent),
        (peak_x, peak_y, stripes, form.frequency, 1.2, 2.5),
        (peak_x, peak_y, axis, 0.2, 0.8, form.length),
    ]
    starts = [np.stack(np.broadcast_arrays(*guess, 0, 0), axis=1) for guess in guesses]
    return np.nan_to_num(np.stack(starts, axis=1))


def _bounds(starts: Array, height: int, width: int) -> tuple[Array, Array]:
    """Keep the centre in the patch, and the stripes between aliasing and a quarter period."""
    side, angle = max(height, width), starts[..., 2]
    nyquist = 0.5 / np.maximum(np.abs(np.sin(angle)), np.abs(np.cos(angle)))
    lower = (-0.5, -0.5, -np.inf, 0.25 / side, _NARROWEST, _NARROWEST, -np.inf, -np.inf)
    upper = (width - 0.5, height - 0.5, np.inf, nyquist, 2 * side, 2 * side, np.inf, np.inf)
    return np.full(starts.shape, lower), np.stack(np.broadcast_arrays(*upper), axis=-1)


def _as_gabor(parameters: Array, scale: float, colour: Array, quality: float) -> Gabor:
    x, y, angle, frequency, width, length, even, odd = parameters.tolist()
    orientation = float(half_turn(angle))
    # Half a turn reverses u, and so the odd part.
    if math.cos(angle - math.radians(orientation)) < 0:
        odd = -odd
    return Gabor(
        x=x,
        y=y,
        orientation=orientation,
        frequency=frequency,
        width=width,
        length=length,
        phase=math.degrees(math.atan2(-odd, even)),
        amplitude=scale * math.hypot(even, odd),
        colour=tuple(colour.tolist()),
        quality=quality,
    )
