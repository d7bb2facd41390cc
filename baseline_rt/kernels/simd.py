"""SIMD vectors of eight floats for numba, held in the processor's vector registers.

A filter or an eigensolver waits on its own last result, so numba cannot vectorise its loop. With
a channel or a band in each lane, eight of them take the time of one. Lanes take arithmetic, `min`,
`max`, `abs` and some of `math`, with each other and with floats. A comparison gives 1 or 0 in each
lane. LLVM splits them to suit any processor.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types import Type
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.kernels.jit import subkernel

WIDTH = 8
Lanes: TypeAlias = float

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)
_MANTISSA_BITS = 52


class _LanesType(Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    """The next multiple of the width."""
    return math.ceil(count / WIDTH) * WIDTH


def address_of(array: NDArray[Any]) -> int:
    """`array.ctypes.data`, in a quarter of its time, for a C-ordered, writable array."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if array.size else 0


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH)
    first = -address_of(spare) // spare.itemsize % WIDTH
    return spare[first : first + size].reshape(shape)


def _repeated(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    return _repeated(builder, context.cast(builder, value, kind, types.float64))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


# Memory


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_types = signature.args[:2]
    if array_type.layout != "C" or array_type.dtype != types.float64:
        raise TypeError(f"Lanes need a C-ordered array of float64, not {array_type}")
    array = context.make_array(array_type)(context, builder, arguments[0])
    places = zip(cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in places]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _lanes_before(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _BITS(list(range(WIDTH))), _repeated(builder, count))


def _is_within_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (array_type, index_type), (array, index) = signature.args[:2], arguments[:2]
    shape = context.data_model_manager[array_type].get(builder, array, "shape")
    length, first = (builder.extract_value(its, array_type.ndim - 1) for its in (shape, index))
    n_left = builder.sub(length, context.cast(builder, first, index_type[-1], types.int64))
    return _lanes_before(builder, n_left)


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _LANES(array, index), generate


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.none(array, index, _LANES), generate


def _masked_load(builder: Any, pointer: Any, mask: Any) -> Any:
    operands = pointer, _INDEX(8), mask, _VECTOR(0.0)
    return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, *operands)


def _load_clipped(_: Any, array: Any, index: Any) -> Any:
    def generate(*call: Any) -> Any:
        return _masked_load(call[1], _pointer(*call), _is_within_row(*call))

    return _LANES(array, index), generate


def _load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    def generate(*call: Any) -> Any:
        return _masked_load(call[1], _pointer(*call), _lanes_before(call[1], call[3][2]))

    return _LANES(array, index, types.int64), generate


def _store_clipped(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(*call: Any) -> None:
        operands = call[3][2], _pointer(*call), _INDEX(8), _is_within_row(*call)
        _call(call[1], f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), *operands)

    return types.none(array, index, _LANES), generate


def _lane(_: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(_LANES, types.int64), generate


load: Callable[[Floats, tuple[int, ...]], Lanes] = intrinsic(_load)
"""The lanes that start at a full index of a C-ordered array. Nothing checks the bounds."""
store: Callable[[Floats, tuple[int, ...], Lanes], None] = intrinsic(_store)
load_clipped: Callable[[Floats, tuple[int, ...]], Lanes] = intrinsic(_load_clipped)
"""The same for rows that are not padded to whole lanes. Those past the row's end are 0."""
store_clipped: Callable[[Floats, tuple[int, ...], Lanes], None] = intrinsic(_store_clipped)
load_first: Callable[[Floats, tuple[int, ...], int], Lanes] = intrinsic(_load_first)
"""So many lanes, and 0 in the rest."""
lane_of: Callable[[Lanes, int], float] = intrinsic(_lane)


@subkernel
def store_column(array: Floats, first_row: int, column: int, values: Lanes) -> None:
    """Store each lane in a row of its own, as far as there are rows."""
    for offset in range(min(WIDTH, len(array) - first_row)):
        array[first_row + offset, column] = lane_of(values, offset)


@subkernel
def dot(first: Floats, second: Floats, start: int, stop: int) -> float:
    """The dot product of two rows between two indices."""
    total = splat(0.0)
    while start + WIDTH < stop:
        total += load(first, (start,)) * load(second, (start,))
        start += WIDTH
    last = load_first(first, (start,), stop - start) * load_first(second, (start,), stop - start)
    return sum_lanes(total + last)


# Arithmetic


def _operation(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """A function of lanes, for which floats may stand."""

    def function(*operands: float) -> float:
        raise NotImplementedError("Lanes exist only in compiled code.")

    _define(function, emit, lambda *_: result)
    return function


def _define(function: Any, emit: Callable[..., Any], result_type: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *operand) for operand in operands))

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, operands: tuple[Any, ...], keywords: object) -> Any:
            result = result_type(*operands)
            return result and result(*operands)

    infer_global(function, types.Function(Typing))
    for n_operands in range(1, 4):
        for kinds in product((_LanesType, types.Number, types.Boolean), repeat=n_operands):
            if result_type(*(_LANES if kind is _LanesType else kind for kind in kinds)):
                lower_builtin(function, *kinds)(generate)


def _extend(function: Any, emit: Callable[..., Any]) -> None:
    """Let a built-in function or operator take lanes."""
    _define(function, emit, lambda *operands: _LANES if _LANES in operands else None)


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, *operands: _call(builder, f"llvm.{name}.v{WIDTH}f64", _VECTOR, *operands)


def _compare(sign: str, builder: Any, left: Any, right: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(sign, left, right), _VECTOR)


def _choose(sign: str, builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, left, right), left, right)


def _where(builder: Any, condition: Any, if_so: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("!=", condition, _VECTOR(0.0)), if_so, otherwise)


def _shuffle(order: list[int], builder: Any, first: Any, second: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, WIDTH)(order))


def _sum(builder: Any, lanes: Any) -> Any:
    for distance in (4, 2, 1):
        partners = [index ^ distance for index in range(WIDTH)]
        lanes = builder.fadd(lanes, _shuffle(partners, builder, lanes, lanes))
    return builder.extract_element(lanes, _INDEX(0))


def _polynomial(builder: Any, coefficients: list[float], value: Any) -> Any:
    """Estrin's scheme, whose steps wait less on each other than Horner's."""
    terms = [_VECTOR(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        joined = [_llvm("fmuladd")(builder, odd, value, even) for even, odd in pairs]
        terms, value = joined + terms[2 * len(joined) :], builder.fmul(value, value)
    return terms[0]


def _log(builder: Any, value: Any) -> Any:
    """For positive normal values: log(m 2ᵉ) = 2 atanh((m - 1) / (m + 1)) + e log 2, m near 1."""
    bits, shift = builder.bitcast(value, _BITS), _BITS(_MANTISSA_BITS)
    exponent = builder.ashr(builder.sub(bits, builder.bitcast(_VECTOR(0.5**0.5), _BITS)), shift)
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _VECTOR)
    ratio = builder.fdiv(builder.fsub(mantissa, _VECTOR(1.0)), builder.fadd(mantissa, _VECTOR(1.0)))
    series = _polynomial(builder, [2 / (2 * n + 1) for n in range(10)], builder.fmul(ratio, ratio))
    whole = builder.fmul(builder.sitofp(exponent, _VECTOR), _VECTOR(math.log(2)))
    is_finite = builder.fcmp_ordered("<", value, _VECTOR(math.inf))
    return builder.select(is_finite, _llvm("fmuladd")(builder, series, ratio, whole), value)


def _exp(builder: Any, value: Any) -> Any:
    """For values up to 700: exp(r + e log 2) = exp(r) 2ᵉ, with r near 0."""
    value = _choose(">", builder, _VECTOR(-700.0), value)
    exponent = _llvm("rint")(builder, builder.fmul(value, _VECTOR(1 / math.log(2))))
    rest = _llvm("fmuladd")(builder, exponent, _VECTOR(-math.log(2)), value)
    series = _polynomial(builder, [1 / math.factorial(n) for n in range(13)], rest)
    # Converting NaN to an integer is undefined, and `series` carries it on.
    whole = builder.fptosi(_choose(">", builder, exponent, _VECTOR(-1022.0)), _BITS)
    bits = builder.shl(whole, _BITS(_MANTISSA_BITS))
    power = builder.add(bits, builder.bitcast(_VECTOR(1.0), _BITS))
    return builder.fmul(series, builder.bitcast(power, _VECTOR))


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in ("", "i"):
        _extend(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
for _name, _sign in ("lt", "<"), ("le", "<="), ("eq", "=="), ("ge", ">="), ("gt", ">"):
    _extend(getattr(operator, _name), partial(_compare, _sign))
_extend(max, partial(_choose, ">"))
_extend(min, partial(_choose, "<"))
_extend(abs, _llvm("fabs"))
_extend(math.copysign, _llvm("copysign"))
_extend(math.sqrt, _llvm("sqrt"))
_extend(math.log, _log)
_extend(math.exp, _exp)

_INTERLEAVED = [index // 2 + WIDTH * (index % 2) for index in range(2 * WIDTH)]
_LOW_HALVES = sorted(_INTERLEAVED[:WIDTH])

splat: Callable[[float], Lanes] = _operation(lambda _, value: value)
"""The same float in every lane."""
lane_numbers: Callable[[int], Lanes] = _operation(
    lambda builder, first: builder.fadd(first, _VECTOR([float(lane) for lane in range(WIDTH)]))
)
"""The lanes count up from this number."""
where: Callable[[Lanes, Lanes, Lanes], Lanes] = _operation(_where)
multiply_add: Callable[[Lanes, Lanes, Lanes], Lanes] = _operation(_llvm("fmuladd"))
"""`a * b + c` in one step, which the compiler does not reorder."""
sum_lanes: Callable[[Lanes], float] = _operation(_sum, types.float64)
zip_low: Callable[[Lanes, Lanes], Lanes] = _operation(partial(_shuffle, _INTERLEAVED[:WIDTH]))
"""The first halves of two vectors, a lane of each in turn."""
zip_high: Callable[[Lanes, Lanes], Lanes] = _operation(partial(_shuffle, _INTERLEAVED[WIDTH:]))
join_low: Callable[[Lanes, Lanes], Lanes] = _operation(partial(_shuffle, _LOW_HALVES))
"""The first half of one vector, and then that of another."""
