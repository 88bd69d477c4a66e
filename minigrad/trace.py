"""A record of one forward and backward pass, step by step, for reading and for the stepper."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from minigrad import errors
from minigrad.backward import backpropagate, call_rule, rule_result, seed
from minigrad.formulas import Formula, forward_formula, observed_formula, written_formula
from minigrad.graph import Node, Source, history
from minigrad.mode import MODE, using
from minigrad.registry import GradConfig, Kernel, compute
from minigrad.tensor import Tensor, record, wrap

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class TraceNode:
    """One value of the pass. Its `id` is its place in `Trace.nodes`."""

    id: int
    kind: Literal["leaf", "constant", "op"]
    op: str | None
    name: str | None
    value: Array
    grad: Array | None  # when the pass has ended; None if no gradient arrived
    inputs: Mapping[str, int]
    attrs: Mapping[str, Any]
    saved: tuple[str, ...]  # what the op kept for its rule
    saved_bytes: int
    module: tuple[str, ...]
    cut_by: str | None  # on a constant: the op that stopped the gradient
    source: Source | None = field(repr=False)
    kernel: Kernel | None = field(repr=False)
    rule: GradConfig | None = field(repr=False)


@dataclass(frozen=True, eq=False)
class Step:
    """One event of the pass.

    forward: `node` is computed. seed: the output gets its gradient. backward: the rule of `node`
    turns `upstream` into a `contribution` for `target`, its input named `input`, whose gradient
    goes from `before` to `after`. If that input was broadcast, an unbroadcast step follows, which
    sums the contribution down and does the adding.
    """

    kind: Literal["forward", "seed", "backward", "unbroadcast"]
    node: int
    input: str | None = None
    target: int | None = None
    upstream: Array | None = None
    contribution: Array | None = None
    before: Array | None = None  # None means no gradient yet, which is not zero
    after: Array | None = None
    error: Exception | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The nodes of a pass in the order they were made, and its steps. Prints as a table."""

    nodes: tuple[TraceNode, ...]
    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        from minigrad.trace_table import table

        return table(self)

    def formula(self, step: Step) -> Formula:
        """The formula of a forward step, or of the rule on a backward step."""
        node = self.nodes[step.node]
        if node.kernel is None or step.kind not in ("forward", "backward"):
            raise ValueError(f"A {step.kind} step has no formula; forward and backward steps do.")
        if step.kind == "forward":
            values = {name: self.nodes[i].value for name, i in node.inputs.items()}
            return forward_formula(node.kernel, values, dict(node.attrs))
        rebuilt, name = self._rebuild(node, node.rule), str(step.input)
        dy = wrap(np.asarray(step.upstream).view())
        symbols = {"g" if "dy" in node.inputs else "dy": dy._value, **rebuilt.saved}
        if node.rule and node.rule.formulas and name in node.rule.formulas:
            return written_formula(node.rule.formulas[name], symbols, rebuilt.attrs)
        # Joined to the graph, the tensors report if the rule takes their numbers out to NumPy.
        dy._node = rebuilt
        return observed_formula(
            lambda: rule_result(rebuilt, name, call_rule(rebuilt, dy, True))._value, symbols
        )

    def pull_back(self, step: Step, dy: Any, rule: GradConfig | None = None) -> Array:
        """What a backward step's rule, or another `rule` in its place, makes of another `dy`."""
        node = self.nodes[step.node]
        rebuilt = self._rebuild(node, rule or node.rule)
        upstream = seed(wrap(node.value), dy, "pull_back()")
        with using(recording=False):
            result = rule_result(rebuilt, str(step.input), call_rule(rebuilt, upstream))
        return np.array(result._value)

    def _rebuild(self, node: TraceNode, rule: GradConfig | None) -> Node:
        """The graph node that this op would have left under `rule`."""
        assert node.kernel is not None
        inputs = []
        for parent in (self.nodes[i] for i in node.inputs.values()):
            value = parent.value.view()  # x * x must have two symbols, so two array objects
            tracked = parent.kind != "constant"
            inputs.append(wrap(value, Node(0, value.shape, value.dtype, tracked, None, value)))
        mode = MODE.get()._replace(overrides={node.kernel.name: rule} if rule else {})
        return record(node.kernel, inputs, dict(node.attrs), node.value.view(), mode)


def trace(loss: Tensor, dy: Any = None, keep_errors: bool = False) -> Trace:
    """Record the pass that computed `loss`, and its backward pass. No `.grad` is touched.

    With `keep_errors`, a rule that raises ends the trace with a step that holds the error.
    """
    root = errors.tracked_node(loss, "trace()")
    order = history(root)
    ids = {node: i for i, node in enumerate(order)}
    values = _replay(order, loss)
    start = seed(loss, dy, "trace()")
    first = _frozen(start._value)
    grads = {ids[root]: first}
    steps = [Step("forward", ids[node]) for node in order if node.kernel]
    steps.append(Step("seed", ids[root], target=ids[root], contribution=first, after=first))

    def watch(
        node: Node, name: str, dy: Tensor, result: Tensor, dx: Tensor, old: Any, new: Tensor
    ) -> None:
        edge = (ids[node], name, ids[node.inputs[name]])
        kind: Any = "backward"
        upstream, before = grads[ids[node]], grads.get(edge[2])
        if result.shape != dx.shape:
            stretched = _frozen(result._value)
            steps.append(Step(kind, *edge, upstream, stretched, before))
            kind, upstream = "unbroadcast", stretched
        grads[edge[2]] = after = _frozen(new._value)
        steps.append(Step(kind, *edge, upstream, _frozen(dx._value), before, after))

    try:
        backpropagate(order, {root: start}, watch=watch)
    except Exception as error:
        if not keep_errors or not hasattr(error, "_minigrad_edge"):
            raise
        index, name = error._minigrad_edge
        node = next(node for node in order if node.index == index)
        edge = (ids[node], name, ids[node.inputs[name]])
        steps.append(Step("backward", *edge, grads[edge[0]], None, grads.get(edge[2]), None, error))
    nodes = (_describe(node, ids, values[node], grads.get(ids[node])) for node in order)
    return Trace(tuple(nodes), tuple(steps))


def without_source(original: Trace) -> Trace:
    """The same trace with no lines of code, for a graph that the learner did not write."""
    return replace(original, nodes=tuple(replace(node, source=None) for node in original.nodes))


def _replay(order: list[Node], loss: Tensor) -> dict[Node, Array]:
    """Every node's value: the one the graph kept if there is one, or else computed again."""
    values = {node: node.value for node in order if node.kernel is None}
    values[order[-1]] = loss._value if order[-1].kernel else order[-1].value
    for node in order:
        for name, value in (node.saved or {}).items():
            values[node.inputs.get(name, node)] = value
    for node in order:
        if node not in values:
            inputs = [values[parent] for parent in node.inputs.values()]
            values[node] = compute(node.kernel, inputs, node.attrs)
    return {node: _frozen(value) for node, value in values.items()}


def _frozen(value: Any) -> Array:
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view


def _describe(node: Node, ids: dict[Node, int], value: Array, grad: Array | None) -> TraceNode:
    saved = node.saved or {}
    return TraceNode(
        id=ids[node],
        kind="op" if node.kernel else "leaf" if node.tracked else "constant",
        op=node.kernel.name if node.kernel else None,
        name=node.name,
        value=value,
        grad=grad,
        inputs=MappingProxyType({name: ids[p] for name, p in (node.inputs or {}).items()}),
        attrs=MappingProxyType(dict(node.attrs or {})),
        saved=tuple(saved),
        saved_bytes=sum({id(array): array.nbytes for array in saved.values()}.values()),
        module=node.module,
        cut_by=node.cut_by,
        source=node.source,
        kernel=node.kernel,
        rule=node.rule,
    )
