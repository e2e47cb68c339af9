import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.data import camera

from bipviewer import Run, SparseCoder
from bipviewer.core.cores import encoded_in_parts


def test_codes_do_not_depend_on_the_threads(photographs):
    run = Run("bip", photographs, {"n_components": 20}).train(20)
    learner, X = run.learner(), photographs.train[:6000]
    alone = learner.transform(X)
    assert_allclose(alone[-10:], learner.transform(X[-10:]), atol=1e-3)
    assert_array_equal(learner.set_params(n_jobs=3).transform(X), alone)
    assert_allclose(SparseCoder(run.components, n_jobs=2).transform(X), alone, atol=1e-3)
    picture = camera()[:100, :100]
    assert_array_equal(run.encode_picture(picture, n_jobs=-1), run.encode_picture(picture))


def test_an_error_in_a_thread_reaches_the_caller():
    def encode(part):
        if part.start:
            raise ValueError("the second part")
        return np.zeros((part.stop, 1))

    with pytest.raises(ValueError, match="second part"):
        encoded_in_parts(encode, (2000, 1), float, 1024, 2)
