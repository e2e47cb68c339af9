"""The flags that say where sweeps and experiments run."""

import argparse

from bipviewer.cli.options import add_knob_flag, knobs_given
from bipviewer.runs.sweeps.pools import JOBS


def add_worker_flags(parser: argparse.ArgumentParser) -> None:
    """Add --jobs and --scheduler."""
    add_knob_flag(parser, JOBS, "default: one a core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


def jobs_given(arguments: argparse.Namespace) -> int | None:
    """Return the number of processes that the user asked for, if any."""
    return knobs_given(arguments, [JOBS]).get("jobs")
