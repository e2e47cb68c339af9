"""The whole contract suite, of which the tests run a quick part. Arguments go to pytest."""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    os.environ["BIPVIEWER_CONTRACT"] = "whole"
    suite = Path(__file__).parents[1] / "contract"
    sys.exit(pytest.main([str(suite), "--dist", "worksteal", *sys.argv[1:]]))
