"""Hands a kernel its state once, instead of at every call.

A state is a named tuple of arrays, numbers and other states. numba would check and unpack each
array at each call, which costs more than a whole update. Here their addresses, shapes and values
are written into one table, and the kernel gets the table's address and reads what it needs.
"""

import inspect
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from types import MethodType
from typing import Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

from baseline_rt.kernels.simd import address_of

State = TypeVar("State", bound=tuple[Any, ...])
Result = TypeVar("Result")
Numbers = ParamSpec("Numbers")

_WORD = ir.IntType(64)
_NUMBERS = {np.dtype(name): getattr(types, name) for name in ("float32", "float64", "int64")}


class _StateType(types.Type):
    """In compiled code a state is a pointer into the table."""

    def __init__(self, name: str, members: tuple[tuple[str, Any], ...]) -> None:
        self.members, self._key = dict(members), (name, members)
        *starts, self.n_words = accumulate(map(_n_words, self.members.values()), initial=0)
        self.starts = dict(zip(self.members, starts, strict=True))
        super().__init__(name)

    @property
    def key(self) -> object:
        return self._key


def _n_words(kind: Any) -> int:
    return int(kind.n_words if isinstance(kind, _StateType) else 1 + getattr(kind, "ndim", 0))


register_model(_StateType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer())
)


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = _StateType

    def generic_resolve(self, state: _StateType, name: str) -> Any:
        return state.members.get(name)


@lower_getattr_generic(_StateType)  # type: ignore[untyped-decorator]
def _read_member(context: Any, builder: Any, state: _StateType, table: Any, name: str) -> Any:
    kind, start = state.members[name], state.starts[name]
    # A stream's loops are short or use lanes. Unrolled, they run slower and take longer to compile.
    builder.function.attributes.add("optsize")

    def read(offset: int, as_type: Any) -> Any:
        word = builder.gep(table, [_WORD(start + offset)], inbounds=True)
        value = builder.load(builder.bitcast(word, as_type.as_pointer()))
        # No store changes the table, so that LLVM may move the load out of loops.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, _StateType):
        return builder.gep(table, [_WORD(start)], inbounds=True)
    if not isinstance(kind, types.Array):
        return read(0, context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    shape = [read(1 + axis, _WORD) for axis in range(kind.ndim)]
    item_size = _WORD(kind.dtype.bitwidth // 8)
    strides = list(accumulate(shape[:0:-1], builder.mul, initial=item_size))[::-1]
    populate_array(array, read(0, array.data.type), shape, strides, item_size, meminfo=None)
    return array._getvalue()


@unbox(_StateType)  # type: ignore[untyped-decorator]
def _unbox(kind: _StateType, address: Any, unboxing: Any) -> Any:
    pointer = unboxing.pyapi.long_as_voidptr(address)
    return NativeValue(unboxing.builder.bitcast(pointer, _WORD.as_pointer()))


class _Address(int):
    """Where a table lies. It keeps the table and the state's arrays alive."""

    owners: tuple[object, ...]

    def __reduce__(self) -> NoReturn:
        raise TypeError("Compiled state cannot be copied or pickled. Use `Engine.snapshot`.")


def bind(
    step: Callable[Concatenate[State, Numbers], Result], state: State
) -> Callable[Numbers, Result]:
    """The machine code of the kernel `step`, with `state` as its first argument.

    Any other argument must be annotated as `int` or `float`.
    """
    words: list[int] = []
    entry_point = _entry_point(step, _describe(state, words))
    table = np.array(words, np.int64)
    address = _Address(address_of(table))
    address.owners = table, state
    return MethodType(entry_point, address)  # quicker to call than a `partial`


def _describe(value: Any, words: list[int]) -> Any:
    """Append a value to the table, and return what `_type_of` needs to know of it."""
    if isinstance(value, np.ndarray):
        if value.dtype not in _NUMBERS or not value.flags.carray:
            raise TypeError(
                "A kernel's state needs C-ordered, writable arrays of floats or int64, but got one "
                f"of {value.dtype} with the shape {value.shape} and the strides {value.strides}."
            )
        words += address_of(value), *value.shape
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return type(value), tuple([_describe(member, words) for member in value])
    number = np.float64(value) if isinstance(value, float) else np.int64(value)
    words.append(int(number.view(np.int64)))
    return number.dtype, 0


def _type_of(kind: Any, parts: Any) -> Any:
    if isinstance(parts, int):
        return types.Array(_NUMBERS[kind], parts, "C") if parts else _NUMBERS[kind]
    members = zip(kind._fields, [_type_of(*part) for part in parts], strict=True)
    return _StateType(kind.__name__, tuple(members))


@cache
def _entry_point(step: Any, description: Any) -> Callable[..., Any]:
    _, *others = inspect.signature(step.py_func).parameters.values()
    numbers = [_NUMBERS[np.dtype(other.annotation)] for other in others]
    return cast(Callable[..., Any], step.compile((_type_of(*description), *numbers)))
