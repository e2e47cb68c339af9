"""The monkey for a long time: `xvfb-run -a python -m tests.benchmarks.endurance MINUTES SEED`."""

import faulthandler
import gc
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from PySide6.QtWidgets import QApplication

from bipviewer.gui.shell.application import create_application, start_collecting
from tests.gui.monkey import Monkey

HANG_SECONDS = 90
PARTS = 6


def main(minutes=30, seed=0):
    faulthandler.enable()
    app = create_application()  # noqa: F841
    with tempfile.TemporaryDirectory() as folder, Monkey(Path(folder), seed) as monkey:
        start_collecting()  # as the program does once it has launched
        print("minute  actions  median MB  tidied MB  widgets  objects  faults")
        for part in range(1, PARTS + 1):
            end, megabytes, told = time.monotonic() + 60 * minutes / PARTS, [], len(monkey.faults)
            while time.monotonic() < end:
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
                monkey.act()
                megabytes.append(psutil.Process().memory_info().rss / 1e6)
            monkey.tidy_up()
            tidied = psutil.Process().memory_info().rss / 1e6
            print(
                f"{minutes * part / PARTS:6.1f} {monkey.n_actions:8} {median(megabytes):10.0f} "
                f"{tidied:10.0f} {len(QApplication.allWidgets()):8} "
                f"{len(gc.get_objects()):8} {len(monkey.faults):7}",
                *dict.fromkeys(monkey.faults[told:]),
                sep="\n",
                flush=True,
            )
    faulthandler.cancel_dump_traceback_later()
    return bool(monkey.faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
