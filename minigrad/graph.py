"""The graph that the forward pass leaves behind.

Links run one way, from a node to its parents, and no node points at a tensor. So there are no
cycles, and an array that no rule saved is freed as soon as the learner's code lets go of it.
"""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass
from operator import attrgetter
from types import CodeType, FrameType
from typing import Any

import numpy as np

from minigrad.registry import GradConfig, Kernel

Source = tuple[CodeType, int]  # a code object and an offset in it: all a drawing needs of a frame

tick = itertools.count().__next__  # numbers the nodes in the order they are made
_NONE: Any = None  # for a field that only some kinds of node have
PACKAGE = __file__.removesuffix("graph.py")  # the folder of our own code


@dataclass(slots=True, eq=False)
class Sink:
    """Where `backward()` leaves a gradient. A tensor and its nodes share it."""

    grad: Any = None


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One value in the graph: the result of an op or, with no kernel, a leaf or a constant."""

    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    tracked: bool  # can a gradient reach it?
    source: Source | None = None
    value: Any = None  # leaves and constants only
    kernel: Kernel = _NONE  # this and the next four: ops only
    rule: GradConfig | None = None
    inputs: dict[str, Node] = _NONE
    attrs: dict[str, Any] = _NONE
    saved: dict[str, Any] = _NONE  # the arrays that the rule asked for, and no others
    module: tuple[str, ...] = ()
    sink: Sink = _NONE  # leaves, and ops after retain_grad()
    name: str | None = None
    cut_by: str | None = None  # on a constant: the op that stopped the gradient


def history(*roots: Node, since: int = 0, limit: int = sys.maxsize) -> list[Node]:
    """Every node that the roots were computed from, in the order they were made.

    A node is made after its parents, so this is a topological order. The walk goes no further
    back from nodes older than `since`, and stops once it has found more than `limit`.
    """
    seen, todo = set(roots), list(roots)
    while todo and len(seen) <= limit:
        node = todo.pop()
        if node.inputs and node.index >= since:
            for parent in node.inputs.values():
                if parent not in seen:
                    seen.add(parent)
                    todo.append(parent)
    return sorted(seen, key=attrgetter("index"))


def caller(ours: int = 1) -> Source | None:
    """The place in the learner's code that is running now. The nearest `ours` calls are not it."""
    frame: FrameType | None = sys._getframe(1 + ours)
    while frame and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return (frame.f_code, frame.f_lasti) if frame else None
