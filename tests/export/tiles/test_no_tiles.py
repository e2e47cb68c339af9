import numpy as np
import pytest

from bipviewer.core.atoms import Atoms
from bipviewer.core.spaces import PictureSpace, SignalSpace
from bipviewer.export.tiles.colouring import feature_tiles


@pytest.mark.parametrize(
    "space", [PictureSpace.of((2, 3, 1)), SignalSpace.of(tuple(range(6)), "nm")]
)
def test_an_unused_feature_has_no_best_samples_to_draw(space):
    assert len(feature_tiles(Atoms(np.zeros((0, 6), np.float32), space))) == 0
