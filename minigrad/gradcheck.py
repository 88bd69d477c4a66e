"""Gradients held against finite differences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import errors, tree
from minigrad.backward import fit
from minigrad.convert import to_array
from minigrad.mode import no_grad
from minigrad.registry import compute
from minigrad.tensor import Tensor, wrap
from minigrad.trace import Array, Step, Trace, trace

Flat = Callable[..., Tensor]  # a function from tensors to one tensor


class GradcheckError(AssertionError):
    """A gradient that finite differences disagree with.

    `op` is the kernel whose rule is at fault and `input` the name of its input. Where no single
    rule is, `op` is None and `input` is the argument's number.
    """

    def __init__(
        self, op: str | None, input: str | int, index: tuple[int, ...], got: float,
        expected: float, order: int,
    ) -> None:  # fmt: skip
        self.op, self.input, self.index = op, input, index
        self.got, self.expected, self.order = got, expected, order
        where = f"the rule for {op}, input {input!r}" if op else f"argument {input}"
        hint = (
            " (Finite differences are themselves wrong at a kink.)"
            if op
            else " No one rule is wrong: look for a kink, a detach() or a use of .data."
        )
        super().__init__(
            f"The {('first', 'second')[order - 1]} derivative is wrong in {where}, at index "
            f"{index}: got {got:.8g}, expected {expected:.8g} by finite differences.{hint}"
        )


def gradcheck(
    f: Callable[..., Any],
    *args: Any,
    order: int = 2,
    eps: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-6,
    seed: int = 0,
) -> bool:
    """Check f's derivatives at `args`, up to `order` (1 or 2). True, or raises GradcheckError.

    It works in float64, with a random `dy`: a rule that ignores `dy` looks right at dy = 1.
    Arrays of integers or truth values are held fixed.
    """
    errors.check_function(f, "gradcheck")
    if order not in (1, 2):
        raise ValueError(f"gradcheck goes to order 1 or 2, not {order!r}.")
    leaves, structure = tree.flatten(args)
    given = [to_array(leaf, floats=type(leaf) is int, what="gradcheck") for leaf in leaves]
    free = [i for i, x in enumerate(given) if x.dtype.kind == "f"]
    if not free:
        raise ValueError("gradcheck has nothing to check. Pass f and then arguments with floats.")

    def flat(*variables: Tensor) -> Tensor:
        chosen = dict(zip(free, variables, strict=True))
        inputs = [chosen[i] if i in chosen else wrap(x) for i, x in enumerate(given)]
        return _joined(f(*tree.unflatten(structure, inputs)))

    check = _Checker(eps, rtol, atol, np.random.default_rng(seed))
    point = [given[i].astype(np.float64) for i in free]
    for level in range(1, order + 1):
        if found := check.mismatch(flat, point, level):
            i, *details = found
            blamed = check.blame(flat, point, level)
            number = free[i] if i < len(free) else "dy"
            raise GradcheckError(*(blamed or (None, number, *details)), level)  # type: ignore
    return True


def _joined(nest: Any) -> Tensor:
    outputs = tree.flatten(nest)[0]
    if not outputs:
        raise TypeError("gradcheck: the function returned nothing. Is a `return` missing?")
    return mg.cat([mg.reshape(y, -1) for y in outputs])


class _Checker:
    def __init__(self, eps: float, rtol: float, atol: float, rng: np.random.Generator) -> None:
        self.eps, self.rtol, self.atol, self.rng = eps, rtol, atol, rng

    def _random(self, shape: tuple[int, ...]) -> Array:
        """Of both signs, and never so near 0 as to hide a slope."""
        return np.asarray(self.rng.uniform(0.5, 2, shape) * self.rng.choice([-1, 1], shape))

    def mismatch(self, f: Flat, point: list[Array], order: int) -> tuple[Any, ...] | None:
        """The first (argument, index, got, expected) that disagrees."""
        with no_grad():
            y, pull_back = mg.vjp(f, *point)
            dy = self._random(y.shape)
            grads = pull_back(dy) if order == 1 else ()
        if order == 2:  # the first derivative, as a function of the arguments and of dy

            def gradient(*inputs: Tensor) -> Tensor:
                return _joined(mg.vjp(f, *inputs[:-1])[1](inputs[-1]))

            return self.mismatch(gradient, [*point, dy], 1)
        for i, dx in enumerate(grads):
            if found := self._compare(lambda *xs: f(*map(wrap, xs))._value, point, i, dy, dx.data):
                return i, *found
        return None

    def _compare(
        self, f: Callable[..., Any], point: list[Array], i: int, dy: Array, got: Array
    ) -> tuple[Any, ...] | None:
        for index in np.ndindex(point[i].shape):
            step = self.eps * max(1.0, abs(float(point[i][index])))
            sides = []
            for nudge in (step, -step):
                moved = np.array(point[i])
                moved[index] += nudge
                with no_grad():
                    sides.append(np.asarray(f(*point[:i], moved, *point[i + 1 :]), float))
            with np.errstate(all="ignore"):
                moving = sides[0] != sides[1]
                expected = float(np.sum(((sides[0] - sides[1]) * dy)[moving]) / (2 * step))
                # The subtraction keeps only the digits in which the two sides differ.
                rounding = 4e-16 * np.sum(np.abs(sides[0] * dy)[moving]) / step
            if not abs(got[index] - expected) <= self.atol + self.rtol * abs(expected) + rounding:
                return index, float(got[index]), expected
        return None

    def blame(self, f: Flat, point: list[Array], order: int) -> tuple[Any, ...] | None:
        """Check each edge of the graph by itself: (op, input, index, got, expected)."""
        y = f(*(mg.tensor(x, requires_grad=True) for x in point))
        if not y.requires_grad:
            return None
        record = trace(y, self._random(y.shape))
        for step in record.steps:
            if step.kind == "backward" and (found := self._edge(record, step, order)):
                return record.nodes[step.node].op, *found
        return None

    def _edge(self, record: Trace, step: Step, order: int) -> tuple[Any, ...] | None:
        node = record.nodes[step.node]
        assert node.kernel is not None and node.rule is not None and step.input is not None
        if node.kernel.rule:  # custom_grad: there is no kernel to nudge by itself
            return None
        kernel, attrs, names = node.kernel, dict(node.attrs), list(node.inputs)
        values = [record.nodes[i].value for i in node.inputs.values()]
        if order == 1:
            i, dy = names.index(step.input), self._random(node.value.shape)
            got = fit(wrap(record.pull_back(step, dy)), wrap(values[i])._as_node())
            found = self._compare(
                lambda *xs: compute(kernel, [*xs], attrs), values, i, dy, got.data
            )
            return found and (step.input, *found)
        free = [name for name in names if record.nodes[node.inputs[name]].kind != "constant"]
        fixed = dict(zip(names, values, strict=True))

        def alone(*variables: Tensor) -> Tensor:
            return mg.run_kernel(
                kernel.name, fixed | dict(zip(free, variables, strict=True)), attrs
            )

        with mg.override_gradient(node.rule):
            found = self.mismatch(alone, [fixed[name] for name in free], 2)
        return found and ([*free, "dy"][found[0]], *found[1:])
