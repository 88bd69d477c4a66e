"""The two tables that define every op: its forward kernel, and its gradient rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import errors
from minigrad.mode import MODE, using

if TYPE_CHECKING:
    from minigrad.backward import Saved
    from minigrad.tensor import Tensor

    GradFunc = Callable[[Tensor, Saved], Mapping[str, Callable[[], Any]]]


@dataclass(frozen=True, eq=False, slots=True)
class Kernel:
    """An op's forward pass on plain arrays: `forward(*inputs, **attrs)`."""

    name: str
    forward: Callable[..., Any]
    inputs: tuple[str, ...] = ("x",)  # a last name such as "x*" stands for x0, x1, ...
    formula: str | Callable[..., str] | None = None  # LaTeX with `$x` slots, or attrs -> LaTeX
    elementwise: bool = False
    core_axes: int | None = None  # if inputs broadcast: how many last axes are left out of it
    floats: bool = False  # cast integer inputs to float?
    exact: tuple[str, ...] = ()  # conditions and indices, which are never cast
    domain: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # where it is smooth
    kink: str = ""  # the slope chosen where there is no true one
    builtin: bool = False
    rule: GradConfig | None = None  # only on a kernel outside the registry, such as custom_grad's

    def input_names(self, count: int) -> tuple[str, ...]:
        """The name of each input, in a call with `count` of them."""
        if self.inputs[-1][-1] != "*":
            return self.inputs
        *fixed, many = self.inputs
        return (*fixed, *(f"{many[:-1]}{i}" for i in range(count - len(fixed))))


@dataclass(frozen=True, eq=False)
class GradConfig:
    """A gradient rule: what an op keeps, and how it turns `dy` into a gradient for each input.

    `grad_func(dy, saved)` returns a dict from input name to a function of no arguments, which
    runs only if that input needs a gradient. The stepper typesets a rule by running it; `formulas`
    gives LaTeX by input name for a rule whose guards would clutter that.
    """

    kernel_name: str
    grad_func: GradFunc
    inputs_to_save: Sequence[str] = ()
    outputs_to_save: Sequence[str] = ()
    formulas: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        errors.check_config(self)
        object.__setattr__(self, "inputs_to_save", tuple(self.inputs_to_save))
        object.__setattr__(self, "outputs_to_save", tuple(self.outputs_to_save))


KERNELS: dict[str, Kernel] = {}
RULES: dict[str, GradConfig] = {}
BUILTIN_KERNELS: dict[str, Kernel] = {}  # these two stay as shipped, whatever is registered later
BUILTIN_RULES: dict[str, GradConfig] = {}


def get_kernel(name: str) -> Kernel:
    """The kernel registered under `name`."""
    if name not in KERNELS:
        raise errors.unknown_kernel(name, KERNELS)
    return KERNELS[name]


def list_kernels() -> list[str]:
    """The names of all registered kernels, in alphabetical order."""
    return sorted(KERNELS)


def register_gradient(config: GradConfig) -> None:
    """Make `config` the rule of its kernel from now on, replacing any earlier one."""
    errors.check_rule_fits(config, get_kernel)
    RULES[config.kernel_name] = config


def get_gradient(name: str) -> GradConfig:
    """The rule that a node of this kernel would take now."""
    rule = MODE.get().overrides.get(name) or RULES.get(get_kernel(name).name)
    if rule is None:
        raise errors.no_rule(name)
    return rule


def true_gradient(name: str) -> GradConfig | None:
    """The rule to compare a learner's with: minigrad's own if it ships one, and no override."""
    return BUILTIN_RULES.get(name) or RULES.get(name)


@contextmanager
def override_gradient(*configs: GradConfig) -> Iterator[None]:
    """Give these rules to the ops that run inside this block."""
    for config in configs:
        errors.check_rule_fits(config, get_kernel)
    with using(overrides={**MODE.get().overrides, **{c.kernel_name: c for c in configs}}):
        yield


# An overflow or a NaN is a value here, for the stepper to explain, and not a warning. NumPy keeps
# that setting in a context variable; entering a ready context is ten times cheaper than errstate.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")


def quietly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a NumPy function with its floating-point warnings off."""
    return _QUIET.copy().run(function, *args)


def compute(kernel: Kernel, arrays: list[Any], attrs: dict[str, Any]) -> Any:
    """Run a kernel on arrays."""
    try:
        return _QUIET.copy().run(kernel.forward, *arrays, **attrs)
    except (ValueError, IndexError, TypeError) as error:
        raise errors.kernel_failed(kernel, arrays, attrs, error) from error
