"""Tracing: run a function on stand-ins that have a shape but no numbers, and note each kernel."""

from __future__ import annotations

import math
from typing import Any, NoReturn

import numpy as np

from minigrad.graph import Node, tick
from minigrad.jit.guards import Guards
from minigrad.jit.simplify import simplify
from minigrad.mode import using
from minigrad.registry import BUILTIN_KERNELS, Kernel, compute
from minigrad.tensor import Tensor, wrap

_PYTHON_ARITHMETIC = {"Add", "Sub", "Multiply", "RealDiv", "FloorDiv", "Mod", "Pow", "Neg", "Abs"}


class Traced:
    """Stands for an array that will exist when the program runs.

    A `weak` one stands for a Python number, which leaves float32 as float32.
    """

    __slots__ = ("args", "attrs", "dtype", "kernel", "ndim", "shape", "size", "tape", "weak")

    def __init__(self, tape: Tape, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.tape, self.shape, self.dtype = tape.serial, shape, dtype
        self.ndim, self.size, self.weak = len(shape), math.prod(shape), False
        self.kernel: Any = None  # None for an argument of the function
        self.args: list[Any] = []
        self.attrs: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.shape)}>"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "While mg.jit traces a function its tensors hold no numbers, so Python cannot branch "
            "on one (if, while, max) or read one (float, .data, NumPy): the program would keep "
            "this call's answer for every other. Use mg.where and minigrad's ops, return the "
            "value, or name the argument in static_argnums."
        )


class Tape:
    """The kernels that one call of a function ran on traced values, in order."""

    def __init__(self, guards: Guards) -> None:
        self.serial = tick()  # graph nodes older than this were made outside the function
        self.guards = guards
        self.inputs: list[Traced] = []
        self.ops: list[Traced] = []
        self._known: dict[Traced, Any] = {}  # numbers, for the call that is being traced
        self._evaluated = 0
        self._repeats: dict[Any, Traced] = {}
        self._types: dict[Any, Any] = {}

    def argument(self, value: Any, weak: bool) -> Traced:
        traced = Traced(self, value.shape, value.dtype)
        traced.weak = weak
        self.inputs.append(traced)
        self._known[traced] = value
        return traced

    def record(self, kernel: Kernel, args: list[Any], attrs: dict[str, Any]) -> Any:
        """Takes the place of `compute` while the function runs."""
        self.guards.watch_kernel(kernel.name)
        traced = [x for x in args if type(x) is Traced]
        if any(x.tape != self.serial for x in traced):
            raise RuntimeError(
                f"{kernel.name} got a tensor left over from tracing another call of mg.jit. "
                "Return tensors from a jitted function; do not store them from inside it."
            )
        if not any(x.weak for x in traced):
            return self._add(kernel, args, attrs)
        whole_number = kernel.name == "Cast" and args[0].dtype.kind == "i"
        arithmetic = whole_number or kernel.name in _PYTHON_ARITHMETIC
        if arithmetic and all(x.weak if type(x) is Traced else _like_python(x) for x in args):
            result = self._new(kernel, args, attrs)
            result.weak = result.dtype.itemsize == 8
            return result
        # From here on they are tensors: float32 if that is all that they meet.
        single = {x.dtype.name for x in args if not getattr(x, "weak", False)} - {"bool"}
        args = [self._firm(x, single == {"float32"}) if getattr(x, "weak", 0) else x for x in args]
        return self._add(kernel, args, attrs)

    def _firm(self, x: Traced, single: bool) -> Traced:
        if single and x.dtype.kind == "f":
            return self._new(BUILTIN_KERNELS["Cast"], [x], {"dtype": np.dtype(np.float32)})
        return self._new(BUILTIN_KERNELS["Identity"], [x], {})

    def emit(self, name: str, *args: Any, **attrs: Any) -> Any:
        """Record a built-in kernel: for `simplify` to put in place of another."""
        return self._add(BUILTIN_KERNELS[name], list(args), attrs)

    def _add(self, kernel: Kernel, args: list[Any], attrs: dict[str, Any]) -> Any:
        # What needs no argument is done now. A broadcast is kept, so that it is never written out.
        if kernel.name != "BroadcastTo" and not any(type(x) is Traced for x in args):
            return compute(kernel, args, attrs)
        if not kernel.builtin:
            return self._new(kernel, args, attrs)
        key = (kernel, repr(attrs), *map(_identity, args))
        if key not in self._repeats:
            result = self._new(kernel, args, attrs)  # dropped as dead code if it is replaced
            simpler = simplify(self, result)
            self._repeats[key] = result if simpler is None else simpler
        return self._repeats[key]

    def _new(self, kernel: Kernel, args: list[Any], attrs: dict[str, Any]) -> Traced:
        result = Traced(self, *self._type_of(kernel, args, attrs))
        result.kernel, result.args, result.attrs = kernel, args, attrs
        self.ops.append(result)
        return result

    def _type_of(self, kernel: Kernel, args: list[Any], attrs: dict[str, Any]) -> Any:
        """The shape and dtype of a result, found by running the kernel on as little as will do."""
        if not kernel.builtin:  # a learner's kernel may not accept zeros
            y = compute(kernel, self._numbers(args), attrs)
        elif kernel.elementwise:
            key = (kernel, repr(attrs), *((x.shape, x.dtype) for x in args))
            if key not in self._types:
                self._types[key] = _elementwise_type(kernel, args, attrs)
            return self._types[key]
        else:
            masked = any(type(x) is Traced and x.dtype == bool for x in args[1:])
            if kernel.name == "IndexGrad" and masked:  # a mask of zeros would not fit dy
                return attrs["shape"], args[0].dtype
            if kernel.name == "Index" and masked:
                raise TypeError(
                    "Under mg.jit, the shape of x[mask] would depend on the numbers in the mask. "
                    "Use mg.where(mask, x, 0), which keeps the shape."
                )
            y = compute(kernel, [_zeros(x) if type(x) is Traced else x for x in args], attrs)
        return y.shape, y.dtype

    def _numbers(self, args: list[Any]) -> list[Any]:
        """What `args` hold in the call being traced: the tape so far is run to find out."""

        def known(values: list[Any]) -> list[Any]:
            return [self._known[x] if type(x) is Traced else x for x in values]

        for op in self.ops[self._evaluated :]:
            self._known[op] = compute(op.kernel, known(op.args), op.attrs)
        self._evaluated = len(self.ops)
        return known(args)

    # The engine reports what the function does to things that were there before it.

    def note_reads(self, things: Any) -> None:
        for thing in things:
            if isinstance(thing, Tensor):
                if type(thing._value) is not Traced:
                    with using(tape=None):  # taking up an earlier edit to .data is no side effect
                        self.guards.watch_tensor(thing)
            elif isinstance(thing, np.ndarray):
                self.guards.watch_array(thing)

    def note_write(self, tensor: Tensor) -> None:
        if tensor._node and tensor._node.index < self.serial:
            raise _side_effect("changes a tensor from outside it")

    def keep_gradients(self, grads: dict[Node, Tensor]) -> None:
        """The end of a `backward()` inside the function. There, `.grad` is a traced tensor."""
        if any(node.index < self.serial for node in grads):
            raise _side_effect("calls backward() on tensors from outside it")
        for node, dx in grads.items():
            old, new = node.sink.grad, wrap(dx._value)
            node.sink.grad = new if old is None else old + new


def _side_effect(what: str) -> RuntimeError:
    return RuntimeError(
        f"A jitted function {what}, which would happen only while it is traced. Take the "
        "parameters as an argument, use mg.grad, and return the new values: see "
        "nn.functional_call and optim.sgd_update."
    )


def _like_python(constant: Any) -> bool:
    return constant.ndim == 0 and constant.dtype.itemsize == 8


def _identity(x: Any) -> Any:
    """Equal for two operands that are certain to hold the same numbers."""
    return id(x) if type(x) is Traced or x.ndim else (x.dtype, x.tobytes())


def _zeros(x: Any) -> Any:
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _elementwise_type(kernel: Kernel, args: list[Any], attrs: dict[str, Any]) -> Any:
    try:
        shape = np.broadcast_shapes(*(x.shape for x in args))
    except ValueError:
        return compute(kernel, [_zeros(x) for x in args], attrs)  # raises, in the usual words
    return shape, compute(kernel, [np.ones(1, x.dtype) for x in args], attrs).dtype
