"""How a step grows with N, M and D, how much of it is matrix products, and a second thread."""

import time
import tracemalloc

import numpy as np
from skimage.data import camera

from bipviewer.data import DataSettings, load_dataset
from bipviewer.runs import Run, Trainer
from tests.benchmarks.timing import side_by_side

BATCH = 256


def operations(M, D):
    """The multiplications and additions of a step's products: XBᵀ, half of BBᵀ, and AB."""
    return 2 * BATCH * M * D + M * M * D + 2 * M * M * D


def sizes():
    print("size                       ms a step  ratio  arithmetic  learner MB  ratio  arithmetic")
    base = None
    for name, M, settings in (
        ("M = 200, 14×14, N = 10,000", 200, {}),
        ("N = 100,000", 200, {"n_patches": 100_000}),
        ("M = 1,024", 1024, {}),
        ("32×32", 200, {"patch_size": 32}),
        ("14×14 colour", 200, {"colour": True}),
        ("M = 1,024, 32×32 colour", 1024, {"patch_size": 32, "colour": True}),
    ):
        data = load_dataset(settings=DataSettings(**settings))
        D, training = data.train.shape[1], data.training_data
        learner = Run("bip", data, {"n_components": M}).train(20).learner()
        seconds = side_by_side({name: lambda l=learner, t=training: l.step(t)}, 15)[name]  # noqa: E741
        tracemalloc.start()
        Run("bip", data, {"n_components": M}).train(2)
        row = np.array(
            [seconds, operations(M, D), tracemalloc.get_traced_memory()[1], (M + 1000) * (M + D)]
        )
        tracemalloc.stop()
        base = row if base is None else base
        ratio = row / base
        print(
            f"{name:27}{1000 * seconds:9.1f} {ratio[0]:6.1f} {ratio[1]:11.1f} "
            f"{row[2] / 1e6:11.0f} {ratio[2]:6.1f} {ratio[3]:11.1f}"
        )


def products(data):
    learner = Run("bip", data, {"n_components": 200}).train(200).learner()
    B, A, X, training = (
        learner.components_,
        learner.code_moments_,
        data.train[:BATCH],
        data.training_data,
    )
    large = np.ones((1500, 1500), np.float32)

    def alone():
        return X @ B.T, B @ B.T, [A[start : start + 32] @ B for start in range(0, 200, 32)]

    seconds = side_by_side(
        {
            "step": lambda: [learner.step(training) for _ in range(50)],
            "products": lambda: [alone() for _ in range(50)],
            "peak": lambda: large @ large,
        }
    )
    rate, peak = 50 * operations(*B.shape) / seconds["products"], 2 * 1500**3 / seconds["peak"]
    print(
        f"Products are {seconds['products'] / seconds['step']:.0%} of a step of "
        f"{20 * seconds['step']:.2f} ms, at {rate / 1e9:.0f} GFLOPS: "
        f"{rate / peak:.0%} of a large product's {peak / 1e9:.0f}"
    )
    return learner


def threads(data, learner):
    def four_runs(n_threads):
        with Trainer(n_threads) as trainer:
            jobs = [trainer.start(lambda s=s: Run("bip", data, seed=s)) for s in range(4)]
            while any(job.busy for job in jobs):
                time.sleep(0.025)
                for job in jobs:
                    job.collect()

    def encoding(n_threads):
        return learner.set_params(n_jobs=n_threads).transform(many)

    saved, many = Run("bip", data).train(100), np.tile(data.train, (4, 1))
    for name, work in (
        ("Four runs", four_runs),
        ("Encoding 120,000 patches", encoding),
        ("Encoding 512×512 at stride 2", lambda n: saved.encode_picture(camera(), 2, n_jobs=n)),
    ):
        seconds = side_by_side({n: lambda n=n, work=work: work(n) for n in (1, 2)}, 3)
        print(f"{name}: {seconds[1]:.2f} s on one thread, {seconds[1] / seconds[2]:.2f}× on two")


if __name__ == "__main__":
    patches = load_dataset(settings=DataSettings(n_patches=30_000))
    threads(patches, products(patches))
    sizes()
