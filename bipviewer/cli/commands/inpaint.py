"""`bipviewer inpaint`."""

import argparse
from functools import partial

from bipviewer import core
from bipviewer.cli.commands.restoring import Restoration, add_shared_arguments
from bipviewer.cli.options import warn
from bipviewer.data.formats.whole_pictures import MASK_MARKS, read_mask


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.add_argument("picture", metavar="IN", help="the damaged picture")
    parser.add_argument("mask", metavar="MASK", help="of the same size: white where IN is damaged")
    parser.add_argument(
        "--missing", choices=MASK_MARKS, help="which pixels of MASK to fill in [default white]"
    )
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Inpaint, save and report."""
    restoration = Restoration(arguments)
    mask = read_mask(arguments.mask, arguments.missing)
    restoration.finish(partial(core.inpaint, mask=mask), {"missing": float(mask.mean())})
    if not mask.any():
        warn("The mask marks no pixel, so the picture is unchanged.")
