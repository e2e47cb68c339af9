import numpy as np
import pytest

from bipviewer.core import InputError
from bipviewer.data import Dataset, load_dataset

ROWS = np.arange(48).reshape(4, 12)


@pytest.mark.parametrize(
    ("given", "shape"), [(None, (1, 12, 1)), ((3, 4), (3, 4, 1)), (np.array([2, 2, 3]), (2, 2, 3))]
)
def test_arrays_are_wrapped_with_their_shape(given, shape):
    dataset = Dataset.from_arrays(ROWS.tolist(), np.asfortranarray(ROWS), ROWS, given)
    assert dataset.info.shape == shape
    assert {type(side) for side in dataset.info.shape} == {int}
    np.testing.assert_array_equal(dataset.validation, ROWS.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("train", "shape", "cause"),
    [
        (ROWS[:, :5], None, "4×5, 4×12, 4×12"),
        (ROWS.reshape(4, 3, 4), None, "must each be N×D"),
        (ROWS[:0], None, "0×12"),
        (ROWS * np.nan, None, "NaN"),
        (ROWS * 1e60, None, "too large"),
        (ROWS, (5, 5), "pictures of 5×5"),
        (ROWS, (2, 3, 2), "pictures of 2×3×2"),
    ],
)
def test_unfit_arrays_are_refused(train, shape, cause):
    with pytest.raises(InputError, match=cause):
        Dataset.from_arrays(train, ROWS, ROWS, shape)


def test_an_array_given_as_a_source_is_pointed_to_its_place():
    with pytest.raises(InputError, match="from_arrays"):
        load_dataset(ROWS)
