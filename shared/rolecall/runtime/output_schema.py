"""An output in the user's own shape, which is given as a JSON schema."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from rolecall.errors import Feedback, JobFailed
from rolecall.models.interface import Observation
from rolecall.protocol.data import problems
from rolecall.protocol.task_results import WRAPPED, ShapedResult
from rolecall.runtime.agent import Finish

R = TypeVar("R", bound=ShapedResult)

OF_THE_JOB = "The job's output"


class OutputSchema:
    def __init__(self, schema: dict[str, Any], name: str, python_type: Any = None) -> None:
        import jsonschema  # slow to import, and few roles need it
        from referencing import Registry

        self._schema, self._name = schema, name
        self._adapter = TypeAdapter(python_type) if python_type else None
        # The registry is empty, so that no $ref is fetched.
        self._validator = jsonschema.validators.validator_for(schema)(schema, registry=Registry())

    def added_to(self, finish: Finish[R], wanted: str = "an output of its shape") -> Finish[R]:
        """Returns a `finish` that takes the schema's properties, or else the whole, as further arguments."""
        usual, properties = finish.parameters["properties"], self._schema.get("properties") or {}
        # A role's schema may take over an argument of `finish`. A job's knows nothing of those.
        clashes = self._name == OF_THE_JOB and (properties.keys() & usual.keys()) - {"summary"}
        is_wrapped = not properties or bool(clashes)
        schema = self._wrapped() if is_wrapped else self._schema
        own = schema["properties"]
        required = list(dict.fromkeys([*finish.parameters["required"], *schema.get("required", ())]))
        parameters = schema | {"type": "object", "properties": usual | own, "required": required}

        def accept(arguments: dict[str, Any], seen: Sequence[Observation]) -> R:
            data = {name: value for name, value in arguments.items() if name in own or name not in usual}
            if is_wrapped and WRAPPED not in data:
                raise Feedback(f"Wrong arguments for finish: {WRAPPED} is missing.")
            self._check(output := data[WRAPPED] if is_wrapped else data)
            if not isinstance(arguments.get("summary"), str):
                arguments = arguments | {"summary": json.dumps(output, ensure_ascii=False)}
            return finish.accept(arguments, seen).but(data=data, is_wrapped=is_wrapped)

        def from_text(text: str) -> R:
            return accept({"summary": text, WRAPPED: text}, ())

        takes_text = finish.from_text and self._schema == {"type": "string"}
        named = wanted if finish.from_text else finish.wanted
        return Finish(finish.description, parameters, accept, from_text if takes_text else None, named)

    def _wrapped(self) -> dict[str, Any]:
        """References are read from the root, so the definitions stay there."""
        shared = {key: value for key, value in self._schema.items() if key in ("$defs", "definitions")}
        inner = {key: value for key, value in self._schema.items() if key not in (*shared, "$schema", "$id")}
        return shared | {"properties": {WRAPPED: inner}, "required": [WRAPPED]}

    def _check(self, output: Any) -> None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            if error := best_match(self._validator.iter_errors(output)):
                raise Feedback(f"Wrong arguments for finish: {error.json_path}: {error.message[:500]}.")
            if self._adapter:
                self._adapter.validate_json(json.dumps(output))
        except Unresolvable as missing:
            raise JobFailed(
                f"{self._name} refers to {missing.ref}. Define that in the schema itself."
            ) from None
        except ValidationError as invalid:
            raise Feedback(f"Wrong arguments for finish: {problems(invalid)}.") from None
