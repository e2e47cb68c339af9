import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from bipviewer.core import InputError
from bipviewer.data.formats.pages import Page
from bipviewer.data.formats.whole_pictures import read_whole_pages
from bipviewer.export.writers.picture_writer import write_pages


def write_picture(picture, path):
    write_pages([Page(picture)], path)


def random_picture(dtype, channels):
    values = np.random.default_rng(0).random((9, 11, channels))
    return (values * (np.iinfo(dtype).max if "int" in dtype else 1)).astype(dtype)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "form", ["uint8.png", "uint16.PNG", "uint8.tif", "uint16.tiff", "int16.tif", "float32.tif"]
)
def test_depth_and_alpha_survive_a_file(tmp_path, form, channels):
    picture = random_picture(form.split(".")[0], channels)
    write_picture(picture, tmp_path / form)
    assert_array_equal(read_whole_pages(tmp_path / form)[0].values, picture, strict=True)


@pytest.mark.parametrize(("name", "channels"), [("a.webp", 4), ("a.bmp", 3), ("a.png", 2)])
def test_another_reader_sees_the_same_pixels(tmp_path, name, channels):
    picture = random_picture("uint8", channels)
    write_picture(picture, tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert_array_equal(image, picture)


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "cause"),
    [
        ("a.jpg", "uint16", 3, "16 bits"),
        ("a.jpg", "uint8", 4, "transparency"),
        ("a.png", "float32", 1, "float32 values. Use .tif"),
        ("a.doc", "uint8", 1, "must end in"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(tmp_path, name, dtype, channels, cause):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match=cause):
        write_picture(random_picture(dtype, channels), tmp_path / name)
    assert (tmp_path / name).read_text() == "earlier"
