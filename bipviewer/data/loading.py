"""From sources and settings to a `Dataset`."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from bipviewer.core.arrays import Array
from bipviewer.core.preprocessing import cut_patches, random_corners, whiten_picture
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.builtin import photograph_paths
from bipviewer.data.dataset import DataInfo, Dataset, fingerprint
from bipviewer.data.settings import DataSettings

Source = str | os.PathLike[str]

_BORDER = 4
_HELD_OUT_PATCHES = 1000
_STRIP_SHARE = 0.1


def load_dataset(
    sources: Source | Sequence[Source] = (),
    settings: DataSettings | None = None,
    progress: Progress = ignore_progress,
) -> Dataset:
    """Load files, folders or a built-in set by name. Without sources, load the photographs."""
    settings = settings or DataSettings()
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    roots = [Path(source).resolve() for source in sources]
    paths = [p for root in roots for p in (sorted(root.iterdir()) if root.is_dir() else [root])]
    paths = paths or photograph_paths()
    rng = np.random.default_rng(settings.data_seed)
    size = settings.patch_size
    totals = (settings.n_patches, _HELD_OUT_PATCHES, _HELD_OUT_PATCHES)
    plain: list[list[Array]] = [[], [], []]
    white: list[list[Array]] = [[], [], []]
    for index, path in enumerate(paths):
        progress(index / len(paths), f"Reading {path.name}")
        with Image.open(path) as image:
            picture = np.asarray(image.convert("F"))[..., None]
        whitened = whiten_picture(picture)
        rows = range(_BORDER, picture.shape[0] - _BORDER)
        for part, columns in enumerate(_strips(picture.shape[1], size, rng)):
            count = len(range(index, totals[part], len(paths)))
            corners = random_corners(rows, columns, size, count, rng)
            plain[part].append(cut_patches(picture, corners, size))
            patches = cut_patches(whitened, corners, size)
            white[part].append(patches - patches.mean(axis=1, keepdims=True))

    def assemble(parts: list[list[Array]], preprocessing: str) -> Dataset:
        train, validation, test = (np.concatenate(part) for part in parts)
        scale = np.sqrt(np.mean(train**2))
        info = DataInfo(
            name=roots[0].name if roots else "Photographs",
            sources=tuple(map(str, roots)),
            settings=settings,
            shape=(size, size, 1),
            preprocessing=preprocessing,
            fingerprint=fingerprint(train, validation, test),
        )
        return Dataset(
            info=info, train=train / scale, validation=validation / scale, test=test / scale
        )

    intensities = assemble(plain, "plain intensities")
    return dataclasses.replace(assemble(white, "whitened"), intensities=intensities)


def _strips(width: int, size: int, rng: np.random.Generator) -> tuple[range, range, range]:
    """Split a picture's columns among training, validation and test, with no pixel shared."""
    columns = range(_BORDER, width - _BORDER)
    strip = max(size, round(_STRIP_SHARE * len(columns)))
    return columns[: -2 * strip], columns[-strip:], columns[-2 * strip : -strip]
