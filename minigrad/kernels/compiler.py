"""How minigrad calls numba: its options, its cache, and what cannot be said in Python."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba.extending
from llvmlite import ir
from numba import types

njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic

# The default error model raises on 1/0, which stops vectorising. Full fastmath would break NaN;
# "contract" only lets a multiply and an add become one instruction.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}

# A function for compiled code only. It is pasted into each loop that calls it, which can then be
# vectorised as a whole.
_INNER = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, **_INNER)
reordered = njit(**{**_INNER, "fastmath": {"reassoc"}})  # may add in any order, so sums vectorise


def compiled(function: Any, signature: Any, announce: Callable[[], None] | None = None) -> Any:
    """`function` compiled for one signature, from the cache if it is there.

    numba notices a change only in the function's own file, so a digest of this whole folder goes
    into the name that it is cached under.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(sources).hexdigest()[:12]}"
    try:
        dispatcher = njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # there is no folder to write a cache in
        dispatcher = njit(**OPTIONS)(function)
    with numba.core.event.install_listener("numba:compile", _Announcer(announce)):
        return dispatcher.compile(signature)


class _Announcer(numba.core.event.Listener):
    """Calls `announce` once, if numba really starts compiling."""

    def __init__(self, announce: Callable[[], None] | None) -> None:
        self.announce = announce

    def on_start(self, event: Any) -> None:
        announce, self.announce = self.announce, None
        if announce:
            announce()

    def on_end(self, event: Any) -> None:
        pass


@intrinsic
def to_bits(context: Any, x: Any) -> Any:
    """The 64 bits of a float, as an unsigned integer."""
    return types.uint64(types.float64), lambda _, b, __, args: b.bitcast(args[0], ir.IntType(64))


@intrinsic
def from_bits(context: Any, x: Any) -> Any:
    """The float with these 64 bits."""
    return types.float64(types.uint64), lambda _, b, __, args: b.bitcast(args[0], ir.DoubleType())


@intrinsic
def choose(context: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` with both already computed: a select, and never a branch."""
    kind = context.unify_pairs(a, b)
    return kind(types.boolean, kind, kind), lambda _, builder, __, args: builder.select(*args)


@intrinsic
def use_wide_vectors(context: Any) -> Any:
    """Let the calling function use 512-bit vectors if the CPU has them. LLVM stops at 256."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def pointer(context: Any, address: Any, like: Any) -> Any:
    """The memory at `address`, to be indexed as numbers of the same type as `like`."""
    result = types.CPointer(types.unliteral(like))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, like), emit


@intrinsic
def call_with_pointers(context: Any, function: Any, addresses: Any) -> Any:
    """Call the C function at one address with a tuple of others."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        void = context.get_value_type(types.voidptr)
        values = [builder.extract_value(args[1], i) for i in range(len(addresses))]
        kind = ir.FunctionType(ir.VoidType(), [void] * len(values))
        callee = builder.inttoptr(args[0], kind.as_pointer())
        builder.call(callee, [builder.inttoptr(value, void) for value in values])
        return context.get_dummy_value()

    return types.none(types.int64, addresses), emit
