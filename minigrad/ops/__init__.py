"""The built-in ops. Importing a module registers its kernels and rules."""

from minigrad.ops.activations import gelu, leaky_relu, prelu, relu, relu6, selu, sigmoid, softplus
from minigrad.ops.arithmetic import (
    add,
    div,
    floor_divide,
    hypot,
    maximum,
    minimum,
    mul,
    pow,
    remainder,
    squared_difference,
    sub,
)
from minigrad.ops.arithmetic import gate as gate
from minigrad.ops.copies import cast, detach, identity, ones_like, zeros_like
from minigrad.ops.copies import opaque as opaque
from minigrad.ops.indexing import index as index
from minigrad.ops.indexing import one_hot
from minigrad.ops.logic import (
    eq,
    ge,
    gt,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    lt,
    ne,
    where,
)
from minigrad.ops.logic import keep_nan as keep_nan
from minigrad.ops.matmul import matmul
from minigrad.ops.piecewise import abs, ceil, clip, floor, round, sign, step
from minigrad.ops.powers import erf, erfc, exp, expm1, log, log1p, reciprocal, rsqrt, sqrt, square
from minigrad.ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    cumsum,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from minigrad.ops.shapes import (
    broadcast_to,
    cat,
    expand_dims,
    flip,
    pad,
    reshape,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
)
from minigrad.ops.softmax import log_softmax, logsumexp, softmax
from minigrad.ops.three_rules import asinh, elu, neg
from minigrad.ops.trigonometry import (
    acos,
    acosh,
    asin,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    sin,
    sinh,
    tan,
    tanh,
)

__all__ = [
    "abs", "acos", "acosh", "add", "all", "any", "argmax", "argmin", "asin", "asinh", "atan",
    "atan2", "atanh", "broadcast_to", "cast", "cat", "ceil", "clip", "cos", "cosh", "cumsum",
    "detach", "div", "elu", "eq", "erf", "erfc", "exp", "expand_dims", "expm1", "flip", "floor",
    "floor_divide", "ge", "gelu", "gt", "hypot", "identity", "isfinite", "isinf", "isnan", "le",
    "leaky_relu", "log", "log1p", "log_softmax", "logical_and", "logical_not", "logical_or",
    "logsumexp", "lt", "matmul", "max", "maximum", "mean", "min", "minimum", "mul", "ne", "neg",
    "one_hot", "ones_like", "pad", "pow", "prelu", "prod", "reciprocal", "relu", "relu6",
    "remainder", "reshape", "round", "rsqrt", "selu", "sigmoid", "sign", "sin", "sinh", "softmax",
    "softplus", "split", "sqrt", "square", "squared_difference", "squeeze", "stack", "std", "step",
    "sub", "sum", "swapaxes", "tan", "tanh", "tile", "transpose", "var", "where", "zeros_like",
]  # fmt: skip
