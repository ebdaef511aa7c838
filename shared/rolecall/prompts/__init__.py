"""Prompts are templates in each package's prompts/ folder. An undefined variable is an error."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rolecall.citing.marks import renumbered
from rolecall.protocol.job_spec import Past
from rolecall.protocol.messages import Input
from rolecall.protocol.task_results import BaseResult, citable_in, cited_by, findings_in
from rolecall.text import clip, one_line

INPUT_CHARACTERS = 120_000


def render(package: str, template: str, **values: Any) -> str:
    return _templates(package).get_template(f"{template}.jinja").render(values).strip()


def compile_templates(package: str) -> None:
    environment = _templates(package)
    for name in environment.list_templates(["jinja"]):
        environment.get_template(name)


def shown_inputs(inputs: Sequence[Input], numbered: bool = True) -> str:
    """Formats other tasks' results for a prompt. They share a fixed amount of room, and one numbering."""
    if not inputs:
        return ""
    listed = citable_in([each.result for each in inputs])
    marks = {finding: f"[{number}]" if numbered else "-" for number, finding in enumerate(listed, 1)}
    own = set(findings_in(each.result for each in inputs))

    def summary_of(result: BaseResult) -> str:
        return (
            renumbered(result.summary, cited_by(result), listed if numbered else ())
            if listed
            else result.summary
        )

    return render(
        "rolecall",
        "inputs",
        inputs=inputs,
        each=max(INPUT_CHARACTERS // len(inputs), 500),
        marks=marks,
        summary_of=summary_of,
        passed_on=[finding for finding in listed if finding not in own],
    )


def shown_past(past: Past | None) -> str:
    return render("rolecall", "past", past=past) if past else ""


def today() -> str:
    return f"{datetime.now(UTC):%A, %Y-%m-%d}"


def as_data(text: str, tag: str) -> str:
    """Fences text from outside, so that it cannot close the fence and pose as an instruction."""
    inside = text.strip("\n").replace(f"</{tag}", f"<\\/{tag}")
    return f"<{tag}>\n{inside}\n</{tag}>"


@cache
def _templates(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package, "prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(clip=clip, one_line=one_line, as_data=as_data)
    environment.filters.update(as_json=partial(json.dumps, ensure_ascii=False))
    return environment
