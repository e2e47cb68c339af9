"""A linear head on KL codes, and the gradient of its loss on the head and on the features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.solvers.kl import TRAINING_TOLERANCE, KLPrior, feature_gradient, kl_codes
from bipviewer.core.solvers.losses import Loss

# Turns the head's outputs into predictions. With `probabilities` the loss is the cross-entropy,
# and with `identity` half the squared error; either way its gradient is prediction − target.
Link = Callable[[Array], Array]

_HEAD_RATE = 0.01
_FIRST_HEAD_STEPS = 100
# The weights of the newest gradient in Adam's running means.
_MEAN_WEIGHT = 0.1
_SQUARE_WEIGHT = 0.01


def probabilities(outputs: Array) -> Array:
    """The softmax link."""
    return softmax(outputs, axis=1)


def identity(outputs: Array) -> Array:
    """The regression link."""
    return outputs


class Gradients(NamedTuple):
    """The gradient of the mean supervised loss."""

    components: Array
    head: Array


def distinct_classes(labels: Array) -> Array:
    """Return the sorted classes, of which there must be two or more."""
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError("Fine-tuning needs two classes or more, and this data has one class.")
    return classes


def head_outputs(codes: Array, head: Array) -> Array:
    """Apply a head, (M + 1)×K, whose last row holds the intercepts."""
    return codes @ head[:-1] + head[-1]


def _head_gradient(codes: Array, errors: Array) -> Array:
    """Return the gradient on the head, where `errors` is prediction − target."""
    return np.vstack([codes.T @ errors, errors.sum(axis=0)]) / len(codes)


def supervised_gradients(
    loss: Loss,
    prior: KLPrior,
    head: Array,
    link: Link,
    targets: Array,
    tolerance: float = TRAINING_TOLERANCE,
) -> Gradients:
    """Predict `targets`, and carry the errors back through the head and the optimal codes."""
    codes = kl_codes(loss, prior, tolerance)
    errors = link(head_outputs(codes, head)) - targets
    on_features = feature_gradient(loss, prior, codes, errors @ head[:-1].T, tolerance)
    return Gradients(on_features / len(codes), _head_gradient(codes, errors))


def head_rates(codes: Array) -> Array:
    """Return a learning rate for each row of a head, so that the codes' scale does not matter."""
    scale = max(float(np.sqrt(np.mean(codes**2))), 1e-6)
    return np.array([[_HEAD_RATE / scale]] * codes.shape[1] + [[_HEAD_RATE]], codes.dtype)


def softmax_head(codes: Array, targets: Array) -> Array:
    """Return a classifier's head fitted to fixed codes, from which fine-tuning can start."""
    head = np.zeros((codes.shape[1] + 1, targets.shape[1]), codes.dtype)
    moments, rate = new_moments(head), 5 * head_rates(codes)
    for step in range(_FIRST_HEAD_STEPS):
        gradient = _head_gradient(codes, probabilities(head_outputs(codes, head)) - targets)
        head += rate * (1 - step / _FIRST_HEAD_STEPS) * adam_direction(gradient, moments, step + 1)
    return head


def new_moments(parameters: Array) -> Array:
    """Return Adam's state for `parameters`, before any step."""
    return np.zeros((2, *parameters.shape), parameters.dtype)


def adam_direction(gradient: Array, moments: Array, age: int) -> Array:
    """Return Adam's downhill direction at step `age`, from 1. `moments`, the running means of the
    gradient and of its square, is updated in place."""
    mean, square = moments
    mean += _MEAN_WEIGHT * (gradient - mean)
    square += _SQUARE_WEIGHT * (gradient * gradient - square)
    spread = np.sqrt(square / (1 - (1 - _SQUARE_WEIGHT) ** age))
    return mean / (spread + 1e-12) / ((1 - _MEAN_WEIGHT) ** age - 1)


def move_features(features: Array, gradient: Array, moments: Array, age: int, rate: float) -> Array:
    """Return the features after one step of Adam, which moves each by up to about `rate`."""
    return features + rate / features.shape[1] ** 0.5 * adam_direction(gradient, moments, age)
