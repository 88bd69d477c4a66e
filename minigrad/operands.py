"""Brings an op's arguments to tensors of matching dtype.

The rules: float32 stays float32 beside Python numbers, integers and truth values; beside float64
it becomes float64; and a kernel that works on floats gets integers as float64.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.convert import FLOAT32, FLOAT64, to_array
from minigrad.mode import MODE
from minigrad.registry import Kernel
from minigrad.tensor import Tensor, apply, wrap

_NUMBERS = (float, int, bool)


def as_tensor(data: Any, what: str = "tensor()") -> Tensor:
    """`data` itself if it is a tensor, or else a constant holding a copy of it."""
    if not isinstance(data, Tensor):
        return wrap(to_array(data, what=what))
    if tape := MODE.get().tape:
        tape.note_reads((data,))
    data._read()
    return data


def known_number(value: Any) -> float | None:
    """An array's one number, unless it has several or is being traced."""
    return float(value) if isinstance(value, (np.generic, np.ndarray)) and not value.ndim else None


def prepare(kernel: Kernel, args: Sequence[Any]) -> tuple[Sequence[Tensor], list[Any], bool]:
    """An op's inputs as tensors, their arrays, and whether any of them needs a gradient."""
    values, tracked = [], False
    for x in args:  # nearly every call is on float tensors, which need no conversion
        if type(x) is not Tensor:
            break
        value = x._value if x._lent is None else x._read()
        dtype = value.dtype
        if dtype is not FLOAT64 and dtype is not FLOAT32:
            break
        values.append(value)
        if x._node is not None and x._node.tracked:
            tracked = True
    else:
        return args, values, tracked

    inputs = _beside_a_number(args) if len(args) == 2 and not kernel.exact else None
    inputs = inputs or _convert(kernel, args)
    values = []
    for x in inputs:
        values.append(x._value)
        if x._node is not None and x._node.tracked:
            tracked = True
    return inputs, values, tracked


def _beside_a_number(args: Sequence[Any]) -> list[Tensor] | None:
    """A short cut for the next commonest call: a float tensor and a Python number."""
    x, number = args if type(args[0]) is Tensor else args[::-1]
    if type(x) is not Tensor or type(number) not in _NUMBERS or x._read().dtype.kind != "f":
        return None
    constant = wrap(_number(number, x._value.dtype))
    return [x, constant] if x is args[0] else [constant, x]


def _convert(kernel: Kernel, args: Sequence[Any]) -> list[Tensor]:
    inputs = list(args)
    exact = kernel.exact and [
        i
        for i, name in enumerate(kernel.input_names(len(args)))
        if name in kernel.exact or name[0] + "*" in kernel.exact
    ]
    dtype, needs_float = None, kernel.floats
    for i, x in enumerate(args):
        if type(x) in _NUMBERS and i not in exact:
            needs_float = needs_float or type(x) is float or abs(x) >= 2**63
        else:
            inputs[i] = x = as_tensor(x, kernel.name)
            if x._value.dtype.kind == "f" and dtype is not FLOAT64 and i not in exact:
                dtype = FLOAT32 if x._value.dtype.itemsize == 4 else FLOAT64
    if dtype is None and needs_float:
        dtype = FLOAT64
    for i, x in enumerate(inputs):
        if type(x) in _NUMBERS:
            inputs[i] = wrap(_number(x, dtype))
        elif dtype is not None and x._value.dtype.kind != "f" and i not in exact:
            inputs[i] = cast = apply("Cast", x, dtype=dtype)
            if origin := x._node:  # in the picture it is still the learner's constant
                node = cast._as_node()
                node.name, node.source = origin.name, origin.source
    return inputs


def _number(x: float, dtype: np.dtype[Any] | None) -> Any:
    if dtype is None:
        return np.array(x)
    if dtype.itemsize == 8:
        return np.float64(x)
    if abs(x) < 1e38:
        return np.float32(x)
    with np.errstate(over="ignore"):
        return np.float32(x)
