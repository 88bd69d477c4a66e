"""Typesetting. A rule's formula comes from running it and noting which kernels it calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.mode import using
from minigrad.registry import Kernel, compute

MOST_SLOTS = 40  # a rule with more terms than this is named, not spelled out
_MOST_LISTED = 4
_SLOT = re.compile(r"\$([A-Za-z_][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*)")
_GROUP = re.compile(r"\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]|\\left.*?\\right|\\begin.*?\\end")
_ATOM = re.compile(r"[\w.]+|\\[A-Za-z]+|(\\mathit)?\{[^{}]*\}|\w_\{\d+\}")
_TRUTH = re.compile(r"\[([^\[\]]*)\]")  # [y > 0] is 1 or 0, but after "if" it needs no brackets
_RELATION = r"[<>=,&]|\\(?:le|ge|ne|to|\\)"
_OPENS = re.compile(rf"(^|[{{(\[]|{_RELATION}|\\left\S+|\\(?:text|begin)\{{[^}}]*\}})\s*$")
_CLOSES = re.compile(rf"\s*($|[}})\]+-]|(?:{_RELATION})(?![a-z])|\\right)")


@dataclass(frozen=True)
class _Term:
    """A template, and what goes in each of its slots: a term, or the name of a symbol."""

    template: str
    slots: Mapping[str, _Term | str]
    size: int = 1


@dataclass(frozen=True)
class Formula:
    """The right-hand side of an equation, and the value of each symbol in it."""

    _term: _Term | str
    symbols: Mapping[str, Any]

    def latex(self, replacements: Mapping[str, str] | None = None) -> str:
        """The formula in LaTeX, with any symbols in `replacements` swapped for that text."""
        return _render(self._term, replacements or {})


def forward_formula(kernel: Kernel, inputs: Mapping[str, Any], attrs: dict[str, Any]) -> Formula:
    """What an op computes from its inputs."""
    return _formula(_call(kernel, list(inputs), attrs), inputs)


def written_formula(template: str, symbols: Mapping[str, Any], attrs: dict[str, Any]) -> Formula:
    """A formula that a rule's author wrote out."""
    return _formula(_fill(template, {name: name for name in symbols}, attrs), symbols)


def observed_formula(run: Callable[[], Any], symbols: Mapping[str, Any]) -> Formula:
    """The formula that `run` follows to get its array from the arrays in `symbols`."""
    terms: dict[int, _Term | str] = {id(value): name for name, value in symbols.items()}
    alive = []  # an id means one array only while that array lives

    def term_of(value: Any) -> _Term | str:
        return terms.get(id(value)) or _Term(_constant(value), {})

    def runner(kernel: Kernel, arrays: list[Any], attrs: dict[str, Any]) -> Any:
        y = np.array(compute(kernel, arrays, attrs))
        terms[id(y)] = _call(kernel, [term_of(array) for array in arrays], attrs)
        alive.append(y)
        return y

    peeks: list[Any] = []
    with using(runner=runner, recording=False, peeks=peeks):
        term = term_of(run())
    if peeks or _size(term) > MOST_SLOTS:
        term = _named("rule", list(symbols))
    return _formula(term, symbols)


def _formula(term: _Term | str, symbols: Mapping[str, Any]) -> Formula:
    def used(term: _Term | str) -> set[str]:
        return {term} if isinstance(term, str) else set().union(*map(used, term.slots.values()))

    names = used(term)
    return Formula(term, {name: value for name, value in symbols.items() if name in names})


def _call(kernel: Kernel, operands: list[Any], attrs: dict[str, Any]) -> _Term:
    template = kernel.formula(**attrs) if callable(kernel.formula) else kernel.formula
    if template is None:
        return _named(kernel.name, operands)
    slots = dict(zip(kernel.input_names(len(operands)), operands, strict=True))
    if kernel.inputs[-1].endswith("*"):
        slots["rest"] = _listed(operands[len(kernel.inputs) - 1 :])
    return _fill(template, slots, attrs)


def _fill(template: str, slots: Mapping[str, _Term | str], attrs: dict[str, Any]) -> _Term:
    filled = {
        name: slots[name] if name in slots else _Term(_constant(attrs.get(name, name)), {})
        for name in _SLOT.findall(template)
    }
    return _Term(template, filled, 1 + sum(_size(filled[name]) for name in _SLOT.findall(template)))


def _named(name: str, operands: list[Any]) -> _Term:
    return _fill(rf"\operatorname{{{_plain(name)}}}($rest)", {"rest": _listed(operands)}, {})


def _listed(operands: list[Any]) -> _Term:
    slots = {f"s{i}": operand for i, operand in enumerate(operands[:_MOST_LISTED])}
    more = r", \ldots" if len(operands) > _MOST_LISTED else ""
    return _fill(", ".join(f"${name}" for name in slots) + more, slots, {})


def _size(term: _Term | str) -> int:
    return 1 if isinstance(term, str) else term.size


def _plain(text: str) -> str:
    """Text with nothing left in it that LaTeX, or HTML made from it, could act on."""
    return re.sub(r"[\W_]+", "", text) or "f"


def _constant(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_constant, value))
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        return rf"\text{{{_plain(str(value))}}}"
    if not array.size or (array != array.flat[0]).any() and array.size > 1:
        return r"\text{const}"
    text = f"{float(array.flat[0]):.5g}".replace("inf", r"\infty").replace("nan", r"\text{NaN}")
    return re.sub(r"e\+?(-?)0*(\d+)$", r" \\times 10^{\1\2}", text)


def _symbol(name: str) -> str:
    if name == "alpha":
        return r"\alpha"
    if numbered := re.fullmatch(r"([A-Za-z])(\d+)", name):
        return f"{numbered[1]}_{{{numbered[2]}}}"
    return _plain(name) if len(name) == 1 or name == "dy" else rf"\mathit{{{_plain(name)}}}"


def _render(term: _Term | str, replacements: Mapping[str, str]) -> str:
    if isinstance(term, str):
        return replacements.get(term) or _symbol(term)

    def operand(slot: re.Match[str]) -> str:
        text = _render(term.slots[slot[1]], replacements)
        before, after = term.template[: slot.start()], term.template[slot.end() :]
        if before.endswith(r"\text{if } ") and (truth := _TRUTH.fullmatch(text)):
            return truth[1]
        return rf"\left({text}\right)" if _needs_brackets(text, before, after) else text

    return _SLOT.sub(operand, term.template)


def _needs_brackets(text: str, before: str, after: str) -> bool:
    """Would `text` change its meaning, or be hard to read, between these neighbours?"""
    negative = text.lstrip("{ ").startswith(("-", "−"))
    if after.startswith(("^", "{}[")):
        return negative or not _ATOM.fullmatch(text)
    opens, closes = _OPENS.search(before), _CLOSES.match(after)
    if opens and closes:
        return False
    if negative and not opens:
        return True
    if closes and before.rstrip().endswith("+"):
        return False
    outline, groups = text, 1
    while groups:
        outline, groups = _GROUP.subn("#", outline)
    return bool(re.search(r".[+-]|\\bmod|\\land|\\lor|\\sum", outline))
