import doctest
import inspect
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image
from skimage.data import camera

import bipviewer
from bipviewer.cli.main import main
from bipviewer.runs import Run, Session, save_session
from tests import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.name


@pytest.fixture(scope="module")
def users_files(tmp_path_factory, small_patches):
    """The files that the examples take a reader to have."""
    folder, picture = tmp_path_factory.mktemp("reader"), camera()[100:164, 200:264]
    rng = np.random.default_rng(0)
    noisy = np.clip(picture + rng.normal(0, 25, picture.shape), 0, 255).astype(np.uint8)
    pictures = {"noisy.png": noisy, "mask.png": rng.random(picture.shape) < 0.2}
    pictures |= dict.fromkeys(("clean.png", "damaged.tif", "photo.jpg"), picture)
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / name)
    runs = tuple(
        Run(method, small_patches, {"n_components": 64}).train(20) for method in ("sc", "bip")
    )
    save_session(Session(runs), folder / "session.npz")
    save_session(runs[1], folder / "run.npz")
    return folder


@pytest.mark.usefixtures("restored_registry", "no_figures")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=name_of
)
def test_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "work"))
    names = {"__name__": __name__}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec", dont_inherit=True), names)
            continue
        for line in code.splitlines():
            program, *words = shlex.split(line, comments=True)
            assert (program, main(words)) == ("bipviewer", 0), line


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_ci_runs_the_readme_test_command():
    (command,) = re.findall(r"^ +(python3 -m venv .*pytest)$", PAGES[0].read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")


def test_the_terms_of_every_dependency_are_stated():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    terms = (ROOT / "docs" / "terms.md").read_text("utf-8")
    names = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    assert {name for name in names if name not in terms} == set()


def test_the_reference_is_that_of_the_docstrings():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run python -m tests.reference"
    lacking = set(bipviewer.__all__) - {*reference.NAMES, "LEARNERS", "InputError"}
    assert all(inspect.ismodule(getattr(bipviewer, name)) for name in lacking)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", reference.NAMES)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(reference.named(name).__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.fixture
def no_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("restored_registry", "no_figures")
@pytest.mark.parametrize("path", sorted((ROOT / "resources").glob("*.ipynb")), ids=name_of)
def test_a_notebook_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "resources" / "smooth_features.py", tmp_path)
    names = {"__name__": __name__}
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code" and "opens-a-window" not in cell["metadata"].get("tags", ()):
            exec(compile("".join(cell["source"]), path.name, "exec", dont_inherit=True), names)
    assert pyplot.get_fignums()
