"""A project's setup is detected and offered, and a command that cannot run costs no model call."""

import pytest

from rolecall import InputError
from rolecall.client.submissions import submission_for
from rolecall.config import Settings, load_settings
from rolecall.files.usual_setup import usual_setup
from rolecall_manager.cli import first_use
from rolecall_manager.web.allowlist import Allowlist
from support.scripts import BROKEN, FIXED, TESTS, project, script, write

PACKAGE = '{"devDependencies": {"jest": "29"}}'


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({"calc.py": ""}, None),
        ({"pyproject.toml": "[tool.ruff]"}, None),
        ({"pyproject.toml": "[", "package.json": "[]"}, None),
        ({"pyproject.toml": "[project.optional-dependencies]\ntest = []"}, "pip install -e '.[test]'"),
        ({"setup.py": "", "requirements-dev.txt": ""}, "pip install -r requirements-dev.txt -e ."),
        ({"pyproject.toml": "[dependency-groups]\ntests = []", "uv.lock": ""}, "uv sync --group tests"),
        ({"package.json": PACKAGE}, "npm install"),
        ({"package.json": PACKAGE, "package-lock.json": "", "Cargo.toml": ""}, "npm ci && cargo fetch"),
    ],
)
def test_the_usual_setup_is_read_off_the_manifests(files, setup):
    assert usual_setup(files, files.get) == setup


def submitted(settings, **options):
    return submission_for("Go.", options, settings, settings.cards())


def test_a_repositorys_defaults_give_way_to_the_jobs_own_options(tmp_path):
    table = {"test": "make test", "check": ["make lint"], "setup": "make", "setup_env": ["TOKEN"]}
    settings = Settings(auto_setup=True, repositories={f"{tmp_path}/": table})
    submission = submitted(settings, repo=tmp_path, test="pytest")
    testing = submission.spec.testing
    assert (testing.test, testing.checks, testing.setup_env) == ("pytest", ("make lint",), ("TOKEN",))
    assert not submitted(settings, repo=tmp_path, setup="env").spec.testing.setup_env
    assert not Allowlist(settings, [tmp_path], []).confined(submission).spec.testing.setup_env
    assert submitted(settings, repo=tmp_path.parent).spec.testing.setup == "auto"
    assert submitted(Settings(), repo=tmp_path).spec.testing.setup is None


def test_a_repository_is_not_named_by_a_relative_path(tmp_path):
    (tmp_path / "rolecall.toml").write_text('[repositories."."]\nsetup = "make"')
    with pytest.raises(InputError, match="full path"):
        load_settings(tmp_path / "rolecall.toml")


@pytest.mark.parametrize(("at_terminal", "answer"), [(True, True), (True, False), (False, True)])
def test_the_usual_setup_runs_only_after_a_yes(tmp_path, monkeypatch, at_terminal, answer):
    monkeypatch.setattr(first_use, "_is_at_a_terminal", lambda: at_terminal)
    monkeypatch.setattr("typer.confirm", lambda *_, **__: answer)
    spec = submitted(Settings(), repo=project(tmp_path, {"package.json": PACKAGE}, commit=False)).spec
    assert first_use._offer_setup(spec, Settings()) == ("npm install" if at_terminal and answer else None)


@pytest.mark.parametrize(
    ("files", "options", "reason"),
    [
        ({}, {"check": "no-such-linter"}, "The check command `no-such-linter` cannot be run"),
        (
            {"requirements.txt": "Absent_Package>=1", "calc.py": f"import absent_package\n{BROKEN}"},
            {"test": "pytest"},
            "The usual setup here is `pip install -r requirements.txt`",
        ),
    ],
)
def test_a_command_that_cannot_run_costs_no_model_call(run, model, tmp_path, files, options, reason):
    _, result = run(repo=project(tmp_path, {"calc.py": BROKEN, "test_calc.py": TESTS} | files), **options)
    assert reason in result.error
    assert not model.requests


def test_a_package_in_a_monorepo_is_verified(run, model, tmp_path):
    tests = f"{TESTS}\n\ndef test_shared():\n    assert open('../../shared.cfg').read()\n"
    files = {"packages/a/calc.py": BROKEN, "packages/a/test_calc.py": tests}
    top = project(tmp_path, files | {"shared.cfg": "x", "pytest.ini": "[pytest]"})
    model.respond = script(main=[write("calc.py", FIXED)])
    job, result = run(repo=top / "packages/a", mode="react")
    assert result.verified, job.report()
    assert b"a/calc.py b/calc.py" in job.diff()
