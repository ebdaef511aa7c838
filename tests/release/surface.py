"""Lists the public surface, as users' programs meet it. To freeze a release's, run this with its code:

    PYTHONPATH=tests .venv/bin/python -m release.surface tests/release/format_N

A listing maps each section to its members, such as a command or a route. A member `offers` what a program
may use, which later releases may only add to, and `requires` what it must give, which they may only lessen.
"""

import asyncio
import inspect
import json
import re
import sys
import tempfile
import typing
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import mcp
import typer
from pydantic import BaseModel

import rolecall
from support.cluster import Cluster
from support.model_server import ModelServer
from support.served import Served


def member(offers=(), requires=()):
    return {"offers": sorted(set(offers)), "requires": sorted(set(requires))}


def broken_promises(released, today):
    """Compares one section of two listings."""
    for name, then in released.items():
        if name not in today:
            yield f"{name} is gone"
            continue
        now = today[name]
        yield from (f"{name} lost {each}" for each in then["offers"] if each not in now["offers"])
        yield from (f"{name} now requires {each}" for each in now["requires"] if each not in then["requires"])


def commands():
    [entry] = entry_points(group="console_scripts", name="rolecall")
    [app] = (each for each in vars(import_module(entry.module)).values() if isinstance(each, typer.Typer))
    return dict(_commands("rolecall", typer.main.get_command(app)))


def _commands(name, command):
    offers, requires = [], []
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
            is_repeatable = each.nargs == -1
        else:
            names = [flag if each.is_flag else f"{flag} VALUE" for flag in (*each.opts, *each.secondary_opts)]
            is_repeatable = each.multiple
        offers += names + [f"{names[0]}, repeated"] * is_repeatable
        requires += names[:1] * each.required
    yield name, member(offers, requires)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def python():
    listing = {}
    for name in rolecall.__all__:
        value = getattr(rolecall, name)
        if not inspect.isclass(value):
            listing[name] = member(typing.get_args(value))
        elif issubclass(value, BaseModel):
            listing[name] = member([*value.model_fields, *_ancestors(value)])
        elif issubclass(value, dict):
            listing[name] = member(value.__annotations__, value.__required_keys__)
        elif issubclass(value, Exception):
            listing[name] = member(_ancestors(value))
        else:
            listing[name] = member()
            methods = inspect.getmembers(value, inspect.isfunction)
            listing |= {f"{name}.{word}": _signature(each) for word, each in methods if word[0] != "_"}
    return listing | {"Client.__init__": _signature(rolecall.Client.__init__)}


def _ancestors(kind):
    public = (each for each in kind.__mro__[1:] if each.__module__ == "builtins" or _is_exported(each))
    return [f"is a {each.__name__}" for each in public if each is not object]


def _is_exported(kind):
    return getattr(rolecall, kind.__name__, None) is kind


def _signature(method):
    offers, requires = [], []
    for place, each in enumerate(list(inspect.signature(method).parameters.values())[1:], 1):
        if each.kind is each.VAR_KEYWORD:
            offers.append("job options by name")
            continue
        if each.kind is not each.POSITIONAL_ONLY:
            offers.append(f"{each.name} by name")
        if each.kind is not each.KEYWORD_ONLY:
            offers.append(f"{each.name} as argument {place}")
        if each.default is each.empty:
            requires.append(each.name)
        else:
            offers.append(f"{each.name} defaults to {each.default!r}")
    return member(offers, requires)


def routes(served):
    document, listing = served.get("/openapi.json").raise_for_status().json(), {}
    for path, operations in document["paths"].items():
        for verb, operation in operations.items() if not path.startswith("/dashboard/") else ():
            offers, requires = [], []
            for each in (each for each in operation.get("parameters", ()) if each["in"] != "path"):
                offers.append(f"{each['in']} {each['name']}")
                requires += offers[-1:] * each.get("required", False)
            body = operation.get("requestBody", {})
            requires += ["body"] * body.get("required", False)
            for content in body.get("content", {}).values():
                for field, is_required in _fields(content["schema"], document):
                    offers.append(f"body {field}")
                    requires += offers[-1:] * is_required
            for status, answer in operation["responses"].items():
                for content in answer.get("content", {}).values() if status.startswith("2") else ():
                    offers += (f"answer {field}" for field, _ in _fields(content.get("schema", {}), document))
            listing[f"{verb.upper()} {re.sub(r'{[^}]*}', '{}', path)}"] = member(offers, requires)
    return listing


def _fields(schema, document):
    """Yields the outermost fields of a JSON schema, each with whether it is required."""
    if reference := schema.get("$ref"):
        schema = document
        for part in reference.split("/")[1:]:
            schema = schema[part]
    for name in schema.get("properties", ()):
        yield name, name in schema.get("required", ())
    for inner in (*schema.get("anyOf", ()), *schema.get("allOf", ()), schema.get("items")):
        yield from _fields(inner, document) if inner else ()


def metrics(served):
    text = served.get("/metrics").raise_for_status().text
    return {
        name: member([f"is a {kind}", *_labels(name, text)])
        for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE)
    }


def _labels(metric, text):
    for labels in re.findall(rf"^{metric}(?:_bucket)?{{(.*)}}", text, re.MULTILINE):
        yield from (f"label {name}" for name in re.findall(r'(\w+)="', labels))


def mcp_tools(cluster):
    async def listed():
        program = str(Path(sys.executable).with_name("rolecall"))
        command = mcp.StdioServerParameters(command=program, args=["mcp"], env=cluster.environment)
        async with mcp.Client(command) as client:
            return (await client.list_tools()).tools

    listing = {}
    for tool in asyncio.run(listed()):
        arguments = dict(_fields(tool.input_schema, tool.input_schema))
        answer = [f"answer {name}" for name, _ in _fields(tool.output_schema or {}, tool.output_schema)]
        listing[tool.name] = member([*arguments, *answer], filter(arguments.get, arguments))
    return listing


def listing_of(cluster):
    served = Served(cluster)
    try:
        over_http = {"routes": routes(served), "metrics": metrics(served)}
    finally:
        served.stop()
    return {"commands": commands(), "python": python(), "mcp_tools": mcp_tools(cluster), **over_http}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        cluster = Cluster(Path(folder), model.url)
        try:
            Path(sys.argv[1], "surface.json").write_text(json.dumps(listing_of(cluster), indent=1) + "\n")
        finally:
            cluster.stop()
