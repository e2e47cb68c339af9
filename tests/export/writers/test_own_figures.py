import numpy as np
from PIL import Image

from bipviewer import export
from bipviewer.data import DataSettings, load_dataset
from bipviewer.runs import Run, save_session


def test_exports_into_the_data_folder_do_not_become_data(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (120, 120), np.uint8)
    Image.fromarray(noise).save(tmp_path / "mine.png")
    settings = DataSettings(patch_size=6, n_patches=200)
    before = load_dataset(tmp_path, settings)
    run = Run("bip", before, {"n_components": 9}).train(10)
    save_session(run, tmp_path / "run.npz")
    for name, kind in (
        ("grid.png", "grid"),
        ("sheet.png", "sheet"),
        ("each", "features"),
        ("arrays.mat", "arrays"),
        ("training.gif", "training"),
        ("training.webp", "training"),
    ):
        export.save(run, tmp_path / name, kind, dataset=before)
    after = load_dataset(tmp_path, settings)
    assert (after.info.fingerprint, after.skipped) == (before.info.fingerprint, ())
    assert load_dataset(tmp_path / "grid.png", settings).info.name == "grid.png"
