"""The samples of an upper layer: the lower one's pooled codes, in crops of the pictures."""

import math
from dataclasses import replace

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.layers import fit_window_transform, stacked_maps
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.data.below import Below
from bipviewer.data.catalogue.listing import Skipped
from bipviewer.data.dataset import DataInfo, Dataset, Origin
from bipviewer.data.fingerprints import record_digest
from bipviewer.data.loading import fitting_stacks
from bipviewer.data.plan import Plan, Preprocessing
from bipviewer.data.sampling.layer_sampler import LayerSampler
from bipviewer.data.sampling.sampler import Part, Sampler
from bipviewer.data.sampling.splitting import Footprint

# A layer has no more training samples than make so many values, which take 256 MB.
_MOST_VALUES = 2**26
_CROPS_AT_ONCE = 500
SEEN_BELOW = (
    "A run below this layer may have learned from pixels of its test crops, so its test figures "
    "may be too good. To leave room for unseen crops, use a smaller window, pool or stride, fewer "
    "patches below, or 200 pictures or more."
)


def layer_dataset(dataset: Dataset, below: Below, progress: Progress = ignore_progress) -> Dataset:
    """Return the samples of a layer on `below`, whose pictures `dataset` must have."""
    if found := dataset.layers.find(below.key):
        return found
    lowest, skipped = below.lowest, Skipped()
    if not (dataset.info.below and dataset.info.below.lowest.data.matches(lowest.data)):
        lowest.own_input(dataset)
    below = below.with_sources(dataset.info.sources)
    if dataset.origin is None:
        raise InputError(f"A layer on top needs the pictures of {dataset.info.name}, not its rows.")
    dataset.origin.check_unchanged(lambda: progress(0, "Checking the pictures"))
    parts, sampler = _crops(dataset.origin, below, skipped, part_of(progress, 0, 0.2))
    digest = sampler.digest.hexdigest()
    stages = (part_of(progress, *span) for span in ((0.2, 0.8), (0.8, 0.85), (0.85, 0.9)))
    rows = [_codes(part.filtered, below, stage) for part, stage in zip(parts, stages, strict=True)]
    if not rows[0].any():
        raise InputError(f"{below.run.name} has no active code to pass on. Lower its λ.")

    def assemble(plan: Plan, rows: list[Array], intensities: Dataset | None) -> Dataset:
        signed = plan.remove_mean
        transform = fit_window_transform(rows[0], signed)
        info = DataInfo(
            name=f"Codes of {below.run.name} at step {below.run.step:,} on {lowest.data.name}",
            sources=dataset.info.sources,
            settings=lowest.data.settings,
            space=below.space,
            preprocessing=plan.words,
            fingerprint=record_digest([below.key, digest, signed]),
            fitted=Preprocessing(plan, transform),
            below=below,
        )
        return Dataset(
            info=info,
            train=rows[0],
            validation=transform.apply_in_place(rows[1]),
            test=transform.apply_in_place(rows[2]),
            intensities=intensities,
            test_crops=parts[2].plain,
            skipped=skipped.sentences(),
            origin=dataset.origin,
        )

    plan = Plan(whole=True, shape=below.space.shape, whitening="zca", remove_mean=True)
    plain = assemble(plan.for_intensities(), [each.copy() for each in rows], None)
    dataset.layers.add(below.key, found := assemble(plan, rows, plain))
    return found


def _crops(
    origin: Origin, below: Below, skipped: Skipped, progress: Progress
) -> tuple[list[Part], Sampler]:
    """Return a layer's training, validation and test crops, and the sampler that cut them.

    They are held out where no lower run has learned. If there is no room for that, they are held
    out as patches are, and `skipped` says so.
    """
    lowest, shape = below.lowest, below.space.pixel_shape
    plan, settings = replace(lowest.preprocessing.plan, shape=shape), lowest.data.settings
    most = _MOST_VALUES // max(math.prod(shape), math.prod(below.space.shape))
    settings = replace(settings, n_patches=min(settings.n_patches, most), fresh_patches=False)
    seen = _seen_below(origin, below, progress)
    try:
        fitting = fitting_stacks(origin.catalogue, plan, skipped)
        avoiding = seen and LayerSampler(origin.catalogue, plan, settings, skipped, seen)
        if avoiding and avoiding.has_room:
            sampler: Sampler = avoiding
        else:
            sampler = Sampler(fitting, plan, settings, skipped)
            skipped.remarks.append(SEEN_BELOW)
        sampler.surroundings = None
        return sampler.sample(progress), sampler
    except InputError as error:
        raise InputError(
            f"This layer needs pictures of at least {shape[1]}×{shape[0]}: three of them, or one "
            f"three times as wide. A smaller window, pool or stride needs less. {error}"
        ) from error


def _seen_below(origin: Origin, below: Below, progress: Progress) -> Footprint | None:
    """Return where the runs below a layer have learned, or None if that cannot be avoided."""
    run = below.run
    if not below.avoids_seen_pixels:
        return None
    if run.data.below:
        _, sampler = _crops(origin, run.data.below, Skipped(), part_of(progress, 0, 0))
        return sampler.footprint if isinstance(sampler, LayerSampler) else None
    if run.layout.slides or run.data.settings.fresh_patches:
        return origin.training_regions
    return origin.footprint


def _codes(crops: Array, below: Below, progress: Progress) -> Array:
    rows = np.empty((len(crops), math.prod(below.space.shape)), np.float32)
    stages = below.stages()
    for start in range(0, len(crops), _CROPS_AT_ONCE):
        progress(start / len(crops), f"Encoding with {below.run.name}")
        some = crops[start : start + _CROPS_AT_ONCE].reshape(-1, *below.space.pixel_shape)
        rows[start : start + len(some)] = stacked_maps(stages, some).reshape(len(some), -1)
    return rows
