"""A program that was written against a release keeps working."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from release.surface import broken_promises, listing_of, member
from rolecall import Client, InputError
from support.model_server import call
from support.scripts import FIXED, finish, git, project, script, task, write

RELEASE = Path(__file__).with_name("format_1")
LISTING = json.loads((RELEASE / "surface.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def today(shared_cluster):
    return listing_of(shared_cluster)


@pytest.mark.parametrize("section", LISTING)
def test_nothing_released_is_gone_or_requires_more(today, section):
    assert list(broken_promises(LISTING[section], today[section])) == []


def test_the_comparison_finds_losses_and_new_demands_and_allows_additions():
    released = {"run": member(["--repo", "--test"]), "wait": member(), "jobs": member(["ID"], ["ID"])}
    today = {"run": member(["--repo", "--key"], ["--key"]), "jobs": member(["ID", "-q"]), "new": member()}
    assert list(broken_promises(released, today)) == [
        "run lost --test",
        "run now requires --key",
        "wait is gone",
    ]


def test_a_program_written_against_the_release_runs_unchanged(cluster, model, tmp_path):
    finding = {"claim": "It subtracts.", "source": "calc.py", "quote": "return a - b", "confidence": 0.9}
    model.respond = script(
        plan=[finish(tasks=[task("proposed", "researcher")])],
        study=[call("read_file", path="calc.py"), finish(findings=[finding])],
        fix=[call("ask_user", question="Plus or minus?"), write("calc.py", FIXED)],
        review=[finish(verdict="approve", issues=[{"problem": "A docstring would help."}])],
    )
    repo = project(tmp_path / "project")
    command = [sys.executable, RELEASE / "program.py", repo, tmp_path]
    done = subprocess.run(command, env=cluster.environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "All went as it did with the release.\n"), done.stderr
    [branch] = git(repo, "branch", "--list", "rolecall/*").split()
    assert git(repo, "show", f"{branch}:calc.py") == FIXED


def test_a_settings_file_with_every_released_key_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_HOME", str(tmp_path))
    text = (RELEASE / "every-setting.toml").read_text("utf-8")
    Client(RELEASE / "every-setting.toml").close()

    # The line above proves something only while an unknown key is refused at this point.
    (tmp_path / "misspelt.toml").write_text(text.replace("token_env", "token_variable"), "utf-8")
    with pytest.raises(InputError, match="token_variable"):
        Client(tmp_path / "misspelt.toml")


@pytest.mark.parametrize(
    "name",
    [
        "AUTOSTART",
        "KEY_PREFIX",
        "EMBEDDER",
        "SANDBOX",
        "LEASE_SECONDS",
        "KEEP_JOBS",
        "KEEP_DAYS",
        "LOG_FORMAT",
        "WEBHOOK_URL",
        "TRACES_URL",
    ],
)
def test_a_released_variable_is_still_read(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECALL_HOME", str(tmp_path))
    monkeypatch.setenv(f"ROLECALL_{name}", "not a value")
    with pytest.raises(InputError):
        Client(RELEASE / "rolecall.toml")
