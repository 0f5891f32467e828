"""Boolean trees. Queries, filters and their SQL shapes differ only in their leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class And:
    """With no operands it is true."""

    operands: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Or:
    """With no operands it is false."""

    operands: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class AtLeast:
    operands: tuple[Any, ...]
    count: int


@dataclass(frozen=True, slots=True)
class Not:
    operand: Any


_BRANCHES = (And, Or, AtLeast)


def all_of[Tree](operands: Sequence[Tree]) -> Tree | And:
    return operands[0] if len(operands) == 1 else And(_flattened(And, operands))


def any_of[Tree](operands: Sequence[Tree]) -> Tree | Or:
    return operands[0] if len(operands) == 1 else Or(_flattened(Or, operands))


def _flattened[Tree](kind: type[And | Or], operands: Sequence[Tree]) -> tuple[Tree, ...]:
    flat: list[Any] = []
    for each in operands:
        flat += each.operands if isinstance(each, kind) else (each,)
    return tuple(flat)


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, Not):
        return leaves(tree.operand)
    if not isinstance(tree, _BRANCHES):
        return [tree]
    found = []
    for operand in tree.operands:
        found += leaves(operand)
    return found


def depth(tree: Any) -> int:
    operands = tree.operands if isinstance(tree, _BRANCHES) else (tree.operand,) if isinstance(tree, Not) else ()
    return max((1 + depth(operand) for operand in operands), default=0)


def mapped[Tree](tree: Any, change: Callable[[Any], Tree]) -> Tree | And | Or | AtLeast | Not:
    """The same tree with each leaf changed, from left to right."""
    if isinstance(tree, _BRANCHES):
        return replace(tree, operands=tuple(mapped(operand, change) for operand in tree.operands))
    return Not(mapped(tree.operand, change)) if isinstance(tree, Not) else change(tree)
