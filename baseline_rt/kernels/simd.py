"""SIMD vectors of eight floats for numba, held in the processor's vector registers.

A filter or an eigensolver waits on its own last result, so numba cannot vectorise its loop. With
a channel or a band in each lane, eight of them take the time of one. Lanes add, subtract, multiply
and divide with each other and with floats, and LLVM splits them to suit any processor.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types import Type
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from baseline_rt.arrays import Floats

WIDTH = 8
Lanes: TypeAlias = float

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    """The next multiple of the width."""
    return math.ceil(count / WIDTH) * WIDTH


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH)
    first = -spare.ctypes.data // spare.itemsize % WIDTH
    return spare[first : first + size].reshape(shape)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_types = signature.args[:2]
    if array_type.layout != "C" or array_type.dtype != types.float64:
        raise TypeError(f"Lanes need a C-ordered array of float64, not {array_type}")
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True
        )
    ]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _LANES(array, index), generate


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.none(array, index, _LANES), generate


def _splat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value)

    return _LANES(value), generate


load: Callable[[Floats, tuple[int, ...]], Lanes] = intrinsic(_load)
"""The lanes that start at a full index of a C-ordered array. Nothing checks the bounds."""
store: Callable[[Floats, tuple[int, ...], Lanes], None] = intrinsic(_store)
splat: Callable[[float], Lanes] = intrinsic(_splat)
"""The same float in every lane."""


def _define(function: Callable[..., Any], emit: Callable[..., Any], n_operands: int = 2) -> None:
    """Let a built-in function or operator take lanes."""

    def result_type(*operands: Any) -> Any:
        return _LANES if _LANES in operands else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *operand) for operand in operands))

    if n_operands == 1:
        type_callable(function)(lambda _: lambda operand: result_type(operand))
        lower_builtin(function, _LanesType)(generate)
        return
    type_callable(function)(lambda _: lambda left, right: result_type(left, right))
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(generate)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, operands)

    return emit


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(math.copysign, _llvm_function("copysign"))
_define(math.sqrt, _llvm_function("sqrt"), n_operands=1)
