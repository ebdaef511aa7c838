"""Maven, Gradle and uv start in the sandbox, and work without network after setup."""

import pytest

from support.runners import search_path
from support.scripts import BROKEN, FIXED, TESTS, project
from support.workspaces import Context

pytestmark = pytest.mark.slow

ADD = "public class Calc { static int add(int a, int b) { return a %s b; } }\n"
JAVA = {
    "src/main/java/Calc.java": ADD % "-",
    "src/test/java/CalcTest.java": """public class CalcTest {
        @org.junit.Test public void sum() throws Exception {
            java.io.File.createTempFile("calc", null);
            org.junit.Assert.assertEquals(5, Calc.add(2, 3));
        }
    }""",
}
# Debian's packages hold a Maven repository. The sandbox reaches it as it would a remote one.
DEBIAN = "file:///usr/share/maven-repo"
PLUGIN = "<plugin><artifactId>maven-%s-plugin</artifactId><version>%s</version></plugin>"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>calc</artifactId><version>1</version>
<properties>
<maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
</properties>
<repositories><repository><id>central</id><url>{DEBIAN}</url></repository></repositories>
<pluginRepositories>
<pluginRepository><id>central</id><url>{DEBIAN}</url></pluginRepository>
</pluginRepositories>
<dependencies>
<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies>
<build><plugins>
{PLUGIN % ("resources", "3.3.0")}{PLUGIN % ("compiler", "3.10.1")}{PLUGIN % ("surefire", "2.22.3")}
</plugins></build></project>"""
GRADLE = f"""plugins {{ id 'java' }}
repositories {{ maven {{ url = '{DEBIAN}' }} }}
dependencies {{ testImplementation 'junit:junit:4.x' }}
println "offline: ${{gradle.startParameter.offline}}"
"""


@pytest.mark.exhaustive
def test_maven_works_offline_after_its_usual_setup(tmp_path):
    context = Context(project(tmp_path / "repo", JAVA | {"pom.xml": POM}), setup="auto")
    outcome = context.run("mvn -B test", {"src/main/java/Calc.java": ADD % "+"})
    assert "Tests run: 1, Failures: 0, Errors: 0" in outcome.output


@pytest.mark.exhaustive
def test_gradle_works_offline_after_its_usual_setup(tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setenv("PATH", search_path(pytestconfig, "gradle"))
    context = Context(project(tmp_path / "repo", JAVA | {"build.gradle": GRADLE}), setup="auto")
    outcome = context.run("gradle test", {"src/main/java/Calc.java": ADD % "+"})
    assert outcome.status == 0 and "offline: true" in outcome.output, outcome.output


PYTHON = {
    "pyproject.toml": """[project]
name = "calc"
version = "1"
dependencies = ["six"]
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
""",
    "src/calc.py": f"import six\n{BROKEN}",
    "tests/test_calc.py": TESTS,
}


@pytest.mark.parametrize("setup", ["uv sync --native-tls", "pip install -e ."])
def test_uv_run_works_offline_after_setup(tmp_path, setup):
    context = Context(project(tmp_path / "repo", PYTHON), setup=setup)
    outcome = context.run("uv run pytest -q", {"src/calc.py": f"import six\n{FIXED}"})
    assert "2 passed" in outcome.output


def test_uv_run_without_setup_costs_no_model_call(run, model, tmp_path):
    _, result = run(repo=project(tmp_path, PYTHON), test="uv run pytest")
    assert "depends on six, which is not installed" in result.error
    assert not model.requests


def test_pip_builds_an_extension_again_offline(tmp_path):
    module = """#include <Python.h>
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", "%s"};
    PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }"""
    build = "from setuptools import *\nsetup(name='native', ext_modules=[Extension('native', ['native.c'])])"
    files = {"native.c": module % "old", "setup.py": build, "pyproject.toml": ""}
    context = Context(project(tmp_path / "repo", files), setup="pip install -e .")
    outcome = context.run("python -c 'import native; print(native.__doc__)'", {"native.c": module % "new"})
    assert outcome.output == "new\n"
