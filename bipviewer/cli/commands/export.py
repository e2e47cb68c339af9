"""`bipviewer export`."""

import argparse
import dataclasses
from collections.abc import Sequence

from bipviewer.cli.options import add_knob_flag, flags_of, knobs_given, warn
from bipviewer.cli.saved_runs import data_of, find_run, one_run_wanted
from bipviewer.cli.terminal import progress_bar
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import knobs_of
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.export.kinds import KINDS, ExportOptions, Kind, choose_kind
from bipviewer.export.plotting.chart import COLOURS
from bipviewer.export.subject import Subject
from bipviewer.runs.sessions.session import load_session
from bipviewer.runs.snapshot import Snapshot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    parser.usage = "%(prog)s SESSION [SESSION ...] OUT [what] [options]"
    parser.add_argument(
        "sessions",
        nargs="+",
        metavar="SESSION",
        help="a saved run or session, or several to compare",
    )
    parser.add_argument("out", metavar="OUT", help="the file to write; its suffix is its format")
    parser.add_argument(
        "--run",
        action="append",
        default=[],
        metavar="N|NAME",
        help="a run's number, from 1, or its name; give it again for more runs [default: all]",
    )
    parser.add_argument(
        "--data",
        nargs="+",
        default=[],
        metavar="PATH",
        help="where the data is now or, with --codes, other data to code",
    )
    what = parser.add_argument_group(
        "what to export",
        "Without one of these, a picture is a grid, or a sheet of several runs. An animation "
        "shows the training, .csv is the table of runs, and .npz or .mat holds the features.",
    ).add_mutually_exclusive_group()
    knobs = dict(knobs_of(ExportOptions))
    for kind in KINDS.values():
        summary = f"{kind.summary} [{' '.join(kind.suffixes) or 'OUT is the folder'}]"
        if kind.name == "plot":
            names = ", ".join(knobs.pop("plot").choices)
            what.add_argument("--plot", metavar="NAME", help=f"{summary}: {names}")
        else:
            flag = f"--{kind.name}"
            what.add_argument(flag, action="store_const", const=kind, dest="kind", help=summary)
    how = parser.add_argument_group("how")
    for knob in knobs.values():
        add_knob_flag(how, knob)


def run(arguments: argparse.Namespace) -> None:
    """Export, and print the path of each file, or of the folder."""
    from bipviewer.export.saving import check_target, write  # slow, and --help does without it

    given = knobs_given(arguments, knobs_of(ExportOptions).values())
    options = ExportOptions(**given)
    snapshots = [each for path in arguments.sessions for each in load_session(path).snapshots]
    numbers = [find_run(word, snapshots) for word in arguments.run] or range(len(snapshots))
    subject = Subject(
        [snapshots[number] for number in numbers],
        colours=[COLOURS[number % len(COLOURS)] for number in numbers],
    )
    named = "plot" if "plot" in given else None
    kind = arguments.kind or choose_kind(named, arguments.out, len(numbers))
    if len(numbers) > 1 and not kind.many_runs:
        raise one_run_wanted(snapshots)
    check_target(kind, arguments.out, arguments.data)
    for name in given:
        if name not in kind.knobs:
            warn(f"{flags_of(knobs_of(ExportOptions)[name])[0]} has no effect on --{kind.name}.")
    with progress_bar() as progress:
        dataset = _load_data(kind, options, subject.runs, arguments.data, progress)
        subject = dataclasses.replace(subject, dataset=dataset)
        files = write(kind, subject, arguments.out, options, progress)
    print(*(files if kind.suffixes else [arguments.out]), sep="\n")


def _load_data(
    kind: Kind,
    options: ExportOptions,
    runs: Sequence[Snapshot],
    sources: list[str],
    progress: Progress,
) -> Dataset | None:
    """Load the data if the export has a use for it. Some exports can make do without."""
    from bipviewer.data.loading import load_dataset

    needed = kind.needs_data or ("order" in kind.knobs and options.order == "usage")
    plot = options.plot if kind.name == "plot" else ""
    if not (needed or kind.name == "feature-table" or plot in ("population", "usage")):
        if sources:
            warn(f"--data has no effect on --{kind.name}, which shows the runs as they were saved.")
        return None
    if sources and kind.name == "codes":
        dataset = load_dataset(sources, runs[0].data.settings, progress)
        for sentence in dataset.skipped:
            warn(sentence)
        return dataset
    try:
        dataset = data_of(runs[0], sources, "--data", progress)
        for run in runs:  # those of several files may have learned from other data
            run.own_input(dataset)
        return dataset
    except InputError as error:
        if sources or needed or plot == "usage":
            raise
        warn(f"The features' usage is left out. {error}")
        return None
