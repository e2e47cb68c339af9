"""`bipviewer denoise`."""

import argparse
from functools import partial

import numpy as np

from bipviewer import core
from bipviewer.cli.commands.restoring import Restoration, add_shared_arguments
from bipviewer.cli.options import add_knob_flag, knobs_given, warn
from bipviewer.core.restoration.depth import colours_of, likely_white
from bipviewer.core.restoration.settings import SIGMA, WHITE

_TWELVE_BITS = 4095


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.add_argument("picture", metavar="IN", help="the noisy picture")
    add_knob_flag(parser, SIGMA, "default: estimated from the picture")
    add_knob_flag(parser, WHITE, "default: 255, 65535, or 1 for floats")
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Denoise, save and report."""
    given = knobs_given(arguments, [SIGMA, WHITE])
    restoration = Restoration(arguments)
    picture, white = restoration.picture, given.get("white")
    if "sigma" not in given:
        sigma = core.estimate_sigma(picture, white=white or likely_white(picture))
    else:
        sigma = given["sigma"]
        if not white and picture.dtype == np.uint16 and colours_of(picture).max() <= _TWELVE_BITS:
            warn("The picture uses 12 bits or fewer of 16. If σ is meant for 12, add --white 4095.")
    restoration.finish(partial(core.denoise, **given), {"sigma": sigma}, white)
