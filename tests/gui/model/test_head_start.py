import subprocess
import sys

PROGRAM = """
import sys
from bipviewer.gui.model.head_start import _postponing, compile_kernels, import_scikit_learn

import_scikit_learn()
assert not {"scipy.stats", "pandas"} & sys.modules.keys()

import pandas
from sklearn.neighbors import KNeighborsClassifier

with _postponing("wave"):
    import wave as stand_in
assert "wave" not in sys.modules
assert stand_in.Error is sys.modules["wave"].Error

table = pandas.DataFrame({"x": [0.0, 1, 2, 8, 9, 10]})
assert KNeighborsClassifier(3).fit(table, [0, 0, 0, 1, 1, 1]).predict(table[-1:]) == [1]

from bipviewer import Run, load_dataset
from bipviewer.core.kernels import features, lasso

kernels = lasso.greedy_descent, features.update_statistics, features.update_block
compile_kernels()
compiled = [list(each.signatures) for each in kernels]
Run("bip", load_dataset(patch_size=5, n_patches=400), {"n_components": 8}).train(9, warn=False)
assert [each.signatures for each in kernels] == compiled
"""


def test_postponed_libraries_still_work_and_a_first_step_compiles_nothing_more():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
