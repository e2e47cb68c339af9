import subprocess
import sys

PROGRAM = """
import sys
from bipviewer.gui.model.head_start import compile_kernels, import_learners

import_learners()
assert {"sklearn", "numba"} <= sys.modules.keys()
assert "PySide6" not in sys.modules

from bipviewer import Run, load_dataset
from bipviewer.core.kernels import features, lasso

kernels = lasso.greedy_descent, features.update_statistics, features.update_block
compile_kernels()
compiled = [list(each.dispatcher.signatures) for each in kernels]
Run("bip", load_dataset(patch_size=5, n_patches=400), {"n_components": 8}).train(9, warn=False)
assert [each.dispatcher.signatures for each in kernels] == compiled
"""


def test_the_learners_load_without_qt_and_a_first_step_compiles_nothing_more():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
