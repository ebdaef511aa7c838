"""What a guide shows of the project."""

import re
from pathlib import PurePosixPath

from rolecall.models.interface import Request
from rolecall.runtime.agent import FINISH
from rolecall.runtime.narrow_requests import fixed, narrow
from rolecall.text import clip
from rolecall_workers.checks import protection
from rolecall_workers.context import WorkerContext

FILE_CHARACTERS = 4000
TEST_CHARACTERS = 900
CHOICES = 40

LANGUAGES = {
    ".py": "Python",
    ".js": "JavaScript",
    ".mjs": "JavaScript",
    ".ts": "TypeScript",
    ".go": "Go",
    ".rs": "Rust",
    ".c": "C",
    ".java": "Java",
    ".rb": "Ruby",
    ".sh": "shell",
}
_FILE_NAME = re.compile(
    rf"[\w/-]+(?:{'|'.join(re.escape(suffix) for suffix in (*LANGUAGES, '.md', '.txt'))})\b"
)


def goal_of(context: WorkerContext) -> str:
    """Returns the user's instruction, or else the goal, since a small planner's instructions say less."""
    assignment = context.assignment
    goal = assignment.task.instruction if assignment.as_written else assignment.job.goal
    return context.listener.added_to(clip(goal, 2000))


def sources(context: WorkerContext) -> list[str]:
    """Returns the files that the change is likeliest to be about, by what the goal and the tests name."""
    goal, listing = goal_of(context), context.workspace.listing()
    code = [path for path in listing if PurePosixPath(path).suffix in LANGUAGES and not is_test(path)]
    for name in (name for name in _FILE_NAME.findall(goal) if not is_test(name)):
        return [path for path in listing if f"/{path}".endswith(f"/{name}")] or [name]
    code = [path for path in code if not path.endswith(("setup.py", "__init__.py"))] or code
    tests = failing_test_files(context, failure_of(context))
    mentions = goal + "".join(context.workspace.text_of(listing[path]) for path in tests)
    named = [path for path in code if re.search(rf"\b{re.escape(PurePosixPath(path).stem)}\b", mentions)]
    return (named or code)[:CHOICES]


def failure_of(context: WorkerContext) -> str:
    """Returns what the task has to put right: a gate's feedback, or else the tests' first output."""
    assignment = context.assignment
    return "".join(assignment.feedback) or (assignment.baseline.output if assignment.baseline else "")


def failing_test_files(context: WorkerContext, output: str) -> list[str]:
    tests = [
        path
        for path in context.workspace.listing()
        if is_test(path) and PurePosixPath(path).suffix in LANGUAGES
    ]
    return [path for path in tests if PurePosixPath(path).name in output][:1]


def shown(path: str, text: str, characters: int = FILE_CHARACTERS) -> str:
    return f"{path}:\n```\n{clip(text.strip(), characters)}\n```\n\n" if text.strip() else ""


def finish_with(summary: str) -> Request:
    """Ends the task with what code knows. The model could only restate it, so it is not called."""
    return narrow(summary, FINISH, {"summary": fixed(summary)}, 64 + len(summary))


def is_test(path: str) -> bool:
    return protection.is_test(path, "") or protection.is_setting(path)
