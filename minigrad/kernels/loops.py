"""The compiled loops that large arrays go through outside `jit`."""

from __future__ import annotations

import functools
from typing import Any

import numba
import numpy as np
from numba import types

from minigrad.kernels import scalars
from minigrad.kernels.compiler import compiled, use_wide_vectors


def elu(out: Any, x: Any, alpha: float) -> None:
    use_wide_vectors()
    for i in range(out.size):
        out[i] = scalars.elu(np.float64(x[i]), alpha)


def elu_grad(out: Any, dy: Any, y: Any, alpha: float) -> None:
    use_wide_vectors()
    for i in range(out.size):
        out[i] = scalars.elu_grad(np.float64(dy[i]), np.float64(y[i]), alpha)


def asinh(out: Any, x: Any) -> None:
    use_wide_vectors()
    for i in range(out.size):
        out[i] = scalars.asinh(np.float64(x[i]))


def hypot(out: Any, a: Any, b: Any) -> None:
    use_wide_vectors()
    for i in range(out.size):
        out[i] = scalars.hypot(np.float64(a[i]), np.float64(b[i]))


def hypot_of_number(out: Any, a: Any, b: float) -> None:
    use_wide_vectors()
    for i in range(out.size):
        out[i] = scalars.hypot(np.float64(a[i]), b)


@functools.cache
def _loop(name: str, dtype: np.dtype[Any], arrays: int, numbers: int) -> Any:
    # One flat, read-only signature: every other rank or layout would be another compile.
    vector = types.Array(numba.from_dtype(dtype), 1, "C")
    inputs = [vector.copy(readonly=True)] * arrays + [types.float64] * numbers
    return compiled(globals()[name], types.none(vector, *inputs))


def run(name: str, *arrays: Any, number: float | None = None) -> Any:
    """Apply the loop `name` to one or two arrays that broadcast together."""
    first, last = arrays[0], arrays[-1]
    if first.shape != last.shape or first.dtype != last.dtype:
        dtype = np.result_type(first, last)
        arrays = tuple(np.broadcast_arrays(np.asarray(first, dtype), np.asarray(last, dtype)))
    out = np.empty(arrays[0].shape, arrays[0].dtype)
    numbers = () if number is None else (float(number),)
    flat = [array.ravel() for array in arrays]  # a copy only if it is not contiguous
    _loop(name, out.dtype, len(flat), len(numbers))(out.ravel(), *flat, *numbers)
    return out
