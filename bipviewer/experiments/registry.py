"""Every experiment by name. Importing this loads none of them."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bipviewer.experiments.report import Report, Request

CHEN = "Chen, Swersky, Marlin and de Freitas (2010)"
BRADLEY = "Bradley and Bagnell (2008)"
_PICTURES = "pictures, or a folder of them"


@dataclass(frozen=True)
class Experiment:
    """An experiment of the papers. Its code is the module of the same name in this package."""

    name: str
    title: str
    paper: str
    data: str  # what it can take in place of its built-in data

    def run(self, request: "Request") -> "Report":
        """Do the experiment, and return its findings."""
        module = importlib.import_module(f"{__package__}.{self.name.replace('-', '_')}")
        return module.run(request)


EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        Experiment("figure2", "Figure 2: the features of six methods", CHEN, _PICTURES),
        Experiment("figure3", "Figure 3: bits against error", CHEN, _PICTURES),
        Experiment("figure4", "Figure 4: the effect of more data", CHEN, _PICTURES),
        Experiment("warm-start", "BIP as a warm start", CHEN, _PICTURES),
        Experiment("inference-time", "Inference time", CHEN, _PICTURES),
        Experiment("table1", "Table 1: self-taught learning", CHEN, "a folder of class folders"),
        Experiment("stability", "Stability of L1 and KL codes", BRADLEY, "a folder with MNIST"),
        Experiment("digits", "Handwritten digits", BRADLEY, "a folder with MNIST"),
        Experiment("letters", "From digits to letters", BRADLEY, "labelled letters"),
        Experiment("sentiment", "Sentiment of film reviews", BRADLEY, "rated reviews"),
    )
}
