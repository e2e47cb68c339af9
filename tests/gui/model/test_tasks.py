import threading

import pytest
from PySide6.QtCore import QObject

from bipviewer.gui.model.tasks import Tasks


@pytest.fixture
def gate():
    return threading.Event()


@pytest.fixture
def tasks(gate):
    parent = QObject()
    tasks = Tasks(parent)
    yield tasks
    gate.set()
    tasks.close()


@pytest.fixture
def start(tasks, gate):
    """`start(name)` starts work that waits for the gate. `ran` and `shown` list the names."""

    def start(name, **options):
        def work(progress):
            gate.wait()
            start.ran.append(name)
            return name

        tasks.start(work, start.shown.append, **options)

    start.ran, start.shown = [], []
    return start


def test_only_the_latest_of_an_owners_waiting_tasks_runs(tasks, start, gate, wait):
    view = QObject()
    for name in ("first", "second", "third"):
        start(name, owner=view, only_latest=True)
    assert len(tasks.active) == 1
    gate.set()
    wait(lambda: not tasks.active)
    assert start.ran == start.shown == ["first", "third"]


def test_cancelling_drops_an_owners_tasks_and_no_others(tasks, start, gate, wait):
    view, other = QObject(), QObject()
    for name in ("under way", "waiting"):
        start(name, owner=view, only_latest=True)
    start("other", owner=other, only_latest=True)
    tasks.cancel(view)
    assert (tasks.of(view), tasks.of(other).owner) == (None, other)
    gate.set()
    wait(lambda: not tasks.active)
    assert "waiting" not in start.ran
    assert start.shown == ["other"]


def test_a_queue_runs_in_order_without_the_event_loop(tasks, start, gate):
    start("slow", queue="file")
    tasks.start(lambda _: start.ran.append("quick"), print, queue="file")
    gate.set()
    tasks.wait_for("file")
    assert start.ran == ["slow", "quick"]
