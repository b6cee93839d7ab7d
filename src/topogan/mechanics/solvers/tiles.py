"""Vector instructions for dense Cholesky on 8-row tiles, written as LLVM code.

Most fronts are too small for a BLAS call to pay, and Numba alone will not keep a tile in
registers. LLVM lowers these vectors to whatever the processor has. Matrices are row-major slices
of one flat buffer, addressed by the offset of a tile's first entry and the row stride.

Numba's cache does not notice changes here: touch `cholesky.py` after editing this file.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 8
_LANE, _INDEX, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


class _Vectors:
    """Emits arithmetic on vectors of `width` doubles in a flat buffer.

    Only a `roomy` processor, with AVX-512, has the registers for whole tiles. Others take halves.
    """

    def __init__(self, builder: ir.IRBuilder, data: ir.Value, width: int, roomy: bool) -> None:
        self.builder, self.data, self.width, self.roomy = builder, data, width, roomy
        self.type = ir.VectorType(_DOUBLE, width)

    def of_width(self, width: int) -> "_Vectors":
        return _Vectors(self.builder, self.data, width, self.roomy)

    def offset(self, start: ir.Value, stride: ir.Value, row: Any, column: int = 0) -> ir.Value:
        down = self.builder.mul(stride, _INDEX(row) if isinstance(row, int) else row)
        return self.builder.add(self.builder.add(start, down), _INDEX(column))

    def _address(self, at: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(self.data, [at]), self.type.as_pointer())

    def load(self, at: ir.Value) -> ir.Value:
        return self.builder.load(self._address(at), align=8)

    def store(self, vector: ir.Value, at: ir.Value) -> None:
        self.builder.store(vector, self._address(at), align=8)

    def spread(self, scalar: ir.Value) -> ir.Value:
        blank = ir.VectorType(scalar.type, self.width)(ir.Undefined)
        first = self.builder.insert_element(blank, scalar, _LANE(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(_LANE, self.width)(None))

    def load_spread(self, at: ir.Value) -> ir.Value:
        return self.spread(self.builder.load(self.builder.gep(self.data, [at])))

    def subtract_product(self, cell: ir.Value, first: ir.Value, second: ir.Value) -> None:
        term = self.builder.fmul(first, second, flags=["contract"])
        difference = self.builder.fsub(self.builder.load(cell), term, flags=["contract"])
        self.builder.store(difference, cell)

    def load_tile(self, at: ir.Value, stride: ir.Value, rows: int = TILE) -> list[ir.Value]:
        """One variable a row; LLVM keeps them in registers."""
        loaded = [self.load(self.offset(at, stride, row)) for row in range(rows)]
        return [cgutils.alloca_once_value(self.builder, row) for row in loaded]

    def store_tile(self, cells: list[ir.Value], at: ir.Value, stride: ir.Value) -> None:
        for row, cell in enumerate(cells):
            self.store(self.builder.load(cell), self.offset(at, stride, row))

    def load_first(self, at: ir.Value, count: ir.Value) -> ir.Value:
        """A vector whose lanes from `count` on are zero."""
        lanes = ir.VectorType(_INDEX, self.width)(list(range(self.width)))
        wanted = self.builder.icmp_signed("<", lanes, self.spread(count))
        return self.builder.select(wanted, self.load(at), self.type(None))

    def if_below(self, index: int, count: ir.Value) -> Any:
        return self.builder.if_then(self.builder.icmp_signed("<", _INDEX(index), count))


def _vectors(context: Any, builder: Any, kind: Any, array: ir.Value, width: int) -> _Vectors:
    """The features are those that Numba compiles for, which `NUMBA_CPU_FEATURES` can narrow."""
    *_, features = context.codegen().magic_tuple()
    data = context.make_array(kind)(context, builder, array).data
    return _Vectors(builder, data, width, roomy="+avx512f" in features)


def _instruction(emit: Callable[..., None], width: int = TILE) -> Any:
    """Make `emit(vectors, *integers)` callable from Numba as `f(buffer, (*integers))`."""

    def declare(typing_context: Any, buffer: Any, integers: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            vectors = _vectors(context, builder, buffer, values[0], width)
            emit(vectors, *cgutils.unpack_tuple(builder, values[1]))
            return context.get_dummy_value()

        return types.void(buffer, types.UniTuple(types.int64, len(integers))), generate

    return intrinsic(declare)


def _update(v: _Vectors, tile: Any, left: Any, right: Any, stride: Any, count: Any) -> None:
    """tile -= leftᵀ right, over `count` finished rows of the factor."""
    rows, lanes = (TILE, v.width) if v.roomy else (TILE // 2, TILE)
    part = v.of_width(lanes)
    for first, column in product(range(0, TILE, rows), range(0, v.width, lanes)):
        corner = v.offset(tile, stride, first, column)
        cells = part.load_tile(corner, stride, rows)
        with cgutils.for_range(v.builder, count) as loop:
            row = part.load(v.offset(right, stride, loop.index, column))
            for index, cell in enumerate(cells, first):
                factor = part.load_spread(v.offset(left, stride, loop.index, index))
                part.subtract_product(cell, factor, row)
        part.store_tile(cells, corner, stride)


def _factor(v: _Vectors, tile: Any, stride: Any, count: Any) -> None:
    """Eliminate a diagonal tile's first `count` pivots, leaving reciprocals on the diagonal."""
    builder, cells = v.builder, v.load_tile(tile, stride)
    sqrt = builder.module.declare_intrinsic("llvm.sqrt", [_DOUBLE])
    for pivot in range(TILE):
        with v.if_below(pivot, count):
            row = builder.load(cells[pivot])
            root = builder.call(sqrt, [builder.extract_element(row, _LANE(pivot))])
            reciprocal = builder.fdiv(_DOUBLE(1), root)
            row = builder.fmul(row, v.spread(reciprocal))
            builder.store(builder.insert_element(row, reciprocal, _LANE(pivot)), cells[pivot])
            for below in range(pivot + 1, TILE):
                factor = v.spread(builder.extract_element(row, _LANE(below)))
                v.subtract_product(cells[below], factor, row)
    v.store_tile(cells, tile, stride)


def _eliminate(v: _Vectors, tile: Any, diagonal: Any, stride: Any, count: Any) -> None:
    """Apply a factored diagonal tile's `count` pivots to a tile on its right."""
    lanes = TILE if v.roomy else TILE // 2
    for column in range(0, TILE, lanes):
        _eliminate_strip(
            v.of_width(lanes), v.offset(tile, stride, 0, column), diagonal, stride, count
        )


def _eliminate_strip(v: _Vectors, tile: Any, diagonal: Any, stride: Any, count: Any) -> None:
    cells = v.load_tile(tile, stride)
    for pivot in range(TILE):
        with v.if_below(pivot, count):
            reciprocal = v.load_spread(v.offset(diagonal, stride, pivot, pivot))
            row = v.builder.fmul(v.builder.load(cells[pivot]), reciprocal)
            v.builder.store(row, cells[pivot])
            for below in range(pivot + 1, TILE):
                factor = v.load_spread(v.offset(diagonal, stride, pivot, below))
                v.subtract_product(cells[below], factor, row)
    v.store_tile(cells, tile, stride)


def _add(v: _Vectors, target: Any, source: Any, count: Any) -> None:
    """Add up to a vector's worth of entries."""
    v.store(v.builder.fadd(v.load(target), v.load_first(source, count)), target)


def _clear(v: _Vectors, tile: Any, stride: Any) -> None:
    for row in range(TILE):
        v.store(v.type(None), v.offset(tile, stride, row))


def _copy(v: _Vectors, target: Any, source: Any) -> None:
    v.store(v.load(source), target)


def _prefetch(v: _Vectors, first: Any) -> None:
    """Ask for a tile's worth of entries in a row, which will be needed soon."""
    byte = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [byte, _LANE, _LANE, _LANE])
    prefetch = cgutils.get_or_insert_function(v.builder.module, kind, "llvm.prefetch.p0")
    for line in range(TILE):
        address = v.builder.gep(v.data, [v.builder.add(first, _INDEX(line * TILE))])
        v.builder.call(prefetch, [v.builder.bitcast(address, byte), _LANE(0), _LANE(2), _LANE(1)])


@intrinsic
def dot(typing_context: Any, first: Any, second: Any, integers: Any) -> Any:
    """`dot(a, b, (i, j, n))` is `a[i : i + n] @ b[j : j + n]`; `b` must be finite a vector past."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        a, b = (
            _vectors(context, builder, kind, value, TILE)
            for kind, value in zip((first, second), values, strict=False)
        )
        i, j, count = cgutils.unpack_tuple(builder, values[2])
        total = cgutils.alloca_once_value(builder, a.type(None))
        with cgutils.for_range_slice(builder, _INDEX(0), count, _INDEX(TILE)) as (done, _):
            left = a.load_first(builder.add(i, done), builder.sub(count, done))
            a.subtract_product(total, left, b.load(builder.add(j, done)))
        lanes = [builder.extract_element(builder.load(total), _LANE(k)) for k in range(TILE)]
        while len(lanes) > 1:
            lanes = [builder.fadd(*pair) for pair in zip(lanes[::2], lanes[1::2], strict=True)]
        return builder.fneg(lanes[0])

    return types.float64(first, second, types.UniTuple(types.int64, 3)), generate


update_tile = _instruction(_update)
update_two_tiles = _instruction(_update, 2 * TILE)
factor_tile = _instruction(_factor)
eliminate_tile = _instruction(_eliminate)
clear_tile = _instruction(_clear)
add_vector = _instruction(_add)
copy_vector = _instruction(_copy)
prefetch = _instruction(_prefetch)
