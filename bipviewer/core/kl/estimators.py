"""Where the pickles of earlier releases look for these classes."""

from bipviewer.core.learners.kl_supervised import KLClassifier, KLRegressor

__all__ = ["KLClassifier", "KLRegressor"]
