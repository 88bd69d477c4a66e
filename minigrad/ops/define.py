"""One call that declares a built-in op: its kernel and its gradient rule, side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.registry import BUILTIN_KERNELS, BUILTIN_RULES, KERNELS, RULES, GradConfig, Kernel
from minigrad.tensor import Tensor, wrap

if TYPE_CHECKING:
    from minigrad.backward import Saved
    from minigrad.registry import GradFunc

TensorLike = Any  # a tensor, an array, a number or nested lists of numbers
Axis = int | tuple[int, ...] | None


def define(
    name: str,
    forward: Callable[..., Any],
    *,
    grad: GradFunc,
    inputs_to_save: tuple[str, ...] = (),
    outputs_to_save: tuple[str, ...] = (),
    grad_formulas: Mapping[str, str] | None = None,
    **kernel_fields: Any,
) -> None:
    """Register an op. `kernel_fields` are the other fields of `Kernel`."""
    KERNELS[name] = BUILTIN_KERNELS[name] = Kernel(name, forward, builtin=True, **kernel_fields)
    rule = GradConfig(name, grad, inputs_to_save, outputs_to_save, grad_formulas)
    RULES[name] = BUILTIN_RULES[name] = rule


def elementwise(name: str, forward: Callable[..., Any], floats: bool = True, **fields: Any) -> None:
    """Register an op that works element by element, broadcasting its inputs."""
    define(name, forward, elementwise=True, core_axes=0, floats=floats, **fields)


def flat(dy: Tensor, saved: Saved) -> dict[str, Callable[[], Tensor]]:
    """The rule of an op whose output does not move when an input is nudged."""
    return {
        name: lambda shape=shape: wrap(np.zeros(shape, dy.dtype))  # type: ignore[misc]
        for name, shape in saved.shapes.items()
    }


def private_kernel(
    name: str,
    forward: Callable[..., Any],
    inputs: tuple[str, ...],
    grad: GradFunc,
    inputs_to_save: tuple[str, ...] = (),
) -> Kernel:
    """An op that stays out of the registry, and so carries its rule with it."""
    return Kernel(name, forward, inputs, builtin=True, rule=GradConfig(name, grad, inputs_to_save))
