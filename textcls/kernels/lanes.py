"""Instructions that numba does not emit by itself: vectors, prefetches, branch-free choices.

Lanes are sixteen float32 values in registers, for adding up rows of weights. These functions
work only inside kernels, on contiguous arrays, and never check bounds.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numpy.typing import DTypeLike, NDArray

WIDTH = 16
# How many steps before its use a loop prefetches an item: enough to cover a read from main memory.
AHEAD = 256
_LINE_BYTES = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)  # type: ignore[no-untyped-call]


def padded(columns: int) -> int:
    return -(-columns // WIDTH) * WIDTH


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return a matrix that starts on a cache line."""
    memory = np.zeros(rows * columns + _LINE_BYTES, dtype)
    start = -memory.ctypes.data % _LINE_BYTES // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)


def address(
    context: Any, builder: Any, array_type: Any, place: Sequence[Any], vector: Any = _VECTOR
) -> Any:
    array, index = place
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def everywhere(builder: Any, value: Any, vector: Any = _VECTOR) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.count), None)
    return builder.shuffle_vector(first, first, zeros)


@intrinsic
def zero(_typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    """Read from a flat index of float32, or of whole numbers, which it converts."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        place = address(context, builder, array, values, stored)
        read = builder.load(place, align=array.dtype.bitwidth // 8)
        return read if array.dtype == types.float32 else builder.sitofp(read, _VECTOR)

    return _LANES(array, types.int64), generate


@intrinsic
def store(_typing: Any, array: Any, _index: Any, _lanes: Any) -> Any:
    """Write at a flat index."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], address(context, builder, array, values[:2]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, _LANES), generate


@intrinsic
def add_scaled(_typing: Any, _total: Any, _lanes: Any, _factor: Any) -> Any:
    """Return total + lanes * factor."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        total, lanes, factor = values
        return builder.fadd(total, builder.fmul(lanes, everywhere(builder, factor)))

    return _LANES(_LANES, _LANES, types.float32), generate


@intrinsic
def multiply(_typing: Any, _left: Any, _right: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _sign, values: builder.fmul(*values)


@intrinsic
def choose(_typing: Any, _condition: Any, if_true: Any, _if_false: Any) -> Any:
    """A conditional expression that the compiler won't turn into a branch."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(types.boolean, if_true, if_true), generate


@intrinsic
def larger(_typing: Any, left: Any, _right: Any) -> Any:
    """`max` of two floats in one instruction, where neither is NaN."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, left), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    """Start to bring a flat index of any contiguous array into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, *[number] * 3])
        )
        place = builder.bitcast(address(context, builder, array, values), pointer)
        builder.call(function, [place, number(0), number(3), number(1)])  # data, to be read
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
