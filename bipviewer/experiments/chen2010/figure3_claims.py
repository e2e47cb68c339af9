"""The rules that judge claims (i) to (iv) of Chen et al. 2010, §4."""

from collections.abc import Mapping
from statistics import geometric_mean

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.experiments.harness.protocol import (
    BIP,
    BOOSTED,
    FEWER,
    MEDIUM_BIP,
    SAME,
    SC,
    STRONG_BIP,
    at_most,
    mean_ratio,
    ratio,
)
from bipviewer.experiments.harness.results import Check, Verdict
from bipviewer.experiments.harness.trials import FEED_FORWARD, VALIDATION
from bipviewer.export.charts.sweep_charts import Point

# By a method's label, then by M.
Points = Mapping[str, Mapping[int, Point]]

WITH_PREDICTOR = (SC, BIP, BOOSTED)
_BLOCK_SIZE = 10


def verdicts(points: Points) -> list[Verdict]:
    """Judge the four claims. Ratios are geometric means over M."""
    return [_sparse_features(points), _fewer_bits(points), _boosting(points), _predictor(points)]


def with_predictor(label: str) -> str:
    """Return the label of a method that is trained with the predictor."""
    return f"{label}, with predictor"


def feed_forward(point: Point) -> Point:
    """Return the same trainings, measured with the predictor's codes."""
    figures = [
        {n.removeprefix(FEED_FORWARD): v for n, v in each.items() if n.startswith(FEED_FORWARD)}
        for each in point.figures
    ]
    return Point(f"{point.note}, feed-forward codes", figures)


def block_frequencies(point: Point) -> Array:
    """Return the mean peak frequency of each block of boosted features, splits×blocks."""
    frequencies = np.nan_to_num([each["frequencies"] for each in point.figures])
    return frequencies.reshape(len(frequencies), -1, _BLOCK_SIZE).mean(axis=2)


def _pairs(points: Points, top: str, bottom: str) -> list[tuple[Point, Point]]:
    return [(point, points[bottom][m]) for m, point in points[top].items() if m in points[bottom]]


def _sparse_features(points: Points) -> Verdict:
    pairs = _pairs(points, STRONG_BIP, SC)
    rules = {
        "feature_bits": (0.5, "has at most {} sparse coding's entries above the report's cut-off"),
        "nonzero_entries": (0.5, "has at most {} its non-zero entries to store and multiply"),
        "training_seconds": (FEWER, "trains in at most {} its CPU time"),
    }
    return Verdict(
        "(i) BIP leads to very sparse features and gains in computational efficiency",
        [
            at_most(limit, mean_ratio(pairs, figure), f"BIP at α = 0.1 {rule}")
            for figure, (limit, rule) in rules.items()
        ],
    )


def _fewer_bits(points: Points) -> Verdict:
    return Verdict(
        "(ii) For the same error, BIP needs fewer bits for its features",
        [
            _cheaper_at_same_error(
                points,
                "feature_bits",
                "relative_error",
                "feature bits, by the report's count and with each method's own codes",
            ),
            _cheaper_at_same_error(
                points, "coded_bytes", "matched_error", "size, by the common measure"
            ),
        ],
    )


def _cheaper_at_same_error(points: Points, size: str, error: str, name: str) -> Check:
    """Choose α by the validation error, and only then look at the test error."""
    rule = (
        f"At each M, the smallest BIP within {SAME:.0%} of sparse coding's validation error is "
        f"also within {SAME:.0%} of its test error, and has at most {{}} its {name}"
    )

    def is_as_good(bip: Point, plain: Point, figure: str) -> bool:
        return bip.mean(figure) <= (1 + SAME) * plain.mean(figure)

    shares, details = [], []
    for m, plain in points[SC].items():
        rivals = {label: points[label][m] for label in (BIP, MEDIUM_BIP, STRONG_BIP)}
        fit = [label for label, bip in rivals.items() if is_as_good(bip, plain, VALIDATION + error)]
        if not fit:
            return Check(rule.format(f"{FEWER:g}×"), False, f"no α keeps the error at M = {m}")
        chosen = min(fit, key=lambda label: rivals[label].mean(size))
        if not is_as_good(rivals[chosen], plain, error):
            worse = ratio(rivals[chosen].mean(error), plain.mean(error))
            found = f"{chosen} has {worse:.3f}× the test error at M = {m}"
            return Check(rule.format(f"{FEWER:g}×"), False, found)
        shares.append(ratio(rivals[chosen].mean(size), plain.mean(size)))
        details.append(f"{shares[-1]:.2f}× at M = {m} with {chosen.removeprefix('BIP, ')}")
    return at_most(FEWER, geometric_mean(shares), rule, f" ({', '.join(details)})")


def _boosting(points: Points) -> Verdict:
    pairs = _pairs(points, BOOSTED, SC)
    blocks = block_frequencies(max(points[BOOSTED].items())[1]).mean(axis=0)
    first, later = blocks[0], blocks[len(blocks) // 2 :].mean()
    return Verdict(
        "(iii) Boosting gives compact features at several frequencies",
        [
            at_most(
                FEWER,
                mean_ratio(pairs, "feature_bits"),
                "By the report's count, boosted BIP has at most {} sparse coding's feature bits "
                "at the same M",
                f", and {mean_ratio(pairs, 'coded_bytes'):.3f}× its size by the common measure",
            ),
            at_most(
                1 + SAME,
                mean_ratio(pairs, "matched_error"),
                "With the same number of codes, it has at most {} sparse coding's error",
            ),
            Check(
                "The later half of its blocks peaks at 1.5× the first block's frequency or more",
                bool(later >= 1.5 * first),
                f"{later:.3f} against {first:.3f} cycles per pixel",
            ),
        ],
    )


def _predictor(points: Points) -> Verdict:
    """Feed-forward codes are dense, so they too are judged at an equal number of codes."""
    on_features = max(
        mean_ratio(_pairs(points, with_predictor(label), label), "matched_error")
        for label in WITH_PREDICTOR
    )
    on_codes = max(
        geometric_mean(
            ratio(point.mean("sparse_feed_forward_error"), point.mean("relative_error"))
            for point in points[with_predictor(label)].values()
        )
        for label in WITH_PREDICTOR
    )
    rules = {
        "With the same number of codes, each method's features have at most {} the error when "
        "they are learned with the predictor": on_features,
        "Cut to as many as the exact codes, its largest feed-forward codes have at most {} "
        "their error": on_codes,
    }
    return Verdict(
        "(iv) The sigmoidal predictor does not harm reconstruction",
        [at_most(1 + SAME, worst, rule, " at worst") for rule, worst in rules.items()],
    )
