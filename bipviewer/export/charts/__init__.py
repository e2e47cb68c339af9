"""The charts of runs, sweeps and populations."""
