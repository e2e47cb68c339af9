"""Every method by its short name. A line here gives it controls, flags, sweeps and tests."""

from bipviewer.core.errors import InputError
from bipviewer.core.learners.base import Learner
from bipviewer.core.learners.bip import BIP
from bipviewer.core.learners.boosted import BoostedSparseCoding
from bipviewer.core.learners.ica import ICA
from bipviewer.core.learners.kl import KLCoding
from bipviewer.core.learners.local_nmf import LocalNMF
from bipviewer.core.learners.nmf import NMF
from bipviewer.core.learners.pca import PCA
from bipviewer.core.learners.rbm import GaussianRBM
from bipviewer.core.learners.sparse_coding import SparseCoding
from bipviewer.core.learners.sparse_rbm import SparseRBM

LEARNERS: dict[str, type[Learner]] = {
    "sc": SparseCoding,
    "bip": BIP,
    "boosted": BoostedSparseCoding,
    "rbm": GaussianRBM,
    "srbm": SparseRBM,
    "pca": PCA,
    "ica": ICA,
    "nmf": NMF,
    "lnmf": LocalNMF,
    "kl": KLCoding,
}


def learner_class(method: str) -> type[Learner]:
    """Return the class registered as `method`, or raise `InputError`."""
    if method not in LEARNERS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(LEARNERS)}.")
    return LEARNERS[method]
