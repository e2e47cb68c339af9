"""What each measure is called and how it is shown, in every table, plot and caption."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    """A measure is stored plainly, and shown in `unit`, of which it takes `per` to make one."""

    label: str
    meaning: str
    style: str  # a format specification
    unit: str = ""  # "%" shows a share in per cent
    per: float = 1
    column: str = ""  # a heading for narrow tables, where `axis` is too long

    @property
    def axis(self) -> str:
        """The label with its unit."""
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def heading(self) -> str:
        """What stands above its column."""
        return self.column or self.axis

    def scaled(self, value: float) -> float:
        """Return a stored value in `unit`."""
        return 100 * value if self.unit == "%" else value / self.per

    def number(self, value: float) -> str:
        """Return a stored value as the text under its `heading`."""
        return format(self.scaled(value), self.style)

    def text(self, value: float) -> str:
        """Return a stored value with its unit, such as "16.2%" or "270 kbit"."""
        gap = "" if self.unit in ("", "%") else " "
        return f"{self.number(value)}{gap}{self.unit}"


# By their names in `Snapshot.figures`.
QUANTITIES = {
    "n_components": Quantity("M", "The number of features.", ".0f"),
    "steps": Quantity("Steps", "Training steps so far.", ",.0f"),
    "objective": Quantity("Test objective", "Squared error plus the penalty on the codes.", ".2f"),
    "relative_error": Quantity(
        "Test error", "The share of the test patches' energy that is missed.", ".1f", "%"
    ),
    "feature_bits": Quantity(
        "Feature bits",
        "64 bits for each entry above the cut-off.",
        ",.0f",
        "kbit",
        1000,
        "Feature kbit",
    ),
    "cutoff": Quantity(
        "Cut-off", "Entries of the unit-length features count above this size.", ".2g"
    ),
    "active_codes": Quantity(
        "Active codes",
        "The features that a test patch uses, on average.",
        ".1f",
        "per patch",
        1,
        "Active codes",
    ),
    "unused_features": Quantity("Unused", "The features that no test patch uses.", ",.0f"),
    "total_bits": Quantity(
        "Total bits",
        "Feature bits plus those of the test codes.",
        ",.0f",
        "kbit",
        1000,
        "Total kbit",
    ),
    "coded_bytes": Quantity(
        "Coded size", "The size of the quantized features.", ".1f", "kB", 1000, "Coded kB"
    ),
    "coded_error": Quantity(
        "Coded test error", "The test error with the quantized features.", ".1f", "%"
    ),
}

# The panels of size against error: the names of the size, and of the error that goes with it.
BITS_PANELS = {
    "feature-bits": ("feature_bits", "relative_error"),
    "active-codes": ("active_codes", "relative_error"),
    "total-bits": ("total_bits", "relative_error"),
    "coded-size": ("coded_bytes", "coded_error"),
}
# Those whose size depends on the cut-off.
CUTOFF_PANELS = ("feature-bits", "total-bits")
