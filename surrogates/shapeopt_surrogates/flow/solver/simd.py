"""`Vector`: a SIMD type of eight float32 lanes for numba kernels.

LLVM does not vectorise loops over the neighbours in an unstructured mesh, so the kernels process
blocks of eight cells explicitly. A `Vector` supports + - * /, `min` and `max` with another `Vector`
or with a scalar. It is a plain LLVM vector: one AVX register, or two on SSE and NEON.

Fields that neighbours read are interleaved in (cells, 4) arrays, called vec4 arrays, so that one
16-byte load fetches four fields. That is several times faster than a hardware gather.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from shapeopt.arrays import FloatArray, compile_kernel

WIDTH = 8
"""Number of lanes of a `Vector`, and of cells in a block."""
PREFETCH_DISTANCE = 1024
"""Distance in array elements between a load and its prefetch."""
type Vector = Any

# The kernels allocate nothing, and reference counting of their arrays would cost a tenth.
jit_kernel = compile_kernel(_nrt=False, fastmath={"contract"})
jit_inline = compile_kernel(_nrt=False, fastmath={"contract"}, cache=False, forceinline=True)

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _VEC4 = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_FLOAT, 4)


def allocate_aligned(*shape: int) -> FloatArray:
    """Return float32 zeros of `shape` that start on a 64-byte cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


class VectorType(types.Type):  # type: ignore[misc]
    """The numba type of a `Vector`."""

    def __init__(self) -> None:
        super().__init__("Vector")


_VECTOR_TYPE = VectorType()
_FOUR_VECTORS = types.UniTuple(_VECTOR_TYPE, 4)
register_model(VectorType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _build_shuffle(builder: Any, a: Any, b: Any, mask: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(mask)), mask))


def _build_broadcast(context: Any, builder: Any, value: Any, type_: Any) -> Any:
    if type_ == _VECTOR_TYPE:
        return value
    scalar = context.cast(builder, value, type_, types.float32)
    first_lane = builder.insert_element(ir.Constant(_VECTOR, None), scalar, _INT(0))
    return _build_shuffle(builder, first_lane, first_lane, [0] * WIDTH)


def _register_binary(function: Any, emit: Callable[..., Any]) -> None:
    """Overload a binary operator or built-in for Vector operands."""

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_build_broadcast(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda _: lambda a, b: _VECTOR_TYPE if _VECTOR_TYPE in (a, b) else None)
    for pair in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *pair)(emit_call)


def _make_arithmetic(opcode: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, opcode)(a, b, flags=("contract",))


def _make_extremum(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


for _opcode, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        _register_binary(_operator, _make_arithmetic(_opcode))
_register_binary(max, _make_extremum(">"))
_register_binary(min, _make_extremum("<"))


def _make_intrinsic(return_type: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Return a function for compiled code, from `emit(context, builder, types, *values)`."""

    def resolve_types(*argument_types: Any) -> Any:
        return return_type(*argument_types), lambda context, builder, signature, values: emit(
            context, builder, signature.args, *values
        )

    # numba reads the number of arguments from the typing function's signature.
    typers = (
        lambda _, a: resolve_types(a),
        lambda _, a, b: resolve_types(a, b),
        lambda _, a, b, c: resolve_types(a, b, c),
    )
    return intrinsic(typers[arity - 1])


def _build_pointer(
    context: Any, builder: Any, type_: Any, array: Any, offset: Any, pointee: Any
) -> Any:
    data = context.make_array(type_)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _build_offset(builder: Any, row: Any, stride: int, start: int = 0) -> Any:
    return builder.add(builder.mul(row, row.type(stride)), row.type(start))


def _build_transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose four vectors as 4 x 4 matrices, each group of four lanes separately."""

    def build_mix(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
        mask = [group + p % 4 + WIDTH * (p // 4) for group in range(0, WIDTH, 4) for p in pattern]
        return _build_shuffle(builder, a, b, mask)

    low = [build_mix(rows[i], rows[i + 1], (0, 4, 1, 5)) for i in (0, 2)]
    high = [build_mix(rows[i], rows[i + 1], (2, 6, 3, 7)) for i in (0, 2)]
    patterns = ((0, 1, 4, 5), (2, 3, 6, 7))
    return [build_mix(a, b, pattern) for a, b in (low, high) for pattern in patterns]


def _build_vec4_loads(context: Any, builder: Any, type_: Any, array: Any, offsets: Any) -> Any:
    records = [
        builder.load(_build_pointer(context, builder, type_, array, offset, _VEC4), align=4)
        for offset in offsets
    ]
    rows = [records[i::4] for i in range(4)]
    while len(rows[0]) > 1:
        mask = list(range(2 * rows[0][0].type.count))
        rows = [
            [_build_shuffle(builder, row[i], row[i + 1], mask) for i in range(0, len(row), 2)]
            for row in rows
        ]
    fields = _build_transpose(builder, [row[0] for row in rows])
    return context.make_tuple(builder, _FOUR_VECTORS, fields)


def _emit_load_at(context: Any, builder: Any, types_: Any, array: Any, offset: Any) -> Any:
    pointer = _build_pointer(context, builder, types_[0], array, offset, _VECTOR)
    return builder.load(pointer, align=4)


def _emit_load(context: Any, builder: Any, types_: Any, array: Any, row: Any) -> Any:
    return _emit_load_at(context, builder, types_, array, _build_offset(builder, row, WIDTH))


def _emit_store(context: Any, builder: Any, types_: Any, array: Any, row: Any, value: Any) -> Any:
    offset = _build_offset(builder, row, WIDTH)
    pointer = _build_pointer(context, builder, types_[0], array, offset, _VECTOR)
    builder.store(value, pointer, align=4)
    return context.get_dummy_value()


def _emit_load4(context: Any, builder: Any, types_: Any, array: Any, block: Any) -> Any:
    offsets = [_build_offset(builder, block, 4 * WIDTH, 4 * lane) for lane in range(WIDTH)]
    return _build_vec4_loads(context, builder, types_[0], array, offsets)


def _emit_gather4(context: Any, builder: Any, types_: Any, array: Any, table: Any, row: Any) -> Any:
    offsets = []
    for lane in range(WIDTH):
        index = _build_offset(builder, row, WIDTH, lane)
        entry = builder.load(_build_pointer(context, builder, types_[1], table, index, _INT))
        offsets.append(builder.zext(entry, row.type))
    return _build_vec4_loads(context, builder, types_[0], array, offsets)


def _emit_store4(
    context: Any, builder: Any, types_: Any, array: Any, block: Any, fields: Any
) -> Any:
    rows = _build_transpose(builder, cgutils.unpack_tuple(builder, fields))
    for lane in range(WIDTH):
        row, group = rows[lane % 4], lane // 4 * 4
        offset = _build_offset(builder, block, 4 * WIDTH, 4 * lane)
        record = _build_shuffle(builder, row, row, list(range(group, group + 4)))
        pointer = _build_pointer(context, builder, types_[0], array, offset, _VEC4)
        builder.store(record, pointer, align=4)
    return context.get_dummy_value()


def _emit_prefetch(context: Any, builder: Any, types_: Any, array: Any, row: Any) -> Any:
    offset = _build_offset(builder, row, WIDTH, PREFETCH_DISTANCE)
    pointer = _build_pointer(context, builder, types_[0], array, offset, ir.IntType(8))
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], signature)
    builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])  # Read, all levels, data cache.
    return context.get_dummy_value()


def _emit_sqrt(context: Any, builder: Any, types_: Any, value: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{WIDTH}f32")
    return builder.call(function, [value])


def _emit_select(context: Any, builder: Any, types_: Any, *values: Any) -> Any:
    pairs = zip(values, types_, strict=True)
    test, if_true, if_false = (_build_broadcast(context, builder, *pair) for pair in pairs)
    is_positive = builder.fcmp_ordered(">", test, ir.Constant(_VECTOR, None))
    return builder.select(is_positive, if_true, if_false)


def _emit_broadcast(context: Any, builder: Any, types_: Any, scalar: Any) -> Any:
    return _build_broadcast(context, builder, scalar, types_[0])


broadcast = _make_intrinsic(_VECTOR_TYPE, 1, _emit_broadcast)
"""broadcast(scalar): the scalar in every lane."""
sqrt = _make_intrinsic(_VECTOR_TYPE, 1, _emit_sqrt)
"""sqrt(vector): the square root of each lane."""
select_positive = _make_intrinsic(_VECTOR_TYPE, 3, _emit_select)
"""select_positive(test, if_true, if_false): `if_true` in the lanes where `test` is positive."""
load = _make_intrinsic(_VECTOR_TYPE, 2, _emit_load)
"""load(array, row): the WIDTH elements from flat offset `row * WIDTH`."""
load_at = _make_intrinsic(_VECTOR_TYPE, 2, _emit_load_at)
"""load_at(array, offset): the WIDTH elements from any flat offset."""
store = _make_intrinsic(types.none, 3, _emit_store)
"""store(array, row, vector): the inverse of `load`."""
prefetch = _make_intrinsic(types.none, 2, _emit_prefetch)
"""prefetch(array, row): fetch the cache line PREFETCH_DISTANCE later, which need not exist."""
load4 = _make_intrinsic(_FOUR_VECTORS, 2, _emit_load4)
"""load4(vec4_array, block): the four fields of a block of cells."""
gather4 = _make_intrinsic(_FOUR_VECTORS, 3, _emit_gather4)
"""gather4(vec4_array, table, row): the four fields at the uint32 offsets in a row of `table`."""
store4 = _make_intrinsic(types.none, 3, _emit_store4)
"""store4(vec4_array, block, (a, b, c, d)): the inverse of `load4`."""
