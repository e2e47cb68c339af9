"""The convolutional lasso's loops: coordinate descent on a working set of codes, tile by tile.

A picture is a flat canvas of planes, and a code's place is the index there of its filter's corner.
Codes are so sparse that moving one in the picture costs far less than keeping every correlation
up to date. So a tile is searched for new codes only once enough has moved around it.
"""

from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel
from bipviewer.core.kernels.lanes import LANES, load, peak, spread, store, total

# A tile has this many rows of `LANES` places.
TILE_ROWS = 8
# Filters are correlated this many at a time, which fills the processor's registers.
FILTERS_AT_ONCE = 8

# Codes whose pull is this near the threshold are watched, so that they can enter between searches.
_WATCHED = 0.9
_RELAXATION = 1.3
# Sweeps stop at this share of the worst pull that the last search found.
_SHARE_OF_WORST = 0.2
# The share of a move that counts in the tiles around it.
_SPILL = 0.3
# A filter with less energy on the known pixels moves as if it had this much.
_LEAST_ENERGY = 1e-4


class Bank(NamedTuple):
    """Filters in two layouts, with the offsets on the canvas at which their parts lie."""

    strips: Array  # M × strips × LANES
    strip_offsets: Array
    taps: Array  # M/8 × entries × 8
    tap_offsets: Array


class Grid(NamedTuple):
    """The places that have codes."""

    rows: int
    columns: int
    pitch: int  # from one row of the canvas to the next
    reach_down: int  # how many tiles away a code can still share a pixel
    reach_across: int


@kernel
def solve_pictures(
    residuals: Array,
    known: Array,
    bank: Bank,
    grid: Grid,
    threshold: float,
    tolerances: Array,
    max_searches: int,
    max_sweeps: int,
    found: Array,
    counts: Array,
    slack: Array,
) -> Array:
    """Minimize ½‖known ⊙ residual‖² + threshold·‖c‖₁ for each canvas, which becomes its residual.

    Return the active codes as records like those of `found`, `counts` of them for each canvas in
    turn. `slack` receives about how far each one's worst pull still is from its optimum.
    """
    across = -(-grid.columns // LANES)
    n_tiles = -(-grid.rows // TILE_ROWS) * across
    starts, ends = np.empty(n_tiles, np.int64), np.empty(n_tiles, np.int64)
    # What has moved near a tile since its last sweep, and since its last search.
    unrest, staleness = np.empty(n_tiles), np.empty(n_tiles)
    pulls = np.empty((TILE_ROWS, len(bank.taps) * FILTERS_AT_ONCE, LANES), residuals.dtype)
    peaks, order = np.empty(TILE_ROWS * LANES, pulls.dtype), np.empty(TILE_ROWS * LANES, np.int64)
    codes, spare, n_found = np.empty(0, found.dtype), np.empty(0, found.dtype), 0
    for picture in range(len(residuals)):
        residual, tolerance = residuals[picture], tolerances[picture]
        for tile in range(n_tiles):
            starts[tile], ends[tile], unrest[tile], staleness[tile] = 0, 0, 0, np.inf
        for _ in range(max_searches):
            codes, spare, count, worst = spare, codes, 0, 0.0
            # The first sweep copies each tile's codes, to make room for those that it finds.
            for turn in range(1 + max_sweeps):
                enough, is_awake = max(tolerance, _SHARE_OF_WORST * worst), turn == 0
                for tile in range(n_tiles):
                    if turn == 0:
                        codes = _with_room(codes, count + ends[tile] - starts[tile] + len(peaks))
                        first = count
                        for k in range(starts[tile], ends[tile]):
                            codes[count] = spare[k]
                            count += 1
                        starts[tile], ends[tile] = first, count
                        if staleness[tile] <= tolerance:
                            continue
                        top, left = tile // across * TILE_ROWS, tile % across * LANES
                        count, excess = _search(
                            residual, known, bank, grid, top, left, threshold,
                            codes, first, count, (pulls, peaks, order),
                        )  # fmt: skip
                        ends[tile], staleness[tile], worst = count, excess, max(worst, excess)
                    elif unrest[tile] <= enough:
                        continue
                    unrest[tile], is_awake = 0, True
                    ends[tile], moved = sweep(
                        residual, known, bank, threshold, codes, starts[tile], ends[tile]
                    )
                    count = ends[tile] if turn == 0 else count
                    _disturb(unrest, staleness, tile, across, grid, moved)
                if not is_awake:
                    break
            slack[picture] = 0
            for tile in range(n_tiles):
                slack[picture] = max(slack[picture], unrest[tile], staleness[tile])
            if slack[picture] <= tolerance:
                break
        counts[picture] = -n_found
        for tile in range(n_tiles):
            found = _with_room(found, n_found + ends[tile] - starts[tile])
            for k in range(starts[tile], ends[tile]):
                found[n_found] = codes[k]
                n_found += codes[k].value != 0
        counts[picture] += n_found
    return found[:n_found]


@kernel
def sweep(
    residual: Array, known: Array, bank: Bank, threshold: float, codes: Array, first: int, end: int
) -> tuple[int, float]:
    """Move some `codes` to their minimizers, or a little beyond, and drop those far from entering.

    Return where the others now end, and the largest pull that was out of balance.
    """
    real, strips, offsets = residual.dtype.type, bank.strips, bank.strip_offsets
    kept, largest = first, 0.0
    for k in range(first, end):
        place, start, value = codes[k].place, codes[k].filter * len(offsets) * LANES, codes[k].value
        sums = spread(real(0))
        for s in range(len(offsets)):
            sums += load(residual, place + offsets[s]) * load(strips, start + s * LANES)
        pull, reach = total(sums), codes[k].reach
        free, limit = value + pull * reach, threshold * reach
        target = free - min(max(free, -limit), limit)
        if target != value:
            largest = max(largest, abs(target - value) / reach)
            beyond = value + real(_RELAXATION) * (target - value)
            if value != 0 and beyond * np.sign(target) > 0:  # never across zero
                target = beyond
            change = spread(real(value - target))
            for s in range(len(offsets)):
                at, strip = place + offsets[s], load(strips, start + s * LANES)
                store(residual, at, load(residual, at) + change * load(known, at) * strip)
        codes[k].value = target
        codes[kept] = codes[k]
        kept += (value != 0) | (abs(pull) > _WATCHED * threshold)
    return kept, largest


@kernel
def _search(
    residual: Array,
    known: Array,
    bank: Bank,
    grid: Grid,
    top: int,
    left: int,
    threshold: float,
    codes: Array,
    first: int,
    end: int,
    scratch: tuple[Array, Array, Array],
) -> tuple[int, float]:
    """Add to a tile's `codes` the strongest other filter at each place, the most promising first.

    Return their new end, and by how much the strongest pull passes the threshold.
    """
    pulls, peaks, order = scratch
    zero, n_filters = residual.dtype.type(0), pulls.shape[1]
    corner, rows = top * grid.pitch + left, min(TILE_ROWS, grid.rows - top)
    for row in range(rows):
        _correlate(residual, corner + row * grid.pitch, bank, pulls, row * n_filters * LANES)
    for k in range(first, end):
        offset = codes[k].place - corner
        pulls[offset // grid.pitch, codes[k].filter, offset % grid.pitch] = 0
    count, strongest = 0, zero
    for row in range(rows):
        sizes = spread(zero)
        for j in range(n_filters):
            sizes = peak(sizes, load(pulls, (row * n_filters + j) * LANES))
        store(peaks, row * LANES, sizes)
        for at in range(row * LANES, row * LANES + min(LANES, grid.columns - left)):
            strongest = max(strongest, peaks[at])
            if peaks[at] > _WATCHED * threshold:
                rank = count
                while rank and peaks[order[rank - 1]] < peaks[at]:
                    order[rank] = order[rank - 1]
                    rank -= 1
                order[rank], count = at, count + 1
    for rank in range(count):
        row, column, j = order[rank] // LANES, order[rank] % LANES, 0
        while j < len(bank.strips) - 1 and abs(pulls[row, j, column]) < peaks[order[rank]]:
            j += 1
        place, energies = corner + row * grid.pitch + column, spread(zero)
        for s in range(len(bank.strip_offsets)):
            strip = load(bank.strips, (j * len(bank.strip_offsets) + s) * LANES)
            energies += load(known, place + bank.strip_offsets[s]) * strip * strip
        code = codes[end + rank]
        code.place, code.filter, code.value = place, j, 0
        code.reach = 1 / max(total(energies), _LEAST_ENERGY)
    return end + count, float(strongest - threshold)


@kernel
def _correlate(residual: Array, place: int, bank: Bank, pulls: Array, start: int) -> None:
    """Store every filter's pull at `LANES` places in a row."""
    taps, offsets = bank.taps, bank.tap_offsets
    for group in range(len(taps)):
        # Eight names, since an array of sums would not stay in registers.
        a = b = c = d = e = f = g = h = spread(residual.dtype.type(0))
        for tap in range(len(offsets)):
            pixels = load(residual, place + offsets[tap])
            a += pixels * spread(taps[group, tap, 0])
            b += pixels * spread(taps[group, tap, 1])
            c += pixels * spread(taps[group, tap, 2])
            d += pixels * spread(taps[group, tap, 3])
            e += pixels * spread(taps[group, tap, 4])
            f += pixels * spread(taps[group, tap, 5])
            g += pixels * spread(taps[group, tap, 6])
            h += pixels * spread(taps[group, tap, 7])
        for j, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(pulls, start + (group * FILTERS_AT_ONCE + j) * LANES, sums)


@kernel
def _disturb(
    unrest: Array, staleness: Array, tile: int, across: int, grid: Grid, moved: float
) -> None:
    """Note a move in `tile`, there and in the tiles within reach."""
    row, column, down = tile // across, tile % across, len(unrest) // across
    for y in range(max(0, row - grid.reach_down), min(down, row + grid.reach_down + 1)):
        for x in range(
            max(0, column - grid.reach_across), min(across, column + grid.reach_across + 1)
        ):
            felt = moved if y * across + x == tile else _SPILL * moved
            unrest[y * across + x] += felt
            staleness[y * across + x] += felt


@kernel
def _with_room(codes: Array, size: int) -> Array:
    """Return `codes`, or a longer copy, with room for more than `size`."""
    if size < len(codes):
        return codes
    longer = np.empty(2 * size + 1, codes.dtype)
    for k in range(len(codes)):
        longer[k] = codes[k]
    return longer


@kernel
def add_filters(pictures: Array, filters: Array, places: Array, values: Array) -> None:
    """Add to N×H×(W·C) `pictures` a multiple of one of M×h×(w·C) `filters` for each of `values`.

    A row of `places` has the picture, the corner's row, its index in that row, and the filter.
    """
    for k in range(len(values)):
        picture, top, left, j = places[k, 0], places[k, 1], places[k, 2], places[k, 3]
        value = values[k]
        for y in range(filters.shape[1]):
            pixels, entries = pictures[picture, top + y, left:], filters[j, y]
            for x in range(len(entries)):
                pixels[x] += value * entries[x]


@kernel
def add_windows(sums: Array, pictures: Array, places: Array, values: Array) -> None:
    """The adjoint of `add_filters`: add multiples of the pixels at `places` to their filters."""
    for k in range(len(values)):
        picture, top, left, j = places[k, 0], places[k, 1], places[k, 2], places[k, 3]
        value = values[k]
        for y in range(sums.shape[1]):
            pixels, entries = pictures[picture, top + y, left:], sums[j, y]
            for x in range(len(entries)):
                entries[x] += value * pixels[x]
