"""Finds the attributes that a document function reads of its row, so that `track` can refuse before any write.

The function is never called, since it may do anything with a made-up row. Its bytecode is read instead, which shows
every branch. What cannot be seen there, such as a name that is given to `getattr`, is passed over.
"""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

type Related = Callable[[type, str], type | None]
"""The model that an attribute of a model leads to, if it is a relation."""

_PUSHES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL")
_CALLS = ("PRECALL", "CALL")
_UNIMPORTANT = ("EXTENDED_ARG", "PUSH_NULL", "COPY", "NOP")
_ITERATED = ".0"
"""The name under which a comprehension or a generator expression is handed what it loops over."""


class Rows(NamedTuple):
    """One or more rows of a model, and the relations that lead to them from the tracked row."""

    model: type
    path: tuple[str, ...] = ()


class Read(NamedTuple):
    rows: Rows
    attribute: str


def reads_of(function: Any, model: type, related: Related) -> Iterator[Read]:
    """It follows the row through variables, loops, the model's properties and methods, and functions of it alone."""
    return _Reader(related).function(function, Rows(model))


class _Reader:
    def __init__(self, related: Related) -> None:
        self._related = related
        self._entered: set[CodeType] = set()

    def function(self, function: Any, rows: Rows) -> Iterator[Read]:
        """The reads of a function whose first free argument is these rows."""
        place = 0
        if isinstance(function, partial):
            function, place = function.func, len(function.args)
        if inspect.ismethod(function):
            function, place = function.__func__, place + 1
        if not inspect.isfunction(function) or (code := function.__code__) in self._entered:
            return
        if place < code.co_argcount:
            self._entered.add(code)
            yield from self._code(code, {code.co_varnames[place]: rows}, _visible_to(function))
            self._entered.remove(code)

    def _code(self, code: CodeType, variables: dict[str, Any], outer: Mapping[str, Any]) -> Iterator[Read]:
        """`top` is the value that was last put on the stack, if it is known, and `below` is the one before it."""
        top: Any = None
        below: Any = None
        looped_over: Any = None
        inner: list[CodeType] = []
        steps = [each for each in dis.get_instructions(code) if each.opname not in _UNIMPORTANT]
        for previous, step, following in zip(steps, steps[1:], steps[2:], strict=False):
            kind, name, value = step.opname, step.argval, None
            if step.is_jump_target and kind != "FOR_ITER":
                top = None  # Another branch may have left another value.
            if kind.startswith("STORE_FAST") or kind == "STORE_DEREF":
                variables[name[0] if isinstance(name, tuple) else name] = top
            if any(each in kind for each in _PUSHES):
                name = name[-1] if isinstance(name, tuple) else name  # Python 3.13 does two things in one step.
                value = variables.get(name, None if "FAST" in kind else outer.get(name))
                looped_over = value if name == _ITERATED else looped_over
            elif kind in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(top, Rows):
                yield Read(top, name)
                if model := self._related(top.model, name):
                    value = Rows(model, (*top.path, name))
                elif name == "all":  # Django reads many rows as `product.tags.all()`.
                    value = top
                else:
                    yield from self.function(_behind(top.model, name), top)
                top = below
            elif kind in _CALLS and isinstance(top, Rows):
                if step.arg == 1:
                    yield from self.function(below, top)
                value = top if step.arg == 0 else None
            elif kind == "GET_ITER" and previous.opname != "SWAP":  # Python 3.13 repeats it in a comprehension.
                looped_over = top
                if inner and following.opname in _CALLS:
                    yield from self._code(inner[-1], _shared(variables, inner.pop()) | {_ITERATED: top}, outer)
            elif kind == "FOR_ITER":
                value = looped_over
            elif isinstance(name, CodeType):
                inner.append(name)
            below, top = top, value
        for each in inner:
            yield from self._code(each, _shared(variables, each), outer)


def _shared(variables: dict[str, Any], inner: CodeType) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name in inner.co_freevars}


def _visible_to(function: Any) -> dict[str, Any]:
    """The functions that it can call by name."""
    visible = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has not been assigned yet.
            visible[name] = cell.cell_contents
    return {name: each for name, each in visible.items() if type(each) is FunctionType}


def _behind(model: type, name: str) -> Any:
    """The function of a method, or of a property of any kind."""
    found = inspect.getattr_static(model, name, None)
    return next((getattr(found, each) for each in ("fget", "real_func", "func") if each in dir(found)), found)
