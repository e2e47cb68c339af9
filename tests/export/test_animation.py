import numpy as np
import pytest
from PIL import Image, ImageSequence

from bipviewer import export
from bipviewer.core import InputError
from bipviewer.core.progress import Cancelled
from bipviewer.data import Dataset
from bipviewer.export.animation import overlap_frames, training_frames
from bipviewer.runs import Run


@pytest.fixture(scope="module")
def edited(small_patches):
    run = Run("bip", small_patches, {"n_components": 12}, name=r"$\frac$ " * 20)
    run.train(20)
    run.edit({"overlap": 0.5, "n_components": 16})
    return run.train(10)


def test_training_frames_follow_the_edits_to_the_last_step(edited, small_patches):
    frames = training_frames(edited, small_patches, 8)
    assert len(frames) == 8
    assert (len(frames[0].atoms.rows), frames[0].fraction) == (12, 0)
    assert frames[0].title.split(" · ")[-1].startswith("α = 0.01,")
    assert frames[-1].title.split(" · ")[-1].startswith("α = 0.5,")
    error = edited.measures.matched_error
    assert frames[-1].remark.startswith(f"step 30 · error {error:.1%} with 6 codes")
    assert frames[-1].source == "Photographs, whitened"
    np.testing.assert_array_equal(frames[-1].atoms.rows, edited.components)


def test_rising_alpha_shrinks_the_features(small_patches):
    start = Run("sc", small_patches, {"n_components": 16, "batch_size": 64}).train(5)
    frames = overlap_frames(start, small_patches, 4, 3.0)
    assert [frame.title for frame in frames] == ["α = 0", "α = 0.01", "α = 0.17", "α = 3"]
    first, *_, last = (np.count_nonzero(np.abs(frame.atoms.rows) > 0.05) for frame in frames)
    assert last < first / 2


@pytest.mark.parametrize("suffix", ["gif", "webp"])
def test_the_file_loops_and_ends_on_the_runs_grid(edited, small_patches, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    export.save(edited, path, dataset=small_patches, frames=4, frame_rate=10, colours="diverging")
    with Image.open(path) as image:
        assert (image.format.lower(), image.n_frames, image.info["loop"]) == (suffix, 4, 0)
        shown = [
            (np.asarray(frame.convert("RGB"), int), frame.info["duration"])
            for frame in ImageSequence.Iterator(image)
        ]
    assert shown[1][1] == 100
    grid = export.grid_picture(edited.components, (8, 8, 1), export.GridStyle(colours="diverging"))
    last = shown[-1][0]
    left = (last.shape[1] - grid.shape[1]) // 2
    assert np.abs(last[-len(grid) :, left : left + grid.shape[1]] - grid).max() <= 8


def test_cancelling_at_the_last_moment_leaves_no_file(edited, small_patches, tmp_path):
    def cancel_at_the_end(fraction, activity):
        if fraction == 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        export.save(
            edited, tmp_path / "a.gif", dataset=small_patches, frames=2, progress=cancel_at_the_end
        )
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_animated_gets_a_message(edited, small_patches, tmp_path):
    path, rows = tmp_path / "a.gif", small_patches.train
    with pytest.raises(InputError, match="needs the samples"):
        export.save(edited, path)
    with pytest.raises(InputError, match="is not the data"):
        export.save(edited, path, dataset=Dataset.from_arrays(rows, rows, rows, (8, 8, 1)))
    with pytest.raises(InputError, match="Lower the scale or the number of frames"):
        export.save(edited, path, dataset=small_patches, scale=64, frames=1000)
    unstarted = Run("pca", small_patches, {"n_components": 4}).snapshot()
    with pytest.raises(InputError, match="has not taken a step"):
        export.save(unstarted, path, dataset=small_patches)
    with pytest.raises(InputError, match="PCA is none of those"):
        export.save(unstarted, path, "rising-alpha", dataset=small_patches)
