"""Sixteen float32 values in vector registers, for kernels that add up rows of weights.

numba does not keep a short row of unknown length in registers by itself. These functions
work only inside kernels, on contiguous float32 arrays, and never check bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from textcls.arrays import F32

WIDTH = 16
AHEAD = 32  # how many steps before its use a loop prefetches an item
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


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


def aligned_zeros(rows: int, columns: int) -> F32:
    """Return a matrix that starts on a cache line."""
    memory = np.zeros(rows * columns + WIDTH, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


@_intrinsic
def zero(_typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@_intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    """Read from a flat index."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _LANES(array, types.int64), generate


@_intrinsic
def store(_typing: Any, array: Any, _index: Any, _lanes: Any) -> Any:
    """Write at a flat index."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, _LANES), generate


@_intrinsic
def add_scaled(_typing: Any, _total: Any, _lanes: Any, _factor: Any) -> Any:
    """Return total + lanes * factor."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        total, lanes, factor = values
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
        return builder.fadd(
            total, builder.fmul(lanes, builder.shuffle_vector(first, first, everywhere))
        )

    return _LANES(_LANES, _LANES, types.float32), generate


@_intrinsic
def multiply(_typing: Any, _left: Any, _right: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _context, builder, _sign, values: builder.fmul(*values)


@_intrinsic
def prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    """Start to bring a flat index of any contiguous array into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, *[number] * 3])
        )
        address = builder.bitcast(_address(context, builder, array, *values), pointer)
        builder.call(function, [address, number(0), number(3), number(1)])  # data, to be read
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
