"""A job that waits for a person: what it needs, and the dialogue when that person is at the terminal."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import typer

from rolecall import InputError, Job
from rolecall.client.plan_files import as_yaml
from rolecall.protocol.plans import Plan
from rolecall.protocol.views import Awaited
from rolecall_manager.cli.output import tell


def what_is_awaited(job_id: str, awaited: Awaited) -> str:
    """Says what the job waits for, and which commands give it."""
    if awaited.kind == "question":
        return f"{_subject(awaited)}\nAnswer with `rolecall answer {job_id} TEXT`."
    edit = ", give another with `--plan FILE`," if awaited.plan else ""
    return (
        f"{_subject(awaited)}\nAccept with `rolecall approve {job_id}`{edit} or `rolecall reject {job_id}`."
    )


def decide(job: Job, awaited: Awaited) -> None:
    tell(_subject(awaited))
    try:
        if awaited.kind == "question":
            job.answer(typer.prompt("Your answer", err=True))
        elif not awaited.plan:
            (job.approve if typer.confirm("Allow it?", err=True) else job.reject)()
        else:
            _decide_on_plan(job, awaited.plan)
    except InputError as error:  # such as when someone else has answered meanwhile
        tell(str(error))


def _decide_on_plan(job: Job, plan: Plan) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plan.yaml")
        file.write_text(as_yaml(plan), "utf-8")
        while job.status().waiting_for:
            choice = typer.prompt("[a]ccept, [e]dit or [r]eject", err=True).strip().lower()[:1]
            try:
                if choice == "e":
                    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
                    with Path("/dev/tty").open("w") as terminal:  # standard output may be a file
                        subprocess.run([*shlex.split(editor), file], stdout=terminal, check=True)
                    job.approve(file)
                elif choice in ("a", "r"):
                    (job.approve if choice == "a" else job.reject)()
                else:
                    continue
                return
            except (InputError, OSError, subprocess.CalledProcessError) as error:
                tell(f"{error} Your edits are kept.")


def _subject(awaited: Awaited) -> str:
    return (
        f"{awaited.text}\n{as_yaml(awaited.plan).rstrip()}"
        if awaited.plan
        else f"Task {awaited.task} asks: {awaited.text}"
    )
