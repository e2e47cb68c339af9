"""Sparse coding with the Basis Interaction Prior (Chen et al. 2010, §2.1)."""

from collections.abc import Collection
from dataclasses import dataclass

from bipviewer.core.learners.common_knobs import OVERLAP
from bipviewer.core.learners.sparse_coding import SparseCoding
from bipviewer.core.learners.state import learned
from bipviewer.core.method_info import Colour, MethodInfo
from bipviewer.core.priors.features import FeaturePrior, overlap_prior
from bipviewer.core.priors.schedules import SCHEDULE, is_scheduled, overlap_share
from bipviewer.core.training import TrainingData

# For this many steps after a schedule ends, a plateau could still be that of the earlier α.
_STEPS_AFTER_SCHEDULE = 400


@dataclass(kw_only=True, eq=False, repr=False)
class BIP(SparseCoding):
    """Minimizes 10·mean[‖x − cB‖² + λ‖c‖₁] + α·Σᵢ Σⱼ Σ_{l≠j} |Bⱼᵢ||Bₗᵢ| (equation 2).

    At α = 0 it is `SparseCoding`, bit for bit.

    Attributes
    ----------
    overlap_share_ : float
        The share of α that `schedule` gives to the next step.

    Examples
    --------
    >>> from bipviewer import BIP, load_dataset
    >>> X = load_dataset("digits").train
    >>> BIP(n_components=16, overlap=0.1, max_steps=50).fit(X).transform(X[:5]).shape
    (5, 16)
    """

    info = MethodInfo(
        title="BIP",
        summary="Sparse coding whose features pay for sharing pixels, so they shrink.",
        formula="10·mean[‖x − cB‖² + λ‖c‖₁] + α·overlap(B)",
        colour=Colour.ORANGE,
        has_optimal_codes=True,
        overlap_can_rise=True,
    )

    overlap: float = OVERLAP.field(0.01)
    schedule: str = SCHEDULE.field("constant")

    schedule_start_: int = learned(int)
    overlap_share_: float = learned(float)

    def feature_priors(self) -> list[FeaturePrior]:
        """Return those of sparse coding, and the overlap. All below is only α's schedule."""
        return [*super().feature_priors(), overlap_prior(self.overlap * self.overlap_share_)]

    def start_learning(self, data: TrainingData) -> None:
        super().start_learning(data)
        self._restart_schedule()

    def knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        super().knobs_moved(names, data)
        if "overlap" in names or "schedule" in names:
            self._restart_schedule()

    def _restart_schedule(self) -> None:
        self.schedule_start_ = self.n_samples_seen_
        self.overlap_share_ = 1.0

    def learn_step(self, data: TrainingData) -> None:
        super().learn_step(data)
        if self._is_scheduled() and self.overlap_share_ > 0:
            self._report.keep_going()
            epochs = (self.n_samples_seen_ - self.schedule_start_) / len(data.train)
            self.overlap_share_ = overlap_share(self.schedule, epochs)
            if self.overlap_share_ == 0:
                self.statistics_age_ = 0  # as after an edit: the old statistics must fade fast

    def _is_scheduled(self) -> bool:
        return is_scheduled({"schedule": self.schedule, "overlap": self.overlap})

    def settles_on_plateau(self) -> bool:
        """Return False until a while after the schedule has brought α to zero."""
        arrived = self.overlap_share_ == 0 and self.statistics_age_ >= _STEPS_AFTER_SCHEDULE
        return super().settles_on_plateau() and (arrived or not self._is_scheduled())
