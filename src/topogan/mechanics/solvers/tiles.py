"""SIMD kernels for dense Cholesky on 8-row tiles. Most fronts are too small for BLAS to pay.

Matrices are row-major slices of one flat buffer, addressed by the offset of a tile's first entry
and the row stride. Only AVX-512 has the registers for whole tiles; other processors take halves.
"""

from dataclasses import replace
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from topogan.mechanics.solvers.vectors import INT32, Memory, Registers, Value, kernel, loop

TILE = 8


def _update(
    buffer: Memory, tile: Value, left: Value, right: Value, stride: Value, count: Value
) -> None:
    """tile -= leftᵀ right, over `count` finished rows of the factor."""
    height, part = (TILE, buffer) if buffer.avx512 else (TILE // 2, replace(buffer, lanes=TILE))
    for first, column in product(range(0, TILE, height), range(0, buffer.lanes, part.lanes)):
        offsets = [tile + stride * (first + row) + column for row in range(height)]
        rows = Registers([part[offset] for offset in offsets])
        for pivot in loop(count):
            above = part[right + stride * pivot + column]
            for row in range(height):
                rows[row] -= part.spread(left + stride * pivot + (first + row)) * above
        for row, offset in enumerate(offsets):
            part[offset] = rows[row]


def _factor(buffer: Memory, tile: Value, stride: Value, count: Value) -> None:
    """Eliminate a diagonal tile's first `count` pivots, leaving reciprocals on the diagonal."""
    builder, double = buffer.builder, ir.DoubleType()
    sqrt = Value(builder, builder.module.declare_intrinsic("llvm.sqrt", [double]))
    rows = Registers([buffer[tile + stride * row] for row in range(TILE)])
    for pivot in range(TILE):
        with _if_below(pivot, count):
            root = sqrt.emit("call", [rows[pivot][pivot].value])
            reciprocal = Value(builder, double(1)).emit("fdiv", root)
            scaled = rows[pivot] * reciprocal.spread(TILE)
            rows[pivot] = scaled.emit("insert_element", reciprocal, INT32(pivot))
            for below in range(pivot + 1, TILE):
                rows[below] -= scaled[below].spread(TILE) * scaled
    for row in range(TILE):
        buffer[tile + stride * row] = rows[row]


def _eliminate(buffer: Memory, tile: Value, diagonal: Value, stride: Value, count: Value) -> None:
    """Apply a factored diagonal tile's `count` pivots to a tile on its right."""
    for column in range(0, TILE, buffer.lanes):
        rows = Registers([buffer[tile + stride * row + column] for row in range(TILE)])
        for pivot in range(TILE):
            with _if_below(pivot, count):
                rows[pivot] *= buffer.spread(diagonal + stride * pivot + pivot)
                for below in range(pivot + 1, TILE):
                    rows[below] -= buffer.spread(diagonal + stride * pivot + below) * rows[pivot]
        for row in range(TILE):
            buffer[tile + stride * row + column] = rows[row]


def _add(buffer: Memory, target: Value, source: Value, count: Value) -> None:
    """Add up to a vector's worth of entries."""
    buffer[target] += _load_first(buffer, source, count)


def _clear(buffer: Memory, tile: Value, stride: Value) -> None:
    for row in range(TILE):
        buffer[tile + stride * row] = buffer.zero


def _copy(buffer: Memory, target: Value, source: Value) -> None:
    buffer[target] = buffer[source]


def _prefetch(buffer: Memory, first: Value) -> None:
    """Ask for a tile's worth of entries in a row, which will be needed soon."""
    byte = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [byte, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(buffer.builder.module, kind, "llvm.prefetch.p0")
    for line in range(TILE):
        address = buffer.pointer(first + line * TILE).emit("bitcast", byte)
        buffer.builder.call(function, [address.value, INT32(0), INT32(2), INT32(1)])


def _dot(a: Memory, b: Memory, i: Value, j: Value, count: Value) -> Value:
    """`a[i : i + count] @ b[j : j + count]`. `b` must be finite for a vector past its end."""
    total = Registers([a.zero])
    for done in loop(count, TILE):
        total[0] += _load_first(a, i + done, count - done) * b[j + done]
    terms = [total[0][lane] for lane in range(TILE)]
    while len(terms) > 1:
        terms = [even + odd for even, odd in zip(terms[::2], terms[1::2], strict=True)]
    return terms[0]


def _load_first(buffer: Memory, offset: Value, count: Value) -> Value:
    """A vector whose lanes from `count` on are zero."""
    lanes = ir.VectorType(count.value.type, TILE)(list(range(TILE)))
    wanted = buffer.builder.icmp_signed("<", lanes, count.spread(TILE).value)
    return Value(buffer.builder, wanted).emit("select", buffer[offset], buffer.zero)


def _if_below(index: int, count: Value) -> Any:
    below = count.builder.icmp_signed("<", count.value.type(index), count.value)
    return count.builder.if_then(below)


update_tile = kernel(_update, TILE)
update_two_tiles = kernel(_update, 2 * TILE)
factor_tile = kernel(_factor, TILE)
eliminate_tile = kernel(_eliminate)
clear_tile = kernel(_clear, TILE)
add_vector = kernel(_add, TILE)
copy_vector = kernel(_copy, TILE)
prefetch = kernel(_prefetch, TILE)
dot = kernel(_dot, TILE, returns=types.float64)
