import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import bipviewer
from bipviewer.core.kernels.compiler import Kernel

# Pursuit is a kernel that calls subroutines, where a cache could change the machine code.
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


def compile_double():
    return Kernel(double, twin=double)


def test_a_damaged_or_full_cache_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compile_double()(2) == 4
    for pattern in ("*.nbc", "*.nbi"):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(path.read_bytes()[:40])
        assert compile_double()(3) == 6
        assert (mended := compile_double())(3) == 6
        assert mended.dispatcher.stats.cache_hits

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert compile_double()(2.5) == 5


def test_a_damaged_cache_that_cannot_be_deleted_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_double()(2)
    (index,) = tmp_path.rglob("*.nbi")
    index.unlink()
    index.mkdir()  # which can be neither read, replaced nor unlinked
    compiled = compile_double()
    assert compiled(3) == 6
    assert compiled(2.5) + 1 == 6


def test_without_a_writable_folder_a_kernel_still_runs(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    assert compile_double()(2) == 4


def test_a_fault_in_a_kernel_is_not_taken_for_the_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled = compile_double()
    compiled(2)
    with pytest.raises(numba.TypingError):
        compiled(None)
    assert any(tmp_path.rglob("*.nbc"))


PROBE = """
from bipviewer.core.kernels.compiler import kernel
from bipviewer.core.kernels.lanes import ANSWER

@kernel(twin=lambda: ANSWER)
def answer():
    return ANSWER
"""
# Numba has written its index by the time that the disk turns out to be full.
ASK_TWICE = """
import errno, importlib, os, sys
from bipviewer.core.kernels import probe

def replace(draft, target, replace=os.replace):
    if target.endswith(".nbc") and sys.argv[1] == "full":
        raise OSError(errno.ENOSPC, "No space left on device")
    replace(draft, target)

os.replace = replace
print(probe.answer(), importlib.reload(probe).answer())
"""


@pytest.mark.parametrize(("edited", "disk"), [("lanes.py", "free"), ("probe.py", "full")])
def test_no_update_leaves_old_machine_code_in_force(tmp_path, edited, disk):
    ignored = shutil.ignore_patterns("__pycache__", "gui", "cli", "export")
    package = shutil.copytree(
        Path(bipviewer.__file__).parent, tmp_path / "bipviewer", ignore=ignored
    )
    kernels, cache = package / "core/kernels", tmp_path / "cache"
    (kernels / "lanes.py").write_text("ANSWER = 1\n")
    (kernels / "probe.py").write_text(PROBE)
    another_librarys = cache / "other_123/other.function-1.py311.nbi"
    another_librarys.parent.mkdir(parents=True)
    another_librarys.touch()

    def answers(disk):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-P", "-c", ASK_TWICE, disk]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert answers("free") == ["1", "1"]
    old_files = set(cache.rglob("probe*"))
    assert old_files
    with (kernels / edited).open("a") as file:
        file.write("ANSWER = 2\n")
    assert answers(disk) == ["2", "2"]
    assert not old_files & set(cache.rglob("probe*"))
    assert another_librarys.exists()
