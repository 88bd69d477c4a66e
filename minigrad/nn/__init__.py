"""Layers and losses, with PyTorch's names."""

from minigrad.nn.layers import (
    ELU,
    GELU,
    MLP,
    Dropout,
    LeakyReLU,
    Linear,
    ReLU,
    Sequential,
    Sigmoid,
    Tanh,
)
from minigrad.nn.losses import CrossEntropyLoss, MSELoss, cross_entropy, mse_loss
from minigrad.nn.module import Module, Parameter, dropout_masks, functional_call

__all__ = [
    "ELU", "GELU", "MLP", "CrossEntropyLoss", "Dropout", "LeakyReLU", "Linear", "MSELoss",
    "Module", "Parameter", "ReLU", "Sequential", "Sigmoid", "Tanh", "cross_entropy",
    "dropout_masks", "functional_call", "mse_loss",
]  # fmt: skip
