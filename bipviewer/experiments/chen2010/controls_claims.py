"""The rules that judge BIP against its controls, on the common measure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from scipy.interpolate import PchipInterpolator

from bipviewer.experiments.harness.protocol import FEWER, SAME, range_of, ratio
from bipviewer.experiments.harness.results import Check, Verdict

BIP, L1, PRUNED = "BIP", "L1 on the features", "Pruning"
# Values of α.
MILD, STRONG = (0.01, 0.03), (0.1, 0.3)

Figures = Mapping[str, Any]  # of one dictionary, by name


@dataclass(frozen=True)
class Split:
    """The dictionaries of one seed at one N."""

    plain: Figures  # sparse coding
    curves: Mapping[str, Mapping[float, Figures]]  # by the method, then by its setting

    def choice(self, method: str) -> float:
        """Return the setting of the smallest dictionary that keeps the validation error, or 0."""
        most = (1 + SAME) * self.plain["validation_error"]
        curve = self._curve(method)
        good = [setting for setting, each in curve.items() if each["validation_error"] <= most]
        return min(good, key=lambda setting: curve[setting]["coded_bytes"])

    def chosen(self, method: str) -> Figures:
        """Return the figures of that dictionary."""
        return self._curve(method)[self.choice(method)]

    def share(self, figures: Figures, name: str) -> float:
        """Return a dictionary's figure over sparse coding's."""
        return ratio(figures[name], self.plain[name])

    def against(self, control: str, overlap: float, name: str = "matched_error") -> float:
        """Return BIP's figure over a control's at the same size, or NaN where it has none."""
        bip = self.curves[BIP][overlap]
        by_size = {each["coded_bytes"]: each[name] for each in self._curve(control).values()}
        sizes = sorted(size for size in by_size if size > 0)
        if len(sizes) < 2 or not sizes[0] <= bip["coded_bytes"] <= sizes[-1]:
            return math.nan
        curve = PchipInterpolator([*map(math.log, sizes)], [by_size[size] for size in sizes])
        return ratio(bip[name], float(curve(math.log(bip["coded_bytes"]))))

    def lead(self, error: str) -> float:
        """Return by how many points BIP's error at the mildest α is below sparse coding's."""
        return 100 * (self.plain[error] - self.curves[BIP][MILD[0]][error])

    def _curve(self, method: str) -> dict[float, Figures]:
        return {0.0: self.plain, **self.curves[method]}


Splits = Mapping[int, Sequence[Split]]  # by N


def verdicts(splits: Splits) -> list[Verdict]:
    """Judge the main claim and each control. Every rule is on the mean over the seeds."""
    lower, same = (0.0, 1 - SAME), (1 - SAME, 1 + SAME)
    return [
        Verdict(
            "BIP gives a smaller dictionary at the same error",
            [_smaller(count, own) for count, own in splits.items()],
        ),
        Verdict(
            "Its features are more localized at the same error",
            [_localized(count, own) for count, own in splits.items()],
        ),
        Verdict("BIP beats pruning", _at_same_size(splits, PRUNED, (*MILD, *STRONG), lower)),
        Verdict(
            "At mild α, it only ties with an L1 penalty", _at_same_size(splits, L1, MILD, same)
        ),
        Verdict("At strong α, it beats an L1 penalty", _at_same_size(splits, L1, STRONG, lower)),
        Verdict("Most of its lower error is sparse coding's overfitting", _overfitting(splits)),
        Verdict("More data alone gives a smaller dictionary", [_more_data(splits)]),
    ]


def _smaller(count: int, splits: Sequence[Split]) -> Check:
    sizes, errors = (
        [split.share(split.chosen(BIP), name) for split in splits]
        for name in ("coded_bytes", "matched_error")
    )
    return Check(
        f"At N = {count:,}, the smallest BIP within {SAME:.0%} of sparse coding's validation error "
        f"has at most {FEWER}× its size and {1 + SAME}× its test error",
        fmean(sizes) <= FEWER and fmean(errors) <= 1 + SAME,
        f"size {range_of(sizes)}, error {range_of(errors, 3)}",
    )


def _localized(count: int, splits: Sequence[Split]) -> Check:
    shares = [split.share(split.chosen(BIP), "extent") for split in splits]
    rule = f"At N = {count:,}, that BIP has at most {FEWER}× sparse coding's median extent"
    return Check(rule, fmean(shares) <= FEWER, range_of(shares))


def _at_same_size(
    splits: Splits, control: str, overlaps: Sequence[float], bounds: tuple[float, float]
) -> list[Check]:
    least, most = bounds
    allowed = f"from {least}× to {most}×" if least else f"at most {most}×"
    checks = []
    for count, own in splits.items():
        for alpha in overlaps:
            shares = [split.against(control, alpha) for split in own]
            rule = (
                f"At N = {count:,} and α = {alpha}, BIP has {allowed} the test error of "
                f"“{control}” at the same size"
            )
            checks.append(Check(rule, least <= fmean(shares) <= most, range_of(shares, 3)))
    return checks


def _overfitting(splits: Splits) -> list[Check]:
    few, many = min(splits), max(splits)
    lead = [split.lead("matched_error") for split in splits[few]]
    others = {
        f"at N = {many:,}": [split.lead("matched_error") for split in splits[many]],
        "on its training patches": [split.lead("training_error") for split in splits[few]],
    }
    return [
        Check(
            f"At α = {MILD[0]} and N = {few:,}, BIP has less test error than sparse coding, and "
            f"under half of that lead is left {where}",
            fmean(lead) > 0 and fmean(left) < fmean(lead) / 2,
            f"{range_of(left)} points of {range_of(lead)}",
        )
        for where, left in others.items()
    ]


def _more_data(splits: Splits) -> Check:
    few, many = min(splits), max(splits)
    shares = [
        small.share(large.plain, "coded_bytes")
        for small, large in zip(splits[few], splits[many], strict=True)
    ]
    rule = f"Sparse coding at N = {many:,} has at most {FEWER}× its size at N = {few:,}"
    return Check(rule, fmean(shares) <= FEWER, range_of(shares))
