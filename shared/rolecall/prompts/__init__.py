"""Prompts are templates in each package's prompts/ folder. An undefined variable is an error."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rolecall.protocol.evidence import Finding
from rolecall.protocol.job_spec import Past
from rolecall.protocol.messages import Input
from rolecall.text import clip, one_line

INPUT_CHARACTERS = 120_000


def render(package: str, template: str, **values: Any) -> str:
    return _templates(package).get_template(f"{template}.jinja").render(values).strip()


def compile_templates(package: str) -> None:
    environment = _templates(package)
    for name in environment.list_templates(["jinja"]):
        environment.get_template(name)


def shown_inputs(inputs: Sequence[Input], mark: Callable[[Finding], str] = lambda finding: "-") -> str:
    """Formats other tasks' results for a prompt. They share a fixed amount of room."""
    each = max(INPUT_CHARACTERS // len(inputs), 500) if inputs else 0
    return render("rolecall", "inputs", inputs=inputs, each=each, mark=mark) if inputs else ""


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
