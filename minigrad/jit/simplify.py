"""Rewrites made while tracing: skip what does nothing, and spell some kernels in simpler ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad.operands import known_number

if TYPE_CHECKING:
    from minigrad.jit.tape import Tape, Traced

Emit = Callable[..., Any]
_KEEPS_ITS_INPUT = {"Identity", "Cast", "Reshape", "BroadcastTo", "Opaque"}


def simplify(tape: Tape, y: Traced) -> Any:
    """Something cheaper with the same numbers as y, or None."""
    name, args, emit = y.kernel.name, y.args, tape.emit
    if name in _KEEPS_ITS_INPUT and _same_type(args[0], y):
        return args[0]
    if y.kernel.elementwise:
        # Work on a broadcast's source, and broadcast afterwards if that is still needed.
        sources = [x.args[0] if _made_by(x, "BroadcastTo") else x for x in args]
        if any(source is not x for source, x in zip(sources, args, strict=True)):
            return emit("BroadcastTo", emit(name, *sources, **y.attrs), shape=y.shape)
        floats = {x.dtype for x in args if x.dtype.kind == "f"}
        if len(floats) > 1:
            wide = [emit("Cast", x, dtype=max(floats)) if x.dtype in floats else x for x in args]
            return emit(name, *wide, **y.attrs)
    rewrite = _REWRITES.get(name)
    if rewrite and args[0].dtype.kind == "f" and args[0].size:
        return rewrite(emit, y, *args, **y.attrs)
    return None


def _made_by(x: Any, name: str) -> bool:
    kernel = getattr(x, "kernel", None)
    return kernel is not None and kernel.builtin and kernel.name == name


def _same_type(x: Any, y: Traced) -> bool:
    return (x.shape, x.dtype) == (y.shape, y.dtype)


def _multiply(emit: Emit, y: Traced, a: Any, b: Any) -> Any:
    return b if known_number(a) == 1 else a if known_number(b) == 1 else None


def _pow(emit: Emit, y: Traced, a: Any, b: Any) -> Any:
    power = known_number(b)
    if power == 3:
        return emit("Multiply", emit("Square", a), a)
    kernel = {1: "Identity", 2: "Square", 0.5: "Sqrt", -1: "Reciprocal"}.get(power or 0)
    return emit(kernel, a) if kernel else None


def _mean(emit: Emit, y: Traced, x: Any, **attrs: Any) -> Any:
    return emit("RealDiv", emit("Sum", x, **attrs), x.dtype.type(x.size // y.size))


def _shifted_powers(emit: Emit, x: Any, axis: Any) -> tuple[Any, Any, Any]:
    shifted = emit("Sub", x, emit("Max", x, axis=axis, keepdims=True))
    powers = emit("Exp", shifted)
    return shifted, powers, emit("Sum", powers, axis=axis, keepdims=True)


def _softmax(emit: Emit, y: Traced, x: Any, axis: Any) -> Any:
    _, powers, total = _shifted_powers(emit, x, axis)
    return emit("RealDiv", powers, total)


def _log_softmax(emit: Emit, y: Traced, x: Any, axis: Any) -> Any:
    shifted, _, total = _shifted_powers(emit, x, axis)
    return emit("Sub", shifted, emit("Log", total))


def _transpose(emit: Emit, y: Traced, x: Any, perm: Any) -> Any:
    """(a @ b)ᵀ is bᵀ @ aᵀ, which BLAS writes in the right order. A Linear's gradient is one."""
    if perm is None and _made_by(x, "BatchMatMul") and [v.ndim for v in x.args] == [2, 2]:
        (a, b), flip_a, flip_b = x.args, x.attrs["transpose_a"], x.attrs["transpose_b"]
        return emit("BatchMatMul", b, a, transpose_a=not flip_b, transpose_b=not flip_a)
    return None


_REWRITES: dict[str, Callable[..., Any]] = {
    "Multiply": _multiply,
    "Pow": _pow,
    "Mean": _mean,
    "Softmax": _softmax,
    "LogSoftmax": _log_softmax,
    "Transpose": _transpose,
    "Greater": lambda emit, y, a, b: emit("Less", b, a),
    "GreaterEqual": lambda emit, y, a, b: emit("LessEqual", b, a),
    "SquaredDifference": lambda emit, y, a, b: emit("Square", emit("Sub", a, b)),
    "Reciprocal": lambda emit, y, x: emit("RealDiv", x.dtype.type(1), x),
    "Rsqrt": lambda emit, y, x: emit("Reciprocal", emit("Sqrt", x)),
    "Relu6": lambda emit, y, x: emit("ClipByValue", x, min=0.0, max=6.0),
}
