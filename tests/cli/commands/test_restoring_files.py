"""Restoration gives back what it was given, but for the pixels that it was asked to change."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, PngImagePlugin
from skimage import data

from bipviewer.cli.main import main
from bipviewer.data.formats.picture_files import read_picture

COLOUR = data.astronaut()[100:132, 200:237] / 255
GREY = COLOUR[..., 1]
MISSING = np.random.default_rng(0).random(GREY.shape) < 0.1
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ALPHA = np.linspace(0.3, 1, GREY.size).reshape(GREY.shape)


def levels(values, bits, dtype=np.uint16):
    return np.rint(values * (2**bits - 1)).astype(dtype)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(MISSING).save("mask.png")


@pytest.fixture
def inpaint(capsys):
    def run(name, out, mask="mask.png", status=0):
        assert main(["inpaint", name, mask, out]) == status
        return capsys.readouterr().err

    return run


TIFFS = {
    "12 bits": (levels(GREY, 12), {"bitspersample": 12}),
    "10 bits in colour": (levels(COLOUR, 10), {"bitspersample": 10, "photometric": "rgb"}),
    "4 bits": (levels(GREY, 4, np.uint8), {"bitspersample": 4}),
    "1 bit": (GREY > 0.5, {}),
    "32 bits": (levels(GREY * 0.99, 32, np.uint32) + 1, {"compression": "lzw"}),
    "signed": (levels(GREY - 0.5, 15, np.int16), {"byteorder": ">"}),
    "float64": (GREY + 1e-12, {"description": "mV", "resolution": (300, 300)}),
    "float16": (GREY.astype(np.float16), {}),
    "zero is white": (levels(GREY, 16), {"photometric": "miniswhite"}),
    "zero is white, float": (GREY.astype(np.float32), {"photometric": "miniswhite"}),
    "profile": (levels(COLOUR, 16), {"photometric": "rgb", "iccprofile": PROFILE}),
    "premultiplied": (
        levels(np.dstack([COLOUR * ALPHA[..., None], ALPHA]), 8, np.uint8),
        {"photometric": "rgb", "extrasamples": ["assocalpha"]},
    ),
    "infrared": (
        levels(np.dstack([COLOUR, ALPHA]), 8, np.uint8),
        {"photometric": "rgb", "extrasamples": ["unspecified"]},
    ),
    "on a map": (GREY.astype(np.float32), {"extratags": [(33550, "d", 3, (30, 30, 0), True)]}),
}
MEANING = ("bitspersample", "photometric", "extrasamples", "iccprofile", "description")


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_keeps_its_known_values_and_their_meaning(kind, inpaint):
    values, options = TIFFS[kind]
    damaged = values.copy()
    np.atleast_3d(damaged)[MISSING, :3] = 0
    tifffile.imwrite("in.tif", damaged, **options)
    assert inpaint("in.tif", "out.tif") == ""
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        given, page = before.pages[0], after.pages[0]
        for name in (*MEANING, "resolution"):
            assert getattr(page, name) == getattr(given, name), name
        assert page.tags.valueof(33550) == given.tags.valueof(33550)
        result = page.asarray()
    assert_array_equal(result[~MISSING], values[~MISSING], strict=True)
    errors = [np.abs(each * 1.0 - values)[MISSING].mean() for each in (result, damaged)]
    assert errors[0] < 0.4 * errors[1]


def test_a_turned_tiff_in_planes_stays_so(inpaint):
    stored = np.moveaxis(np.rot90(levels(COLOUR, 16)), 2, 0)
    options = {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite("in.tif", stored, extratags=[(274, "H", 1, 6, True)], **options)
    inpaint("in.tif", "out.tif")
    changed = (tifffile.imread("out.tif") != stored).any(axis=0)
    assert changed.any()
    assert not (changed & ~np.rot90(MISSING)).any()
    assert np.abs(read_picture("out.tif").pixels - COLOUR).mean() < 0.01


def test_nan_is_filled_under_the_mask_and_refused_elsewhere(inpaint):
    tifffile.imwrite("in.tif", np.where(MISSING, np.nan, GREY).astype(np.float32))
    inpaint("in.tif", "out.tif")
    assert np.abs(tifffile.imread("out.tif") - GREY).mean() < 0.01
    Image.fromarray(np.roll(MISSING, 1)).save("other.png")
    assert "NaN" in inpaint("in.tif", "out.tif", "other.png", status=2)


def test_every_page_is_restored_and_a_hyperstack_stays_one(capsys):
    clean = np.stack([GREY, GREY[::-1], GREY[:, ::-1], 1 - GREY]).reshape(2, 2, *GREY.shape)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    for name, stack in (("in.tif", noisy), ("clean.tif", clean)):
        tifffile.imwrite(name, np.float32(stack), imagej=True, metadata={"axes": "TCYX"})
    assert main(["denoise", "in.tif", "out.tif", "--clean", "clean.tif", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["pages"] == 4
    with tifffile.TiffFile("out.tif") as result:
        assert result.series[0].axes == "TCYX"
        assert ((result.asarray() - clean).std(axis=(2, 3)) < 0.07).all()
    assert main(["denoise", "in.tif", "out.png"]) == 2
    assert "4 pages. Use .tif" in capsys.readouterr().err


def test_an_animation_becomes_pages_each_with_its_own_mask(inpaint):
    frames = [levels(np.roll(GREY, shift), 8, np.uint8) for shift in range(3)]
    first, *others = map(Image.fromarray, frames)
    first.save("in.gif", save_all=True, append_images=others, duration=50)
    masks = np.stack([MISSING, np.zeros_like(MISSING), MISSING[::-1]])
    tifffile.imwrite("masks.tif", masks * np.uint8(255), photometric="minisblack")
    assert "timing" in inpaint("in.gif", "out.tif", "masks.tif")
    with tifffile.TiffFile("out.tif") as result:
        for page, frame, mask in zip(result.pages, frames, masks, strict=True):
            changed = np.atleast_3d(page.asarray())[..., 0] != frame
            assert changed.any() == mask.any()
            assert not changed[~mask].any()


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp", "bmp"])
def test_a_profile_is_kept_or_its_loss_is_named(suffix, inpaint):
    Image.fromarray(levels(COLOUR, 8, np.uint8)).save("in.png", icc_profile=PROFILE, dpi=(600, 600))
    said = inpaint("in.png", f"out.{suffix}")
    with Image.open(f"out.{suffix}") as result:
        assert (result.info.get("icc_profile") == PROFILE) == (suffix != "bmp")
        assert suffix == "webp" or result.info["dpi"] == pytest.approx((600, 600), abs=0.1)
    assert ("profile" in said, "every pixel" in said) == (suffix == "bmp", suffix == "jpg")


@pytest.mark.parametrize("values", [levels(GREY, 16), levels(COLOUR, 8, np.uint8)])
@pytest.mark.parametrize("task", [["inpaint", "in.png", "mask.png"], ["denoise", "in.png"]])
def test_a_png_keeps_its_clear_level_and_gamma(values, task):
    values, gamma = values.copy(), PngImagePlugin.PngInfo()
    values[:6], clear = 7, 7 if values.ndim == 2 else (7, 7, 7)
    gamma.add(b"gAMA", (100_000).to_bytes(4))
    Image.fromarray(values).save("in.png", transparency=clear, pnginfo=gamma)
    assert main([*task, "out.png"]) == 0
    with Image.open("out.png") as result:
        assert (result.info["transparency"], result.info["gamma"]) == (clear, 1)
        is_clear = [(np.atleast_3d(each) == 7).all(axis=2) for each in (result, values)]
        assert np.asarray(result).dtype == values.dtype
    assert_array_equal(*is_clear)


def test_a_stated_white_is_kept_or_its_rescaling_is_named(inpaint, tmp_path):
    values, header = levels(GREY, 12), b"P5\n37 32\n4095\n"
    (tmp_path / "in.pgm").write_bytes(header + values.astype(">u2").tobytes())
    assert inpaint("in.pgm", "out.pgm") == inpaint("in.pgm", "out.tif") == ""
    stored = (tmp_path / "out.pgm").read_bytes().removeprefix(header)
    for result in (np.frombuffer(stored, ">u2").reshape(GREY.shape), tifffile.imread("out.tif")):
        assert_array_equal(result[~MISSING], values[~MISSING])
    assert "white is 65535 and not 4095" in inpaint("in.pgm", "out.png")
    for name in ("out.png", "out.tif", "out.pgm"):
        assert np.abs(read_picture(name).pixels[..., 0] - GREY)[~MISSING].max() < 2e-4


@pytest.mark.parametrize(
    ("name", "mode", "loss"),
    [("in.png", "P", "palette"), ("in.tif", "CMYK", "CMYK"), ("in.png", "1", "")],
)
def test_other_modes_are_kept_or_named(name, mode, loss, inpaint):
    image = Image.fromarray(levels(COLOUR, 8, np.uint8)).convert(mode)
    image.save(name)
    said = inpaint(name, "out.png")
    assert loss in said
    with Image.open("out.png") as result:
        assert result.mode == ("RGB" if said else mode)
        known = [np.asarray(each.convert("RGB"))[~MISSING] for each in (result, image)]
    assert_array_equal(*known)


def test_bits_that_decoding_drops_are_named(inpaint, tmp_path):
    deep = imagecodecs.avif_encode(levels(COLOUR, 10), bitspersample=10)
    (tmp_path / "in.avif").write_bytes(deep)
    assert "10 bits a channel became 8" in inpaint("in.avif", "out.png")


def test_a_clear_hole_is_filled_if_asked_or_said_to_stay(inpaint):
    Image.fromarray(levels(np.dstack([COLOUR, ~MISSING]), 8, np.uint8)).save("in.png")
    assert "transparent, and stay so" in inpaint("in.png", "out.png")
    assert main(["inpaint", "in.png", "in.png", "out.png", "--missing", "transparent"]) == 0
    assert np.abs(read_picture("out.png").pixels - COLOUR).mean() < 0.01


def test_a_maps_no_data_and_an_odd_resolution(capsys):
    heights = np.where(MISSING, 9999, levels(GREY, 12))
    tags = [(42113, "s", 0, "9999", True), (65001, "H", 1, 5, True)]
    tifffile.imwrite(
        "in.tif", heights, extratags=tags, resolution=(1e8, 1e8), resolutionunit="CENTIMETER"
    )
    assert main(["denoise", "in.tif", "out.png", "--sigma", "5", "--white", "4095"]) == 0
    with Image.open("out.png") as result:
        assert_array_equal(np.asarray(result) == 9999, MISSING)
    said = capsys.readouterr().err
    assert "resolution is not kept" in said
    assert "65001" in said
