"""Writes docs/ops.md from the registry. Run it after adding or changing an op."""

import inspect
from pathlib import Path

import numpy as np

import minigrad as mg
from minigrad.extend import default_attrs
from minigrad.formulas import forward_formula
from minigrad.ops.define import flat
from minigrad.ops.indexing import ARRAY
from minigrad.registry import BUILTIN_RULES

PAGE = Path(__file__).with_name("ops.md")
INTRODUCTION = r"""# Op reference

<!-- Written by docs/make_op_reference.py. Edit the ops, not this page. -->

An op's output is $y$. Its rule turns $dy$, the gradient of the loss for $y$, into a gradient for
each input, using only what the op saved. $[x > 0]$ is 1 where that holds and 0 elsewhere.

- Slopes at kinks follow PyTorch, except that a rule which reads a NaN gives NaN.
- `where` selects. A NaN that arises in the branch it did not take still reaches that branch's
  inputs, as 0 × NaN: make the input safe first, as in `mg.sqrt(mg.where(x > 0, x, 1))`.
- Elu, Tanh and Sigmoid read their slope off their output, so the slope is exact only to the last
  place of that output. Elu's is exactly 0 below about -37.4 in float64 and -17.3 in float32.
"""

# Attributes for the kernels that have no defaults to show a formula with.
EXAMPLES = {
    "Reshape": {"shape": (4,)},
    "BroadcastTo": {"shape": (2, 2)},
    "Tile": {"reps": (2,)},
    "PadV2": {"paddings": ((1, 1), (1, 1))},
    "Index": {"key": (ARRAY,)},
    "IndexGrad": {"key": (ARRAY,), "shape": (2, 2)},
    "OneHot": {"depth": 2},
}


def maths(latex):
    without_bars = latex.replace(r"\left|", r"\lvert").replace(r"\right|", r"\rvert")
    return f"$`{without_bars}`$"


def row(name):
    kernel, rule = mg.get_kernel(name), BUILTIN_RULES[name]
    attrs = default_attrs(kernel) | EXAMPLES.get(name, {})
    inputs = {
        key: np.array([0, 1])
        if kernel.exact and key[0] in "ic"
        else mg.tensor([[0.25, 0.5], [0.75, 0.125]], requires_grad=True)
        for key in kernel.input_names(2)
    }
    y = mg.run_kernel(name, inputs, attrs)
    if not y.requires_grad:
        gradients = ["none"]
    elif rule.grad_func is flat:
        gradients = ["0"]
    else:
        trace = mg.trace(y, np.ones(y.shape))
        steps = [s for s in trace.steps if s.kind == "backward" and s.node == len(trace.nodes) - 1]
        gradients = [f"{s.input}: {maths(trace.formula(s).latex())}" for s in steps]
    saves = ", ".join([*rule.inputs_to_save, *rule.outputs_to_save]).replace("*", "0, …")
    forward = maths(forward_formula(kernel, inputs, attrs).latex())
    return (
        f"| {name} | {forward} | {saves or 'nothing'} | {'<br>'.join(gradients)} | {kernel.kink} |"
    )


def function_row(name):
    function = getattr(mg, name)
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    signature = str(bare).replace("<class 'numpy.float64'>", "np.float64")
    return f"| `{name}{signature}` | {' '.join(function.__doc__.split())} |"


def page():
    lines = [
        INTRODUCTION,
        "## Kernels\n",
        "Formulas are shown with default attributes.\n",
        "| Kernel | y | Saves | Gradient | At a kink or edge |\n|---|---|---|---|---|",
        *map(row, sorted(BUILTIN_RULES)),
        "\n## Functions\n",
        "Each takes tensors, arrays, numbers or nested lists, and returns a tensor.\n",
        "| `mg.` | |\n|---|---|",
        *map(function_row, mg.ops.__all__),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
