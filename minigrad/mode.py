"""The switches that a `with` block can flip: recording, overrides, and two hooks.

They live in one context variable, so a block in one thread changes nothing in another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from contextlib import _GeneratorContextManager

    from minigrad.jit.tape import Tape
    from minigrad.registry import GradConfig, Kernel
    from minigrad.tensor import Tensor


class Mode(NamedTuple):
    recording: bool = True  # do ops add nodes to the graph?
    overrides: Mapping[str, GradConfig] = {}  # rules that stand in for the registered ones
    module: tuple[str, ...] = ()  # the nn.Modules being called, outermost first
    runner: Callable[[Kernel, list[Any], dict[str, Any]], Any] | None = None  # replaces `compute`
    tape: Tape | None = None  # set while `jit` traces a function
    peeks: list[Tensor] | None = None  # collects tensors whose numbers leave for NumPy


MODE: ContextVar[Mode] = ContextVar("minigrad mode", default=Mode())  # noqa: B039 (immutable)


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change some fields of the mode for one block."""
    token = MODE.set(MODE.get()._replace(**changes))
    try:
        yield
    finally:
        MODE.reset(token)


def no_grad() -> _GeneratorContextManager[None]:
    """Record no graph inside this block (or decorated function)."""
    return using(recording=False)
