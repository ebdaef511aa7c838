"""Prompt a sandbox and running real tools in it, with this machine's own toolchain."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from rolecall.config import Settings
from rolecall.errors import Interrupted, JobFailed, TaskFailed
from rolecall.models.interface import Stop
from rolecall_workers.sandbox import Command, Limits, open_sandbox
from support.cluster import eventually

PROJECTS = {
    "python -m pytest -q": (
        "1 passed",
        {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('a')\n"},
    ),
    "npm test": (
        "pass 1",
        {
            "package.json": '{"scripts": {"test": "node --test"}}',
            "a.test.js": "require('node:test')('a', () => {});",
        },
    ),
    "cargo test": (
        "1 passed",
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\npath = "a.rs"\ndoctest = false\n',
            "a.rs": "#[test]\nfn a() {}\n",
        },
    ),
    "make test": (
        "built",
        {"Makefile": "test: a\n\t./a\n", "a.c": '#include <stdio.h>\nint main() { puts("built"); }\n'},
    ),
    "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -m a": ("1 file", {"a": "a"}),
}
CONFINED = ["bubblewrap", "landlock"]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/work").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture(params=[*CONFINED, "none"])
def sandbox(request, own_cluster):
    return open_sandbox(Settings(home=own_cluster, sandbox=request.param))


def run(sandbox, root, script, stop=None, **options):
    return sandbox.run(Command(script, root, root / "work", **options), stop or Stop())


@pytest.mark.parametrize("sandbox", CONFINED, indirect=True)
@pytest.mark.parametrize("script", PROJECTS, ids=lambda script: script.split()[0])
def test_real_tools_work(sandbox, root, script):
    expected, files = PROJECTS[script]
    for name, text in files.items():
        (root / "work" / name).write_text(text)
    first = (Path(sys.executable).parent,)
    outcome = run(sandbox, root, script, path_first=first)
    assert outcome.status == 0 and expected in outcome.output, outcome.output


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_bubblewrap_mounts_the_kernels_settings_read_only(sandbox, root):
    script = "python -c 'import os; print(os.statvfs(\"/proc/sys\").f_flag & os.ST_RDONLY)'"
    assert run(sandbox, root, script).output == "1\n"


def test_path_starts_with_the_commands_folders_and_ends_with_this_python(own_cluster, root, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin::.:/bin")
    outcome = run(open_sandbox(Settings(home=own_cluster)), root, "echo $PATH", path_first=(root / "bin",))
    assert outcome.output == f"{root}/bin:/usr/bin:/bin:{sys.executable.rpartition('/')[0]}\n"


def test_stop_ends_the_tree_and_interrupts(sandbox, root):
    stop = Stop()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, sandbox, root, "(setsid sleep 900 &); : > started; sleep 900", stop)
        eventually((root / "work/started").exists)
        launcher = max(psutil.Process().children(), key=psutil.Process.create_time)
        tree = launcher.children(recursive=True)
        stop.set()
        with pytest.raises(Interrupted):
            running.result(30)
    assert tree and not any(process.is_running() for process in tree)


def test_many_threads_run_commands_at_once(sandbox, root):
    script = ": > {0}; until [ $(ls | wc -l) = 8 ]; do sleep 0.05; done; echo {0}"
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda number: run(sandbox, root, script.format(number)).output, range(8)))
    assert outputs == [f"{number}\n" for number in range(8)]


def test_long_output_keeps_its_start_and_end(sandbox, root):
    outcome = run(sandbox, root, r"printf 'start\377'; head -c 9000000 /dev/zero; echo end")
    assert outcome.output.startswith("start\ufffd") and outcome.output.endswith("end\n")
    assert "bytes left out" in outcome.output and len(outcome.output) < 5_000_000
    assert (outcome.status, outcome.stopped) == (0, None)


def test_a_root_behind_a_link_works(sandbox, root):
    (link := root.with_name("link")).symlink_to(root)
    assert run(sandbox, link, "touch a ~/b && chmod +x a").status == 0


@pytest.mark.parametrize("sandbox", ["none"], indirect=True)
def test_the_opt_out_confines_nothing_but_keeps_its_limits(sandbox, root):
    outcome = run(sandbox, root, "touch ../../outside; sleep 90", limits=Limits(seconds=0.5))
    assert outcome.stopped == "time" and root.with_name("outside").exists()


def test_a_script_that_cannot_run_says_why(sandbox, root):
    assert run(sandbox, root, "no-such-program").status == 127
    for script in ("echo \0", "#" * 200_000, "echo \ud800"):
        outcome = run(sandbox, root, script)
        assert outcome.status == 126 and "must be text of at most" in outcome.output
    (root / "work").rmdir()
    outcome = run(sandbox, root, "true")
    assert outcome.status == 126 and str(root / "work") in outcome.output
    with pytest.raises(TaskFailed, match="Cannot start a command in"):
        run(sandbox, root / "missing", "true")


@pytest.fixture
def broken_bwrap(tmp_path, monkeypatch):
    (program := tmp_path / "bin/bwrap").parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:/usr/bin:/bin")


def test_auto_prefers_bubblewrap(own_cluster):
    assert open_sandbox(Settings(home=own_cluster)).name == "bubblewrap"


def test_auto_falls_back_to_landlock_where_bubblewrap_fails(own_cluster, broken_bwrap):
    assert open_sandbox(Settings(home=own_cluster)).name == "landlock"


def test_a_named_back_end_that_fails_is_refused_with_the_reason(own_cluster, broken_bwrap):
    with pytest.raises(JobFailed, match=r"No permissions to create new namespace.*ROLECALL_SANDBOX=none"):
        open_sandbox(Settings(home=own_cluster, sandbox="bubblewrap"))
    with pytest.raises(JobFailed, match="does not run on linux"):
        open_sandbox(Settings(home=own_cluster, sandbox="macos"))


def test_auto_never_falls_back_to_no_sandbox(own_cluster, monkeypatch):
    monkeypatch.setattr(sys, "platform", "freebsd14")
    with pytest.raises(JobFailed, match=r"none for freebsd14.*ROLECALL_SANDBOX=none"):
        open_sandbox(Settings(home=own_cluster))


@pytest.mark.parametrize("path", ["/no/such/folder", ".", "~no-such-user/tools"])
def test_a_wrong_path_in_sandbox_read_is_refused(own_cluster, path):
    with pytest.raises(JobFailed, match="sandbox_read names"):
        open_sandbox(Settings(home=own_cluster, sandbox_read=(path,)))
