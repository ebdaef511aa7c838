"""A changed manifest is installed only as far as the user has allowed it."""

import json

import pytest

from rolecall_workers.tools.installing import install_new_dependencies
from rolecall_workers.workspace.manifests import dependencies_in
from support.cluster import eventually
from support.scripts import BROKEN, asked, project, script, shell, write
from support.workspaces import Context

# This stands for a package manager: it fails on an unknown name, and installs where they do.
SETUP = "! grep unknown requirements.txt && mkdir node_modules && cp requirements.txt node_modules/installed"
SHOW = "cat node_modules/installed"


@pytest.fixture
def context_of(tmp_path):
    made = []

    def make(files=None, setup=SETUP, **testing):
        repo = project(tmp_path / "repo", files or {"requirements.txt": "old\n"})
        made.append(Context(repo, setup=setup, **testing))
        return made[-1]

    yield make
    made[0].workspace.close()


def edit(context, path, text):
    """Changes a file as an agent does, and returns what it is told before its next command."""
    file = context.workspace.resolve(path)
    file.write_text(text)
    context.workspace.save(file)
    return install_new_dependencies(context)


def test_with_the_option_nobody_is_asked(context_of):
    context = context_of(allow_installs=True)
    assert "Setup ran again" in edit(context, "requirements.txt", "new\n")
    assert context.workspace.run(SHOW, 60).output == context.run(SHOW).output == "new\n"
    assert not install_new_dependencies(context)
    assert (context.questions, len(context.setups)) == ([], 2)


def test_a_refusal_holds_for_the_agent_and_for_verification(context_of):
    context = context_of()
    assert "not approved" in edit(context, "requirements.txt", "new\n")
    assert not install_new_dependencies(context)
    assert context.run(SHOW).output == "old\n"
    assert "were not installed" in context.run("false").output
    assert (len(context.questions), len(context.setups)) == (1, 1)


def test_secrets_need_a_person_even_with_the_option(context_of, monkeypatch):
    monkeypatch.setenv("INDEX_TOKEN", "a-secret")
    context = context_of(allow_installs=True, setup_env=["INDEX_TOKEN"])
    assert context.run(SHOW, {"requirements.txt": "new\n"}).output == "old\n"
    context.answer = ""
    edit(context, "requirements.txt", "new\n")
    assert "INDEX_TOKEN" in context.questions[0] and "+new" in context.questions[0]
    assert context.run(SHOW).output == "new\n"


def test_what_was_installed_unasked_needs_a_person_once_a_retry_adds_secrets(context_of, monkeypatch):
    monkeypatch.setenv("INDEX_TOKEN", "a-secret")
    context = context_of(allow_installs=True)
    edit(context, "requirements.txt", "new\n")
    context.job = context.job.but(testing=context.job.testing.but(setup_env=("INDEX_TOKEN",)))
    assert context.run(SHOW).output == "old\n"


def test_setup_sees_only_the_manifest_that_was_approved(context_of):
    setup = "mkdir node_modules && cat package.json code.js > node_modules/installed"
    context = context_of({"package.json": "{}", "code.js": "mine"}, setup)
    context.answer, approved = "", {"dependencies": {"a": "1"}}
    edit(context, "code.js", "theirs")
    edit(context, "package.json", json.dumps(approved))
    edit(context, "package.json", json.dumps(approved | {"scripts": {"postinstall": "unseen"}}))
    assert context.run(SHOW).output == json.dumps(approved) + "mine"


def test_a_package_that_cannot_be_installed_is_the_agents_to_mend(context_of):
    context = context_of(allow_installs=True)
    assert "could not be installed" in edit(context, "requirements.txt", "unknown\n")
    assert context.workspace.run(SHOW, 60).output == "old\n"
    assert context.run("true").status


def test_a_new_version_or_script_changes_no_dependency():
    old, new = (f'[project]\nversion = "{version}"\ndependencies = ["a"]' for version in "12")
    assert dependencies_in("pyproject.toml", old) == dependencies_in("pyproject.toml", new) != ""


@pytest.mark.slow
def test_npm_installs_a_new_package_and_its_lock_file_joins_the_change(context_of):
    lock = '{"name": "a", "lockfileVersion": 3, "requires": true, "packages": {"": {"name": "a"}}}'
    context = context_of({"package.json": '{"name": "a"}', "package-lock.json": lock}, "npm ci")
    context.answer = ""
    news = edit(context, "package.json", '{"name": "a", "dependencies": {"is-number": "7.0.0"}}')
    assert "updated package-lock.json" in news
    assert "is-number" in context.workspace.text_of(context.workspace.listing()["package-lock.json"])
    assert context.run("node -p 'require(\"is-number\")(5)'").output == "true\n"
    assert not install_new_dependencies(context)
    assert (len(context.questions), len(context.setups)) == (1, 2)


@pytest.mark.slow
def test_a_job_waits_for_approval_and_is_verified_with_the_new_package(client, model, tmp_path):
    tests = "from calc import add\n\ndef test_sum():\n    assert add(2, 3) == 5\n"
    repo = project(tmp_path, {"calc.py": BROKEN, "test_calc.py": tests, "requirements.txt": "# none\n"})
    fixed = "import six\n\ndef add(a, b):\n    return six.moves.reduce(int.__add__, [a, b])\n"
    model.respond = script(
        main=[write("requirements.txt", "six==1.16.0\n"), write("calc.py", fixed), shell("pytest -q")]
    )
    job = client.submit("Fix add.", repo=repo, mode="react", setup="auto", no_memory=True)
    assert "+six" in eventually(lambda: job.status().waiting_for, 150)[0].text
    job.approve()
    assert job.wait(timeout=200).verified, job.report()
    assert "Commands have no network." in asked(model, "main")[0].last
    assert "1 passed" in asked(model, "main")[3].last
