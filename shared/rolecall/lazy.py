"""Defines a property that is computed once for each object."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """This replaces `cached_property`, which in Python 3.11 has one lock for all objects of a class."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: object, _: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        attributes = vars(instance)
        with attributes.setdefault("_lazy_lock", threading.RLock()):
            if self._name not in attributes:
                attributes[self._name] = self._compute(instance)
        value: T = attributes[self._name]
        return value
