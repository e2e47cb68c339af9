"""`bipviewer train`."""

import argparse
import json
from pathlib import Path

from bipviewer.cli.options import (
    add_data_flags,
    add_knob_flag,
    add_knob_flags,
    add_learner_flags,
    data_settings,
    knobs_given,
    learner_knobs,
    warn,
)
from bipviewer.cli.progress import progress_bar
from bipviewer.cli.summary import summary
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import knobs_of
from bipviewer.core.registry import LEARNERS
from bipviewer.data.dataset import Dataset
from bipviewer.data.dictionary import read_dictionary
from bipviewer.data.loading import load_dataset
from bipviewer.data.settings import DictionarySettings
from bipviewer.runs.atomic import check_writable
from bipviewer.runs.recipe import SEED
from bipviewer.runs.run import Run
from bipviewer.runs.session import save_session
from bipviewer.runs.sweep import STEPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.add_argument("data", nargs="*", metavar="DATA", help="files, folders or a built-in set")
    parser.add_argument("--method", choices=LEARNERS, default="bip", help="[default bip]")
    add_knob_flag(parser, STEPS, "default: until the run settles")
    add_knob_flag(parser, SEED)
    parser.add_argument("--out", metavar="FILE", help="save the run, as .npz")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_learner_flags(parser)
    add_data_flags(parser)
    start = parser.add_argument_group("starting from existing features")
    start.add_argument(
        "--init", metavar="FILE", help="a dictionary (.npy, .npz, .mat) or a saved run"
    )
    add_knob_flags(start, DictionarySettings)


def run(arguments: argparse.Namespace) -> None:
    """Train, save and report."""
    knobs = learner_knobs(arguments, arguments.method)
    given = knobs_given(arguments, [STEPS, SEED])
    settings = data_settings(arguments)
    if arguments.out:
        _check_output(arguments.out, arguments.data)
    with progress_bar() as progress:
        dataset = load_dataset(arguments.data, settings, progress)
        for sentence in dataset.skipped:
            warn(sentence)
        features = _first_features(arguments, dataset)
        if features is not None:
            knobs.setdefault("n_components", len(features))
        seed = given.get("seed", SEED.default)
        run = Run(arguments.method, dataset, knobs, seed=seed, initial_components=features)
        snapshot = run.train(given.get("steps"), progress)
    if arguments.out:
        save_session(snapshot, arguments.out)
    print(json.dumps(snapshot.figures()) if arguments.json else summary(snapshot))


def _check_output(path: str, sources: list[str]) -> None:
    check_writable(path)
    if Path(path).resolve() in {Path(source).resolve() for source in sources}:
        raise InputError(f"{path} is the data itself. Choose another name for --out.")


def _first_features(arguments: argparse.Namespace, dataset: Dataset) -> Array | None:
    if not arguments.init:
        return None
    layout = DictionarySettings(**knobs_given(arguments, knobs_of(DictionarySettings).values()))
    features, shape = read_dictionary(arguments.init, layout, dataset.info.shape)
    if shape != dataset.info.shape:
        theirs, ours = ("×".join(map(str, sides or ())) for sides in (shape, dataset.info.shape))
        raise InputError(
            f"The features in {arguments.init} are {theirs}, but the samples are {ours}. "
            "Set --patch-size and --colour to match."
        )
    return features
