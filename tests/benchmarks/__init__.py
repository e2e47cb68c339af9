"""Speed and memory, measured by hand: `python -m tests.benchmarks.NAME`."""

import os

# Before numpy loads, as the program itself does. The peers get the same single thread.
for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
