"""Tensors, and the forward pass: `apply` runs a kernel and records what its rule will need."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import minigrad as mg
from minigrad import errors
from minigrad.convert import same_bits, to_array
from minigrad.graph import Node, Sink, caller, tick
from minigrad.mode import MODE, Mode
from minigrad.registry import KERNELS, RULES, Kernel, compute
from minigrad.sugar import Sugar

_EMPTY: dict[str, Any] = {}  # shared by the many nodes that have no attributes or save nothing


class Tensor(Sugar):
    """An array of numbers that remembers how it was computed.

    `_value` is never changed and never handed out, so graphs can share it. `.data` lends a copy,
    and an edit to that copy becomes a new `_value` the next time the tensor is read.
    """

    __slots__ = ("__weakref__", "_lent", "_node", "_value")
    _value: Any
    _lent: NDArray[Any] | None
    _node: Node | None

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        self._value = value = to_array(data, dtype, floats=requires_grad)
        self._lent = None
        self._node = Node(tick(), value.shape, value.dtype, bool(requires_grad), caller(), value)
        if requires_grad:
            self._node.sink = Sink()
        elif getattr(data, "requires_grad", False):
            self._node.cut_by = "tensor()"
        self.name = name

    @property
    def data(self) -> NDArray[Any]:
        """The numbers, as a NumPy array. Editing a leaf's changes later passes, not past ones."""
        value = self._peek()
        if self._lent is None:
            self._lent = np.array(value)
        return self._lent

    @data.setter
    def data(self, data: Any) -> None:
        self._replace(to_array(data, self.dtype if self.dtype.kind == "f" else None))
        if data is not self._lent:
            self._lent = None

    @property
    def grad(self) -> Any:
        """What `backward()` has added up for this tensor: a NumPy array, or None so far."""
        return self._node.sink.grad if self._node and self._node.sink else None

    @grad.setter
    def grad(self, grad: Any) -> None:
        grad = None if grad is None else to_array(grad, self.dtype)
        errors.check_new_grad(self, grad)
        if self._node and self._node.sink:
            self._node.sink.grad = grad

    def retain_grad(self) -> None:
        """Have `backward()` fill in `.grad` here too, although this is not a leaf."""
        node = errors.tracked_node(self, "retain_grad()")
        node.sink = node.sink or Sink()

    def _read(self) -> Any:
        """The current value, with any edit made through `.data`."""
        if self._lent is not None and not same_bits(self._lent, self._value):
            self._replace(self._lent.copy())
        return self._value

    def _replace(self, value: Any) -> None:
        """Take a new value. Graphs keep the old node, and with it the old value."""
        errors.check_replaceable(self, value)
        self._value = value
        if old := self._node:
            self._node = Node(old.index, value.shape, value.dtype, old.tracked, old.source, value)
            self._node.sink, self._node.name = old.sink, old.name

    def _as_node(self) -> Node:
        """This tensor's node. A constant gets one only when a graph first needs it."""
        if self._node is None:
            value = self._value
            self._node = Node(tick(), value.shape, value.dtype, False, None, value)
        return self._node


def tensor(
    data: Any, requires_grad: bool = False, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """A new tensor holding a copy of `data`: a number, nested lists of numbers, or an array."""
    return Tensor(data, requires_grad, dtype, name)


def wrap(value: Any, node: Node | None = None) -> Tensor:
    """A tensor round an array that nobody else will change: no copy, no checks."""
    result = object.__new__(Tensor)
    result._value, result._node, result._lent = value, node, None
    return result


def apply(op: str | Kernel, /, *args: Any, **attrs: Any) -> Tensor:
    """Run one op. Every function and operator on tensors ends up here."""
    kernel = KERNELS[op] if isinstance(op, str) else op
    mode = MODE.get()
    if mode.tape:
        mode.tape.note_reads(args)
    inputs, values, tracked = mg.operands.prepare(kernel, args)
    y = (mode.runner or compute)(kernel, values, attrs)
    if not mode.recording:
        return wrap(y)
    if tracked and y.dtype.kind == "f":
        return wrap(y, record(kernel, inputs, attrs, y, mode))
    # A constant, as truth values and indices always are. The stepper shows what cut its gradient.
    cuts = [kernel.name] if tracked else [x._node.cut_by for x in inputs if x._node]
    cut = next(filter(None, cuts), None)
    return wrap(y, Node(tick(), y.shape, y.dtype, False, caller(), y, cut_by=cut) if cut else None)


def record(kernel: Kernel, inputs: Any, attrs: dict[str, Any], y: Any, mode: Mode) -> Node:
    """The node for an op that has just run. It takes its rule now: the rule says what to save."""
    rule = kernel.rule or mode.overrides.get(kernel.name) or RULES.get(kernel.name)
    kept = rule.inputs_to_save if rule else ()
    parents, saved = {}, {}
    for name, x in zip(kernel.input_names(len(inputs)), inputs):  # noqa: B905 (strict is slow)
        parents[name] = x._node or x._as_node()
        if kept and (name in kept or name[0] + "*" in kept):
            saved[name] = x._value
    if rule and rule.outputs_to_save:
        saved["y"] = y
    return Node(
        tick(), y.shape, y.dtype, True, caller(ours=2), None, kernel, rule, parents,
        attrs or _EMPTY, saved or _EMPTY, mode.module,
    )  # fmt: skip
