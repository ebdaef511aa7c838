"""Having one Python function written anew. Shown a faulty body, a small model copies it, fault and all."""

import ast
import json
import re
import textwrap

from rolecall.models.interface import Request
from rolecall.runtime.narrow_requests import fixed, narrow
from rolecall.text import clip
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view

_ASKS_FOR_A_FIX = re.compile(r"\b(fix|correct|bug|wrong|implement|complete)", re.IGNORECASE)
_BODY = r'("    " " "* [^\n#" ] [^\n]* "\n" | "\n"){1,60}'
_IMPORT = r'(("import " | "from ") [a-z] [^\n#]{1,80} "\n"{1,3})'


def rewrite_function(context: WorkerContext, path: str, failure: str, temperature: float) -> Request | None:
    """Asks for one function of the file, if the failure or the goal points at one."""
    listing, goal = context.workspace.listing(), view.goal_of(context)
    text = context.workspace.text_of(listing[path]) if path in listing and path.endswith(".py") else ""
    functions = _functions(text)
    failing_lines = "\n".join(re.findall(r"^[>E] .*", failure, re.MULTILINE))
    suspects = [name for name in re.findall(r"(\w+)\(", failing_lines) if name in functions]
    if not failing_lines and _ASKS_FOR_A_FIX.search(goal):
        suspects = [name for name in re.findall(r"\w+", goal) if name in functions]
    if not suspects:
        return None
    function, lines = functions[suspects[0]], text.splitlines(keepends=True)
    body = function.body[1:] if ast.get_docstring(function) else function.body
    head = "".join(lines[function.lineno - 1 : body[0].lineno - 1 if body else function.end_lineno])
    if not head.startswith("def "):
        return None
    prompt = (
        f"Task: {goal}\n\n{_surroundings(text, function)}Write the Python function"
        f" `{function.name}({ast.unparse(function.args)})`."
    )
    tests = [context.workspace.text_of(listing[test]) for test in view.failing_test_files(context, failure)]
    prompt += " Leave its arguments as they are." if "changes its argument" in failure else ""
    if cases := cases_for("".join(tests), function.name):
        prompt += f" It must pass these tests:\n{clip(cases, view.TEST_CHARACTERS)}"
    old = "".join(lines[function.lineno - 1 : function.end_lineno])
    start = json.dumps(head.replace("\r", "").rstrip("\n") + "\n", ensure_ascii=False)
    arguments = {
        "path": fixed(path),
        "old": fixed(old),
        "new": {"type": "string", "grammar": f"{start} {_BODY}"},
    }
    return narrow(prompt, "edit_file", arguments, 300 + len(old) // 2, temperature)


def write_functions(context: WorkerContext, path: str, failure: str, temperature: float) -> Request | None:
    """Asks for just the functions that tests import from a new module, unless one may be a class."""
    listing = context.workspace.listing()
    tests = "".join(
        context.workspace.text_of(listing[test]) for test in view.failing_test_files(context, failure)
    )
    module = re.escape(path.removesuffix(".py").replace("/", "."))
    imported = re.search(rf"^from {module} import (\w+(?:, *\w+)*)$", tests, re.MULTILINE)
    names = re.findall(r"\w+", imported[1]) if imported else []
    if not names or not all(_is_function(name, tests) for name in names):
        return None
    cases = clip("\n".join(dict.fromkeys(cases_for(tests, name) for name in names)), view.TEST_CHARACTERS)
    prompt = (
        f"Task: {view.goal_of(context)}\n\nWrite the Python"
        f" {' and '.join(f'function `{name}`' for name in names)}. It must pass these tests:\n{cases}"
    )
    head = f"{_IMPORT}{{0,4}}"
    if unknown := re.search(r"NameError: name '(\w+)' is not defined", failure):
        prompt += f"\nFirst import or define `{unknown[1]}`."
        head = f"({_IMPORT}{{1,4}} | {_definition(unknown[1])})"
    content = {"type": "string", "grammar": " ".join([head, *map(_definition, names)])}
    return narrow(
        prompt, "write_file", {"path": fixed(path), "content": content}, 400 * len(names), temperature
    )


def changed_functions(old: str, new: str) -> list[str]:
    before = {name: ast.dump(function) for name, function in _functions(old).items()}
    return [name for name, function in _functions(new).items() if before.get(name) != ast.dump(function)]


def _definition(name: str) -> str:
    return rf'"def {name}(" [^\n]* ":\n" {_BODY}'


def _is_function(name: str, tests: str) -> bool:
    """A name with a capital is taken for a class, unless a test asserts what it returns."""
    return not name[0].isupper() or bool(re.search(rf"assert {name}\((?!.*(\)\.|{name}\())", tests))


def _functions(text: str) -> dict[str, ast.FunctionDef]:
    try:
        return {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    except (SyntaxError, ValueError):
        return {}


def _surroundings(text: str, function: ast.FunctionDef) -> str:
    """The imports, and the constants that the function uses."""
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    kept = [
        ast.unparse(node)
        for node in ast.parse(text).body
        if isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in used)
    ]
    return view.shown("The file already has", "\n".join(kept), 600)


def cases_for(tests: str, name: str) -> str:
    """The statements of the tests that call the function."""
    bodies = re.findall(r"^ *def test.*:\n((?:[ \t]+(?!def ).*\n?)+)", tests, re.MULTILINE)
    return "".join(textwrap.dedent(body) for body in bodies if f"{name}(" in body).strip()
