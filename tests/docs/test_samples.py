"""Runs each page's samples in order, as a reader would, in a project of their own and on a scripted model.

support/pages.py says which can run. JOB, BATCH and ID stand for a finished job, its batch and a memory.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs
import pytest

from support.cluster import KEY
from support.commands import calls_in
from support.pages import PAGES, ROOT, blocks_of
from support.scripts import BROKEN, FIXED, TESTS, default, finish, project, task, write

# A build backend of its own lets `pip install -e .` work with no package index.
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[tool.pytest.ini_options]
testpaths = ["test_calc.py"]
"""
BACKEND = """
import os, zipfile

def build_editable(folder, *_, **__):
    name = "calc-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr("calc.pth", os.getcwd())
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return name
"""
FIXES = {
    "test_calc.py": ("calc.py", FIXED),
    "test_stats.py": ("stats.py", "from statistics import mean, median\n"),
}
SETTLING_SECONDS = 3
FIRST_READ = ("README.md", "tutorial.md", "python.md")


def respond(request):
    if request.protocol == "anthropic":  # `default` reads the tools in OpenAI's form
        request.body["tools"] = [
            {"function": {"name": tool["name"], "parameters": tool["input_schema"]}}
            for tool in request.body.get("tools", [])
        ]
    fix = next((FIXES[name] for name in FIXES if name in request.text), None)
    if request.task == "plan":
        return finish(tasks=[task("work", "developer" if fix else "researcher")])
    if request.role == "developer" and "write_file" in request.tools and fix and not request.step:
        return write(*fix)
    return finish(headline="Up") if request.role == "writer" else default(request)


class Reader:
    """One shell: its variables and its folder carry over from line to line."""

    def __init__(self, cluster, home):
        self._cluster, self._state = cluster, home / "state.json"
        self._folder = home / "project"
        files = {"calc.py": BROKEN, "test_calc.py": TESTS, "pyproject.toml": PYPROJECT, "backend.py": BACKEND}
        project(self._folder, files | {".gitignore": "/bin\n/examples\n"})
        shutil.copytree(
            ROOT / "examples", self._folder / "examples", ignore=shutil.ignore_patterns("__pycache__")
        )
        (self._folder / "bin").mkdir()
        (self._folder / "bin" / "rolecall").symlink_to(Path(sys.executable).with_name("rolecall"))
        self._environment = cluster.environment | {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(platformdirs.user_cache_path()),
            "ANTHROPIC_BASE_URL": cluster.environment["OPENAI_BASE_URL"].removesuffix("/v1"),
            "ANTHROPIC_API_KEY": KEY,
        }
        self._stand_ins = {}

    def run_python(self, program):
        self._finish(self._start([sys.executable, "-c", program]), program)

    def run_shell(self, line):
        line = re.sub(r"(?<![\w$=/-])(JOB|BATCH|ID)(?![\w=])", lambda found: self._stand_in(found[0]), line)
        line = line.replace("pip install", "pip install --no-index")
        if any(map(_stays, calls_in(line))):
            return self._interrupt(self._start(["bash", "-c", line]), line)
        keep = "import json, os, sys; json.dump([os.getcwd(), dict(os.environ)], open(sys.argv[1], 'w'))"
        script = f'set -ae -o pipefail\n{line}\n"$0" -c "$1" "$2"'
        printed = self._finish(self._start(["bash", "-c", script, sys.executable, keep, self._state]), line)
        self._folder, self._environment = json.loads(self._state.read_text())
        if found := re.search(r"^(?:Job )?(j[0-9a-f]{12})\b", printed, re.MULTILINE):
            self._stand_ins["JOB"] = found[1]
        return None

    def _stand_in(self, name):
        if name == "ID":
            return self._cluster.json("memory", "add", "Backups are kept for 30 days")[0]["id"]
        if name not in self._stand_ins:
            (goals := self._state.with_name("goals.txt")).write_text("Fix add.\n")
            [job] = self._cluster.json("submit", "--batch", goals, "--repo", self._state.with_name("project"))
            self._cluster.run("wait", job["id"])
            self._stand_ins = {"JOB": job["id"], "BATCH": job["batch"]} | self._stand_ins
        return self._stand_ins[name]

    def _start(self, command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            command, cwd=self._folder, env=self._environment, text=True, start_new_session=True, **pipes
        )

    def _interrupt(self, process, line):
        """A command that stays has worked if it has spoken, is still there, and ends on Ctrl-C."""
        first = process.stdout.readline()
        with suppress(subprocess.TimeoutExpired):
            process.wait(SETTLING_SECONDS)
        assert process.poll() is None, f"{line}\n{first}{process.stdout.read()}"
        os.killpg(process.pid, signal.SIGINT)
        self._finish(process, line, statuses=(0, 130, -signal.SIGINT))

    def _finish(self, process, sample, statuses=(0,)):
        try:
            printed, _ = process.communicate(timeout=240)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode in statuses, f"{sample}\n{printed}"
        assert "Traceback" not in printed, f"{sample}\n{printed}"
        return printed


def _stays(arguments):
    is_attached = arguments[:1] == ["up"] and not {"--detach", "-d"} & set(arguments)
    return is_attached or "--watch" in arguments or arguments[:1] in (["serve"], ["manager"], ["worker"])


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.exhaustive] * (page.name not in FIRST_READ))
        for page in PAGES
        if any(block.runnable for block in blocks_of(page))
    ],
    ids=lambda page: page.name,
)
def test_the_samples_of_a_page_run(page, new_cluster, model, tmp_path):
    model.respond = respond
    reader = Reader(new_cluster(), tmp_path)
    for block in blocks_of(page):
        for piece in block.runnable:
            (reader.run_python if block.language == "python" else reader.run_shell)(piece)
