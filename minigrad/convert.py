"""From what a learner types to arrays that the engine can trust."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import minigrad as mg
from minigrad.mode import MODE

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def to_array(
    data: Any, dtype: DTypeLike | None = None, floats: bool = False, what: str = "tensor()"
) -> Any:
    """A private copy of `data`, as float32, float64, integers or truth values.

    With `floats`, integers become float64. `what` says in an error who was given the data.
    """
    if tape := MODE.get().tape:
        tape.note_reads((data,))
    if isinstance(data, mg.Tensor):
        value = data._read()
        if (peeks := MODE.get().peeks) is not None and data.requires_grad:
            peeks.append(data)
        wanted = choose_dtype(value.dtype, dtype, floats, what)
        ready = wanted == value.dtype and not getattr(value, "weak", False)  # see jit.tape.Traced
        return value if ready else mg.cast(data.detach(), wanted)._value
    if isinstance(data, (list, tuple)) and MODE.get().recording and _holds_gradient(data):
        raise TypeError(
            f"{what} got a list that holds tensors, and copying their numbers would lose their "
            "gradients. Join them with mg.stack([...])."
        )
    if type(data) is not np.ndarray and np.ma.is_masked(data):
        raise TypeError(f"{what} got a masked array. Fill its gaps first, with .filled(value).")
    try:
        array = np.array(data, order="C")
    except ValueError as error:
        raise ValueError(
            f"{what} got ragged data: its rows differ in length. Make every row the same length."
        ) from error
    if array.dtype.kind == "O" and all(isinstance(v, (int, float)) for v in array.flat):
        array = array.astype(FLOAT64)  # whole numbers too large for int64
    if array.dtype.kind not in "fiub":
        kinds = {"U": "text", "S": "text", "c": "complex numbers"}
        raise TypeError(
            f"{what} needs real numbers, but got {kinds.get(array.dtype.kind, _describe(data))}. "
            "Pass a number, nested lists of numbers or a NumPy array; float(text) converts text."
        )
    wanted = choose_dtype(array.dtype, dtype, floats, what)
    return array if array.dtype is wanted else array.astype(wanted)


def choose_dtype(
    found: np.dtype[Any], asked: DTypeLike | None, floats: bool, what: str
) -> np.dtype[Any]:
    """The dtype to store data in."""
    if asked is None:
        if found.kind == "f":
            return FLOAT32 if found.itemsize <= 4 else FLOAT64
        return FLOAT64 if floats else np.dtype(found.type)
    dtype = np.dtype(np.dtype(asked).type)
    if dtype in (FLOAT32, FLOAT64) or (dtype.kind in "iub" and not floats):
        return dtype
    allowed = "float32 or float64" if floats else "float32, float64, an integer type or bool"
    reason = "Only floats have gradients: use" if floats else "Use"
    raise TypeError(f"{what} cannot use dtype {dtype}. {reason} {allowed}.")


def same_bits(a: Any, b: Any) -> bool:
    """Equality that tells 0.0 from -0.0, and finds NaN equal to itself."""
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def _holds_gradient(items: list[Any] | tuple[Any, ...]) -> bool:
    return any(
        _holds_gradient(item)
        if isinstance(item, (list, tuple))
        else isinstance(item, mg.Tensor) and item.requires_grad
        for item in items
    )


def _describe(data: Any) -> str:
    if isinstance(data, (list, tuple, np.ndarray)):
        return "a sequence holding something else"
    return "None" if data is None else f"a {type(data).__name__}"
