"""Holds requests and replies to GitHub's published OpenAPI descriptions and GraphQL schema."""

import json
import os
import subprocess
from pathlib import Path

from jsonschema import Draft4Validator, FormatChecker

from support.mock_forge import typed
from support.runners import INSTALLED

PACKAGES = INSTALLED / "forges/node_modules"


def descriptions():
    """Returns those of github.com, and of the oldest Enterprise Server that is published."""
    folder = PACKAGES / "@octokit/openapi/generated"
    servers = [file for file in folder.glob("ghes-*.json") if "deref" not in file.name]
    oldest = min(servers, key=lambda file: [int(part) for part in file.stem[5:].split(".")])
    return [Description(file) for file in (folder / "api.github.com.json", oldest)]


class Description:
    def __init__(self, file):
        self._document = json.loads(file.read_bytes())
        self._components = {"schemas": _strict(self._document["components"]["schemas"], is_reply=True)}

    def check(self, exchange):
        """A reply may leave fields out, but each one that it has must be declared, with that type."""
        operation = self._operation(exchange.route)
        declared = {each["name"]: each for each in map(self._resolved, operation.get("parameters", ()))}
        for name, value in (exchange.names | exchange.query).items():
            assert name in declared, f"{exchange.route} has no parameter {name}"
            self._validate(typed(str(value)), declared[name]["schema"])
        if exchange.body is not None:
            self._validate(exchange.body, _strict(self._content(operation["requestBody"])["schema"], False))
        if exchange.status < 400 and exchange.status != 304:
            response = operation["responses"][str(exchange.status)]
            if exchange.reply is not None:
                self._validate(exchange.reply, _strict(self._content(response)["schema"], is_reply=True))

    def example(self, route):
        """Returns the status and the body of the reply that GitHub's docs show."""
        status, response = min(self._operation(route)["responses"].items())
        example = self._resolved(next(iter(self._content(response)["examples"].values())))["value"]
        return int(status), self._resolved(example)["value"] if "$ref" in example else example

    def _operation(self, route):
        method, path = route.split()
        return self._document["paths"][path][method.lower()]

    def _content(self, message):
        return self._resolved(message)["content"]["application/json"]

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self._document["components"][section][name]

    def _validate(self, value, schema):
        Draft4Validator(schema | {"components": self._components}, format_checker=FormatChecker()).validate(
            value
        )


def _strict(node, is_reply):
    """Turns OpenAPI's dialect into JSON Schema that allows no unknown field."""
    if isinstance(node, list):
        return [_strict(each, is_reply) for each in node]
    if not isinstance(node, dict):
        return node
    schema = {"anyOf" if key == "oneOf" else key: _strict(value, is_reply) for key, value in node.items()}
    if node.get("type") == "object" and node.get("properties"):
        schema["additionalProperties"] = False
        if is_reply:
            schema.pop("required", None)
    return {"anyOf": [{"type": "null"}, schema]} if node.get("nullable") is True else schema


def check_graphql(exchanges):
    """Runs each query on the schema, with the mock's reply as its data, which must come out unchanged."""
    cases = [exchange.body | {"data": exchange.reply["data"]} for exchange in exchanges]
    done = subprocess.run(
        ["node", Path(__file__).with_name("github_graphql.cjs")],
        input=json.dumps(cases),
        env={"PATH": os.environ["PATH"], "NODE_PATH": str(PACKAGES)},
        cwd=PACKAGES,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [{"data": case["data"]} for case in cases], done.stdout
