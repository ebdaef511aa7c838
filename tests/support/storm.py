"""Team jobs on a fleet that is being broken at random, and an audit of what came of them."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from rolecall.disk import says_full
from support.chroma_server import ChromaServer
from support.cluster import NO_REPEATS, eventually
from support.disks import filled, small_disk
from support.fleet import Fleet
from support.model_server import ModelServer, call, hang_up, http_error
from support.redis_server import RedisServer
from support.s3_server import S3Server
from support.scripts import chain, default, finish, project, shell, write

ROLES = ("manager", "researcher", "developer", "tester", "reviewer")
FILES = {"value.txt": "wrong\n", "check.sh": "grep -q '^right' value.txt\n"}
SETTINGS = NO_REPEATS + '[roles.researcher]\ndelegates_to = ["reviewer"]\n'
STEP_SECONDS = 0.5
CALLS_A_JOB = 8
"""Each job makes at least this many."""


@dataclass
class Audit:
    seconds: float
    faults: Counter
    calls: int
    """Those that the model server answered, or was answering when its client went."""
    repeated: int
    in_flight: int
    """Open at the model server when a manager or worker was killed or stopped, summed over those faults."""
    in_flight_from_victims: int
    resent: int
    wrong: list


def reply_to(request):
    """A file that only this job writes, and a command that would show if it ran twice."""
    study, fix, *gates = chain()
    subtasks = [{"role": "reviewer", "instruction": f"Look at part {number}."} for number in (1, 2)]
    steps = {
        "plan": [finish(tasks=[study, fix | {"candidates": 2} if "twice" in request.text else fix, *gates])],
        "study": [call("delegate", subtasks=subtasks)] * ("with help" in request.text),
        "test": [shell("echo tester >> ran.txt")],
    }.get(request.task, [])
    if request.task.startswith("fix") and request.role == "developer":
        steps = [write("value.txt", f"right for {request.job}\n"), shell("echo developer >> ran.txt")]
    return steps[request.step] if request.step < len(steps) else default(request)


def in_order(calls):
    """Says whether a task's steps never went back, given each call's step and whether it is a late one.

    A late call is the one case allowed: a worker that is frozen just before it sends a call sends it when it
    wakes, though another worker has gone on with the task by then.
    """
    furthest = 0
    for step, is_late in calls:
        if step < furthest and not is_late:
            return False
        furthest = max(furthest, step)
    return True


class Storm(ExitStack):
    def __init__(self, folder, seed, lease, copies, fsync, release=None):
        """With `release`, a folder with an earlier release's source, that runs the first jobs."""
        super().__init__()
        self._random, self._lease, self._lock = random.Random(seed), lease, threading.Lock()
        self._open, self._steps, self._errors = Counter(), defaultdict(list), []
        self._faults, self._in_flight, self._from_victims = Counter(), 0, 0
        with ExitStack() as started:  # a server that does not start must leave no others, and no mount
            self._model = started.enter_context(ModelServer(self._respond))
            self._disk = started.enter_context(small_disk(folder / "disk", 2000))
            self._redis = started.enter_context(RedisServer(self._disk / "redis", f"appendfsync {fsync}"))
            self._chroma = started.enter_context(ChromaServer(folder / "chroma"))
            self._s3 = started.enter_context(S3Server(folder / "s3"))
            self.push(started.pop_all())
        variables = {"ROLECALL_CHROMA_URL": self._chroma.url, "ROLECALL_LEASE_SECONDS": str(lease)}
        variables |= self._s3.variables | {"ROLECALL_AUTOSTART": "false"}
        self._fleet = self.enter_context(Fleet(folder, self._model.url, self._redis.url, **variables))
        self._fleet.caches, self._roles, self._release = self._disk, ROLES * copies, release
        self._members, self._woken, self._complaints = [], {}, []
        self._repo = project(folder / "repo", FILES)
        self._mending = self.enter_context(ThreadPoolExecutor(len(self._roles) + 1))
        self._stopped, self._s3_is_back = set(), self._mending.submit(int)

    def run(self, count, faults, seconds):
        """The faults are spread over the work, by how many calls have been made."""
        kinds = [self._kill_worker] * 3 + [self._stop_worker] * 2 + [self._kill_manager, self._stop_manager]
        kinds += [self._restart_redis, self._restart_chroma, self._drop_connections, self._fail_calls]
        kinds += [self._fill_disk, self._restart_s3]
        planned = (kinds * faults)[:faults]
        self._random.shuffle(planned)
        started = time.monotonic()
        ids = self._run_on_the_release(count // 5) if self._release else []
        self._fleet.settings.write_text(SETTINGS)
        self._members = list(self._fleet.up(*self._roles))
        with self._fleet.client() as client:
            ways = ("", "", ", twice", ", with help")
            rows = [{"goal": f"Put value {each} right{ways[each % 4]}."} for each in range(len(ids), count)]
            jobs = client.submit_batch(rows, repo=self._repo, test="sh check.sh", mode="team")
            jobs, before = [*map(client.job, ids), *jobs], self._calls()
            for number, fault in enumerate(planned, 1):
                while self._calls() < before + (CALLS_A_JOB * count - before) * number / faults:
                    assert time.monotonic() < started + seconds, self._fleet.logs()
                    self._replace_the_dead()
                    time.sleep(0.05)
                self._faults[fault.__name__.strip("_")] += 1
                fault()
            while self._fleet.store.jobs.count_open() and time.monotonic() < started + seconds:
                self._replace_the_dead()
                time.sleep(0.5)
            self._s3_is_back.result()
            eventually(
                lambda: self._replace_the_dead() or not self._fleet.store.offloader.count_waiting(), 300
            )
            results = client.wait(jobs, timeout=1)
            return self._audit(jobs, results, time.monotonic() - started)

    def _calls(self):
        return sum(map(len, list(self._steps.values())))

    def _run_on_the_release(self, count):
        """Has the release do about half of some jobs' work, and kills it. Returns the jobs' ids."""
        fleet = self._fleet
        old = {
            "PYTHONPATH": os.pathsep.join(
                str(self._release / part) for part in ("shared", "manager", "workers")
            )
        }
        fleet.settings.write_text("")
        members = [fleet.join(role, **old) for role in self._roles]
        (batch := fleet.folder / "batch.jsonl").write_text(
            "".join(json.dumps({"goal": f"Put value {number} right."}) + "\n" for number in range(count))
        )
        options = ("--repo", self._repo, "--test", "sh check.sh", "--mode", "team")
        fleet.run("submit", "--batch", batch, *options, **old)
        eventually(
            lambda: self._calls() > 0.8 * CALLS_A_JOB * count and self._redis.client.zcard("rolecall:ended"),
            1200,
        )
        assert self._redis.client.get("rolecall:format") == "1"
        with self._lock:
            for member in members:
                member.kill()
            self._in_flight += self._open.total()
        self._faults["upgrade"] += 1
        time.sleep(self._lease)  # until they no longer count as running
        return self._redis.client.zrange("rolecall:jobs", 0, -1)

    def _audit(self, jobs, results, seconds):
        wrong, resent = [f"The script failed: {error!r}" for error in self._model.errors], Counter()
        for job, result in zip(jobs, results, strict=True):
            events = list(job.events())
            resent.update((job.id, event.task) for event in events if event.action == "resend")
            ends = sum(event.action == "end" for event in events)
            added = [
                line for line in job.diff().decode().splitlines() if line[:1] == "+" and line[:3] != "+++"
            ]
            expected = ["+developer", "+tester", f"+right for {job.id}"]
            if (result.state, result.verified, ends, added) != ("succeeded", True, 1, expected):
                wrong.append(f"{job.id}: {result.state}, {result.error}, {ends} ends, {added}")
                wrong += [f"{event.task} {event.action} {event.payload}"[:300] for event in events]
        repeats = {name: len(steps) - len(dict(steps)) for name, steps in self._steps.items()}
        for (job, task), steps in self._steps.items():
            if not in_order(steps) or repeats[job, task] > resent[job, task.partition("/")[0]]:
                wrong.append(f"{job}: task {task} was asked for steps {steps}")
        logs = (self._fleet.home / "logs").iterdir()
        wrong += [log.read_text()[-3000:] for log in logs if "Traceback" in log.read_text()]
        wrong += [f"A model was told of a full disk: {text}" for text in self._complaints]
        kinds = Counter(
            (bool(each.choices), any("." in task.id and "study" in task.id for task in each.tasks))
            for each in results
        )
        if not (kinds[True, False] and kinds[False, True]):
            wrong.append(f"Some jobs should have had candidates, and some subtasks: {kinds}")
        if len(self._s3.names()) < len(jobs):
            wrong.append("Some jobs have not left Redis.")
        calls = self._calls()
        flights = (self._in_flight, self._from_victims)
        return Audit(seconds, self._faults, calls, sum(repeats.values()), *flights, resent.total(), wrong)

    def _respond(self, request):
        key = request.headers["authorization"].removeprefix("Bearer ")
        with self._lock:
            self._model.requests.clear()
            if self._errors:
                return self._errors.pop()
            self._open[key] += 1
            self._complaints += [request.last] * says_full(request.last)
            # After a freeze, only a task's first call from that worker can be a late one.
            task, called = (request.job, request.task), self._woken.get(key)
            self._steps[task].append((request.step, called is not None and task not in called))
            if called is not None:
                called.add(task)
        time.sleep(STEP_SECONDS)
        with self._lock:
            self._open[key] -= 1
        return reply_to(request)

    def _strike(self, is_manager, number):
        able = [each for each in self._members if (each.role == "manager") == is_manager]
        victim = self._random.choice([each for each in able if each not in self._stopped] or able)
        with self._lock:
            victim.send_signal(number)
            self._in_flight += self._open.total()
            self._from_victims += self._open[victim.key]
        return victim

    def _kill(self, is_manager):
        self._strike(is_manager, signal.SIGKILL).wait()
        self._replace_the_dead()

    def _replace_the_dead(self):
        """As an init system would. A process that starts while Redis is away exits with status 3."""
        for index, member in enumerate(self._members):
            if member.poll() is not None:
                assert member.returncode in (-signal.SIGKILL, 3), f"{member.key}: {member.returncode}"
                self._members[index] = self._fleet.join(member.role)

    def _stop(self, is_manager):
        """For a while that may be shorter or longer than its leases."""
        victim, seconds = self._strike(is_manager, signal.SIGSTOP), self._random.uniform(0.5, 2) * self._lease
        self._stopped.add(victim)

        def wake():
            time.sleep(seconds)
            self._woken[victim.key] = set()
            victim.send_signal(signal.SIGCONT)
            self._stopped.discard(victim)

        self._mending.submit(wake)

    def _kill_worker(self):
        self._kill(is_manager=False)

    def _kill_manager(self):
        self._kill(is_manager=True)

    def _stop_worker(self):
        self._stop(is_manager=False)

    def _stop_manager(self):
        self._stop(is_manager=True)

    def _restart(self, server):
        server.stop()
        time.sleep(self._random.uniform(0, 1.5) * self._lease)
        server.start()

    def _restart_redis(self):
        self._restart(self._redis)

    def _restart_chroma(self):
        self._restart(self._chroma)

    def _restart_s3(self):
        """It is slow to start, so the other faults go on meanwhile."""
        self._s3_is_back.result()
        self._s3_is_back = self._mending.submit(self._restart, self._s3)

    def _fill_disk(self):
        """Redis and every cache are on it. A Redis that syncs each write exits when it cannot.

        One that has refused writes cannot be restarted until a manager has had it rewrite its file.
        """
        with filled(self._disk):
            time.sleep(self._random.uniform(0.3, 1) * self._lease)
        if self._redis.process.poll() is not None:
            self._redis.start()
        eventually(lambda: self._replace_the_dead() or not self._redis.needs_rewrite(), 300)

    def _drop_connections(self):
        self._redis.client.client_kill_filter(_type="normal", skipme=True)

    def _fail_calls(self):
        kinds = [http_error(500, "Broken."), http_error(429, "Slow down.", {"retry-after": "1"}), hang_up()]
        with self._lock:
            self._errors += self._random.choices(kinds, k=10)
