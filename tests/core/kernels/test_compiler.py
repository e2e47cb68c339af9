import errno
import os
import subprocess
import sys

import numba

from bipviewer.core.kernels.compiler import kernel

# Pursuit is a kernel that calls other kernels, where a cache could change the machine code.
PRINT_A_PURSUIT = """
import hashlib
import numpy as np
from bipviewer.core.arrays import unit_rows
from bipviewer.core.solvers.pursuit import Pursuit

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


def double(number):
    return 2 * number


def test_a_damaged_or_full_cache_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(double)(2) == 4
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
        assert kernel(double)(3) == 6
        assert (mended := kernel(double))(3) == 6
        assert mended.stats.cache_hits

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert kernel(double)(2.5) == 5
