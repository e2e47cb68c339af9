"""Features and codes as arrays for numpy and MATLAB, with their layout stated beside them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.io

from bipviewer import __version__
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.spaces import CodeSpace
from bipviewer.data.dataset import Dataset
from bipviewer.export.tables.summaries import input_of
from bipviewer.export.writers.files import ARRAY_SUFFIXES, FilePath, checked_suffix
from bipviewer.runs.atomic import atomic_write
from bipviewer.runs.snapshot import Snapshot

# As float32, this stays under the 2 GiB that a variable of a .mat file can hold.
MAX_CODES = 500_000_000
_SAMPLES_AT_ONCE = 1000
_PATCH_CODES = (
    " train_samples is N x D, laid out like components, and train_codes is N x M: row n"
    " codes sample n, and column m belongs to feature m. Likewise validation_ and test_."
)
_FILTER_CODES = (
    " train_samples has a sample of sample_shape in each row. The same row of train_codes has M"
    " codes for each of its pixels in turn, which weigh the filters whose entry (height // 2,"
    " width // 2) lies there. Likewise validation_ and test_."
)


def save_arrays(snapshot: Snapshot, path: FilePath) -> None:
    """Write the features, and what it takes to read them, as .npz or .mat."""
    _write(_features(snapshot), path)


def save_codes(
    snapshot: Snapshot, dataset: Dataset, path: FilePath, progress: Progress = ignore_progress
) -> None:
    """Write what `save_arrays` does, with the samples of `dataset`, their codes and labels."""
    checked_suffix(path, ARRAY_SUFFIXES)
    _check_fit(snapshot, dataset)
    dataset = input_of(snapshot, dataset)
    if len(dataset.train) * max(_codes_a_sample(snapshot), dataset.train.shape[1]) > MAX_CODES:
        raise InputError(
            f"The samples or their codes would pass the limit of {MAX_CODES:,} numbers. "
            "Use fewer patches."
        )
    arrays = _features(snapshot) | {
        "samples_data": dataset.info.name,
        "samples_preprocessing": dataset.info.preprocessing,
        "samples_fingerprint": dataset.info.fingerprint,
    }
    arrays["layout"] += _FILTER_CODES if snapshot.is_convolutional else _PATCH_CODES
    parts = {
        "train": (dataset.train, dataset.labels),
        "validation": (dataset.validation, dataset.validation_labels),
        "test": (dataset.test, dataset.test_labels),
    }
    done, total = 0, sum(len(samples) for samples, _ in parts.values())
    for part, (samples, labels) in parts.items():
        stage = part_of(progress, done / total, (done + len(samples)) / total)
        arrays |= {f"{part}_samples": samples, f"{part}_codes": _encode(snapshot, samples, stage)}
        if labels is not None:
            arrays[f"{part}_labels"] = labels
        done += len(samples)
    if dataset.class_names:
        arrays["class_names"] = dataset.class_names
    _write(arrays, path)


def _check_fit(snapshot: Snapshot, dataset: Dataset) -> None:
    learned, given = snapshot.data, dataset.info
    if learned.space != given.space and not learned.below:
        raise InputError(
            f"{snapshot.name} learned from {learned.space.in_words}, "
            f"so it cannot code the {given.space.in_words} of {given.name}."
        )


def _codes_a_sample(snapshot: Snapshot) -> int:
    height, width, _ = snapshot.data.space.shape
    return len(snapshot.components) * (height * width if snapshot.is_convolutional else 1)


def _encode(snapshot: Snapshot, samples: Array, progress: Progress) -> Array:
    learner = snapshot.learner()
    codes = np.empty((len(samples), _codes_a_sample(snapshot)), np.float32)
    for start in range(0, len(samples), _SAMPLES_AT_ONCE):
        progress(start / len(samples), "Coding the samples")
        batch = slice(start, start + _SAMPLES_AT_ONCE)
        codes[batch] = learner.outputs(learner.encode(samples[batch]))
    return codes


def _features(snapshot: Snapshot) -> dict[str, Any]:
    data = snapshot.data
    entries = snapshot.atoms.space.export_entries()
    overlap = snapshot.overlap_in_force
    decoding = " Codes describe the samples codes * components + offset."
    if snapshot.is_convolutional:
        decoding = " A picture is offset + the sum of each feature convolved with its map of codes."
    if isinstance(space := snapshot.atoms.space, CodeSpace):
        entries["in_pixels"] = space.in_pixels(snapshot.components)
    if snapshot.knobs.get("pooled"):
        decoding = " Codes are pooled: the root mean square over each feature's neighbours."
    if columns := snapshot.atoms.map_columns:
        entries["map_shape"] = (len(snapshot.components) // columns, columns)
        decoding += " The features run along a torus of map_shape, row by row."
    return {
        "components": snapshot.components,
        **_parameters(snapshot),
        **entries,
        "layout": entries["layout"] + decoding,
        "preprocessing": data.preprocessing,
        "data": data.name,
        "data_settings": json.dumps(data.settings.knob_values()),
        "data_fingerprint": data.fingerprint,
        "name": snapshot.name,
        "method": snapshot.method,
        "knobs": json.dumps(dict(snapshot.knobs)),
        "scale": snapshot.scale,
        **({} if overlap is None else {"overlap_in_force": overlap}),
        "seed": snapshot.recipe.seed,
        "steps": snapshot.step,
        "written_by": f"bipviewer {__version__}",
    }


def _parameters(snapshot: Snapshot) -> dict[str, Array]:
    """Return what it takes, beside the features, to decode and to encode."""
    if snapshot.is_convolutional:
        offset = snapshot.state.get("offset", np.zeros(snapshot.state["row_shape"][2]))
        return {"sample_shape": snapshot.state["row_shape"], "offset": offset}
    learner = snapshot.learner()
    no_codes = np.zeros((1, len(snapshot.components)), np.float32)
    names = ["offset", "mean", "hidden_biases"]
    if getattr(learner, "has_predictor", False):
        names += ["predictor_weights", "predictor_gains"]
    held = {name: snapshot.state[name] for name in names if name in snapshot.state}
    if snapshot.lacks_plugin:  # only its code knows its offset
        return held
    return {"offset": learner.decode(no_codes)[0], **held}


def _write(arrays: Mapping[str, Any], path: FilePath) -> None:
    suffix = checked_suffix(path, ARRAY_SUFFIXES)
    with atomic_write(path) as file:
        if suffix == ".npz":
            np.savez_compressed(file, allow_pickle=False, **arrays)
            return
        # As cell arrays: a character matrix would pad the shorter words with spaces.
        words = arrays.keys() & {"vocabulary", "class_names"}
        cells = {name: np.array(arrays[name], object) for name in words}
        scipy.io.savemat(file, {**arrays, **cells}, do_compression=True)
