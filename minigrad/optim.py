"""Optimisers. Each is a pure function, for `jit`, and a class that keeps its state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import minigrad as mg
from minigrad import tree
from minigrad.mode import no_grad
from minigrad.tensor import Tensor

__all__ = ["SGD", "Adam", "adam_init", "adam_update", "sgd_init", "sgd_update"]


def sgd_init(params: Any) -> Any:
    """The state before the first step: a velocity of zero for each parameter."""
    return tree.map_leaves(mg.zeros_like, params)


def sgd_update(
    params: Any, grads: Any, state: Any, lr: Any = 1e-3, momentum: Any = 0.0
) -> tuple[Any, Any]:
    """One step of gradient descent: the new parameters and the new state."""
    plain = isinstance(momentum, (int, float)) and momentum == 0
    velocity = tree.map_leaves(
        lambda v, g: mg.identity(g) if plain else momentum * v + g, state, grads
    )
    return tree.map_leaves(lambda p, v: p - lr * v, params, velocity), velocity


def adam_init(params: Any) -> dict[str, Any]:
    """The state before the first step: a count, and running means of g and g² at zero."""
    return {"step": mg.tensor(0.0), "m": sgd_init(params), "v": sgd_init(params)}


def adam_update(
    params: Any,
    grads: Any,
    state: dict[str, Any],
    lr: Any = 1e-3,
    betas: tuple[Any, Any] = (0.9, 0.999),
    eps: Any = 1e-8,
) -> tuple[Any, dict[str, Any]]:
    """One step of Adam (Kingma and Ba, 2015): the new parameters and the new state."""
    beta1, beta2 = betas
    step = state["step"] + 1
    m = tree.map_leaves(lambda m, g: beta1 * m + (1 - beta1) * g, state["m"], grads)
    v = tree.map_leaves(lambda v, g: beta2 * v + (1 - beta2) * mg.square(g), state["v"], grads)
    # Both means start at zero, so early ones are too small by these factors.
    stride, scale = lr / (1 - beta1**step), mg.rsqrt(1 - beta2**step)

    def moved(p: Any, m: Tensor, v: Tensor) -> Tensor:
        return p - stride.astype(m.dtype) * m / (mg.sqrt(v) * scale.astype(m.dtype) + eps)

    return tree.map_leaves(moved, params, m, v), {"step": step, "m": m, "v": v}


class _Optimiser:
    def __init__(self, params: Iterable[Tensor], lr: float, init: Callable[[Any], Any]) -> None:
        name = type(self).__name__
        listed = list(params) if isinstance(params, Iterable) and type(params) is not Tensor else []
        if not listed or not all(isinstance(p, Tensor) and p.is_leaf for p in listed):
            raise TypeError(f"{name} needs a list of leaf tensors, such as model.parameters().")
        if not any(p.requires_grad for p in listed):
            raise ValueError(f"{name} has nothing to learn. Make tensors with requires_grad=True.")
        if not lr >= 0:
            raise ValueError(f"{name} needs a learning rate of 0 or more, not {lr}.")
        self.lr = lr
        self._states = {p: init(p) for p in listed}

    def _update(self, p: Tensor, grad: Tensor, state: Any) -> tuple[Tensor, Any]:
        raise NotImplementedError

    def step(self) -> None:
        """Move every parameter that has a gradient."""
        with no_grad():
            moves = {
                p: self._update(p, Tensor(p.grad), state)
                for p, state in self._states.items()
                if p.grad is not None
            }
            for p, (value, state) in moves.items():
                p.data, self._states[p] = value, state

    def zero_grad(self) -> None:
        """Forget the gradients, so that the next `backward()` does not add to them."""
        for p in self._states:
            p.grad = None


class SGD(_Optimiser):
    """Gradient descent, with optional momentum."""

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3, momentum: float = 0.0) -> None:
        super().__init__(params, lr, sgd_init)
        self.momentum = momentum

    def _update(self, p: Tensor, grad: Tensor, state: Any) -> tuple[Tensor, Any]:
        return sgd_update(p, grad, state, self.lr, self.momentum)


class Adam(_Optimiser):
    """Gradient descent that scales each element's step by the recent size of its gradient."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, lr, adam_init)
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"Adam needs both betas from 0 up to but not 1, not {betas}.")
        self.betas, self.eps = betas, eps

    def _update(self, p: Tensor, grad: Tensor, state: Any) -> tuple[Tensor, Any]:
        return adam_update(p, grad, state, self.lr, self.betas, self.eps)
