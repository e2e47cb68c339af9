import dataclasses

import numpy as np
import pytest

from bipviewer.core.spaces import WordSpace
from bipviewer.data import Dataset
from bipviewer.runs import Run


@pytest.fixture
def open_view(qtbot, workspace, wait):
    """`open_view(Class)` shows a view of the workspace, once it has caught up."""

    def open_view(cls, width=300):
        view = cls(workspace)
        qtbot.addWidget(view)
        view.resize(width, 1400 if width == 300 else 600)
        view.show()
        wait(lambda: view.analysis.is_idle)
        return view

    return open_view


@pytest.fixture
def add_paused(workspace, wait):
    """`add_paused(method, steps, features, **knobs)` adds a run that then stands still."""

    def add_paused(method, steps=0, features=None, name="", **knobs):
        knobs = {"n_components": 12 if features is None else len(features)} | knobs
        run = Run(method, workspace.dataset, knobs, name=name, initial_components=features)
        entry = workspace.add_snapshot(run.train(steps), paused=True)
        wait(lambda: not entry.job.busy and not workspace.training._timer.isActive())
        return entry

    return add_paused


@pytest.fixture
def word_counts():
    counts = np.random.default_rng(0).poisson(1, (60, 5))
    dataset = Dataset.from_arrays(counts, counts, counts)
    vocabulary = ("ant", "bee", "cat", "dog", "<b>eel")
    info = dataclasses.replace(dataset.info, space=WordSpace.of(vocabulary))
    return dataclasses.replace(dataset, info=info)


@pytest.fixture(params=[(5, 9, 3), (1, 30, 1)], ids=["colour", "one-row"])
def oddly_shaped(request):
    rows = np.random.default_rng(0).laplace(size=(80, np.prod(request.param)))
    return Dataset.from_arrays(rows, rows, rows, request.param)
