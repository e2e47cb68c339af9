"""What a coarse trade-off curve costs, and how near it comes to the runs that settle."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from bipviewer.data import load_dataset
from bipviewer.runs import Run
from bipviewer.runs.sweeps.curves import lacking_points, plan_curves

SEEDS = 3


def cpu_timed(work, *arguments):
    start = time.thread_time()
    result = work(*arguments)
    return time.thread_time() - start, result


def point(measures):
    return measures.coded_bytes / 125, 100 * measures.matched_error


def trained(planned, dataset):
    return planned.cell(dataset.info.settings).train(dataset).snapshot()


def compare(knob, dataset):
    """Each coarse point is followed by its settled runs, so that they share the machine's noise."""
    curves = plan_curves([Run("bip", dataset).train(20)], knob)
    coarse_seconds = settled_seconds = 0
    print(f"{knob}: kbit and error of the coarse point, the refined one, and {SEEDS} plain runs")
    todo = lacking_points(curves, coarse_first=True)
    for quick, refined in zip(todo[:7], todo[7:], strict=True):
        seconds, coarse = cpu_timed(trained, quick, dataset)
        coarse_seconds += seconds
        plain = []
        for seed in range(SEEDS):
            seconds, run = cpu_timed(Run("bip", dataset, {knob: quick.value}, seed=seed).train)
            settled_seconds += seconds / SEEDS
            plain.append(point(run.measures))
        fine = trained(refined, dataset)
        columns = point(coarse.measures), point(fine.measures), np.mean(plain, 0)
        cells = "   ".join(f"{bits:6.1f} {error:5.2f}" for bits, error in columns)
        print(f"{quick.value:8g}   {cells}   ± {np.std(plain, 0, ddof=1).round(2)}")
    share = coarse_seconds / settled_seconds
    print(f"Coarse: {coarse_seconds:.2f} s, {share:.1%} of {settled_seconds:.1f} s until settled")


if __name__ == "__main__":
    with threadpool_limits(1):
        compare("overlap", load_dataset())
