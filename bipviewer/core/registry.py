"""Every method by its short name. A line here gives it controls, flags, sweeps and tests."""

from bipviewer.core.errors import InputError
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.bip import BIP
from bipviewer.core.learners.sparse_coding import SparseCoding

LEARNERS: dict[str, type[Learner]] = {
    "sc": SparseCoding,
    "bip": BIP,
}


def learner_class(method: str) -> type[Learner]:
    """Return the class registered as `method`, or raise `InputError`."""
    if method not in LEARNERS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(LEARNERS)}.")
    return LEARNERS[method]
