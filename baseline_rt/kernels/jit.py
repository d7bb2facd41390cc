"""How kernels are compiled, cached and called."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
from numba.core import cgutils
from numba.core.event import Listener, install_listener
from numba.core.types.containers import StructRef
from numba.experimental import structref
from numba.extending import lower_getattr, register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])
State = TypeVar("State")
Result = TypeVar("Result")

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"arcp", "contract", "nsz", "reassoc"}, "error_model": "numpy"}


def _cache_folder() -> Path:
    # numba notices a change to a kernel's own file, but not to the kernels that it calls.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(numba.config.CACHE_DIR or user_cache_path("baseline-rt"))
    return root / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    chosen_by_user, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE_FOLDER)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = chosen_by_user


def subkernel(function: Function) -> Function:
    """Compile a function that kernels call. It cannot allocate, so it counts no references.

    It is always inlined, so that a cached kernel rounds exactly as a freshly compiled one does.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


class NotCachedError(Exception):
    """A kernel would have to be compiled."""


class _CompilerVeto(Listener):  # type: ignore[misc]
    def on_start(self, event: object) -> None:
        raise NotCachedError

    def on_end(self, event: object) -> None:
        pass


def from_cache_only() -> AbstractContextManager[object]:
    """Within this, a kernel that numba has not cached for this machine raises `NotCachedError`."""
    return cast(AbstractContextManager[object], install_listener("numba:compile", _CompilerVeto()))


class _BoxType(StructRef):  # type: ignore[misc]
    pass


class Box(structref.StructRefProxy, Generic[State]):  # type: ignore[misc]
    """State that has been handed to compiled code once, instead of at every call."""

    state: State


structref.register(_BoxType)
structref.define_proxy(Box, _BoxType, ["state"])


def _borrow_state(context: Any, builder: Any, kind: Any, box: Any) -> Any:
    """`box.state` without a reference to each array, since the box outlives a kernel's call.

    Counting them takes two atomic operations an array, and so a quarter of a small update.
    """

    def unowned(kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if isinstance(kind, numba.types.BaseTuple):
            members = map(unowned, kind.types, cgutils.unpack_tuple(builder, value))
            return context.make_tuple(builder, kind, list(members))
        return value

    payload = structref._Utils(context, builder, kind).get_data_struct(box)
    return unowned(kind.field_dict["state"], payload.state)


lower_getattr(_BoxType, "state")(_borrow_state)


@kernel
def _box(state: State) -> Box[State]:
    return Box(state)


_entry_points: dict[object, tuple[Any, Callable[..., Any], Callable[..., Any]]] = {}


def bind(
    step: Callable[[Box[State], float], Result], state: State
) -> tuple[Callable[[Box[State], float], Result], Box[State]]:
    """The machine code of `step`, and `state` in a box to pass to it.

    Calling it skips numba's type dispatch, which costs more than a whole update. Nothing then
    checks the arrays, so a state of other types or layouts than the first raises `TypeError` here.
    """
    state_type = numba.typeof(state)
    if step not in _entry_points:
        _check_layouts(state_type)
        _entry_points[step] = (
            state_type,
            cast(Any, step).compile((_BoxType([("state", state_type)]), numba.float64)),
            cast(Any, _box).compile((state_type,)),
        )
    compiled_type, entry_point, box = _entry_points[step]
    if state_type != compiled_type:
        raise TypeError(f"{step.__name__} was compiled for {compiled_type}, not {state_type}")
    return entry_point, box(state)


def _check_layouts(kind: Any) -> None:
    if isinstance(kind, numba.types.Array) and not (kind.layout == "C" and kind.mutable):
        raise TypeError(f"A kernel's state needs C-ordered, writable arrays, not {kind}")
    for member in getattr(kind, "types", ()):
        _check_layouts(member)
