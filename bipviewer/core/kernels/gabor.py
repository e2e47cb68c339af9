"""Levenberg–Marquardt fits of a Gabor function, within bounds.

The parameters are (x, y, θ, f, σᵤ, σᵥ, a, b), of

    exp(−u²/2σᵤ² − v²/2σᵥ²) · (a·cos 2πfu + b·sin 2πfu),

where v runs from the centre (x, y) along the stripes, at θ anticlockwise from the horizontal,
and u runs across them. Rows count downwards.

References
----------
[1] Marquardt (1963). An algorithm for least-squares estimation of nonlinear parameters.
"""

import math

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel, subroutine

N_PARAMETERS = 8
_MAX_ITERATIONS = 60
_MAX_DAMPING = 1e6
# A fit ends when a step takes less than this share off the squared error.
_SMALLEST_GAIN = 1e-4
# Past this exponent the envelope is too faint to be worth its sine and cosine.
_FAINT = 12.0


def gabor_function(parameters: Array, shape: tuple[int, ...]) -> Array:
    """Return the function above, on pixels of this shape."""
    x, y, angle, frequency, across, along, even, odd = parameters
    rows, columns = np.indices(shape)
    u = (columns - x) * np.sin(angle) + (rows - y) * np.cos(angle)
    v = (columns - x) * np.cos(angle) - (rows - y) * np.sin(angle)
    envelope = np.exp(-0.5 * ((u / across) ** 2 + (v / along) ** 2))
    phase = 2 * np.pi * frequency * u
    return envelope * (even * np.cos(phase) + odd * np.sin(phase))


def levenberg_marquardt(target: Array, parameters: Array, lower: Array, upper: Array) -> Array:
    """Return the nearby parameters, within the bounds, of least squared error on `target` [1]."""

    def residuals(parameters: Array) -> Array:
        return (target - gabor_function(parameters, target.shape)).ravel()

    damping = 0.25
    for _ in range(_MAX_ITERATIONS):
        r = residuals(parameters)
        J = np.array([r - residuals(parameters + h) for h in 1e-7 * np.eye(N_PARAMETERS)]) / 1e-7
        free = np.where(J @ r < 0, parameters > lower, parameters < upper)  # not held by a bound
        H = J[free] @ J[free].T
        step = np.zeros(N_PARAMETERS)
        step[free] = np.linalg.solve(H + damping * np.diag(H.diagonal()), J[free] @ r)
        trial = np.clip(parameters + step, lower, upper)
        if np.sum(residuals(trial) ** 2) < r @ r:
            parameters, damping = trial, damping / 4
        else:
            damping *= 8
    return parameters


# The compiled kernels. Each computes what its twin above does.


@kernel(twin=gabor_function)
def draw_gabor(parameters: Array, values: Array, jacobian: Array) -> None:
    """Fill `values`, H×W, with the function, and `jacobian`, 8×HW, with its derivatives."""
    _draw_gabor(parameters, values, jacobian)


@subroutine
def _draw_gabor(parameters: Array, values: Array, jacobian: Array) -> None:
    x, y, angle, frequency = parameters[0], parameters[1], parameters[2], parameters[3]
    across, along, even, odd = parameters[4], parameters[5], parameters[6], parameters[7]
    sine, cosine, wavenumber = math.sin(angle), math.cos(angle), 2 * math.pi * frequency
    height, width = values.shape
    for row in range(height):
        for column in range(width):
            u = (column - x) * sine + (row - y) * cosine
            v = (column - x) * cosine - (row - y) * sine
            exponent = 0.5 * ((u / across) ** 2 + (v / along) ** 2)
            in_phase = quadrature = 0.0
            if exponent < _FAINT:
                envelope = math.exp(-exponent)
                in_phase = envelope * math.cos(wavenumber * u)
                quadrature = envelope * math.sin(wavenumber * u)
            value = even * in_phase + odd * quadrature
            by_phase = odd * in_phase - even * quadrature
            by_u = wavenumber * by_phase - value * u / across**2
            by_v = -value * v / along**2
            values[row, column] = value
            pixel = row * width + column
            jacobian[0, pixel] = -by_u * sine - by_v * cosine
            jacobian[1, pixel] = -by_u * cosine + by_v * sine
            jacobian[2, pixel] = by_u * v - by_v * u
            jacobian[3, pixel] = 2 * math.pi * u * by_phase
            jacobian[4, pixel] = value * u**2 / across**3
            jacobian[5, pixel] = value * v**2 / along**3
            jacobian[6, pixel] = in_phase
            jacobian[7, pixel] = quadrature


@kernel(twin=levenberg_marquardt)
def refine_gabor(target: Array, parameters: Array, lower: Array, upper: Array) -> float:
    """Move `parameters` to a nearby best fit of `target`, H×W. Return the squared error."""
    values, jacobian = np.empty(target.shape), np.empty((N_PARAMETERS, target.size))
    equations = np.empty((N_PARAMETERS, N_PARAMETERS + 1))
    trial = parameters.copy()
    error, damping = 1e300, 1.0
    for _ in range(_MAX_ITERATIONS):
        _draw_gabor(trial, values, jacobian)
        trial_error = _subtract_from(target, values)
        if trial_error < error:
            converged = trial_error > (1 - _SMALLEST_GAIN) * error
            error, damping = trial_error, damping / 4
            for i in range(N_PARAMETERS):
                parameters[i] = trial[i]
            if converged:
                break
            _normal_equations(jacobian, values.reshape(target.size), equations)
        else:
            damping *= 8
            if damping > _MAX_DAMPING:
                break
        _damped_step(equations, damping, parameters, lower, upper, trial)
    return error


@subroutine
def _subtract_from(target: Array, values: Array) -> float:
    """Turn `values` into residuals, and return their sum of squares."""
    total = 0.0
    for row in range(target.shape[0]):
        for column in range(target.shape[1]):
            values[row, column] = target[row, column] - values[row, column]
            total += values[row, column] ** 2
    return total


@subroutine
def _normal_equations(jacobian: Array, residuals: Array, equations: Array) -> None:
    """Fill `equations` with JJᵀ and, as its last column, Jr."""
    for i in range(N_PARAMETERS):
        for j in range(i + 1):
            equations[i, j] = equations[j, i] = _dot(jacobian[i], jacobian[j])
        equations[i, N_PARAMETERS] = _dot(jacobian[i], residuals)


@subroutine
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@subroutine
def _damped_step(
    equations: Array, damping: float, parameters: Array, lower: Array, upper: Array, trial: Array
) -> None:
    """Solve the damped equations by elimination, and put the bounded result into `trial`."""
    system = equations.copy()
    for i in range(N_PARAMETERS):
        descent = system[i, N_PARAMETERS]
        # A parameter that presses on its bound is held, or it would spoil the others' steps.
        held = parameters[i] <= lower[i] if descent < 0 else parameters[i] >= upper[i]
        system[i, i] = 1e30 if held else system[i, i] * (1 + damping) + 1e-9
    for pivot in range(N_PARAMETERS):
        for i in range(N_PARAMETERS):
            if i != pivot:
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot, N_PARAMETERS + 1):
                    system[i, j] -= factor * system[pivot, j]
    for i in range(N_PARAMETERS):
        step = system[i, N_PARAMETERS] / system[i, i]
        trial[i] = min(max(parameters[i] + step, lower[i]), upper[i])
