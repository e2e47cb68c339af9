"""`bipviewer inpaint`."""

import argparse
from typing import Any

from bipviewer import core
from bipviewer.cli.commands.restoring import Restoration, add_shared_arguments
from bipviewer.cli.options import warn
from bipviewer.core.arrays import Array
from bipviewer.data.formats.whole_pictures import MASK_MARKS, read_masks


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
    masks = read_masks(arguments.mask, len(restoration.pages), arguments.missing)

    def inpaint(number: int, **shared: Any) -> tuple[Array, dict[str, float]]:
        picture, fills = restoration.pages[number].values, arguments.missing == "transparent"
        result = core.inpaint(picture, masks[number], fill_alpha=fills, **shared)
        return result, {"missing": float(masks[number].mean())}

    restoration.finish(inpaint)
    if not any(mask.any() for mask in masks):
        warn("The mask marks no pixel, so the picture is unchanged.")
