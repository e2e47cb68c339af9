"""Timing on a noisy machine."""

import statistics
import time


def timed(work):
    """Return the seconds that `work()` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def side_by_side(contenders, rounds=7):
    """Return the median seconds of each named callable. They take turns, to share the noise."""
    for work in contenders.values():
        work()
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            seconds[name].append(timed(work)[0])
    return {name: statistics.median(values) for name, values in seconds.items()}
