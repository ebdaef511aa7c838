"""A tool's JSON schema in the subset that every provider takes. The tool still checks its arguments."""

from typing import Any

from rolecall.models.wire import Json, as_object, as_objects

MAX_DEPTH = 16
_UNIONS = ("anyOf", "oneOf", "allOf")
_NOT_AT_THE_TOP = (*_UNIONS, "not", "enum", "const")
_ONE_SCHEMA = (*_UNIONS, "items", "prefixItems", "additionalProperties", "not")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")


def portable(schema: Json) -> Json:
    """OpenAI and Anthropic want a plain object at the top, and Gemini knows no exclusive bounds."""
    flat: Json = _portable_part(_flattened(schema, schema, 0))
    return {"type": "object", "properties": {}} | flat | {"type": "object"}


def _flattened(schema: Json, root: Json, depth: int) -> Json:
    """Merges the branches of a union. An argument stays required only if no branch can do without it."""
    if depth > MAX_DEPTH:
        return {}
    if isinstance(reference := schema.get("$ref"), str):
        definitions = as_object(root.get("definitions")) | as_object(root.get("$defs"))
        target = as_object(definitions.get(reference.rpartition("/")[2]))
        return _flattened(target | {key: schema[key] for key in schema if key != "$ref"}, root, depth + 1)
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    for union in (key for key in _UNIONS if as_objects(schema.get(key))):
        branches = [_flattened(branch, root, depth + 1) for branch in as_objects(schema[union])]
        options: dict[str, list[Json]] = {}
        for name, option in (
            item for branch in branches for item in as_object(branch.get("properties")).items()
        ):
            options[name] = [*(known for known in options.get(name, ()) if known != option), option]
        merged = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in options.items()}
        needs = [set(branch.get("required", ())) for branch in branches]
        needed = set.union(*needs) if union == "allOf" else set.intersection(*needs)
        flat["properties"] = merged | as_object(flat.get("properties"))
        flat["required"] = sorted(needed.union(flat.get("required", ())))
    return flat


def _portable_part(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_portable_part(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    part = schema | {key: _portable_part(schema[key]) for key in _ONE_SCHEMA if key in schema}
    for key in (key for key in _NAMED_SCHEMAS if key in schema):
        part[key] = {name: _portable_part(as_object(each)) for name, each in as_object(schema[key]).items()}
    for exclusive, inclusive, step in (
        ("exclusiveMinimum", "minimum", 1),
        ("exclusiveMaximum", "maximum", -1),
    ):
        if type(bound := part.pop(exclusive, None)) in (int, float):
            part[inclusive] = bound + step if part.get("type") == "integer" else bound
    if "array" in str(part.get("type")) and not isinstance(part.get("items"), dict):
        part["items"] = {}
    return part
