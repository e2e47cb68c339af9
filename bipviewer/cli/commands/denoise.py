"""`bipviewer denoise`."""

import argparse
from typing import Any

from bipviewer import core
from bipviewer.cli.commands.restoring import Restoration, add_shared_arguments
from bipviewer.cli.options import add_knob_flag, knobs_given
from bipviewer.core.arrays import Array
from bipviewer.core.restoration.depth import likely_white
from bipviewer.core.restoration.settings import SIGMA, WHITE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.add_argument("picture", metavar="IN", help="the noisy picture")
    add_knob_flag(parser, SIGMA, "default: estimated from the picture")
    add_knob_flag(parser, WHITE, "default: as the file states, or 255, 65535, or 1 for floats")
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Denoise, save and report."""
    given = knobs_given(arguments, [SIGMA, WHITE])
    restoration = Restoration(arguments)

    def denoise(number: int, **shared: Any) -> tuple[Array, dict[str, float]]:
        page, sigma = restoration.pages[number], given.get("sigma")
        white = given.get("white", page.white)
        result = core.denoise(page.values, sigma, white=white, **shared)
        if sigma is None:
            sigma = core.estimate_sigma(page.values, white=white or likely_white(page.values))
        return page.with_no_data_kept(result), {"sigma": sigma}

    restoration.finish(denoise, given.get("white"))
