"""A change is tested on its own code: never on an old build, and never on Rolecall's packages."""

import os
import sys
from pathlib import Path

import pytest

from rolecall_workers.workspace.builds import without_installs
from support.scripts import project
from support.web_server import WebServer, page
from support.workspaces import Context

SOURCE = {".gitignore": "dist\n", "src/a.txt": "old\n", "README": "Words.\n"}
BUILD = "mkdir dist && cat src/a.txt > dist/a.txt"


@pytest.fixture
def context_of(tmp_path):
    return lambda files, **testing: Context(project(tmp_path / "repo", files), **testing)


@pytest.fixture
def url():
    with WebServer() as server:
        server.routes["/"] = page("fetched\n")
        yield f"{server.url}/"


def test_an_npm_package_is_built_again_by_its_prepare_script(context_of):
    package = '{"name": "a", "version": "1.0.0", "scripts": {"prepare": "%s"}}' % BUILD  # noqa: UP031
    context = context_of(SOURCE | {"package.json": package}, setup="npm install --no-audit")
    assert context.run("cat dist/a.txt", {"src/a.txt": "new\n"}).output == "new\n"


def test_a_build_is_made_again_and_a_download_is_kept(context_of, url):
    context = context_of(SOURCE, setup=f"curl -so data.txt {url} && {BUILD}")
    assert context.run("cat dist/a.txt data.txt").output == "old\nfetched\n"
    assert context.run("cat dist/a.txt data.txt", {"src/a.txt": "new\n"}).output == "new\nfetched\n"


def test_a_change_that_breaks_the_build_passes_nothing(context_of):
    context = context_of(SOURCE, setup=f"grep old src/a.txt && {BUILD}")
    outcome = context.run("true", {"src/a.txt": "new\n"})
    assert outcome.status and "build fails on the changed files" in outcome.output


def test_a_build_that_needs_network_is_removed_once_its_sources_change(context_of, url):
    context = context_of(SOURCE | {"setup.sh": f"curl -s {url} && {BUILD}"}, setup="sh setup.sh")
    outcome = context.run("cat dist/a.txt", {"src/a.txt": "new\n"})
    assert outcome.status and "the test command has to build it" in outcome.output


def test_a_committed_build_that_setup_writes_over_is_made_again(context_of):
    context = context_of({"a.txt": "old\n", "built.txt": "older\n"}, setup="cat a.txt > built.txt")
    assert context.run("cat built.txt").output == "old\n"
    assert context.run("cat built.txt", {"a.txt": "new\n"}).output == "new\n"


def test_a_build_of_a_change_sees_none_of_the_setups_variables(context_of, monkeypatch):
    monkeypatch.setenv("INDEX_TOKEN", "a-secret")
    context = context_of({"build.sh": "touch out"}, setup="sh build.sh", setup_env=["INDEX_TOKEN"])
    assert context.run("cat out", {"build.sh": 'echo "[$INDEX_TOKEN]" > out'}).output == "[]\n"


@pytest.mark.parametrize(
    ("setup", "rest"),
    [
        ("pip install -e '.[a,b]' 'c>=1; python_version<\"4\"'", None),
        ("cd web && npm ci", None),
        ("mvn -B test -Dmaven.test.failure.ignore=true", None),
        ("mvn install -DskipTests", "mvn install -DskipTests"),
        ("cd web && npm ci && npm run build", "cd web && true && npm run build"),
        ("npm init -y", "npm init -y"),
    ],
)
def test_the_steps_that_build_are_told_from_those_that_install(setup, rest):
    assert without_installs(setup) == rest


@pytest.mark.parametrize("package", ["src/click", "click", "src/packaging"])
def test_without_setup_a_project_is_imported_before_any_namesake(context_of, package):
    name = package.rpartition("/")[2]
    context = context_of({f"{package}/__init__.py": "def (", "tests/test_it.py": f"import {name}"})
    assert "SyntaxError" in context.run(f"cd tests && python -c 'import {name}'").output


def test_without_setup_only_pytest_is_lent(context_of, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    tests = "def test_lent():\n    import pytest\n\ndef test_own():\n    import celery\n"
    output = context_of({"test_it.py": tests}).run("pytest").output
    assert "1 failed, 1 passed" in output
    assert "Warning" not in output


def test_a_package_reads_the_committed_files_around_it(tmp_path):
    top = project(tmp_path / "top", {"shared.cfg": "shared\n", "packages/a/a.txt": "a\n"})
    (top / "private.env").write_text("untracked")
    for setup in (None, "test -f ../../shared.cfg"):
        outcome = Context(top / "packages/a", setup=setup).run("cat a.txt ../../shared.cfg; ls ../..")
        assert outcome.output == "a\nshared\npackages\nshared.cfg\n"


def test_a_link_on_the_way_to_a_package_brings_no_other_file_into_the_change(tmp_path):
    top = project(tmp_path / "top", {"shared.cfg": "", "packages/a/a.txt": ""})
    other = project(tmp_path / "other", {"a/private.txt": "private"}, commit=False)
    with Context(top / "packages/a").workspace as workspace:
        assert not workspace.run(f"cd ../.. && rm -r packages && ln -s {other} packages", 60).status
        workspace.save()
        assert "private.txt" not in workspace.listing()
