import dataclasses
import json
import re

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from bipviewer.cli.main import main
from bipviewer.core.spaces import WordSpace
from bipviewer.runs.run import Run
from bipviewer.runs.sessions.session import Session, save_session

CLEAN = data.camera()[80:144, 200:280] * np.uint16(257)
MASK = np.random.default_rng(1).random(CLEAN.shape) < 0.3


@pytest.fixture(scope="module")
def snapshot(small_patches):
    return Run("sc", small_patches, {"n_components": 64}).train(30)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, snapshot):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(0, 20 * 257, CLEAN.shape)
    noisy = (CLEAN + noise).clip(0, 65535).astype(np.uint16)
    pictures = {"clean": CLEAN, "noisy": noisy, "damaged": CLEAN * ~MASK, "mask": MASK}
    for name, pixels in (pictures | {"small": MASK[:5]}).items():
        Image.fromarray(pixels).save(f"{name}.png")
    vocabulary = tuple(f"word{index}" for index in range(64))
    words = dataclasses.replace(snapshot.data, space=WordSpace.of(vocabulary), name="reviews")
    save_session(snapshot, "run.npz")
    save_session(Session((snapshot, dataclasses.replace(snapshot, data=words))), "two.npz")
    np.save("features.npy", snapshot.components[:50])


def result():
    with Image.open("out.png") as image:
        return np.asarray(image)


@pytest.mark.parametrize(
    "more", ["", "--sigma 20 --features run.npz", "--features two.npz --run 1"]
)
def test_denoise_keeps_the_depth_and_reports_true_figures(capsys, more):
    assert main(f"denoise noisy.png out.png --clean clean.png --json {more}".split()) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (result().dtype, result().shape) == (np.uint16, CLEAN.shape)
    assert figures["sigma"] == pytest.approx(20, rel=0.1)
    assert figures["psnr"] == pytest.approx(psnr(CLEAN, result()))
    assert figures["psnr"] > 27


def test_inpaint_changes_the_masked_pixels_alone(capsys):
    assert main(["inpaint", "damaged.png", "mask.png", "out.png"]) == 0
    assert f"{MASK.mean():.1%}" in capsys.readouterr().out
    assert (result() == CLEAN)[~MASK].all()
    assert psnr(CLEAN, result()) > 30


def test_reconstruct_takes_a_dictionary_file():
    scores = []
    for count in (1, 20):
        words = f"reconstruct clean.png out.png --n-active {count} --features features.npy"
        assert main(words.split()) == 0
        scores.append(psnr(CLEAN, result()))
    assert scores[1] > scores[0] + 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("inpaint clean.png small.png out.png", "80×5 pixels, but the picture is 80×64"),
        ("inpaint clean.png noisy.png out.png", "ambiguous"),
        ("denoise small.png out.png", "smaller than a patch"),
        ("denoise noisy.png out.jpg", "16 bits"),
        ("denoise noisy.png nowhere/out.png", "does not exist"),
        ("denoise noisy.png out.png --sigma -3", "σ"),
        ("denoise noisy.png out.png --clean small.png", "80×5 grey uint8"),
        ("denoise noisy.png out.png --features two.npz", "--run: 1 (Sparse coding), 2 ("),
        ("denoise noisy.png out.png --features two.npz --run 2", "reviews, whose samples are not"),
        ("denoise noisy.png out.png --run 2", "needs a saved session"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(capsys, tmp_path, words, cause):
    assert main(words.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not list(tmp_path.glob("out.*"))


@pytest.mark.parametrize("white", [1023, 4095, 16383])
def test_fewer_bits_than_the_file_has_are_scored_by_their_own_white(capsys, white):
    for name in ("clean", "noisy"):
        values = np.asarray(Image.open(f"{name}.png")) * (white / 65535)
        Image.fromarray(values.astype(np.uint16)).save(f"{name}.png")
    clean = np.asarray(Image.open("clean.png"))
    command = "denoise noisy.png out.png --clean clean.png --features run.npz --json"
    assert main(f"{command} --sigma 20".split()) == 2
    assert f"--white {white}" in capsys.readouterr().err
    for more, named in ((f"--sigma 20 --white {white}", None), ("", white)):
        assert main(f"{command} {more}".split()) == 0
        figures = json.loads(capsys.readouterr().out)
        assert figures["psnr"] == pytest.approx(psnr(clean, result(), data_range=white))
        assert figures["psnr"] > 26
        assert figures["sigma"] == pytest.approx(20, rel=0.1)
        assert figures.get("white") == named
    assert main(["inpaint", "clean.png", "mask.png", "out.png", "--clean", "clean.png"]) == 0
    expected = f"PSNR {psnr(clean, result(), data_range=white):.2f} dB"
    assert re.search(f"{expected}.*taking {white} as white", capsys.readouterr().out)
