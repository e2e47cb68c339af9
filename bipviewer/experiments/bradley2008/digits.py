"""Bradley and Bagnell 2008: handwritten digits as raw pixels, L1 codes and KL codes."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from bipviewer.core.progress import Progress, part_of
from bipviewer.data.dataset import Dataset
from bipviewer.data.labelled import load_labelled
from bipviewer.experiments.bradley2008 import handwriting, handwriting_errors
from bipviewer.experiments.bradley2008.classifiers import CLASSIFIERS
from bipviewer.experiments.bradley2008.handwriting import (
    COLOUR_OF,
    KL,
    L1,
    OWN_SOFTMAX,
    TUNED,
    Coder,
)
from bipviewer.experiments.bradley2008.handwriting_errors import Errors, as_columns
from bipviewer.experiments.harness.cells import run_calls
from bipviewer.experiments.harness.protocol import range_of
from bipviewer.experiments.harness.results import Check, Report, Request, Table, Verdict, left_out

_PUBLISHED = {L1: 3.53, KL: 2.21, OWN_SOFTMAX: 1.30}
_SIZES, _QUICK_SIZES = (50_000, 10_000, 10_000), (1000, 200, 200)
_FEATURES, _QUICK_FEATURES = 1024, 64
_EPOCHS, _QUICK_EPOCHS = 12, 5
# Kernel machines take time and memory in the square of this.
_MOST_TO_COMPARE = 5000
_VALIDATED_TO_COMPARE = 2000

# Test errors in per cent, by classifier and description.
Comparison = Mapping[str, Mapping[str, float]]
# Test errors in per cent with the whole training set, by description: one for each seed.
BySeed = Mapping[str, Sequence[float]]


def run(request: Request) -> Report:
    """Learn features without labels, then classify with and without tuning them."""
    progress, quick = request.progress, request.quick
    pictures = load_labelled(
        request.data or "digits", None, part_of(progress, 0, 0.02), request.settings
    )
    split = handwriting.split_of(pictures, _QUICK_SIZES if quick else _SIZES)
    dataset = handwriting.labelled_dataset(
        handwriting.pixel_rows(pictures.images), pictures.labels, split
    )
    n_features, epochs = (_QUICK_FEATURES, _QUICK_EPOCHS) if quick else (_FEATURES, _EPOCHS)
    coder = Coder(dataset.train, n_features, part_of(progress, 0.02, 0.04))
    errors = handwriting_errors.errors_by_size(
        request, coder, dataset, epochs, part_of(progress, 0.04, 0.55)
    )
    size = max(size for size in errors.by_size if size <= _MOST_TO_COMPARE)
    compared = _compare(request, coder, errors, dataset, size, part_of(progress, 0.55, 0.6))
    seeds = request.repeats or (1 if quick else 3)
    final = {name: [error] for name, error in errors.final.items()}
    final[OWN_SOFTMAX] += _other_seeds(request.during(0.6, 1), dataset, n_features, epochs, seeds)
    is_mnist = pictures.images.shape == (70_000, 28, 28) and len(pictures.class_names) == 10
    comparable = is_mnist and pictures.is_test is not None and not quick
    caveat = "" if comparable else ". The published figures, for all of MNIST, do not apply"
    rows = [{"Classifier": name} | as_columns(found) for name, found in compared.items()]
    return Report(
        settings={
            "Pictures": f"{pictures.name}: {handwriting.describe_split(split)}{caveat}",
            "Features": f"M = {len(coder.components)}",
            **handwriting_errors.settings(epochs),
        },
        verdicts=verdicts(errors, compared, final if comparable else None),
        exhibits=[
            _headline(final),
            *errors.exhibits(),
            Table("classifiers", f"Test error by classifier, with {size:,} labels.", rows),
            errors.grids(coder, pictures.images.shape[1:]),
        ],
        notes=[
            "The slides give the split and the three errors; the rest of the protocol is ours. "
            "It uses no convolution, deskewing or augmentation.",
            "The error of backpropagation's own softmax on the whole training set is the mean over "
            "the seeds, with the least and the greatest. All else is from the first seed.",
            handwriting_errors.FRONT_END,
            handwriting_errors.HEADS,
            *left_out(pictures.skipped),
        ],
    )


def verdicts(errors: Errors, compared: Comparison, on_mnist: BySeed | None) -> list[Verdict]:
    """Judge the order of the descriptions and, on all of MNIST, the published figures."""
    across = [
        Check(
            f"{classifier} makes fewer errors on KL codes than on L1 codes",
            found[KL] < found[L1],
            f"{found[KL]:.2f}% against {found[L1]:.2f}%",
        )
        for classifier, found in compared.items()
    ]
    judged = [
        Verdict("KL codes classify digits better than L1 codes", errors.beats(KL, L1)),
        Verdict("Backpropagation improves KL codes", errors.beats(TUNED, KL)),
        Verdict("KL's advantage holds for other classifiers", across),
    ]
    if on_mnist:
        reached = [
            Check(
                f"{name} has a test error of at most {published:.2f}%",
                round(fmean(on_mnist[name]), 2) <= published,
                f"{range_of(on_mnist[name])}%",
            )
            for name, published in _PUBLISHED.items()
        ]
        judged.append(Verdict("The errors on MNIST are 3.53%, 2.21% and 1.30%", reached))
    return judged


def _compare(
    request: Request, coder: Coder, errors: Errors, dataset: Dataset, size: int, progress: Progress
) -> Comparison:
    tuned = {TUNED: errors.tuned[size]}
    calls = [
        handwriting_errors.classifying(
            coder, name, size, CLASSIFIERS, _VALIDATED_TO_COMPARE, tuned.get(name)
        )
        for name in COLOUR_OF
    ]
    found = dict(zip(COLOUR_OF, run_calls(request, calls, dataset, progress), strict=True))
    return {each: {name: found[name][each] for name in found} for each in CLASSIFIERS}


def _other_seeds(
    request: Request, dataset: Dataset, n_features: int, epochs: int, seeds: int
) -> list[float]:
    """Return the error of backpropagation's own softmax, from each seed after the first."""
    calls = []
    for seed in range(1, seeds):
        coder = Coder(dataset.train, n_features, part_of(request.progress, 0, 0), seed)
        calls.append(handwriting_errors.tuning(coder, len(dataset.train), epochs))
    return [found[TUNED] for found in run_calls(request, calls, dataset, request.progress)]


def _headline(final: BySeed) -> Table:
    rows = [
        {
            "Description": name,
            "Test error (%)": range_of(errors),
            "Seeds": len(errors),
            "Published, MNIST (%)": _PUBLISHED.get(name),
        }
        for name, errors in final.items()
    ]
    return Table("errors", "Test error with the whole training set.", rows)
