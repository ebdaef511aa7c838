"""Gives a job's output the Python type that its submitter, or its role, has named."""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rolecall.authoring.role import Role
from rolecall.protocol.data import problems
from rolecall.protocol.jobs import JobRecord

log = logging.getLogger("rolecall")


class OutputTypes:
    def __init__(self, roles: Iterable[Role]) -> None:
        self._roles = roles
        self._by_schema: dict[str, Any] = {}

    def remember(self, output: object, schema: Mapping[str, Any] | None) -> None:
        if schema and not isinstance(output, str | Path | Mapping | None):
            self._by_schema[json.dumps(schema, sort_keys=True)] = output

    def output_of(self, job: JobRecord) -> Any:
        if job.output is None or isinstance(wanted := self._type_of(job), Mapping | None):
            return job.output
        try:
            return TypeAdapter(wanted).validate_json(json.dumps(job.output))
        except ValidationError as error:
            log.warning(
                "The output of job %s does not fit its type, and stays JSON: %s.", job.id, problems(error)
            )
            return job.output

    def _type_of(self, job: JobRecord) -> Any:
        if job.spec.output:
            return self._by_schema.get(json.dumps(job.spec.output, sort_keys=True))
        name = job.tasks[job.answer_from[0]].role
        return next((role.output for role in self._roles if role.name == name), None)
