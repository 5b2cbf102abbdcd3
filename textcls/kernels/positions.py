"""`np.flatnonzero` for kernels, 64 flags at a time.

A loop that keeps some of its items either misses branches, or stores to addresses that wait on
its loads. It is several times faster to set a flag for each item, and then gather those flagged.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from textcls.kernels.arrays import U32, Bool
from textcls.kernels.compiling import kernel
from textcls.kernels.lanes import address, everywhere, intrinsic

_BLOCK = 64
_BYTE = np.uint64(255)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# For each byte, the places of its set bits come first.
_PLACES = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint32).ravel()


@kernel
def positions(flags: Bool) -> U32:
    found = np.empty(len(flags) + 8, np.uint32)
    whole, n = len(flags) - len(flags) % _BLOCK, np.uint64(0)
    for block in range(0, whole, _BLOCK):
        bits = _pack(flags, block)
        if bits:
            for first in range(0, _BLOCK, 8):
                byte = bits >> np.uint64(first) & _BYTE
                _copy_eight(found, n, _PLACES, byte * np.uint64(8), block + first)
                n += np.uint64(_count_bits(byte))
    for i in range(np.uint64(whole), np.uint64(len(flags))):
        found[n] = i
        n += np.uint64(flags[i])
    return found[:n]


@kernel
def count_set(flags: Bool, start: int, end: int) -> int:
    count = 0
    while start < end and start + _BLOCK <= len(flags):
        wanted = min(end - start, _BLOCK)
        count += _count_bits(_pack(flags, start) << np.uint64(_BLOCK - wanted))
        start += wanted
    for i in range(start, end):
        count += flags[i]
    return count


@intrinsic
def _count_bits(_typing: Any, _bits: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _sign, bits: builder.ctpop(*bits)


@intrinsic
def _pack(_typing: Any, flags: Any, _index: Any) -> Any:
    """Read a block of flags as the bits of one number."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), _BLOCK)
        read = builder.load(address(context, builder, flags, values, block), align=1)
        are_set = builder.icmp_unsigned("!=", read, ir.Constant(block, None))
        return builder.bitcast(are_set, ir.IntType(_BLOCK))

    return types.uint64(flags, types.int64), generate


@intrinsic
def _copy_eight(_typing: Any, target: Any, _to: Any, source: Any, _from: Any, _added: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        eight = ir.VectorType(ir.IntType(32), 8)
        read = builder.load(address(context, builder, source, values[2:4], eight), align=4)
        moved = builder.add(read, everywhere(builder, values[4], eight))
        builder.store(moved, address(context, builder, target, values[:2], eight), align=4)
        return context.get_dummy_value()

    return types.void(target, types.uint64, source, types.uint64, types.uint32), generate
