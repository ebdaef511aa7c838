"""Reads MBPP, HumanEval and HotpotQA, in their authors' formats and as Hugging Face exports them."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, field_validator

from rolecall.errors import InputError
from rolecall.prompts import render
from rolecall_manager.evals.cases import Case

SOLUTION, VISIBLE, HIDDEN = "solution.py", "test_solution.py", "test_hidden.py"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q"
"""Plugins are off, so that no grade or time depends on which ones a worker happens to have."""
TEST_SECONDS = 60
MBPP_SPLITS = {
    "prompt": range(1, 11),
    "test": range(11, 511),
    "validation": range(511, 601),
    "train": range(601, 975),
}


class _Mbpp(BaseModel):
    task_id: int
    prompt: str = Field(min_length=1, validation_alias=AliasChoices("prompt", "text"))
    code: str
    test_list: list[str] = Field(min_length=1)
    test_imports: list[str] = []
    test_setup_code: str = ""


class _HumanEval(BaseModel):
    task_id: str
    prompt: str
    entry_point: str = Field(pattern=r"^[^\W\d]\w*$")
    test: str


class _Hotpot(BaseModel):
    id: str = Field(validation_alias=AliasChoices("_id", "id"))
    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)
    context: list[tuple[str, list[str]]]

    @field_validator("context", mode="before")
    @classmethod
    def _from_columns(cls, context: Any) -> Any:
        match context:
            case {"title": list(titles), "sentences": list(sentences)}:
                return list(zip(titles, sentences, strict=True))
        return context


def mbpp(row: dict[str, Any]) -> Case:
    """Builds an MBPP case. The reference code only tells which names the solution must define."""
    task = _Mbpp.model_validate(row)
    reference = parsed(task.code)
    defined = [node for node in reference.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]

    def tests(assertions: Sequence[str], template: str) -> str:
        body = "\n".join(map(ast.unparse, map(parsed, [task.test_setup_code, *assertions]))).strip()
        used = _names_in(body)
        imports = [node for node in reference.body if isinstance(node, ast.Import | ast.ImportFrom)]
        needed = [ast.unparse(node) for node in imports if used.intersection(_imported(node))]
        head = "\n".join(dict.fromkeys([*task.test_imports, *needed]))
        return _test_file(template, head, [node for node in defined if node.name in used], body)

    # The goal gives the names, or a small model's plain reply would often fail on a name alone.
    shown = _names_in(task.test_setup_code) | _names_in(task.test_list[0])
    names = ", ".join(dict.fromkeys(f"`{node.name}`" for node in defined if node.name in shown))
    tested = shown.union(*map(_names_in, task.test_list))
    return Case(
        id=str(task.task_id),
        goal=f"{task.prompt.strip()}\nDefine {names} in {SOLUTION}.",
        testing={"test": PYTEST, "test_timeout": TEST_SECONDS},
        files={VISIBLE: tests(task.test_list[:1], "visible_test")},
        solution=SOLUTION,
        names=tuple(node.name for node in defined if node.name in tested),
        hidden={HIDDEN: tests(task.test_list, "hidden_test")},
        hidden_test=f"{PYTEST} {HIDDEN}",
        split=next((name for name, ids in MBPP_SPLITS.items() if task.task_id in ids), None),
    )


def human_eval(row: dict[str, Any]) -> Case:
    """Builds a HumanEval case. Its tests are all hidden, and copy the prompt to call its helpers."""
    task = _HumanEval.model_validate(row)
    functions = [node for node in parsed(task.prompt).body if isinstance(node, ast.FunctionDef)]
    if not (wanted := [node for node in functions if node.name == task.entry_point]):
        raise InputError(f"Its prompt has no function {task.entry_point}.")
    description = ast.get_docstring(wanted[0]) or ""  # a gate may see the goal and not the file
    head = f"{task.prompt.strip()}\n\n\n{task.test.strip()}"
    return Case(
        id=task.task_id,
        goal=f"Complete the function {task.entry_point} in {SOLUTION}.\n{description}".strip(),
        testing={"test_timeout": TEST_SECONDS},
        files={SOLUTION: task.prompt.lstrip("\n")},
        solution=SOLUTION,
        names=(task.entry_point,),
        hidden={HIDDEN: _test_file("hidden_test", head, wanted, f"check({task.entry_point})")},
        hidden_test=f"{PYTEST} {HIDDEN}",
    )


def hotpot(row: dict[str, Any]) -> Case:
    task = _Hotpot.model_validate(row)
    # A sentence after the first mostly, but not always, begins with its own space.
    paragraphs = {title: re.sub(r"\s+", " ", " ".join(text)).strip() for title, text in task.context}
    return Case(id=task.id, goal=task.question.strip(), paragraphs=paragraphs, answers=(task.answer,))


def parsed(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # an invalid escape such as "\d" would warn
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"Its code is not valid Python: {error}.") from None


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(parsed(code)) if isinstance(node, ast.Name)}


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    return (alias.asname or alias.name.partition(".")[0] for alias in node.names)


def _test_file(template: str, head: str, wanted: Iterable[ast.FunctionDef | ast.ClassDef], body: str) -> str:
    is_function = {node.name: isinstance(node, ast.FunctionDef) for node in wanted}
    if not is_function:
        raise InputError("Its tests call nothing that its code defines.")
    names, functions = list(is_function), [name for name in is_function if is_function[name]]
    body = textwrap.indent(body, "    ")
    return render("rolecall_manager", template, head=head, names=names, functions=functions, body=body) + "\n"
