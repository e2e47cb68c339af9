"""Maps, convex coding and fresh patches, on the default photographs. Parts: maps, convex, fresh."""

import functools
import sys
import tracemalloc

import numpy as np

from bipviewer import BoostedSparseCoding, ConvexCoding, Run, SparseCoding, load_dataset
from bipviewer.core import TrainingData, measure
from bipviewer.core.analysis import stability
from bipviewer.core.solvers.lasso import lasso_codes
from tests.benchmarks.timing import side_by_side, timed
from tests.core.learners.test_topographic import neighbours_differ_by

PATCHES, SHAPE = load_dataset(), (14, 14, 1)


def maps():
    for overlap in (0, 0.005, 0.05):
        runs = [Run("topographic", PATCHES, {"overlap": overlap}, seed=k) for k in range(10, 15)]
        seconds, found = timed(lambda runs=runs: [run.train(250) for run in runs])
        gaps = [neighbours_differ_by(each) for each in found]
        error, bits = np.mean(
            [(f.measures.relative_error, f.measures.feature_bits) for f in found], 0
        )
        print(
            f"α = {overlap}: {min(gaps):.1f}–{max(gaps):.1f}°, error {error:.1%}, "
            f"{bits / 1000:.0f} kbit, {seconds / 5:.1f} s"
        )
    learner = Run("topographic", PATCHES).train().learner()
    X = PATCHES.test[np.argsort(-np.linalg.norm(PATCHES.test, axis=1))[:333]]
    prior = stability.matched_prior(X[::8], learner.components_, 2.0, 0.05)
    shuffled = np.random.default_rng(0).permutation(196)

    def outputs(rows):
        own, found = (
            learner.encode(rows),
            stability.three_codes(rows, learner.components_, 2, prior),
        )
        found["|L1|"], found["|KL|"] = np.abs(found["L1"]), np.abs(found["KL"])
        return found | {
            "shuffled pools": learner.pool(own[:, shuffled]),
            "pools": learner.pool(own),
        }

    changed = [outputs(Y) for Y in (stability.shifted(X, SHAPE, 1), stability.turned(X, SHAPE, 10))]
    print("| codes | shift by a pixel | turn by 10° | unrelated patch |")
    for name, codes in outputs(X).items():
        others = *(each[name] for each in changed), np.roll(codes, 100, axis=0)
        moves = (np.median(stability.relative_changes(codes, other)) for other in others)
        print(f"| {name} | {' | '.join(f'{move:.0%}' for move in moves)} |")


def convex():
    fits = [timed(lambda k=k: ConvexCoding(random_state=k).fit(PATCHES.train)) for k in range(3)]
    print(*(f"{f.objective_:.3f}, {len(f.components_)} features, {s:.0f} s;" for s, f in fits))
    print("| method | M | own codes: error, active | lasso: objective, error, active | kbit | s |")
    for cost in (2.0, 1.2):
        seconds, ours = timed(
            lambda c=cost: ConvexCoding(feature_cost=c, random_state=0).fit(PATCHES.train)
        )
        size = {"n_components": len(ours.components_), "random_state": 0, "max_steps": 5000}
        rivals = [BoostedSparseCoding(overlap=a, early_stopping=False, **size) for a in (0, 1)]
        rivals.append(SparseCoding(**size | {"max_steps": 1000}))
        data = TrainingData(PATCHES.train, PATCHES.validation)
        times = [
            timed(lambda r=r, d=data: (r.start(d), r.train(d, r.max_steps)))[0] for r in rivals
        ]
        for learner, taken in zip([ours, *rivals], [seconds, *times], strict=True):
            own, features = measure(learner, PATCHES.test), learner.components_
            codes = lasso_codes(PATCHES.test, features, 2.0)
            error = np.sum((PATCHES.test - codes @ features) ** 2)
            print(
                f"| {learner.title} {getattr(learner, 'overlap', '')} | {len(features)} | "
                f"{own.relative_error:.1%}, {own.active_codes:.1f} | "
                f"{(error + 2 * np.abs(codes).sum()) / len(codes):.1f}, "
                f"{error / np.sum(PATCHES.test**2):.1%}, {np.sum(codes != 0) / len(codes):.1f} | "
                f"{own.feature_bits / 1000:.0f} | {taken:.1f} |"
            )


def step_on(snapshot, data):
    snapshot.learner().train(data, 60)


def fresh():
    endless = load_dataset(fresh_patches=True)
    print(f"{endless.fresh[0].n_places:,} places")
    for method in ("bip", "kl", "boosted", "rbm", "nmf", "conv", "topographic"):
        learners = {}
        for name, dataset in {"fixed": PATCHES, "fresh": endless}.items():
            run = Run(method, dataset)
            run.train(20, warn=False)
            learners[name] = functools.partial(step_on, run.snapshot(), run.dataset.training_data)
        seconds = side_by_side(learners, rounds=7)
        print(f"{method}: a step takes {seconds['fresh'] / seconds['fixed']:.2f}× as long")
    run = Run("bip", endless)
    tracemalloc.start()
    for steps in (500, 5000):
        run.learner.train(endless.training_data, steps)
        print(
            f"{run.learner.n_steps_} steps: peak {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["maps", "convex", "fresh"]:
        globals()[part]()
