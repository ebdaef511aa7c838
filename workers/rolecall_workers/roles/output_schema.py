"""A role's output in the user's own shape, which is given as a JSON schema."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from rolecall.errors import Feedback, InputError, JobFailed
from rolecall.models.interface import Observation
from rolecall.protocol.task_results import AgentOutput
from rolecall.runtime.agent import Finish

R = TypeVar("R", bound=AgentOutput)


class OutputSchema:
    def __init__(self, schema: dict[str, Any], role: str) -> None:
        import jsonschema  # slow to import, and few roles need it
        from referencing import Registry

        self._schema, self._name = schema, f"The output of the role {role}"
        kind = jsonschema.validators.validator_for(schema)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise InputError(f"{self._name} is not a JSON schema: {error.message}.") from None
        if not schema.get("properties"):
            raise InputError(f"{self._name} must describe an object, with `properties`.")
        self._validator = kind(schema, registry=Registry())  # an empty registry, so that no $ref is fetched

    def added_to(self, finish: Finish[R], wanted: str = "an output of its shape") -> Finish[R]:
        """Returns a `finish` that takes the schema's properties as further arguments."""
        usual, own = finish.parameters["properties"], self._schema["properties"]
        required = list(dict.fromkeys([*finish.parameters["required"], *self._schema.get("required", ())]))
        parameters = self._schema | {"type": "object", "properties": usual | own, "required": required}

        def accept(arguments: dict[str, Any], seen: Sequence[Observation]) -> R:
            data = {name: value for name, value in arguments.items() if name in own or name not in usual}
            self._check(data)
            if not isinstance(arguments.get("summary"), str):
                arguments = arguments | {"summary": json.dumps(data, ensure_ascii=False)}
            return finish.accept(arguments, seen).but(data=data)

        return Finish(
            finish.description, parameters, accept, wanted=wanted if finish.from_text else finish.wanted
        )

    def _check(self, data: dict[str, Any]) -> None:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            error = best_match(self._validator.iter_errors(data))
        except Unresolvable as missing:
            raise JobFailed(
                f"{self._name} refers to {missing.ref}. Define that in the schema itself."
            ) from None
        if error:
            raise Feedback(f"Wrong arguments for finish: {error.json_path}: {error.message[:500]}.")
