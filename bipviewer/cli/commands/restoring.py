"""What `denoise`, `inpaint` and `reconstruct` share."""

import argparse
import json
import math
from collections.abc import Callable

from bipviewer.cli.options import add_knob_flag, knobs_given
from bipviewer.cli.saved_runs import add_features_flags, dictionary_settings, run_in
from bipviewer.cli.terminal import progress_bar
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.restoration.depth import colours_of, likely_white
from bipviewer.data.formats.dictionaries import read_dictionary
from bipviewer.data.formats.whole_pictures import read_whole_picture
from bipviewer.export.writers.picture_writer import check_picture_target, write_picture
from bipviewer.runs.recipe import SEED
from bipviewer.runs.snapshot import picture_features


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare OUT, and the flags of all three commands."""
    parser.add_argument("out", metavar="OUT", help="the result, at the same size and bit depth")
    parser.add_argument("--clean", metavar="FILE", help="the clean picture, for PSNR and SSIM")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_knob_flag(parser, SEED)
    features = parser.add_argument_group("features from a file")
    features.add_argument(
        "--features",
        metavar="FILE",
        help="a saved run, or a dictionary as .npy, .npz or .mat [default: learned from IN]",
    )
    add_features_flags(features)


class Restoration:
    """The files of one command, read and checked before the long work."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._seed = knobs_given(arguments, [SEED]).get("seed", 0)
        self.picture = read_whole_picture(arguments.picture)
        check_picture_target(self.picture, arguments.out)
        self._features = _read_features(arguments)
        self._clean = self._read_clean(arguments.clean) if arguments.clean else None

    def finish(
        self, restore: Callable[..., Array], figures: dict[str, float], white: float | None = None
    ) -> None:
        """Call `restore` on the picture, write the result, and print the figures."""
        with progress_bar() as progress:
            result = restore(
                self.picture, features=self._features, random_state=self._seed, progress=progress
            )
            write_picture(result, self._arguments.out)
            if self._clean is not None:
                from bipviewer.core.restoration.scores import score  # slow to import

                scores = score(self._clean, result, white or likely_white(self._clean), progress)
                figures = figures | scores._asdict()
        if self._arguments.json:
            print(json.dumps({k: v if math.isfinite(v) else None for k, v in figures.items()}))
        else:
            shown = ", ".join(_CAPTIONS[name].format(value) for name, value in figures.items())
            print(f"{self._arguments.out}: {shown}")

    def _read_clean(self, path: str) -> Array:
        clean = read_whole_picture(path)
        if _form(clean) != _form(self.picture):
            raise InputError(
                f"The clean picture {path} is {_form(clean)}, but the picture to restore is "
                f"{_form(self.picture)}."
            )
        return clean


_CAPTIONS = {
    "sigma": "σ = {:.1f} of 255",
    "missing": "{:.1%} of the pixels filled in",
    "n_active": "{} features a patch",
    "psnr": "PSNR {:.2f} dB",
    "ssim": "SSIM {:.3f}",
}


def _form(picture: Array) -> str:
    height, width, channels = colours_of(picture).shape
    return f"{width}×{height} {'grey' if channels == 1 else 'colour'} {picture.dtype}"


def _read_features(arguments: argparse.Namespace) -> Array | None:
    if run := run_in(arguments.features, arguments.run):
        return picture_features(run)
    if arguments.features is None:
        return None
    components, shape = read_dictionary(arguments.features, dictionary_settings(arguments))
    return components.reshape(-1, *shape)
