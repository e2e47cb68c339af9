"""The report's largest run: M = 300, N = 30,000 and 20 epochs, on one core."""

import time

from threadpoolctl import threadpool_limits

from bipviewer.core import measure
from bipviewer.data import DataSettings, load_dataset
from bipviewer.experiments.harness.protocol import BIP, SC, models
from tests.benchmarks.timing import timed


def main():
    dataset = load_dataset(settings=DataSettings(n_patches=30_000))
    for label in (SC, BIP):
        model = models(quick=False)[label].having(n_components=300)
        model.recipe.learner().partial_fit(dataset.train)  # loads the compiled kernels
        start = time.process_time()
        seconds, learner = timed(lambda model=model: model.train(dataset))
        cpu_seconds = time.process_time() - start
        error = measure(learner, dataset.test).relative_error
        print(
            f"{label}: {model.epochs} epochs, {learner.n_steps_} steps, in {seconds:.1f} s "
            f"({cpu_seconds:.1f} s of CPU); test error {error:.1%}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
