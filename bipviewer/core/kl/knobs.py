"""The knobs that the `kl` learner and the supervised estimators share."""

from dataclasses import replace

from bipviewer.core.knobs import Knob
from bipviewer.core.learners.common_knobs import SPARSITY

# Without the prior the codes are not unique, so λ cannot be zero.
KL_SPARSITY = replace(SPARSITY, valid=(1e-30, 1e30), slider=(0.02, 20))
PRIOR_MEAN = Knob(
    "Prior mean",
    "The size that a code has when the input says nothing about it. Lower values give sparser "
    "codes, like L1's; higher values give smoother, denser ones.",
    symbol="p",
    valid=(1e-30, 1e30),
    units=1,
    slider=(1e-4, 1),
    log=True,
)
SIGNED = Knob(
    "Signed codes",
    "Let each feature be added or subtracted. Otherwise codes are positive.",
    advanced=True,
)
TUNING_RATE = Knob(
    "Tuning rate",
    "How far a step of fine-tuning may move a feature, as a share of its length.",
    valid=(0, 1),
    slider=(1e-3, 0.3),
    log=True,
    advanced=True,
)
