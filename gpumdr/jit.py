"""The one place that sets Numba's options and finds a home for its cache."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic, models, overload, register_model, typeof_impl

from gpumdr.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def private_cache_folder() -> str:
    """A folder in the temporary directory that only this user can write, since Numba runs what it holds."""
    folder = Path(tempfile.gettempdir()) / f"gpumdr-cache-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        return tempfile.mkdtemp(prefix="gpumdr-cache-")
    return str(folder)


def _compile(function: Function, **options: Any) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        dispatcher._cache = KernelCache(function)
    except RuntimeError:
        # Neither the install nor the home folder is writable, as in a batch container.
        with suppress(RuntimeError, OSError):
            numba.config.CACHE_DIR = private_cache_folder()  # type: ignore[attr-defined]
            dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile once, cache on disk, and release the GIL. Arithmetic is strict, so results are repeatable."""
    return _compile(function)


def uncounted(function: Function) -> Function:
    """For a hot loop that takes views. It counts no references to its arrays, and so cannot allocate."""
    return _compile(function, _nrt=False)


def subroutine(function: Function, **options: Any) -> Function:
    """As `uncounted`, for calls from compiled code only."""
    dispatcher: Any = _compile(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
    template_for = dispatcher.get_call_template

    def template(arguments: Any, keywords: Any) -> Any:
        """Numba would compile it again for every number that a caller writes out."""
        kinds = [kind if isinstance(kind, _ConstantType) else numba.types.unliteral(kind) for kind in arguments]
        return template_for(kinds, keywords)

    dispatcher.get_call_template = template
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A subroutine that is merged into its callers, where constant arguments can unroll its loops."""
    return subroutine(function, forceinline=True)


class Constant(int):
    """An argument that is compiled in. Each value gets its own code, and only once a job uses it."""


class _ConstantType(numba.types.IntegerLiteral):
    pass


typeof_impl.register(Constant)(lambda value, _context: _ConstantType(int(value)))
register_model(_ConstantType)(models.IntegerModel)


def chosen_by_constant(choices: Mapping[Any, Callable[..., Any]]) -> Callable[..., Any]:
    """A function whose first argument, a `Constant`, says which choice takes the rest. Only that one is compiled."""

    def function(*arguments: Any) -> Any:
        raise NotImplementedError("only in compiled code")

    options: Any = {"_nrt": False, "forceinline": True}

    @overload(function, prefer_literal=True, jit_options=options)
    def choose(key, *arguments):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        if not isinstance(key, numba.types.IntegerLiteral):
            return None
        chosen = choices[key.literal_value]
        return lambda key, *arguments: chosen(*arguments)

    return function


@intrinsic
def _keep_loops(context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return numba.types.none(), generate


keep_loops = cast(Callable[[], None], _keep_loops)
"""Do not unroll the calling function's loops, which would overflow the processor's cache of instructions."""


@intrinsic
def _popcount(context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


popcount = cast(Callable[[Any], int], _popcount)
"""The set bits of a uint64, inside compiled code."""


@intrinsic
def _lowest_bit(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


lowest_bit = cast(Callable[[Any], int], _lowest_bit)
"""The position of a uint64's lowest set bit, or 64, inside compiled code."""
