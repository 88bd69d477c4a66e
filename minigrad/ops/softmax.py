"""Softmax and its logarithms. Each subtracts the largest element first, so exp cannot overflow."""

from __future__ import annotations

from typing import Any

import numpy as np

import minigrad as mg
from minigrad.ops.define import Axis, TensorLike, define
from minigrad.ops.reductions import reduce, with_kept_axes
from minigrad.tensor import Tensor, apply


def _largest(x: Any, axis: Axis) -> Any:
    return np.maximum.reduce(x, axis, keepdims=True, initial=-np.inf)


def _total(x: Any, axis: Axis) -> Any:
    return np.add.reduce(x, axis, np.float64, keepdims=True).astype(x.dtype, copy=False)


def softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """eˣ, scaled to sum to 1 along `axis`."""
    return apply("Softmax", x, axis=axis)


def _softmax(x: Any, axis: Axis = -1) -> Any:
    powers = np.exp(x - _largest(x, axis))
    return powers / _total(powers, axis)


define(
    "Softmax",
    _softmax,
    formula=r"\operatorname{softmax}($x)",
    floats=True,
    outputs_to_save=("y",),
    grad=lambda dy, saved: {
        "x": lambda: saved.y * (dy - mg.sum(dy * saved.y, saved.axis, keepdims=True))
    },
)


def log_softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """ln(softmax(x)), finite even where the softmax rounds to 0."""
    return apply("LogSoftmax", x, axis=axis)


def _log_softmax(x: Any, axis: Axis = -1) -> Any:
    shifted = x - _largest(x, axis)
    return shifted - np.log(_total(np.exp(shifted), axis))


define(
    "LogSoftmax",
    _log_softmax,
    formula=r"$x - \ln \sum e^{$x}",
    floats=True,
    outputs_to_save=("y",),
    grad=lambda dy, saved: {
        "x": lambda: dy - mg.exp(saved.y) * mg.sum(dy, saved.axis, keepdims=True)
    },
)


def logsumexp(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """ln(sum(eˣ)): a smooth maximum."""
    return reduce("LogSumExp", x, axis, keepdims)


def _logsumexp(x: Any, axis: Axis = None, keepdims: bool = False) -> Any:
    largest = _largest(x, axis)
    shift = np.where(np.isfinite(largest), largest, 0)  # ∞ - ∞ would be NaN
    y = shift + np.log(_total(np.exp(x - shift), axis))
    return y if keepdims else np.squeeze(y, axis)


define(
    "LogSumExp",
    _logsumexp,
    formula=r"\ln \sum e^{$x}",
    floats=True,
    kink="where every element is -∞, the value is -∞ and the slope NaN",
    inputs_to_save=("x",),
    grad=lambda dy, saved: {"x": lambda: with_kept_axes(dy, saved) * softmax(saved.x, saved.axis)},
)
