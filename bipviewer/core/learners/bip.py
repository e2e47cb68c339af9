"""Sparse coding with the Basis Interaction Prior (Chen et al. 2010, §2.1)."""

from dataclasses import dataclass
from typing import ClassVar

from bipviewer.core.learners.common_knobs import OVERLAP
from bipviewer.core.learners.sparse_coding import SparseCoding


@dataclass(kw_only=True, eq=False, repr=False)
class BIP(SparseCoding):
    """Minimizes 10·mean[‖x − cB‖² + λ‖c‖₁] + α·Σᵢ Σⱼ Σ_{l≠j} |Bⱼᵢ||Bₗᵢ| (equation 2).

    At α = 0 it is `SparseCoding`, bit for bit.
    """

    title: ClassVar[str] = "BIP"
    summary: ClassVar[str] = "Sparse coding whose features pay for sharing pixels, so they shrink."
    formula: ClassVar[str] = "‖x − cB‖² + λ‖c‖₁ + α·overlap(B)"

    overlap: float = OVERLAP.field(0.01)

    def _current_overlap(self) -> float:
        return self.overlap
