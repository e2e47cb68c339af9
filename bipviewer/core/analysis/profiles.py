"""Where the features of signals lie along their axis, how wide they are, and how they swing."""

from dataclasses import dataclass

import numpy as np

from bipviewer.core.analysis.geometry import measure_geometry, overlap_map
from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.spaces import Axis, Space


@dataclass(frozen=True, eq=False)
class Profiles:
    """A number for each feature, in the units of `axis`. Its energy is its squared entries."""

    space: Space
    axis: Axis
    peak: Array  # where it is largest
    centre: Array  # of its energy
    width: Array  # the root-mean-square distance of its energy from that centre
    frequency: Array  # at the peak of its spectrum, in cycles per column; NaN for a single spike
    overlap: Array  # each position's part of the overlap that BIP penalizes


def measure_profiles(components: Array, space: Space) -> Profiles:
    """Measure each row of `components` as a signal."""
    space.require("profile")
    axis = space.curve_axis
    assert axis is not None
    positions, energy = np.array(axis.positions), unit_rows(components.astype(np.float64)) ** 2
    centre = energy @ positions
    return Profiles(
        space=space,
        axis=axis,
        peak=positions[energy.argmax(axis=1)],
        centre=centre,
        width=np.sqrt(np.sum(energy * (positions - centre[:, None]) ** 2, axis=1)),
        frequency=measure_geometry(components, space.shape).frequency,
        overlap=overlap_map(components, space.shape)[0],
    )
