import os
import subprocess
import sys

# Pursuit is a kernel that calls other kernels, where a cache could change the machine code.
PRINT_A_PURSUIT = """
import hashlib
import numpy as np
from bipviewer.core.arrays import unit_rows
from bipviewer.core.restoration.pursuit import Pursuit

rng = np.random.default_rng(0)
X, weights = rng.normal(size=(2, 50, 64))
results = Pursuit(unit_rows(rng.normal(size=(100, 64)))).fit(X, 12, 0, weights > 0)
print(hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest())
"""


def test_a_fresh_kernel_and_a_cached_one_agree_to_the_last_bit(tmp_path):
    command = [sys.executable, "-c", PRINT_A_PURSUIT]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh = subprocess.check_output(command, env=environment)
    assert any(tmp_path.rglob("*pursue*.nbc"))
    assert subprocess.check_output(command, env=environment) == fresh
