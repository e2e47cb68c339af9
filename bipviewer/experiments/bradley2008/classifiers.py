"""Classifiers on fixed descriptions, each with its one setting chosen on validation samples."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from bipviewer.core.arrays import Array

LOGISTIC = "Logistic regression"
CLASSIFIERS = (LOGISTIC, "Linear SVM", "Gaussian SVM", "Nearest neighbours")

_KERNELS = {"Linear SVM": linear_kernel, "Gaussian SVM": lambda a, b: rbf_kernel(a, b, gamma=0.5)}
_LOGISTIC_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class Parts:
    """Something for each of the training, validation and test samples."""

    train: Array
    validation: Array
    test: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train, self.validation, self.test))


def error_of(predicted: Array, labels: Array) -> float:
    """Return the percentage of wrong predictions."""
    return 100 * float(np.mean(predicted != labels))


def held_out_error(classifier: str, rows: Parts, labels: Parts) -> float:
    """Return the test error, in per cent, of the setting that validates best."""
    mean = rows.train.mean(axis=0)
    scale = float(np.sqrt(rows.train.var(axis=0).sum())) or 1.0
    train, validation, test = ((part - mean) / scale for part in rows)
    if kernel := _KERNELS.get(classifier):
        train, validation, test = [kernel(part, train) for part in (train, validation, test)]
    scored = []
    for index, model in enumerate(_candidates(classifier)):
        with warnings.catch_warnings():
            # The bound on the iterations is part of the protocol.
            warnings.simplefilter("ignore", ConvergenceWarning)
            # Its successor, alpha, does not exist before scikit-learn 1.10.
            warnings.filterwarnings("ignore", "'C' was deprecated", FutureWarning)
            model.fit(train, labels.train)
        scored.append((error_of(model.predict(validation), labels.validation), index, model))
    return error_of(min(scored)[2].predict(test), labels.test)


def _candidates(classifier: str) -> list[Any]:
    if classifier == LOGISTIC:
        return [
            LogisticRegression(C=cost, max_iter=_LOGISTIC_ITERATIONS, tol=1e-5)
            for cost in (1, 10, 100)
        ]
    if classifier in _KERNELS:
        return [SVC(C=cost, kernel="precomputed") for cost in (0.3, 3, 30)]
    return [KNeighborsClassifier(count, weights="distance") for count in (1, 4, 8)]
