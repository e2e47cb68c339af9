"""`bipviewer train`."""

import argparse
import json

from bipviewer.cli.options import (
    add_data_flags,
    add_knob_flag,
    add_learner_flags,
    data_settings,
    knobs_given,
    learner_knobs,
    warn,
)
from bipviewer.cli.progress import progress_bar
from bipviewer.core.knobs import Knob
from bipviewer.core.registry import LEARNERS
from bipviewer.data.loading import load_dataset
from bipviewer.runs.atomic import check_writable
from bipviewer.runs.recipe import SEED
from bipviewer.runs.run import Run
from bipviewer.runs.session import save_session

STEPS = Knob("Steps", "How many steps to take.", valid=(0, 1e9), name="steps", default=0)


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


def run(arguments: argparse.Namespace) -> None:
    """Train, save and report."""
    knobs = learner_knobs(arguments, arguments.method)
    given = knobs_given(arguments, [STEPS, SEED])
    settings = data_settings(arguments)
    if arguments.out:
        check_writable(arguments.out)
    with progress_bar() as progress:
        dataset = load_dataset(arguments.data, settings, progress)
        for sentence in dataset.skipped:
            warn(sentence)
        run = Run(arguments.method, dataset, knobs, seed=given.get("seed", 0))
        snapshot = run.train(given.get("steps"), progress)
    if arguments.out:
        save_session(snapshot, arguments.out)
    print(json.dumps(snapshot.figures()))
