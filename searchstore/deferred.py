"""A value that is worked out when it is first needed, or just before it could no longer be."""

from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet


class Deferred[T]:
    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute

    def __call__(self) -> T:
        if compute := self._compute:
            self._value = compute()
            self._compute = None
        return self._value


class Pending(WeakSet[Deferred[object]]):
    """The deferred values that someone still holds."""

    def settle(self) -> None:
        with suppress(KeyError):
            while True:
                self.pop()()
