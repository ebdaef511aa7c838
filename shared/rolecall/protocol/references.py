"""References in {{braces}}, by which a plan's task uses an earlier result, or its item of a list."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rolecall.errors import TaskFailed
from rolecall.protocol.plans import ITEM, REFERENCE
from rolecall.protocol.task_results import BaseResult, output_of


class References:
    def __init__(self, results: Mapping[str, BaseResult], item: tuple[Any] | None = None) -> None:
        self._results, self._item = results, item

    def __contains__(self, reference: str) -> bool:
        name = self._split(reference)[0]
        return name in self._results or self._is_item(name)

    def value(self, reference: str) -> Any:
        """Returns a task's output, or else its text read as JSON, or a field of either."""
        name, fields = self._split(reference)
        value = self._item[0] if self._item and self._is_item(name) else value_of(self._results[name])
        try:
            for field in fields:
                value = value[int(field)] if isinstance(value, list) else value[field]
        except (ValueError, LookupError, TypeError):
            whose = "The item" if self._is_item(name) else f"The result of task {name}"
            raise TaskFailed(f"{whose} has no field {'.'.join(fields)}.") from None
        return value

    def text(self, reference: str) -> str:
        value = self._argument(reference)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def in_text(self, text: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            return self.text(found[1]) if found[1] in self else found[0]

        return REFERENCE.sub(replaced, text)

    def in_arguments(self, value: Any) -> Any:
        """A string that is one reference alone becomes the value, of whatever type."""
        if isinstance(value, dict):
            return {name: self.in_arguments(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.in_arguments(item) for item in value]
        if not isinstance(value, str):
            return value
        whole = REFERENCE.fullmatch(value)
        return self._argument(whole[1]) if whole and whole[1] in self else self.in_text(value)

    def _argument(self, reference: str) -> Any:
        """In an argument, a task's name alone stands for its text."""
        is_text = reference in self._results and not self._is_item(reference)
        return self._results[reference].summary if is_text else self.value(reference)

    def _is_item(self, name: str) -> bool:
        return name == ITEM and self._item is not None

    def _split(self, reference: str) -> tuple[str, list[str]]:
        name, *fields = [reference] if reference in self._results else reference.split(".")
        return name, fields


def value_of(result: BaseResult) -> Any:
    if (output := output_of(result)) not in (None, {}):
        return output
    with suppress(ValueError, RecursionError):
        return json.loads(result.summary)
    return result.summary
