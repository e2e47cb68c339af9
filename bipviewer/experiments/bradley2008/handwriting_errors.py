"""Test errors of the four descriptions of handwriting, as the training set grows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress, part_of
from bipviewer.data.dataset import Dataset, fingerprint
from bipviewer.experiments.bradley2008 import handwriting
from bipviewer.experiments.bradley2008.classifiers import LOGISTIC, Parts, error_of, held_out_error
from bipviewer.experiments.bradley2008.handwriting import (
    COLOUR_OF,
    L1,
    OWN_SOFTMAX,
    PIXELS,
    PRIOR,
    TUNED,
    Coder,
)
from bipviewer.experiments.harness.cells import Call, run_calls
from bipviewer.experiments.harness.protocol import FEWER, ratio
from bipviewer.experiments.harness.results import Check, Grids, Plot, Request, Table
from bipviewer.export.plotting.chart import Chart, Series

_SHARES = (0.02, 0.1, 1)
_SHOWN_FEATURES = 64

FRONT_END = (
    f"Pictures are scaled to unit length and reduced to at most {handwriting.DIMENSIONS} principal "
    f"components, each divided by its variance to the power {handwriting.WHITENING}, and scaled to "
    "unit length again. Features are learned under L1, and codes are non-negative on each feature "
    "and its negative."
)
HEADS = (
    "All four descriptions are classified by one logistic regression, with C chosen on validation "
    "pictures. Backpropagation trains a softmax of its own, whose error is given apart. It smooths "
    "the labels by 0.1, lets the features' lengths change, and sees only the labels of the "
    "training set in question."
)
_PRIORS = (
    f"L1: λ = {handwriting.L1_SPARSITY:g}. KL: λ = {PRIOR.sparsity:g}, p = {PRIOR.mean:g}; "
    "the slides' λ is half of ours"
)


@dataclass(frozen=True, eq=False)
class Errors:
    """Test errors in per cent, and the features tuned on each size of training set."""

    by_size: Mapping[int, Mapping[str, float]]
    tuned: Mapping[int, Array]

    @property
    def final(self) -> Mapping[str, float]:
        """The errors with the whole training set."""
        return self.by_size[max(self.by_size)]

    def beats(self, better: str, worse: str) -> list[Check]:
        """Check one description against another, with the fewest labels and with all."""
        return [
            Check(
                f"With {size:,} labels, {better} makes at most {FEWER}× the errors of {worse}",
                ratio(self.by_size[size][better], self.by_size[size][worse]) <= FEWER,
                f"{self.by_size[size][better]:.2f}% against {self.by_size[size][worse]:.2f}%",
            )
            for size in sorted({min(self.by_size), max(self.by_size)})
        ]

    def exhibits(self) -> list[Plot | Table]:
        """Return the errors by training-set size, drawn and tabulated."""
        sizes = sorted(self.by_size)
        series = [
            Series(name, colour, sizes, [self.by_size[size][name] for size in sizes], "joined")
            for name, colour in COLOUR_OF.items()
        ]
        chart = Chart("Error by size", "Labelled pictures", "Test error (%)", series, log_x=True)
        rows = [{"Labelled pictures": size} | as_columns(self.by_size[size]) for size in sizes]
        caption = "Test error by the size of the training set."
        return [Plot("sizes", caption, [chart]), Table("sizes", caption, rows)]

    def grids(self, coder: Coder, shape: tuple[int, ...]) -> Grids:
        """Return some features before and after fine-tuning."""
        both = {"Learned without labels": coder.components, "Tuned": self.tuned[max(self.tuned)]}
        shown = {title: coder.as_pixels(each[:_SHOWN_FEATURES]) for title, each in both.items()}
        caption = "The first features, before and after backpropagation."
        return Grids("features", caption, shown, (shape[0], shape[1], 1))


def settings(epochs: int) -> dict[str, str]:
    """Return the settings that digits and letters share."""
    tuning = f"{epochs} epochs of Adam on the whole training set, more on its parts"
    return {"Priors": _PRIORS, "Fine-tuning": tuning}


def as_columns(errors: Mapping[str, float]) -> dict[str, float]:
    """Return errors as the entries of a table's row."""
    return {f"{name} (%)": round(error, 2) for name, error in errors.items()}


def errors_by_size(
    request: Request, coder: Coder, dataset: Dataset, epochs: int, progress: Progress
) -> Errors:
    """Train on growing parts of the training set, and score each result on the test set."""
    count = len(dataset.train)
    sizes = sorted({max(handwriting.FEWEST_PICTURES, round(share * count)) for share in _SHARES})
    sizes.reverse()  # the longest first, so that the workers end together
    # A small set takes few steps an epoch, so it gets more epochs.
    calls = [tuning(coder, size, math.ceil(epochs * (count / size) ** 0.25)) for size in sizes]
    tunings = run_calls(request, calls, dataset, part_of(progress, 0, 0.7))
    tuned = {size: found["features"] for size, found in zip(sizes, tunings, strict=True)}
    calls = [
        classifying(coder, name, size, [LOGISTIC], tuned=tuned[size] if name == TUNED else None)
        for size in sizes
        for name in COLOUR_OF
    ]
    classified = iter(run_calls(request, calls, dataset, part_of(progress, 0.7, 1)))
    by_size = {
        size: {name: next(classified)[LOGISTIC] for name in COLOUR_OF} | {OWN_SOFTMAX: found[TUNED]}
        for size, found in zip(sizes, tunings, strict=True)
    }
    return Errors(by_size, tuned)


def tuning(coder: Coder, size: int, epochs: int) -> Call:
    """Return the call that gives the tuned `features` and, as `TUNED`, their softmax's error."""
    return _call(_tuned_error, coder, size=size, epochs=epochs)


def classifying(
    coder: Coder,
    name: str,
    size: int,
    classifiers: Sequence[str],
    validated: int | None = None,
    tuned: Array | None = None,
) -> Call:
    """Return the call that gives each classifier's error on the description called `name`."""
    arguments = {"name": name, "size": size, "classifiers": classifiers, "validated": validated}
    return _call(_classifier_errors, coder, tuned, **arguments)


def _call(
    function: Callable[..., Any], coder: Coder, tuned: Array | None = None, **arguments: Any
) -> Call:
    if tuned is None:
        return Call(function, arguments, {"coder": coder}, fingerprint(coder.components))
    bulky = {"coder": coder, "tuned": tuned}
    return Call(function, arguments, bulky, fingerprint(coder.components, tuned))


def _classifier_errors(
    dataset: Dataset,
    coder: Coder,
    name: str,
    size: int,
    classifiers: Sequence[str],
    validated: int | None,
    tuned: Array | None = None,
) -> dict[str, float]:
    """Describe the pictures as raw pixels, L1 codes, or KL codes on plain or `tuned` features."""
    rows, labels = (
        Parts(train[:size], validation[:validated], test)
        for train, validation, test in _pixels_and_labels(dataset)
    )
    if name != PIXELS:
        encode = coder.l1_codes if name == L1 else partial(coder.kl_codes, components=tuned)
        rows = Parts(*(handwriting.in_blocks(encode, coder.inputs(part)) for part in rows))
    return {each: held_out_error(each, rows, labels) for each in classifiers}


def _tuned_error(dataset: Dataset, coder: Coder, size: int, epochs: int) -> dict[str, Any]:
    pixels, labels = _pixels_and_labels(dataset)
    classifier = coder.tuned(coder.inputs(pixels.train[:size]), labels.train[:size], epochs)
    predicted = handwriting.in_blocks(classifier.predict, coder.inputs(pixels.test))
    return {TUNED: error_of(predicted, labels.test), "features": classifier.components_}


def _pixels_and_labels(dataset: Dataset) -> tuple[Parts, Parts]:
    labels = dataset.labels, dataset.validation_labels, dataset.test_labels
    return Parts(dataset.train, dataset.validation, dataset.test), Parts(*map(np.asarray, labels))
