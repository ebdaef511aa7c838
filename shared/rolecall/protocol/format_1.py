"""Reads what was stored in format 1, where a task's id gave its kind and all results had one shape.

Each function takes the fields of an old record and returns those of today's. Records are upgraded as they
are read, so there is no migration that could stop halfway, and an old backup restores like any other.
"""

import re
from typing import Any

Fields = dict[str, Any]

_KINDS = {"plan": "plan", "answer": "answer", "_after": "continue", "_curate": "curate"}
_KINDS |= {"_baseline": "baseline", "_verify": "verify"}
_TAGS = {"Opening": "prompt", "Reply": "reply", "Intent": "tool_intent", "ToolResult": "tool_result"}
_TAGS |= {"Compaction": "compaction", "Candidates": "curation"}
_COMMAND_END = re.compile(r"(?:Exit status (?P<status>-?\d+)|Stopped at the limit on (?P<stopped>.+))\.")


def task_record(old: Fields) -> Fields:
    record = dict(old)
    definition = _definition(record.pop("spec"), record["gate"])
    result = record.pop("deliverable", None)
    latest = result and _result(definition["id"], result)
    return record | {"definition": definition, "latest": latest}


def message(old: Fields) -> Fields:
    """Upgrades a message to a manager. An assignment is not upgraded, but made again from its job."""
    payload = old.get("payload")
    if old.get("action") == "report" and isinstance(payload, dict):
        payload = _result(str(old.get("task")), payload)
    if old.get("action") == "fail" and isinstance(payload, dict) and payload.get("kind") == "misfit":
        payload = payload | {"kind": "replan"}
    return old | {"version": 2, "payload": payload}


def journal_entry(class_name: str, fields: Fields) -> tuple[str, Fields]:
    if class_name == "ToolResult":
        first_line, _, output = fields["text"].partition("\n")
        if ending := _COMMAND_END.fullmatch(first_line):
            fields = fields | {"text": output, "command": ending.groupdict()}
        fields = fields | {"refused": first_line.startswith("Refused")}
    return _TAGS[class_name], fields


def _definition(spec: Fields, is_gate: bool) -> Fields:
    name = spec["id"]
    shared = _only(spec, "id", "role", "instruction", "needs", "accept", "optional", "model")
    shared["added"] = name in _KINDS or name.startswith("_")
    if name in _KINDS or name.startswith("_merge"):
        return shared | {"kind": _KINDS.get(name, "merge")}
    if spec.get("tool"):
        return shared | {"kind": "tool", **_only(spec, "tool", "arguments")}
    if spec["tally"] or spec["votes_on"]:
        return shared | (
            {"kind": "tally"} if spec["tally"] else {"kind": "vote", "choices": spec["votes_on"]}
        )
    if spec["role"] == "tester" or is_gate:
        return shared | {
            "kind": "test" if spec["role"] == "tester" else "review",
            "advisory": spec["advisory"],
        }
    return shared | {"kind": "agent"}


def _result(task_id: str, old: Fields) -> Fields:
    kind = _KINDS.get(task_id) or ("test" if "check" in old else "review" if "verdict" in old else "agent")
    files = {"commit": old.get("files"), **_only(old, "tree", "unchanged")}
    agents = _only(old, "remarks", "findings", "data", "lesson") | {"files": files}
    own = {
        "agent": agents,
        "review": agents | _only(old, "verdict", "issues"),
        "test": agents | _only(old, "verdict", "check"),
        "verify": _only(old, "verdict", "check") | {"files": files},
        "baseline": old.get("check") and _only(old["check"], "run"),
        "plan": _only(old, "plan"),
        "continue": {"spec": old.get("data")},
        "curate": old.get("data"),
    }
    return {"kind": kind, **_only(old, "summary"), **(own.get(kind) or {})}


def _only(fields: Fields, *names: str) -> Fields:
    return {name: fields[name] for name in names if name in fields}
