"""Finished jobs with small changes, for the tests of `land` and `refresh`."""

import re

from support.scripts import git, plan, project, task

TEST = "pytest -q"
SETTINGS = "RATE = 1\n"
FILES = {
    "settings.py": SETTINGS,
    "test_settings.py": "from settings import RATE\n\n\ndef test_rate():\n    assert RATE > 0\n",
}
# These cost far less than pytest. The runner names no tests, so its exit status counts as one.
SHELL_TEST = "for each in test_*.sh; do sh $each || exit 1; done"
SHELL_FILES = {"rate.txt": "1\n", "test_start.sh": "true\n"}
PRICE = {"price.txt": "10\n", "test_price.sh": "test -e price.txt && grep -x 1 rate.txt\n"}


def text_file(name):
    """A new file with its test, for SHELL_TEST."""
    return {f"{name}.txt": "Text.\n", f"test_{name}.sh": f"test -e {name}.txt\n"}


def text_rate(number):
    """A change for SHELL_TEST, which fails together with PRICE."""
    return {
        "rate.txt": f"{number}\n",
        f"test_rate_{number}.sh": f"grep -x {number} rate.txt || ! echo Not {number}.\n",
    }


def feature(name, value="1", expected=1):
    """A new module with its test."""
    test = f"from {name} import value\n\n\ndef test_value():\n    assert value() == {expected}\n"
    return {f"{name}.py": f"import settings\n\n\ndef value():\n    return {value}\n", f"test_{name}.py": test}


def rate(number):
    test = f"from settings import RATE\n\n\ndef test_it():\n    assert RATE >= {number}\n"
    return {"settings.py": f"RATE = {number}\n", f"test_rate_{number}.py": test}


def making(files):
    """The options of a job that writes these files and calls no model."""
    steps = [
        task(f"write-{number}", "developer", tool="write_file", arguments={"path": path, "content": content})
        for number, (path, content) in enumerate(files.items())
    ]
    return {"plan": plan(*steps, answer=["write-0"]), "no_memory": True}


def finished(client, repo, *changes, **options):
    rows = [{"goal": f"Make change {number}"} | making(files) for number, files in enumerate(changes)]
    jobs = client.submit_batch(rows, repo=repo, **{"test": TEST} | options)
    client.wait(jobs, timeout=900)
    return jobs


def commit(repo, files):
    project(repo, files, commit=False)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Move on")


def runs_of(job):
    return sum(event.action == "test" for event in job.events())


def jobs_on(repo, branch):
    return re.findall(r"Rolecall-Job: (\w+) (?!\(landing)", git(repo, "log", "--reverse", f"main..{branch}"))


def causes(result):
    return {each.job: (each.reason, each.other_jobs, each.files + each.tests) for each in result.left_out}
