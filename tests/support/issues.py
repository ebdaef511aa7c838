"""A cluster that works on a real Gitea, and a model that fixes what its issues ask for."""

import re

from support.cluster import eventually
from support.model_server import call
from support.scripts import BROKEN, FIXED, TESTS, default, project, write

LABEL = "rolecall"
QUICK = ("--role", "developer", "--no-memory")


def settings_for(gitea):
    return f"{gitea.settings}poll_seconds = 0.5\n"


def repository(gitea, folder, **options):
    return gitea.repository(project(folder, {"calc.py": BROKEN, "test_calc.py": TESTS}), **options)


def developer(request):
    """Goes by the request alone, so a step that is done again after a kill gets the same reply.

    It fixes `add`, or in a follow-up writes each file that a comment or a check names as `Write NAME`.
    """
    if request.role != "developer":
        return default(request)
    goal = request.text.partition("The pull request was made for this goal")[0]
    steps = [call("ask_user", question="Plus, @owner? See #1.")] * ("Ask first" in goal)
    steps += [write("calc.py", FIXED)] * ("those of a pull request" not in goal)
    steps += [write(path, f"# {path}\n") for path in dict.fromkeys(re.findall(r"Write (\S+\w)", goal))]
    if request.step < len(steps):
        return steps[request.step]
    return default(request).but(usage=(1, 95_000) if "Spend it" in goal else True)


def said_by_rolecall(repo, number):
    return [each["body"] for each in repo.comments(number) if each["user"]["login"] == "bot"]


def wait_for_comment(repo, number, words, count=1):
    def found():
        said = [each for each in said_by_rolecall(repo, number) if words in each]
        return said[count - 1] if len(said) >= count else None

    return eventually(found, 150)


def commits_of(repo, pull):
    """Returns the messages of the branch's own commits, the oldest first."""
    commits = repo.call("GET", "/commits", sha=pull["head"]["ref"], stat=False, **{"not": "main"})
    return [each["commit"]["message"] for each in reversed(commits)]
