"""What a command learns of its worker, and where its variables show."""

import psutil
import pytest

from rolecall.errors import TaskFailed
from support.cluster import eventually


def test_the_environment_is_a_small_base_and_what_was_given(job, machine):
    value = "a 'b' \"c\" $HOME `id`\n中文"
    output = job.run("env -0", env={"GIVEN": value}).output
    seen = dict(entry.split("=", 1) for entry in output.split("\0")[:-1])
    base = {"PATH", "HOME", "TMPDIR", "LANG", "TERM", "NO_COLOR", "CI", "PYTHONDONTWRITEBYTECODE"}
    assert set(seen) - {"PWD", "SHLVL", "_"} == base | {"GIVEN"}
    assert seen["GIVEN"] == value
    assert seen["PATH"].startswith(f"{machine.home}/.local/bin:/usr/bin:/bin")


def test_no_process_gives_away_the_workers_environment(job):
    output = job.run(f"cat /proc/{{$$,$PPID,{job.worker.pid}}}/environ").output
    assert "NO_COLOR=1" in output and "the-workers-secret" not in output


def test_values_reach_no_command_line_and_no_program_outside(job):
    env = {"TOKEN": "named-by-the-user", "LD_PRELOAD": "/missing.so", "PYTHONHOME": "/missing"}
    job.start(": > started; until [ -e go ]; do sleep 0.01; done 2> /dev/null; echo $TOKEN", env=env)
    eventually((job.work / "started").exists)
    launcher = psutil.Process(job.worker.pid).children()[0]
    lines = [" ".join(process.cmdline()) for process in (launcher, *launcher.children())]
    (job.work / "go").touch()
    output = job.finish().output
    assert len(lines) == 2 and not any("named-by-the-user" in line for line in lines)
    assert output.endswith("named-by-the-user\n")
    assert output.count("/missing.so") == 1  # the loader's complaint, for the script's own shell


@pytest.mark.parametrize("env", [{"A; touch x": "secret"}, {"A=secret": ""}, {"A": "secret\0"}])
def test_a_variable_that_cannot_be_passed_is_refused_without_its_value(job, env):
    with pytest.raises(TaskFailed, match="variable") as refusal:
        job.run("true", env=env)
    assert "secret" not in str(refusal.value)
