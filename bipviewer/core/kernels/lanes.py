"""Sixteen numbers as one value, for kernels whose rows are too short for numba to vectorize.

LLVM maps them onto whatever vector registers the processor has. They add, subtract and multiply
with the usual operators. The intrinsics work only inside kernels, on contiguous arrays, and check
no bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bipviewer.core.arrays import Array

LANES = 16
_FLAGS = ("contract",)  # a product and a sum may fuse


def whole_lanes(length: int) -> int:
    """Round `length` up to a multiple of `LANES`."""
    return -(-length // LANES) * LANES


def aligned_zeros(rows: int, columns: int) -> Array:
    """Return float32 zeros that start at a cache line, where lanes load twice as quickly."""
    spare = np.zeros(rows * columns + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, LANES))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, _Lanes) and a == b else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda context, builder, _, pair: getattr(builder, instruction)(*pair, flags=_FLAGS)
    )


for _operation in (operator.add, operator.iadd):
    _define(_operation, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    lanes = context.get_value_type(_Lanes(kind.dtype))
    return builder.bitcast(builder.gep(start, [index]), lanes.as_pointer())


def _picked(builder: Any, lanes: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(cgutils.int32_t, LANES)(places))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the numbers of `array` from the flat `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Undo `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Return `number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(None)
        first = builder.insert_element(empty, values[0], cgutils.int32_t(0))
        return _picked(builder, first, [0] * LANES)

    return _Lanes(number)(number), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        for gap in (8, 4, 2, 1):
            sums = builder.fadd(sums, _picked(builder, sums, [k ^ gap for k in range(LANES)]))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return lanes.dtype(lanes), generate


@intrinsic
def max_magnitude(_: Any, sizes: Any, lanes: Any) -> Any:
    """Return, lane by lane, the larger of `sizes` and the magnitude of `lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        largest = values[0]
        for each in (values[1], builder.fneg(values[1])):
            largest = builder.select(builder.fcmp_ordered(">", each, largest), each, largest)
        return largest

    return sizes(sizes, sizes), generate


@intrinsic
def clip(_: Any, lanes: Any, lowest: Any, highest: Any) -> Any:
    """Return `lanes`, kept between `lowest` and `highest`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = values[0]
        for operation, limit in ((">", values[1]), ("<", values[2])):
            kept = builder.select(builder.fcmp_ordered(operation, kept, limit), kept, limit)
        return kept

    return lanes(lanes, lanes, lanes), generate


@intrinsic
def max_with_index(_: Any, leaders: Any, lanes: Any, mask: Any, indices: Any) -> Any:
    """Return, lane by lane, the larger of `leaders` and (bits of `lanes` & `mask`) | `indices`.

    Non-negative floats order like their bits. With an index in the low bits, an arg-max is
    therefore an integer max. `lanes` are float32, and all others int32.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        best, numbers, kept, places = values
        bits = builder.and_(builder.bitcast(numbers, best.type), kept)
        return _larger(builder, best, builder.or_(bits, places))

    return leaders(leaders, _Lanes(types.float32), leaders, leaders), generate


@intrinsic
def max_of_even_and_odd(_: Any, leaders: Any) -> Any:
    """Return the largest integer in the even lanes, and the largest in the odd ones."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (best,) = values
        for gap in (8, 4, 2):
            best = _larger(builder, best, _picked(builder, best, [k ^ gap for k in range(LANES)]))
        pair = [builder.extract_element(best, cgutils.int32_t(k)) for k in (0, 1)]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(leaders.dtype, 2)(leaders), generate


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed(">", first, second), first, second)
