"""A trace as plain text, for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minigrad.trace import Array, Step, Trace, TraceNode

MOST_ROWS = 200
_MOST_NUMBERS = 4


def table(trace: Trace) -> str:
    """One row a step. A long trace shows its start and its end."""
    count, half = len(trace.steps), MOST_ROWS // 2
    shown = range(count) if count <= MOST_ROWS else [*range(half), *range(count - half, count)]
    rows = [("step", "pass", "where", "saved", "value or contribution", "gradient so far")]
    rows += [(str(i), *_row(trace, trace.steps[i])) for i in shown]  # type: ignore[misc]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if count > MOST_ROWS:
        lines.insert(half + 1, f"... {count - MOST_ROWS} more steps, in trace.steps ...")
    return "\n".join(lines)


def _row(trace: Trace, step: Step) -> tuple[str, ...]:
    node = trace.nodes[step.node]
    saved = ", ".join(node.saved) or "nothing"
    if step.kind == "forward":
        inputs = [_label(trace.nodes[i]) for i in node.inputs.values()]
        listed = ", ".join(inputs[:_MOST_NUMBERS] + ["..."] * (len(inputs) > _MOST_NUMBERS))
        return step.kind, f"{listed} -> {_label(node)}", saved, _numbers(node.value), ""
    if step.kind == "seed":
        return step.kind, _label(node), "", _numbers(step.contribution), _numbers(step.after)
    where = f"{_label(trace.nodes[step.target or 0])} <- {_label(node)}"
    result = repr(step.error) if step.error else _numbers(step.contribution)
    return step.kind, where, saved if step.kind == "backward" else "", result, _numbers(step.after)


def _label(node: TraceNode) -> str:
    if node.name is not None:
        return node.name if node.name.isprintable() else repr(node.name)
    if node.kind == "constant" and not node.value.ndim:
        return _numbers(node.value)
    return f"{node.op or node.kind}#{node.id}"


def _numbers(array: Array | None) -> str:
    if array is None:
        return ""
    text = ", ".join(f"{float(number):.4g}" for number in array.flat[:_MOST_NUMBERS])
    if not array.ndim:
        return text
    more = ", ..." if array.size > _MOST_NUMBERS else ""
    return f"[{text}{more}]" + (f" shape {array.shape}" if more or array.ndim > 1 else "")
