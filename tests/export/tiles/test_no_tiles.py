import numpy as np
import pytest

from bipviewer.core.spaces import PictureSpace, SignalSpace
from bipviewer.export.tiles.colouring import feature_tiles


@pytest.mark.parametrize("space", [PictureSpace((2, 3, 1)), SignalSpace(tuple(range(6)), "nm")])
def test_an_unused_feature_has_no_best_samples_to_draw(space):
    assert len(feature_tiles(np.zeros((0, 6), np.float32), space.drawn_as)) == 0
