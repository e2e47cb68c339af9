import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.data import camera
from threadpoolctl import LibController, threadpool_info, threadpool_limits

from bipviewer import BIP, ICA, Run, SparseCoder
from bipviewer.core import cores
from bipviewer.core.cores import encoded_in_parts, parts, share_out, sharing
from bipviewer.core.errors import InputError


def test_codes_do_not_depend_on_the_threads(photographs):
    run = Run("bip", photographs, {"n_components": 20}).train(20)
    learner, X = run.learner(), photographs.train[:6000]
    alone = learner.transform(X)
    assert_allclose(alone[-10:], learner.transform(X[-10:]), atol=1e-3)
    assert_array_equal(learner.set_params(n_jobs=3).transform(X), alone)
    assert_allclose(SparseCoder(run.components, 2.0, n_jobs=2).transform(X), alone, atol=1e-3)
    picture = camera()[:100, :100]
    assert_array_equal(run.encode_picture(picture, n_jobs=-1), run.encode_picture(picture))


def test_an_error_in_a_thread_reaches_the_caller():
    def encode(part):
        if part.start:
            raise ValueError("the second part")
        return np.zeros((part.stop, 1))

    with pytest.raises(ValueError, match="second part"):
        encoded_in_parts(encode, (2000, 1), float, 1024, 2)


@pytest.mark.parametrize("method", ["sc", "bip"])
def test_a_run_is_the_same_bit_for_bit_on_any_number_of_threads(photographs, method):
    def trained(n_jobs, blas):
        with threadpool_limits(blas):
            return Run(method, photographs, {"n_components": 520}, n_jobs=n_jobs).train(21)

    alone = trained(1, 1)
    for other in (trained(3, 1), trained(None, 2)):
        assert other.history == alone.history
        assert other.measures == alone.measures
        for name, array in alone.state.items():
            assert_array_equal(other.state[name], array)


def test_threads_work_at_the_same_time_and_share_nothing_out_further():
    meeting, seen = threading.Barrier(3, timeout=60), set()

    def task():
        meeting.wait()
        share_out([lambda: seen.add(threading.get_ident())] * 8)

    with sharing(3):
        share_out([task] * 3)
    assert len(seen) == 3


def test_blas_gets_its_threads_back_when_the_last_sharer_leaves():
    def blas():
        return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    if not any(each["user_api"] == "blas" for each in threadpool_info()):
        pytest.skip("This BLAS has no limit to set.")
    with threadpool_limits(2):
        before = blas()
        with sharing(1):
            other = threading.Thread(target=BIP(n_components=2).partial_fit, args=[np.eye(3)])
            other.start()
            other.join()
            assert blas() == 1
        assert blas() == before


class StandInBlas:
    """Its limit starts at 2, and is kept in `limits`: for each thread, or for the process."""

    user_api, internal_api, filepath = "blas", "stand-in", "stand-in"
    info, num_threads = LibController.info, LibController.num_threads

    def __init__(self, limits):
        self.limits = limits

    def get_num_threads(self):
        return getattr(self.limits, "count", 2)

    def set_num_threads(self, count):
        self.limits.count = count


@pytest.fixture(params=[threading.local, SimpleNamespace], ids=["per thread", "per process"])
def blas(request, monkeypatch):
    library = StandInBlas(request.param())
    controller = SimpleNamespace(lib_controllers=[library])
    monkeypatch.setattr(cores, "get_cached_controller", lambda: controller)
    monkeypatch.setattr(cores, "_blas_limits", {})
    return library


def test_every_helper_has_one_blas_thread(blas):
    meeting, seen = threading.Barrier(2, timeout=60), []

    def task():
        meeting.wait()
        seen.append(blas.num_threads)

    with sharing(None):  # as many as BLAS had
        share_out([task] * 2)
    assert seen == [1, 1]
    assert blas.num_threads == 2


def test_sharers_that_overlap_each_have_one_blas_thread_and_get_theirs_back(blas):
    entered, first_left = threading.Event(), threading.Event()

    def share_longer():
        with sharing(1):
            entered.set()
            first_left.wait(60)
            inside = blas.num_threads
        return inside, blas.num_threads

    with ThreadPoolExecutor(1) as pool:
        with sharing(1):
            second = pool.submit(share_longer)
            entered.wait(60)
            with sharing(1):
                pass
            inside = blas.num_threads
        first_left.set()
        assert second.result() == (1, 2)
    assert (inside, blas.num_threads) == (1, 2)


@pytest.mark.parametrize("length", [0, 1, 127, 256, 1000, 10**5])
def test_parts_cover_their_length_once(length):
    cuts = parts(length, 128)
    assert [index for part in cuts for index in range(length)[part]] == list(range(length))
    assert len(cuts) == 1 or min(part.stop - part.start for part in cuts) >= 128


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_senseless_number_of_threads_is_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        BIP(n_jobs=n_jobs).fit(np.eye(3))


def test_another_thread_and_another_limit_of_blas_change_nothing(photographs):
    X = photographs.train[:1500]

    def results():
        bip = BIP(n_components=300, max_steps=3, random_state=0).fit(X)
        ica = ICA(n_components=64, max_steps=3, random_state=0).fit(X)
        return bip.components_, bip.score(X), ica.inverse_transform(ica.transform(X))

    alone = results()
    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        for found in (results(), pool.submit(results).result()):
            for ours, expected in zip(found, alone, strict=True):
                assert_array_equal(ours, expected)
