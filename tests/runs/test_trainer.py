import sys
import threading

import numpy as np
import pytest

from bipviewer.core import InputError
from bipviewer.data import Dataset
from bipviewer.runs import Run, Trainer
from bipviewer.runs import trainer as trainer_module
from bipviewer.runs.trainer import Failure, Job, Refusal

SMALL = {"n_components": 16}


@pytest.fixture
def at_rest(monkeypatch):
    """`at_rest(job)` waits until the job has nothing to do, and returns its last news."""
    turn_ended = threading.Condition()
    take_turn = Job._take_turn

    def announced(job):
        take_turn(job)
        with turn_ended:
            turn_ended.notify_all()

    def wait(job):
        with turn_ended:
            assert turn_ended.wait_for(lambda: not (job._scheduled or job._measuring), timeout=120)
        return job.collect()

    monkeypatch.setattr(Job, "_take_turn", announced)
    return wait


def test_background_runs_equal_foreground_runs(small_patches, at_rest):
    with Trainer(2) as trainer:
        jobs = [
            trainer.start(lambda s=s: Run("bip", small_patches, SMALL, seed=s)) for s in range(3)
        ]
        snapshots = [at_rest(job) for job in jobs]
    for seed, snapshot in enumerate(snapshots):
        expected = Run("bip", small_patches, SMALL, seed=seed).train()
        np.testing.assert_array_equal(snapshot.components, expected.components)
        assert snapshot.measures == expected.measures


def test_pause_step_and_edit(small_patches, at_rest):
    with Trainer(1) as trainer:
        job = trainer.start(lambda: Run("bip", small_patches, SMALL), paused=True)
        assert at_rest(job).step == 0
        job.step()
        job.step()
        job.edit({"n_components": 20})
        snapshot = at_rest(job)
        assert (snapshot.step, len(snapshot.components)) == (2, 20)
        assert job.collect() is None
        job.set_paused(False)
        assert at_rest(job).status == "settled"


def test_no_edit_waits_while_a_run_at_rest_is_measured(small_patches, at_rest, monkeypatch):
    began, may_end, edited = threading.Event(), threading.Event(), threading.Event()
    measure, edit = Dataset.measure, Run.edit

    def measure_slowly(*arguments, **options):
        began.set()
        assert may_end.wait(120)
        return measure(*arguments, **options)

    def edit_and_tell(run, changes):
        edit(run, changes)
        edited.set()

    monkeypatch.setattr(Dataset, "measure", measure_slowly)
    monkeypatch.setattr(Run, "edit", edit_and_tell)
    with Trainer(1) as trainer:
        job = trainer.start(lambda: Run("bip", small_patches, SMALL), paused=True)
        assert began.wait(120)
        requested = job.request_snapshot()
        job.edit({"n_components": 20})
        was_edited = edited.wait(60)
        may_end.set()
        assert was_edited
        before, after = requested.result(), at_rest(job)
    assert (len(before.components), len(after.components)) == (16, 20)
    for snapshot in (before, after):  # neither has the other's figures
        assert snapshot.measures == measure(small_patches, snapshot.learner())


def test_a_run_that_cannot_be_measured_says_so(small_patches, at_rest, monkeypatch):
    def refuse(*arguments, **options):
        raise InputError("No measure.")

    monkeypatch.setattr(Dataset, "measure", refuse)
    with Trainer(1) as trainer:
        job = trainer.start(lambda: Run("bip", small_patches, SMALL), paused=True)
        assert at_rest(job) == Failure("No measure.")
        assert job.request_snapshot().result() is None


def test_a_failure_ends_that_run_alone(small_patches, at_rest):
    def refuse():
        raise InputError("No such luck.")

    with Trainer(1) as trainer:
        broken = trainer.start(refuse)
        sound = trainer.start(lambda: Run("sc", small_patches, SMALL))
        assert at_rest(broken) == Failure("No such luck.")
        assert at_rest(sound).status == "settled"


def test_closing_during_training_leaves_no_thread(small_patches):
    before = set(threading.enumerate())
    with Trainer(2) as trainer:
        for _ in range(4):
            trainer.start(lambda: Run("bip", small_patches))
        assert len(set(threading.enumerate()) - before) == 2
    assert not set(threading.enumerate()) - before


def test_a_refused_edit_is_reported_and_the_run_goes_on(small_patches, at_rest):
    may_start = threading.Event()

    def make_run():
        may_start.wait()
        return Run("kl", small_patches, {"n_components": 4, "batch_size": 32})

    with Trainer(1) as trainer:
        job = trainer.start(make_run)
        job.edit({"sparsity": -1})
        job.edit({"fine_tune": True})
        may_start.set()
        first, second, snapshot = at_rest(job), job.collect(), job.collect()
        with pytest.raises(InputError, match="Sparsity"):
            job.edit({"sparsity": -1})
    assert isinstance(first, Refusal)
    assert "Sparsity" in first.message
    assert "labelled data" in second.message
    assert second.knobs == {"fine_tune": False}
    assert (snapshot.status, snapshot.recipe.edits) == ("settled", ())


def test_idle_cores_go_to_the_foreground_run(small_patches, at_rest, monkeypatch):
    cores, both_exist = {}, threading.Barrier(3, timeout=60)
    sharing = trainer_module.sharing

    def noting(count):
        noted.count = count
        return sharing(count)

    def advance(run, step=Run.advance):
        cores.setdefault(run.name, []).append(noted.count)
        step(run)

    def make(name):
        both_exist.wait()
        return Run("bip", small_patches, SMALL, name=name)

    noted = threading.local()
    monkeypatch.setattr(trainer_module, "sharing", noting)
    monkeypatch.setattr(trainer_module, "_TURN", 0)
    monkeypatch.setattr(Run, "advance", advance)
    with Trainer(6) as trainer:
        jobs = [trainer.start(lambda name=name: make(name)) for name in ("chosen", "other")]
        trainer.foreground = jobs[0]
        both_exist.wait()
        for job in jobs:
            at_rest(job)
    assert np.median(cores["chosen"][:100]) == 5
    assert np.median(cores["other"][:100]) == 1


def test_a_run_that_exits_leaves_the_thread_to_the_others(small_patches, at_rest):
    with Trainer(1) as trainer:
        assert isinstance(at_rest(trainer.start(sys.exit)), Failure)
        assert at_rest(trainer.start(lambda: Run("pca", small_patches, SMALL))).step == 1
