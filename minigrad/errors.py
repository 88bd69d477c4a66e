"""The engine's checks and error text. An error names the op, what went wrong and what to do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import minigrad as mg
from minigrad.mode import MODE

if TYPE_CHECKING:
    from minigrad.graph import Node
    from minigrad.registry import GradConfig, Kernel
    from minigrad.tensor import Tensor


def _quoted(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, names)) or "nothing"


# Kernels and the registry


def unknown_kernel(name: str, known: Iterable[str]) -> LookupError:
    import difflib

    by_lower = {kernel.lower(): kernel for kernel in known}
    close = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    hint = f"Did you mean {by_lower[close[0]]!r}? " if close else ""
    return LookupError(
        f"There is no kernel named {name!r}. {hint}"
        "mg.list_kernels() lists them, and mg.register_kernel adds one."
    )


def kernel_failed(
    kernel: Kernel, arrays: list[Any], attrs: dict[str, Any], error: Exception
) -> Exception:
    names = kernel.input_names(len(arrays))
    given = [f"{name} of shape {array.shape}" for name, array in zip(names, arrays, strict=False)]
    given += [f"{k}={v!r}" for k, v in attrs.items() if v is not None and v is not False]
    reason = str(error).strip()
    if kernel.elementwise and "broadcast" in reason:
        reason = (
            "these shapes do not broadcast. Counting from the last axis, sizes must be equal "
            "or 1: reshape one input, as in t[:, None]"
        )
    kind = next(kind for kind in (ValueError, IndexError, TypeError) if isinstance(error, kind))
    return kind(f"{kernel.name} cannot run on {', '.join(given)}: {reason.rstrip('.')}.")


def check_config(config: GradConfig) -> None:
    op = config.kernel_name
    if not isinstance(op, str):
        raise TypeError(f'kernel_name must be a name such as "Asinh", not {op!r}.')
    if not callable(config.grad_func):
        raise TypeError(f"The rule for {op} needs grad_func to be a function of (dy, saved).")
    for field, example in (("inputs_to_save", "x"), ("outputs_to_save", "y")):
        names = getattr(config, field)
        if not isinstance(names, (tuple, list)) or not all(isinstance(n, str) for n in names):
            raise TypeError(
                f"The rule for {op} has {field}={names!r}, but that must be a tuple of names. "
                f'A tuple of one needs its comma: {field}=("{example}",).'
            )


def check_rule_fits(config: GradConfig, get_kernel: Callable[[str], Kernel]) -> None:
    if not isinstance(config, mg.GradConfig):
        raise TypeError(f"A gradient rule must be an mg.GradConfig, not {config!r}.")
    kernel = get_kernel(config.kernel_name)
    for name in config.inputs_to_save:
        if name not in kernel.inputs:
            hint = ' Its output goes in outputs_to_save=("y",).' if name == "y" else ""
            raise ValueError(
                f"The rule for {kernel.name} saves the input {name!r}, but its inputs are "
                f"{_quoted(kernel.inputs)}: name one of those in inputs_to_save.{hint}"
            )
    if set(config.outputs_to_save) - {"y"}:
        raise ValueError(
            f"The rule for {kernel.name} saves the output {_quoted(config.outputs_to_save)}, but "
            'the output is called y: write outputs_to_save=("y",). Inputs go in inputs_to_save.'
        )
    if config.outputs_to_save and "y" in kernel.inputs:
        raise ValueError(
            f"{kernel.name} has an input called y, so saved.y cannot be its output too. "
            "Give the input another name, or compute the output again from the inputs."
        )


# Rules at work


def no_rule(op: str) -> LookupError:
    return LookupError(
        f"{op} has no gradient rule. Register one with mg.register_gradient(mg.GradConfig("
        f'kernel_name="{op}", ...)), then run the forward pass again.'
    )


def not_saved(node: Node | None, name: str) -> AttributeError:
    if node is None or name.startswith("_"):
        return AttributeError(name)
    if name in node.inputs:
        remedy = f'Declare it: inputs_to_save=("{name}",).'
    elif name == "y":
        remedy = 'Declare it: outputs_to_save=("y",).'
    else:
        remedy = (
            f"It can declare the inputs {_quoted(node.inputs)} or the output 'y', and read "
            f"{_quoted([*node.attrs, 'shapes'])} without declaring."
        )
    return AttributeError(
        f"The rule for {node.kernel.name} reads saved.{name}, which it did not save "
        f"(it saved {_quoted(node.saved)}). {remedy}"
    )


def check_overrides(order: list[Node], overrides: Mapping[str, GradConfig]) -> None:
    for node in order if overrides else ():
        registered = node.kernel and not node.kernel.rule
        if registered and overrides.get(node.kernel.name, node.rule) is not node.rule:
            raise RuntimeError(
                f"{node.kernel.name} ran before this override_gradient block, so it saved what "
                "another rule needs. Run the forward pass inside the block too."
            )


def check_rule_names(node: Node, thunks: Any) -> None:
    op, first = node.kernel.name, next(iter(node.inputs))
    if not isinstance(thunks, Mapping):
        raise TypeError(
            f"The rule for {op} must return a dict with a function for each input, such as "
            f'{{"{first}": lambda: ...}}, but it returned {type(thunks).__name__}.'
        )
    if unknown := [name for name in thunks if name not in node.inputs]:
        raise ValueError(
            f"The rule for {op} returned a gradient for {_quoted(unknown)}, but the inputs of "
            f"{op} are {_quoted(node.inputs)}. Use those names as the keys."
        )


def not_a_thunk(node: Node, name: str, thunk: Any) -> Exception:
    if thunk is None:
        return ValueError(
            f"The rule for {node.kernel.name} returned no gradient for input {name!r}, which "
            f'needs one. Add "{name}": lambda: ... to the dict that it returns.'
        )
    return TypeError(
        f"The rule for {node.kernel.name} must give input {name!r} a function, so that it runs "
        f'only when needed. Put `lambda:` in front of the gradient: {{"{name}": lambda: ...}}.'
    )


def check_stretched(node: Node, name: str, shape: tuple[int, ...]) -> None:
    """A gradient has its input's shape or, if the op broadcasts, the shape it was stretched to."""
    own = stretched = node.inputs[name].shape
    core = node.kernel.core_axes
    if core is not None and all(len(parent.shape) >= core for parent in node.inputs.values()):
        stretched = node.shape[: len(node.shape) - core] + own[len(own) - core :]
    if shape != stretched:
        also = f" (or {stretched}, which the engine sums down)" if stretched != own else ""
        raise ValueError(
            f"The rule for {node.kernel.name} gave input {name!r} a gradient of shape {shape}, "
            f"but {name} has shape {own}{also}. Return one slope for each element of {name}."
        )


def at_edge(error: Exception, node: Node, name: str) -> Exception:
    """Mark an error with the edge it arose on, for the reader and for the trace."""
    if node.kernel.name != "Opaque":  # which is no op of the learner's, and explains itself
        error.add_note(f"This happened in the rule for {node.kernel.name}, input {name!r}.")
    error.__dict__["_minigrad_edge"] = (node.index, name)
    return error


# Starting a backward pass


def check_function(f: Any, what: str) -> None:
    if not callable(f):
        raise TypeError(
            f"mg.{what} takes a function, but got {type(f).__name__}. Pass f itself, and not "
            "its result f(x)."
        )


def tracked_node(t: Tensor, what: str) -> Node:
    if not isinstance(t, mg.Tensor):
        raise TypeError(
            f"{what} needs a tensor, but got {type(t).__name__}. Compute it with minigrad's ops "
            "from mg.tensor(..., requires_grad=True), without .data or float()."
        )
    if t._node is None or not t._node.tracked:
        cut = t._node and t._node.cut_by
        cause = f"it comes out of {cut}, which passes no gradient" if cut else "none leads to it"
        raise RuntimeError(
            f"{what} needs a gradient path from a leaf to this tensor, but {cause}. Make the "
            "inputs with requires_grad=True, and compute it outside no_grad(), from tensors "
            "rather than their .data."
        )
    return t._node


def check_scalar(output: Tensor, what: str) -> None:
    if output.size != 1:
        op = output._node.kernel.name if output._node and output._node.kernel else "this tensor"
        raise ValueError(
            f"{what} starts from a scalar, one number, but {op} gives shape {output.shape}. "
            "Reduce it first with .sum() or .mean(), or pass dy, an array of that shape."
        )


def check_seed(output: Tensor, dy: Tensor, what: str) -> None:
    if dy.shape != output.shape:
        raise ValueError(
            f"{what} got dy of shape {dy.shape} for an output of shape {output.shape}. "
            "Pass one number for each element of the output."
        )


# Changing a tensor


def check_replaceable(t: Tensor, value: Any) -> None:
    if t._node and t._node.kernel:
        t._lent = None
        raise RuntimeError(
            f"The result of {t._node.kernel.name} was changed through .data, and no rule covers "
            "that change, so it has been undone. Compute a new tensor (mg.where can replace "
            "elements), or edit t.data.copy()."
        )
    if t.requires_grad and value.shape != t.shape:
        raise ValueError(
            f"This tensor has shape {t.shape}, so its .data cannot take shape {value.shape}. "
            "Reshape the new numbers, or make a new tensor."
        )
    if tape := MODE.get().tape:
        tape.note_write(t)


def check_new_grad(t: Tensor, grad: Any) -> None:
    if tape := MODE.get().tape:
        tape.note_write(t)
    if grad is None:
        return
    if not (t._node and t._node.sink):
        raise RuntimeError("This tensor keeps no .grad. Make it with requires_grad=True.")
    if grad.shape != t.shape:
        raise ValueError(
            f"This tensor has shape {t.shape}, so its .grad cannot take shape {grad.shape}. "
            "To clear a gradient, write t.grad = None."
        )
