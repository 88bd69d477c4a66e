"""What makes a tensor feel like an array: operators, methods and conversions.

Nothing here differentiates anything. Each method is a short way to call an op.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

import minigrad as mg
from minigrad import numpy_calls
from minigrad.graph import Node, caller, tick
from minigrad.mode import MODE

if TYPE_CHECKING:
    from minigrad.tensor import Tensor

_OPERANDS = (float, int, np.ndarray, np.generic, list, tuple, range)


def _operator(kernel: str, swap: bool = False) -> Callable[[Any, Any], Tensor]:
    def forward(self: Any, other: Any) -> Tensor:
        return mg.operands.apply(kernel, self, other)

    def reflected(self: Any, other: Any) -> Tensor:
        return mg.operands.apply(kernel, other, self)

    return reflected if swap else forward


def _equality(kernel: str) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        if not isinstance(other, (Sugar, *_OPERANDS)):
            return NotImplemented  # so that `t == None` is False, and pytest.approx gets its turn
        return mg.operands.apply(kernel, self, other)

    return compare


def _in_place(kernel: str, sign: str) -> Callable[[Any, Any], Tensor]:
    """`t -= x` makes a new tensor, as with numbers, except when it updates a parameter."""

    def update(self: Any, other: Any) -> Tensor:
        result = mg.operands.apply(kernel, self, other)
        if not (self.requires_grad and self.is_leaf):
            return result
        if not MODE.get().recording:
            self.data = result
            return self
        if self.grad is not None and not getattr(other, "requires_grad", False):
            raise RuntimeError(
                f"`p {sign}= ...` on a leaf would leave the leaf as it is and record one more op. "
                f"To update it write `p.data {sign}= ...`; to record the op, `q = p {sign} ...`."
            )
        return result

    return update


def _method(name: str) -> Callable[..., Tensor]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        return getattr(mg, name)(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"The same as `mg.{name}(self, ...)`."
    return method


class Sugar:
    __slots__ = ()
    _value: Any
    _node: Node | None

    # Describing

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.shape

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return self._value.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._value.dtype

    @property
    def is_leaf(self) -> bool:
        """True unless a recorded op made this tensor."""
        return self._node is None or self._node.kernel is None

    @property
    def requires_grad(self) -> bool:
        return self._node is not None and self._node.tracked

    @requires_grad.setter
    def requires_grad(self: Any, wanted: bool) -> None:
        if bool(wanted) == self.requires_grad:
            return
        if not self.is_leaf:
            raise RuntimeError("Only a leaf can change requires_grad. Use t.detach() on a result.")
        fresh = mg.Tensor(self, wanted, self.dtype, self.name)
        if self._node and fresh._node:
            fresh._node.source = self._node.source
        self._node = fresh._node

    @property
    def name(self) -> str | None:
        """What the stepper calls this tensor, if it should not use the variable's name."""
        return self._node.name if self._node else None

    @name.setter
    def name(self: Any, name: str | None) -> None:
        self._as_node().name = None if name is None else str(name)

    def __repr__(self: Any) -> str:
        value = self._value if self._lent is None else self._lent
        if isinstance(value, (np.ndarray, np.generic)):
            parts = [np.array2string(np.asarray(value), separator=", ", prefix="tensor(")]
        else:
            parts = [repr(value)]
        if self.dtype == np.float32:
            parts.append("dtype=float32")
        if self.requires_grad:
            parts.append("requires_grad=True" if self.is_leaf else f"op={self._node.kernel.name}")
        if self.name is not None:
            parts.append(f"name={self.name!r}")
        return f"tensor({', '.join(parts)})"

    def __format__(self: Any, spec: str) -> str:
        return format(self.detach().item(), spec) if spec else repr(self)

    # Gradients

    def backward(self: Any, dy: Any = None) -> None:
        """Add this tensor's gradient to each leaf's `.grad`. Unless it is one number, give `dy`."""
        from minigrad.backward import backward

        backward(self, dy)

    def detach(self: Any) -> Tensor:
        """The same numbers as a constant: no gradient passes through it."""
        value = mg.operands.as_tensor(self)._value
        node = Node(tick(), value.shape, value.dtype, False, caller(), value)
        node.cut_by = "detach" if self.requires_grad else None
        return mg.operands.wrap(value, node)

    # Converting

    def _peek(self: Any) -> Any:
        """The numbers, for code outside the graph. Those who rely on the graph are told."""
        mode = MODE.get()
        if mode.tape:
            mode.tape.note_reads((self,))
        if mode.peeks is not None and self.requires_grad:
            mode.peeks.append(self)
        return np.asarray(self._read())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self.requires_grad:
            numpy_calls.refuse_hidden_conversion(sys._getframe(1))
        return np.array(self._peek(), dtype)

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self.size != 1:
            raise ValueError(
                f"A tensor of shape {self.shape} is not one number. Pick an element, or reduce it "
                "with .sum(), .any() or .all(); mg.where chooses element by element."
            )
        return self._peek().item()

    def tolist(self) -> Any:
        return self._peek().tolist()

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError("Only a tensor holding one integer can be used as an integer.")
        return self.item()

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """Copies and pickles keep the numbers, the name and a leaf's gradient, but no graph."""
        leaf = self.requires_grad and self.is_leaf
        state = (None, {"grad": self.grad}) if leaf else None
        return mg.Tensor, (np.asarray(self), leaf, None, self.name), state

    __array_ufunc__ = numpy_calls.array_ufunc
    __array_function__ = numpy_calls.array_function

    # Indexing

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A tensor of shape () is one number: it has no length and no items.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return mg.ops.index(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(
            "A tensor cannot be assigned into, since no rule covers that. Build a new one with "
            "mg.where or mg.stack, or edit a leaf's numbers with t.data[...] = value."
        )

    # Operators

    __add__, __radd__ = _operator("Add"), _operator("Add", swap=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swap=True)
    __mul__, __rmul__ = _operator("Multiply"), _operator("Multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("RealDiv"), _operator("RealDiv", swap=True)
    __floordiv__, __rfloordiv__ = _operator("FloorDiv"), _operator("FloorDiv", swap=True)
    __mod__, __rmod__ = _operator("Mod"), _operator("Mod", swap=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", swap=True)
    __and__, __rand__ = _operator("LogicalAnd"), _operator("LogicalAnd", swap=True)
    __or__, __ror__ = _operator("LogicalOr"), _operator("LogicalOr", swap=True)
    __lt__, __le__ = _operator("Less"), _operator("LessEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterEqual")
    __eq__, __ne__ = _equality("Equal"), _equality("NotEqual")
    __hash__ = object.__hash__
    __iadd__, __isub__ = _in_place("Add", "+"), _in_place("Sub", "-")
    __imul__, __itruediv__ = _in_place("Multiply", "*"), _in_place("RealDiv", "/")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs"), _method("logical_not")
    __matmul__ = _method("matmul")

    def __rmatmul__(self, other: Any) -> Tensor:
        return mg.matmul(other, self)

    def __xor__(self, other: Any) -> NoReturn:
        raise TypeError("`^` is not a power: write x ** 2. For exclusive or, write a != b.")

    __rxor__ = __xor__

    def __pos__(self: Any) -> Tensor:
        return self

    # Methods

    sum, mean, prod, var, std = map(_method, ("sum", "mean", "prod", "var", "std"))
    max, min, argmax, argmin = map(_method, ("max", "min", "argmax", "argmin"))
    any, all, cumsum, clip, squeeze = map(_method, ("any", "all", "cumsum", "clip", "squeeze"))
    abs, sqrt, exp, log, sin, cos = map(_method, ("abs", "sqrt", "exp", "log", "sin", "cos"))
    tanh, sigmoid, relu, astype = map(_method, ("tanh", "sigmoid", "relu", "cast"))

    def reshape(self, *shape: Any) -> Tensor:
        return mg.reshape(self, shape[0] if len(shape) == 1 else shape)

    def dot(self, other: Any) -> Tensor:
        """`self @ other`, for vectors and matrices."""
        return np.dot(self, other)

    def flatten(self) -> Tensor:
        return mg.reshape(self, -1)

    def transpose(self, *axes: Any) -> Tensor:
        return mg.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Tensor:
        """The tensor with its axes in reverse order."""
        return mg.transpose(self)

    @property
    def mT(self) -> Tensor:
        """The tensor with its last two axes swapped: each matrix of a batch, transposed."""
        return mg.swapaxes(self, -1, -2)
