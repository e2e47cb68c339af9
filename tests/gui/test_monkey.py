import pytest

from bipviewer.data import DataSettings
from tests.gui.monkey import Monkey


@pytest.mark.usefixtures("restored_registry")
def test_a_short_monkey(tmp_path):
    with Monkey(tmp_path, seed=0, settings=DataSettings(patch_size=8, n_patches=2000)) as monkey:
        for _ in range(150):
            monkey.act()
    assert monkey.faults == []
