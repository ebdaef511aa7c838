"""Small projects for the real test runners, and the runners that `.ci/runners` installs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rolecall.text import printable
from rolecall_workers.checks.runners import Recording
from support.scripts import project

INSTALLED = Path(sys.prefix, "runners")

CARGO = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'}
GO = {"go.mod": "module calc\n\ngo 1.19\n"}
MAVEN = {
    "pom.xml": """<project><modelVersion>4.0.0</modelVersion>
<groupId>calc</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
</properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
<scope>test</scope></dependency></dependencies></project>""",
    # Debian's repository answers for the versions of the plugins that Maven asks for by default.
    ".mvn/maven.config": "--offline\n-Dmaven.repo.local=/usr/share/maven-repo\n",
}
GRADLE = {
    "settings.gradle": "rootProject.name = 'calc'\n",
    "gradle.properties": "org.gradle.daemon=false\n",
    "build.gradle": "apply plugin: 'java'\n"
    "dependencies.testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')\n",
}


def search_path(config, *runners):
    """Returns a PATH that starts with these runners. The test is skipped if one is not installed."""
    for name in runners:
        if not (INSTALLED / name / "complete").exists() and not config.getoption("--skip-nothing"):
            pytest.skip(f"{name} is not installed: run .ci/runners")
    folders = [INSTALLED / name / ("node_modules/.bin" if name == "npm" else "bin") for name in runners]
    return os.pathsep.join(map(str, [*folders, Path(sys.executable).parent, os.environ["PATH"]]))


def record(root, files, command, path, only=(), env=None):
    """Runs a command as a worker does, but with no sandbox. Returns what was read, and the ended process."""
    work = project(root / "work", files, commit=False)
    recording = Recording(command, work, only, env)
    variables = {
        "PATH": path,
        "HOME": str(root / "home"),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "GRADLE_USER_HOME": str(root.with_name("gradle")),
        "GOCACHE": str(INSTALLED / "go-cache"),
        "CI": "true",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    done = subprocess.run(
        ["bash", "-c", recording.script],
        cwd=work,
        env=variables | recording.variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout)
    return recording.read(printable(done.stdout), files), done
