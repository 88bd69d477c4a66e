"""Losses: one number that says how wrong a batch of predictions is."""

from __future__ import annotations

from typing import Any

import minigrad as mg
from minigrad.nn.module import Module
from minigrad.operands import as_tensor
from minigrad.tensor import Tensor


def mse_loss(input: Any, target: Any) -> Tensor:
    """The mean squared error."""
    input, target = as_tensor(input, "mse_loss"), as_tensor(target, "mse_loss")
    if input.shape != target.shape:
        raise ValueError(
            f"mse_loss got predictions of shape {input.shape} and targets of shape "
            f"{target.shape}; broadcasting would compare every prediction with every target. "
            "Reshape one to match the other."
        )
    return mg.squared_difference(input, target).mean()


def cross_entropy(input: Any, target: Any) -> Tensor:
    """The mean of -ln(probability given to the right class), from logits.

    Classes are on the last axis. `target` holds class numbers, or probabilities shaped like
    `input`.
    """
    input, target = as_tensor(input, "cross_entropy"), as_tensor(target, "cross_entropy")
    if not input.ndim or target.shape not in (input.shape[:-1], input.shape):
        raise ValueError(
            f"cross_entropy got logits of shape {input.shape} and targets of shape "
            f"{target.shape}. Give one row of logits and one class number for each example."
        )
    log_p = mg.log_softmax(input)
    if target.shape != input.shape:
        target = mg.one_hot(target, input.shape[-1], log_p.dtype)
    return -mg.ops.gate(log_p, target).sum(axis=-1).mean()  # 0 · ln 0 counts as 0


class MSELoss(Module):
    def forward(self, input: Any, target: Any) -> Tensor:
        return mse_loss(input, target)


class CrossEntropyLoss(Module):
    def forward(self, input: Any, target: Any) -> Tensor:
        return cross_entropy(input, target)
