"""Writing SIMD kernels for Numba as Python whose operators emit LLVM instructions.

Numba alone will not keep a tile or a stencil in registers. LLVM lowers these vectors to whatever
the processor has. A kernel's Python runs once, at compile time: a loop over `range` is unrolled,
and a loop over `loop()` is emitted.

Numba's cache does not notice changes to a kernel: remove `__pycache__` after editing one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT32 = ir.IntType(32)


@dataclass
class Value:
    """An integer, a float or a vector of them."""

    builder: Any
    value: Any

    def emit(self, instruction: str, *operands: Any, **options: Any) -> "Value":
        """Emit a method of LLVM's `IRBuilder` with this value as its first operand."""
        plain = [operand.value if isinstance(operand, Value) else operand for operand in operands]
        method = getattr(self.builder, instruction)
        return Value(self.builder, method(self.value, *plain, **options))

    def spread(self, lanes: int) -> "Value":
        """Copy a scalar into every lane of a vector."""
        blank = Value(self.builder, ir.VectorType(self.value.type, lanes)(None))
        first = blank.emit("insert_element", self, INT32(0))
        return first.emit("shuffle_vector", blank, ir.VectorType(INT32, lanes)(None))

    def __getitem__(self, lane: int) -> "Value":
        return self.emit("extract_element", INT32(lane))

    def __add__(self, other: "Value | int") -> "Value":
        return self._arithmetic("add", other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self._arithmetic("sub", other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self._arithmetic("mul", other)

    def _arithmetic(self, name: str, other: "Value | int") -> "Value":
        if isinstance(self.value.type, ir.IntType):
            return self.emit(name, other if isinstance(other, Value) else self.value.type(other))
        return self.emit(f"f{name}", other, flags=["contract", "nsz"])


@dataclass
class Memory:
    """An array's flat data, read and written `lanes` entries at a time."""

    builder: Any
    data: Any
    lanes: int
    avx512: bool

    @property
    def zero(self) -> Value:
        return Value(self.builder, ir.VectorType(self.data.type.pointee, self.lanes)(None))

    def pointer(self, offset: Value) -> Value:
        return Value(self.builder, self.builder.gep(self.data, [offset.value]))

    def spread(self, offset: Value) -> Value:
        """Load one entry into every lane."""
        return self.pointer(offset).emit("load").spread(self.lanes)

    def __getitem__(self, offset: Value) -> Value:
        return self._vector_pointer(offset).emit("load", align=4)

    def __setitem__(self, offset: Value, vector: Value) -> None:
        vector.emit("store", self._vector_pointer(offset), align=4)

    def _vector_pointer(self, offset: Value) -> Value:
        return self.pointer(offset).emit("bitcast", self.zero.value.type.as_pointer())


class Registers:
    """Variables that may change inside an emitted loop or branch."""

    def __init__(self, values: Sequence[Value]) -> None:
        builder = values[0].builder
        self._slots = [Value(builder, cgutils.alloca_once_value(builder, v.value)) for v in values]

    def __getitem__(self, index: int) -> Value:
        return self._slots[index].emit("load")

    def __setitem__(self, index: int, value: Value) -> None:
        value.emit("store", self._slots[index])


def loop(count: Value, step: int = 1) -> Iterator[Value]:
    """Emit the body of a `for` statement as a loop over `range(0, count, step)`."""
    builder, integer = count.builder, count.value.type
    with cgutils.for_range_slice(builder, integer(0), count.value, integer(step)) as (index, _):
        yield Value(builder, index)


def kernel(body: Callable[..., Any], lanes: int | None = None, returns: Any = types.void) -> Any:
    """Make `body(*memories, *integers)` callable from compiled code as `f(arrays, integers)`.

    Each of those two is a tuple or a single value. By default `lanes` fill a register.
    """

    def declare(typing_context: Any, arrays: Any, integers: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            # The features that Numba compiles for, which NUMBA_CPU_FEATURES can narrow.
            avx512 = "+avx512f" in context.codegen().magic_tuple()[-1]
            arguments: list[Memory | Value] = []
            for kind, array in _unpack(builder, arrays, values[0]):
                data = context.make_array(kind)(context, builder, array).data
                width = lanes or (512 if avx512 else 256) // kind.dtype.bitwidth
                arguments.append(Memory(builder, data, width, avx512))
            for kind, integer in _unpack(builder, integers, values[1]):
                arguments.append(Value(builder, context.cast(builder, integer, kind, types.int64)))
            result = body(*arguments)
            return context.get_dummy_value() if result is None else result.value

        return returns(arrays, integers), generate

    return intrinsic(declare)


def _unpack(builder: Any, kind: Any, value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(kind, types.Tuple | types.UniTuple):
        return [(kind, value)]
    return list(zip(kind.types, cgutils.unpack_tuple(builder, value), strict=True))
