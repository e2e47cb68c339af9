import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

from bipviewer.core import InputError
from bipviewer.data.formats.whole_pictures import read_masks

MARKS = np.zeros((48, 64), bool)
MARKS[10:14, 5:50] = True
ON = MARKS * np.uint8(255)
NONE, ALL = np.zeros_like(ON), np.full_like(ON, 255)
SCATTERED = np.random.default_rng(0).random(MARKS.shape) < 0.9


def read_mask(path, marks=None):
    return read_masks(path, 1, marks)[0]


def saved(tmp_path, pixels, name="mask.png"):
    Image.fromarray(pixels).save(tmp_path / name)
    return tmp_path / name


@pytest.mark.parametrize(
    ("pixels", "name"),
    [
        (MARKS, "one-bit.png"),
        (MARKS.astype(np.uint8), "zero-and-one.png"),
        (ON, "lossy.jpg"),
        (ON * np.uint16(257), "deep.tif"),
        (np.dstack([ON, NONE, NONE]), "red.png"),
        (np.dstack([ALL, ALL, ALL, ON]), "white-on-clear.png"),
        (np.dstack([ON, ON, ON, ALL]), "opaque.png"),
    ],
)
def test_masks_as_people_save_them_are_alike(tmp_path, pixels, name):
    assert_array_equal(read_mask(saved(tmp_path, pixels, name)), MARKS)


@pytest.mark.parametrize(
    ("pixels", "marks"),
    [
        (255 - ON, "black"),
        (np.dstack([NONE, ON]), "opaque"),
        (np.dstack([NONE, 255 - ON]), "transparent"),
        (np.dstack([ALL, 255 - ON]), "transparent"),
    ],
)
def test_an_ambiguous_mask_is_refused_until_its_meaning_is_given(tmp_path, pixels, marks):
    path = saved(tmp_path, pixels)
    with pytest.raises(InputError, match=f"ambiguous.*--missing {marks}"):
        read_mask(path)
    assert_array_equal(read_mask(path, marks), MARKS)


def test_a_random_mask_may_take_most_pixels(tmp_path):
    assert_array_equal(read_mask(saved(tmp_path, SCATTERED)), SCATTERED)


def test_a_photograph_is_no_mask(tmp_path):
    with pytest.raises(InputError, match="neither black nor white"):
        read_mask(saved(tmp_path, data.camera()))
