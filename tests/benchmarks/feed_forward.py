"""Feed-forward against exact encoding, for the report's 1,000 patches and M = 200."""

from functools import partial

from threadpoolctl import threadpool_limits

from bipviewer.core import BIP, BoostedSparseCoding, SparseCoding
from bipviewer.core.common_measure import relative_error
from bipviewer.data import load_dataset
from tests.benchmarks.timing import side_by_side

TARGET = 5


def compare(learner, X):
    """Print both encoders' time and error, and return how much quicker feed-forward is."""
    encoders = {"exact": learner.exact_codes, "feed-forward": learner.feed_forward_codes}
    seconds = side_by_side({name: partial(encode, X) for name, encode in encoders.items()}, 15)
    ratio = seconds["exact"] / seconds["feed-forward"]
    print(f"{learner.title}: feed-forward is {ratio:.1f}× quicker (target {TARGET}×)")
    for name, encode in encoders.items():
        error = relative_error(X, learner.decode(encode(X)))
        print(f"  {name:12} {1e3 * seconds[name]:6.2f} ms, relative error {error:.3f}")
    return ratio


def main():
    dataset = load_dataset()
    knobs = {"n_components": 200, "predictor_weight": 0.1, "random_state": 0}
    boosted = BoostedSparseCoding(early_stopping=False, **knobs)
    learners = [SparseCoding(**knobs), BIP(**knobs), boosted]
    with threadpool_limits(1):
        ratios = [compare(learner.fit(dataset.train), dataset.test) for learner in learners]
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
