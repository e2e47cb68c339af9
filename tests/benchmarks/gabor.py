"""Gabor fits of learned features against SciPy's least squares, and extent against α."""

import numpy as np
from scipy.optimize import least_squares

from bipviewer.core import BIP
from bipviewer.core.analysis import fit_gabors, measure_geometry
from bipviewer.data import load_dataset
from tests.benchmarks.timing import side_by_side, timed

SHAPE = (14, 14, 1)


def scipy_qualities(features):
    """The usual script: one start at the spectral peak, and numerical derivatives."""
    rows, columns = np.indices(SHAPE[:2]).reshape(2, -1)

    def residuals(parameters, feature):
        x, y, angle, frequency, width, length, even, odd = parameters
        u = (columns - x) * np.sin(angle) + (rows - y) * np.cos(angle)
        v = (columns - x) * np.cos(angle) - (rows - y) * np.sin(angle)
        wave = even * np.cos(2 * np.pi * frequency * u) + odd * np.sin(2 * np.pi * frequency * u)
        return np.exp(-0.5 * ((u / width) ** 2 + (v / length) ** 2)) * wave - feature

    form = measure_geometry(features, SHAPE)
    guesses = np.transpose([form.x, form.y, np.radians(form.orientation), form.frequency])
    return [
        1 - 2 * least_squares(residuals, [*guess, 2, 2, 0.1, 0.1], method="lm", args=[row]).cost
        for guess, row in zip(guesses, features, strict=True)
    ]


def main():
    patches = load_dataset().train
    learned = {
        alpha: BIP(overlap=alpha, random_state=0).fit(patches).components_
        for alpha in (0, 0.01, 0.03, 0.1, 1)
    }
    print("α      median extent (pixels)   median quality   good fits of 150")
    for alpha, features in learned.items():
        extent = np.median(measure_geometry(features, SHAPE).extent)
        fits = fit_gabors(features, SHAPE)
        quality = np.median([fit.quality for fit in fits])
        print(f"{alpha:<6} {extent:<24.2f} {quality:<16.3f} {sum(fit.is_good for fit in fits)}")

    features = learned[0]
    ours = side_by_side({"fit": lambda: fit_gabors(features, SHAPE)})["fit"]
    theirs, qualities = timed(lambda: scipy_qualities(features))
    print(f"150 fits at α = 0: {ours:.3f} s from three starts each")
    print(f"SciPy from one start: {theirs:.2f} s, median quality {np.median(qualities):.3f}")
    print(f"Ratio: {theirs / ours:.0f}×")


if __name__ == "__main__":
    main()
