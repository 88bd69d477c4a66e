"""The backward pass: one loop that serves `backward()`, `grad` and the trace."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import errors
from minigrad.graph import Node, history
from minigrad.mode import MODE, using
from minigrad.operands import as_tensor
from minigrad.registry import quietly
from minigrad.tensor import Tensor, apply, wrap

# Told of each edge: node, input name, dy, the rule's result, that with broadcasting undone, and
# the parent's gradient before and after.
Watcher = Callable[[Node, str, Tensor, Tensor, Tensor, Tensor | None, Tensor], None]


class Saved:
    """All that a rule may know: the tensors it declared, the op's attributes, and `.shapes`."""

    _node: Node

    def __init__(self, node: Node, rejoin: bool = False) -> None:
        self.__dict__ = fields = {"_node": node, **node.attrs}
        for name, value in node.saved.items():
            # Joined to its node again, a saved array lets the rule itself be differentiated.
            fields[name] = wrap(value, node.inputs.get(name, node) if rejoin else None)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input, by name."""
        return {name: parent.shape for name, parent in self._node.inputs.items()}

    def __getattr__(self, name: str) -> Any:
        raise errors.not_saved(self.__dict__.get("_node"), name)


def backpropagate(
    order: list[Node],
    grads: dict[Node, Tensor],
    wanted: Container[Node] | None = None,
    differentiable: bool = False,
    watch: Watcher | None = None,
) -> dict[Node, Tensor]:
    """Pass the gradients in `grads` back through the nodes in `order`, last node first.

    By a node's turn every node that used it has had theirs, so its gradient is complete. Returns
    `grads`, left holding the gradients of the leaves and of nodes with a sink. Only parents in
    `wanted` get one, if that is given. With `differentiable`, the pass is itself recorded.
    """
    peeks: list[Tensor] | None = [] if differentiable else None
    errors.check_overrides(order, MODE.get().overrides)
    with using(recording=differentiable, peeks=peeks):
        for node in reversed(order):
            if node.kernel is None or node not in grads:
                continue
            dy = grads[node] if node.sink else grads.pop(node)  # free what is finished with
            thunks = None
            for name, parent in node.inputs.items():
                if not (parent.tracked if wanted is None else parent in wanted):
                    continue
                try:
                    thunks = thunks or call_rule(node, dy, differentiable)
                    result = rule_result(node, name, thunks)
                except Exception as error:
                    raise errors.at_edge(error, node, name)  # noqa: B904 (the same error)
                if peeks:  # the rule went through NumPy, so its own derivative is unknown
                    result = mg.ops.opaque(result, peeks, node.kernel.name)
                dx = fit(result, parent)
                old = grads.get(parent)
                grads[parent] = dx if old is None else apply("Add", old, dx)
                if watch:
                    watch(node, name, dy, result, dx, old, grads[parent])
            if peeks:
                peeks.clear()
    return grads


def call_rule(node: Node, dy: Tensor, differentiable: bool = False) -> Mapping[str, Any]:
    """Ask a node's rule for its gradients: one function of no arguments for each input."""
    if node.rule is None:
        raise errors.no_rule(node.kernel.name)
    thunks = node.rule.grad_func(wrap(dy._value, dy._node), Saved(node, differentiable))
    if type(thunks) is not dict or thunks.keys() != node.inputs.keys():
        errors.check_rule_names(node, thunks)
    return thunks


def rule_result(node: Node, name: str, thunks: Mapping[str, Any]) -> Tensor:
    """Run the rule for one input, and check what comes back."""
    thunk = thunks.get(name)
    if not callable(thunk):
        raise errors.not_a_thunk(node, name, thunk)
    result = thunk()
    if type(result) is not Tensor or result._lent is not None:
        result = as_tensor(result, f"The rule for {node.kernel.name}, input {name!r}")
    if result._value.shape != node.inputs[name].shape:
        errors.check_stretched(node, name, result.shape)
    return result


def fit(dx: Tensor, parent: Node) -> Tensor:
    """Undo broadcasting: an element that was used many times gets the sum of their gradients."""
    if dx._value.shape != parent.shape:
        added = dx._value.ndim - len(parent.shape)
        stretched = [added + i for i, n in enumerate(parent.shape) if n == 1]
        dx = apply("Sum", dx, axis=(*range(added), *stretched), keepdims=False)
        dx = apply("Reshape", dx, shape=parent.shape) if stretched else dx
    return dx if dx._value.dtype is parent.dtype else mg.cast(dx, parent.dtype)


def seed(output: Tensor, dy: Any, what: str) -> Tensor:
    """The gradient that a pass starts from: `dy`, or 1 for a single number."""
    if dy is None:
        errors.check_scalar(output, what)
        return wrap(np.array(1, output.dtype, ndmin=output.ndim))
    dy = as_tensor(dy, f"{what}: dy")
    errors.check_seed(output, dy, what)
    return dy if dy.dtype == output.dtype else mg.cast(dy, output.dtype)


def backward(output: Tensor, dy: Any = None) -> None:
    """Add the gradient of `output` to the `.grad` of every leaf: to all of them, or to none."""
    root = errors.tracked_node(output, "backward()")
    grads = backpropagate(history(root), {root: seed(output, dy, "backward()")})
    if tape := MODE.get().tape:
        tape.keep_gradients(grads)
        return
    before = {node.sink: node.sink.grad for node in grads}
    try:
        for node, dx in grads.items():
            old, new = node.sink.grad, dx._value
            node.sink.grad = np.array(new if old is None else quietly(np.add, old, new), order="C")
    except BaseException:  # an interrupt, most likely
        for sink, grad in before.items():
            sink.grad = grad
        raise
