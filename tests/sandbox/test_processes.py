"""Limits, and the end of the whole tree."""

import os
import subprocess

import psutil
import pytest

from rolecall.errors import TaskFailed
from support.cluster import eventually

LOCK = "exec 9> lock; flock 9; "
DAEMONS = LOCK + "sleep 90 & (setsid sleep 90 &); (trap '' TERM HUP; setsid sh -c 'sleep 90 &' &); "


def test_daemons_end_with_the_command(job):
    outcome = job.run(DAEMONS + "echo done")
    assert (outcome.status, outcome.output, outcome.stopped) == (0, "done\n", None)
    assert not job.alive()


def test_the_tree_ends_when_its_worker_is_killed(job, machine):
    with machine.start_worker() as job.worker:
        job.start(DAEMONS + ": > started; sleep 90", seconds=90)
        eventually((job.work / "started").exists)
        assert job.alive()
        job.worker.kill()
    eventually(lambda: not job.alive())


def test_the_worker_cleans_up_after_a_launcher_that_was_killed(job):
    job.start(LOCK + "sleep 90 & : > started; sleep 90")
    eventually((job.work / "started").exists)
    psutil.Process(job.worker.pid).children()[0].kill()
    with pytest.raises(TaskFailed, match="launcher was killed"):
        job.finish()
    eventually(lambda: not job.alive())


def test_time_is_limited(job):
    outcome = job.run(DAEMONS + "echo begun; sleep 90", seconds=0.7)
    assert (outcome.stopped, outcome.status, outcome.output) == ("time", 137, "begun\n")
    assert not job.alive()


def test_memory_is_limited_for_the_tree_as_a_whole(job):
    hog = "python3 -c 'import time; kept = b\"x\" * 40_000_000; time.sleep(90)'"
    outcome = job.run(f"{LOCK} (setsid {hog} &); {hog} & {hog}", memory_bytes=100_000_000)
    assert outcome.stopped == "memory"
    assert not job.alive()


def test_memory_that_is_shared_or_only_reserved_counts_once_or_not_at_all(job):
    code = """
import mmap, os, time
reserved, shared = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE), b"x" * 40_000_000
os.fork(); os.fork(); time.sleep(0.2)
"""
    outcome = job.python(code, memory_bytes=100_000_000)
    assert (outcome.status, outcome.stopped) == (0, None)


def test_processes_are_limited(job):
    outcome = job.run(LOCK + "for i in $(seq 30); do (setsid sleep 90 &); done; sleep 90", processes=20)
    assert outcome.stopped == "processes"
    assert not job.alive()
    assert job.run("sleep 0.15 & sleep 0.15 & wait", processes=3).stopped is None


def test_file_size_is_limited(job):
    outcome = job.run("ulimit -f unlimited; head -c 5000 /dev/zero > big", file_bytes=1024)
    assert outcome.status != 0
    assert (job.work / "big").stat().st_size == 1024
    assert job.python("import os; os.truncate('big', 5000)", file_bytes=1024).status != 0


def test_output_is_limited(job):
    outcome = job.run(LOCK + "echo first; yes", output_bytes=100_000)
    assert (outcome.stopped, outcome.status) == ("output", 137)
    assert outcome.output.startswith("first\ny\n")
    assert not job.alive()


def test_it_cannot_signal_or_throttle_the_users_other_processes(job, machine):
    user = {} if machine.uid == os.getuid() else {"user": machine.uid, "group": machine.uid}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True, **user) as other:
        outcome = job.python(f"""
import os, resource, signal
pid = {other.pid}
for act in '''os.kill(pid, 9); os.killpg(pid, 9); signal.pidfd_send_signal(os.pidfd_open(pid), 9)
resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0)); os.setpriority(os.PRIO_PROCESS, pid, 19)
os.sched_setaffinity(pid, [0]); open(f"/proc/{{pid}}/mem")'''.replace("\\n", "; ").split("; "):
    try:
        eval(act)
        print("allowed:", act)
    except OSError:
        pass
""")
        assert (outcome.status, outcome.output) == (0, "")
    assert other.returncode == 0


def test_it_cannot_stop_its_launcher(job):
    assert job.run("kill -STOP $PPID; kill -KILL $PPID; sleep 90", seconds=0.3).stopped == "time"


def test_it_can_signal_its_own_processes(job):
    outcome = job.run("""exec 2> /dev/null
        sleep 90 & kill $!; wait $!; echo $?
        timeout 0.01 nice sleep 90; echo $?
        set -m; sleep 90 & kill -9 -- -$!; wait $!; echo $?
        kill -9 $$
    """)
    assert (outcome.output.split(), outcome.status, outcome.stopped) == (["143", "124", "137"], 137, None)


def test_it_inherits_no_input_and_no_open_file(job):
    assert job.run("cat; ls /proc/$$/fd; true").output.split() == ["0", "1", "2"]
