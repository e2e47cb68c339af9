"""The convolutional lasso's loops: coordinate descent on a working set of codes, tile by tile.

In the kernels a picture is a flat canvas of planes, and a code's place is the index there of its
filter's corner. A code's correlation is that of its filter with the residual at its place. Codes
are so sparse that moving one in the picture costs far less than keeping every correlation up to
date. So a tile is searched for new codes only once enough has moved around it.

References
----------
[1] Moreau, Oudre and Vayatis (2018). DICOD: distributed convolutional coordinate descent for
    convolutional sparse coding.
"""

from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel, subroutine
from bipviewer.core.kernels.lanes import LANES, broadcast, load, max_magnitude, store, total

# A tile has this many rows of `LANES` places.
TILE_ROWS = 8
# Filters are correlated this many at a time, which fills the processor's registers.
FILTERS_AT_ONCE = 8

# A zero code whose correlation reaches this share of the threshold stays in the working set,
# so that it can become active between searches.
_NEARLY_ACTIVE = 0.9
_RELAXATION = 1.3
# Sweeps stop at this share of the worst violation of optimality that the last search found.
_SHARE_OF_WORST = 0.2
# The share of a move that counts in the tiles around it.
_NEIGHBOUR_SHARE = 0.3
# A filter with less energy on the known pixels moves as if it had this much.
_LEAST_ENERGY = 1e-4


def convolve(codes: Array, filters: Array) -> Array:
    """Return Σⱼ Bⱼ ∗ cⱼ, H×W×C, for codes rows×columns×M and filters M×h×w×C."""
    (rows, columns, _), (_, height, width, channels) = codes.shape, filters.shape
    picture = np.zeros((rows + height - 1, columns + width - 1, channels))
    for y, x, j in np.argwhere(codes):
        picture[y : y + height, x : x + width] += codes[y, x, j] * filters[j]
    return picture


def correlate_with_codes(picture: Array, codes: Array) -> Array:
    """Return the gradient of Σ picture·`convolve`(codes, filters) on the filters."""
    rows, columns, n_filters = codes.shape
    height, width = picture.shape[0] - rows + 1, picture.shape[1] - columns + 1
    sums = np.zeros((n_filters, height, width, picture.shape[2]))
    for y, x, j in np.argwhere(codes):
        sums[j] += codes[y, x, j] * picture[y : y + height, x : x + width]
    return sums


def convolutional_coordinate_descent(
    picture: Array, known: Array, filters: Array, threshold: float, free: Array, n_sweeps: int
) -> Array:
    """Return the codes that minimize ½‖known ⊙ (picture − Σⱼ Bⱼ ∗ cⱼ)‖² + threshold·‖c‖₁ [1].

    Only the codes that are true in `free`, rows×columns×M, may leave zero.
    """
    height, width = filters.shape[1:3]
    codes, residual = np.zeros(free.shape), known * picture
    for _ in range(n_sweeps):
        for y, x, j in np.argwhere(free):
            window = np.s_[y : y + height, x : x + width]
            feature = known[window] * filters[j]
            energy = max(np.sum(feature**2), _LEAST_ENERGY)
            z = np.sum(feature * residual[window]) + energy * codes[y, x, j]
            best = (z - np.clip(z, -threshold, threshold)) / energy  # soft thresholding
            residual[window] -= (best - codes[y, x, j]) * feature
            codes[y, x, j] = best
    return codes


# The compiled kernels. Each computes what its twin above does.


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


@kernel(twin=convolutional_coordinate_descent)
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
    turn. `slack` receives an estimate of each one's worst violation of optimality.
    """
    across = -(-grid.columns // LANES)
    n_tiles = -(-grid.rows // TILE_ROWS) * across
    starts, ends = np.empty(n_tiles, np.int64), np.empty(n_tiles, np.int64)
    # How far the codes in and near each tile have moved since its last sweep, and its last search.
    since_sweep, since_search = np.empty(n_tiles), np.empty(n_tiles)
    correlations = np.empty((TILE_ROWS, len(bank.taps) * FILTERS_AT_ONCE, LANES), residuals.dtype)
    peaks, order = (
        np.empty(TILE_ROWS * LANES, correlations.dtype),
        np.empty(TILE_ROWS * LANES, np.int64),
    )
    codes, spare, n_found = np.empty(0, found.dtype), np.empty(0, found.dtype), 0
    for picture in range(len(residuals)):
        residual, tolerance = residuals[picture], tolerances[picture]
        for tile in range(n_tiles):
            starts[tile], ends[tile] = 0, 0
            since_sweep[tile], since_search[tile] = 0, np.inf
        for _ in range(max_searches):
            codes, spare = spare, codes
            count, worst = 0, 0.0
            # The first sweep copies each tile's codes, to make room for those that it finds.
            for n_sweeps in range(1 + max_sweeps):
                enough = max(tolerance, _SHARE_OF_WORST * worst)
                swept_any = n_sweeps == 0
                for tile in range(n_tiles):
                    if n_sweeps == 0:
                        codes = _with_room(codes, count + ends[tile] - starts[tile] + len(peaks))
                        first = count
                        for k in range(starts[tile], ends[tile]):
                            codes[count] = spare[k]
                            count += 1
                        starts[tile], ends[tile] = first, count
                        if since_search[tile] <= tolerance:
                            continue
                        top, left = tile // across * TILE_ROWS, tile % across * LANES
                        count, excess = _search(
                            residual, known, bank, grid, top, left, threshold,
                            codes, first, count, (correlations, peaks, order),
                        )  # fmt: skip
                        ends[tile], since_search[tile] = count, excess
                        worst = max(worst, excess)
                    elif since_sweep[tile] <= enough:
                        continue
                    since_sweep[tile], swept_any = 0, True
                    ends[tile], moved = _sweep(
                        residual, known, bank, threshold, codes, starts[tile], ends[tile]
                    )
                    if n_sweeps == 0:
                        count = ends[tile]
                    _record_move(since_sweep, since_search, tile, across, grid, moved)
                if not swept_any:
                    break
            slack[picture] = 0
            for tile in range(n_tiles):
                slack[picture] = max(slack[picture], since_sweep[tile], since_search[tile])
            if slack[picture] <= tolerance:
                break
        n_earlier = n_found
        for tile in range(n_tiles):
            found = _with_room(found, n_found + ends[tile] - starts[tile])
            for k in range(starts[tile], ends[tile]):
                found[n_found] = codes[k]
                n_found += codes[k].value != 0
        counts[picture] = n_found - n_earlier
    return found[:n_found]


@kernel(twin=convolutional_coordinate_descent)
def refit(
    residual: Array, known: Array, bank: Bank, threshold: float, codes: Array, n_sweeps: int
) -> None:
    """Fit one canvas's active `codes` again. At a `threshold` of 0 that is least squares."""
    end = len(codes)
    for _ in range(n_sweeps):
        end = _sweep(residual, known, bank, threshold, codes, 0, end)[0]
    for k in range(end, len(codes)):
        codes[k].value = 0


@subroutine
def _sweep(
    residual: Array, known: Array, bank: Bank, threshold: float, codes: Array, first: int, end: int
) -> tuple[int, float]:
    """Move some `codes` to their minimizers, or a little beyond, and drop those far from entering.

    Return where the others now end, and the largest violation of an optimality condition.
    """
    real, strips, offsets = residual.dtype.type, bank.strips, bank.strip_offsets
    kept, largest = first, 0.0
    for k in range(first, end):
        place, value = codes[k].place, codes[k].value
        start = codes[k].filter * len(offsets) * LANES
        sums = broadcast(real(0))
        for s in range(len(offsets)):
            sums += load(residual, place + offsets[s]) * load(strips, start + s * LANES)
        correlation, inverse_energy = total(sums), codes[k].inverse_energy
        unpenalized, limit = value + correlation * inverse_energy, threshold * inverse_energy
        target = unpenalized - min(max(unpenalized, -limit), limit)
        if target != value:
            largest = max(largest, abs(target - value) / inverse_energy)
            beyond = value + real(_RELAXATION) * (target - value)
            if value != 0 and beyond * np.sign(target) > 0:  # never across zero
                target = beyond
            change = broadcast(real(value - target))
            for s in range(len(offsets)):
                at, strip = place + offsets[s], load(strips, start + s * LANES)
                store(residual, at, load(residual, at) + change * load(known, at) * strip)
        codes[k].value = target
        codes[kept] = codes[k]
        kept += (value != 0) | (abs(correlation) > _NEARLY_ACTIVE * threshold)
    return kept, largest


@subroutine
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

    Return their new end, and by how much the strongest correlation passes the threshold.
    """
    correlations, peaks, order = scratch
    zero, n_filters = residual.dtype.type(0), correlations.shape[1]
    corner, rows = top * grid.pitch + left, min(TILE_ROWS, grid.rows - top)
    for row in range(rows):
        _correlate(residual, corner + row * grid.pitch, bank, correlations, row * n_filters * LANES)
    for k in range(first, end):
        offset = codes[k].place - corner
        correlations[offset // grid.pitch, codes[k].filter, offset % grid.pitch] = 0
    count, strongest = 0, zero
    for row in range(rows):
        sizes = broadcast(zero)
        for j in range(n_filters):
            sizes = max_magnitude(sizes, load(correlations, (row * n_filters + j) * LANES))
        store(peaks, row * LANES, sizes)
        for at in range(row * LANES, row * LANES + min(LANES, grid.columns - left)):
            strongest = max(strongest, peaks[at])
            if peaks[at] > _NEARLY_ACTIVE * threshold:
                rank = count
                while rank and peaks[order[rank - 1]] < peaks[at]:
                    order[rank] = order[rank - 1]
                    rank -= 1
                order[rank], count = at, count + 1
    for rank in range(count):
        row, column, j = order[rank] // LANES, order[rank] % LANES, 0
        while j < len(bank.strips) - 1 and abs(correlations[row, j, column]) < peaks[order[rank]]:
            j += 1
        place, energies = corner + row * grid.pitch + column, broadcast(zero)
        for s in range(len(bank.strip_offsets)):
            strip = load(bank.strips, (j * len(bank.strip_offsets) + s) * LANES)
            energies += load(known, place + bank.strip_offsets[s]) * strip * strip
        code = codes[end + rank]
        code.place, code.filter, code.value = place, j, 0
        code.inverse_energy = 1 / max(total(energies), _LEAST_ENERGY)
    return end + count, float(strongest - threshold)


@subroutine
def _correlate(residual: Array, place: int, bank: Bank, correlations: Array, start: int) -> None:
    """Store every filter's correlation at `LANES` places in a row."""
    taps, offsets = bank.taps, bank.tap_offsets
    for group in range(len(taps)):
        # Eight names, since an array of sums would not stay in registers.
        a = b = c = d = e = f = g = h = broadcast(residual.dtype.type(0))
        for tap in range(len(offsets)):
            pixels = load(residual, place + offsets[tap])
            a += pixels * broadcast(taps[group, tap, 0])
            b += pixels * broadcast(taps[group, tap, 1])
            c += pixels * broadcast(taps[group, tap, 2])
            d += pixels * broadcast(taps[group, tap, 3])
            e += pixels * broadcast(taps[group, tap, 4])
            f += pixels * broadcast(taps[group, tap, 5])
            g += pixels * broadcast(taps[group, tap, 6])
            h += pixels * broadcast(taps[group, tap, 7])
        for j, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(correlations, start + (group * FILTERS_AT_ONCE + j) * LANES, sums)


@subroutine
def _record_move(
    since_sweep: Array, since_search: Array, tile: int, across: int, grid: Grid, moved: float
) -> None:
    """Note a move in `tile`, there and in the tiles within reach."""
    row, column, down = tile // across, tile % across, len(since_sweep) // across
    for y in range(max(0, row - grid.reach_down), min(down, row + grid.reach_down + 1)):
        for x in range(
            max(0, column - grid.reach_across), min(across, column + grid.reach_across + 1)
        ):
            share = moved if y * across + x == tile else _NEIGHBOUR_SHARE * moved
            since_sweep[y * across + x] += share
            since_search[y * across + x] += share


@subroutine
def _with_room(codes: Array, size: int) -> Array:
    """Return `codes`, or a longer copy, with room for more than `size`."""
    if size < len(codes):
        return codes
    longer = np.empty(2 * size + 1, codes.dtype)
    for k in range(len(codes)):
        longer[k] = codes[k]
    return longer


@kernel(twin=convolve)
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


@kernel(twin=correlate_with_codes)
def add_windows(sums: Array, pictures: Array, places: Array, values: Array) -> None:
    """The adjoint of `add_filters`: add multiples of the pixels at `places` to their filters."""
    for k in range(len(values)):
        picture, top, left, j = places[k, 0], places[k, 1], places[k, 2], places[k, 3]
        value = values[k]
        for y in range(sums.shape[1]):
            pixels, entries = pictures[picture, top + y, left:], sums[j, y]
            for x in range(len(entries)):
                entries[x] += value * pixels[x]
