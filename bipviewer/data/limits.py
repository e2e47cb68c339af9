"""Limits of size, checked from headers and settings before memory is taken."""

from bipviewer.core.errors import InputError

MAX_PIXELS = 150_000_000
MAX_PICTURES = 5_000_000
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_SAMPLE_VALUES = 128 * 128
MAX_ZCA_VALUES = 64 * 64
MAX_TOTAL_VALUES = 2**28
MAX_DICTIONARY_VALUES = 2**26


def check_total(count: int, n_dimensions: int, advice: str) -> None:
    """Refuse `count` samples of `n_dimensions` values if they would take too much memory."""
    if count * n_dimensions > MAX_TOTAL_VALUES:
        raise InputError(
            f"{count:,} samples of {n_dimensions:,} values are over the limit of "
            f"{MAX_TOTAL_VALUES:,} values in all. {advice}."
        )
