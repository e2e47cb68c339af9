"""Pictures that ship with the dependencies, so that nothing is downloaded."""

from importlib.util import find_spec
from pathlib import Path

_PHOTOGRAPHS = {
    "skimage": [
        f"data/{name}"
        for name in (
            *("camera.png", "astronaut.png", "chelsea.png", "coffee.png"),
            *("grass.png", "gravel.png", "rocket.jpg", "brick.png"),
        )
    ],
    "sklearn": ["datasets/images/china.jpg", "datasets/images/flower.jpg"],
}


def photograph_paths() -> list[Path]:
    """Return the files of the default photographs, without the slow import of their packages."""
    paths = []
    for package, names in _PHOTOGRAPHS.items():
        spec = find_spec(package)
        assert spec is not None
        assert spec.origin is not None
        paths += [Path(spec.origin).parent / name for name in names]
    return paths
