"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.event import Listener, install_listener
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    # Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    "fastmath": {"arcp", "contract", "nsz", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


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


class _UnoptimisedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A subkernel's code, which is optimised and assembled only as a part of its kernel.

    numba would do both again at each level of calls, which takes three times as long in all.
    """

    def _optimize_functions(self, module: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def subkernel(function: Function) -> Function:
    """Let kernels call a function. It cannot allocate, so it counts no references.

    It is always inlined, so that a cached kernel rounds exactly as a freshly compiled one does.
    """

    @cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = cpu_target.options.parse_as_flags(Flags(), _OPTIONS | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.forceinline = True
        flags.nrt = False
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _UnoptimisedLibrary(target.codegen(), function.__name__)
        return compile_extra(typing, target, function, argument_types, None, flags, {}, library)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: tuple[Any, ...], keywords: object) -> Any:
            return compiled(tuple(map(numba.types.unliteral, argument_types))).signature

    @lower_builtin(function, numba.types.VarArg(numba.types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, numba.types.Function(Typing))
    return function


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
