"""minigrad: automatic differentiation that you can watch.

The public names are those in `__all__`. To read the engine, start with tensor.py.
"""

from minigrad import datasets, nn, ops, optim
from minigrad import operands as operands
from minigrad.custom import custom_grad
from minigrad.extend import register_kernel, run_kernel
from minigrad.gradcheck import GradcheckError, gradcheck
from minigrad.jit import jit
from minigrad.mode import no_grad
from minigrad.ops import *  # noqa: F403 (exactly the names in ops.__all__)
from minigrad.registry import (
    GradConfig,
    get_gradient,
    get_kernel,
    list_kernels,
    override_gradient,
    register_gradient,
)
from minigrad.tensor import Tensor, tensor
from minigrad.trace import trace
from minigrad.transforms import grad, hessian, jacobian, jvp, value_and_grad, vjp

__version__ = "0.1.0"

__all__ = [
    "GradConfig", "GradcheckError", "Tensor", "custom_grad", "datasets", "get_gradient",
    "get_kernel", "grad", "gradcheck", "hessian", "jacobian", "jit", "jvp", "list_kernels", "nn",
    "no_grad", "optim", "override_gradient", "register_gradient", "register_kernel", "run_kernel",
    "tensor", "trace", "value_and_grad", "vjp",
]  # fmt: skip
__all__ += ops.__all__
