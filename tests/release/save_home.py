"""Saves a home, a backup and a memory export as a release leaves them, for test_stored_data.py.

Run it with the release's own code and test support, never with later code. Put a rolecall.toml like
format_1's into a new folder, copy tests/release into a checkout of the release, and there run:

    bin/environment dev
    PYTHONPATH=tests .venv/bin/python -m release.save_home tests/release/format_N

A folder that has been saved is never saved again: a test that fails on it has found a broken promise.
"""

import json
import re
import shutil
import socket
import sys
import tarfile
import threading
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import redis

from support.cluster import KEY, Cluster, eventually
from support.model_server import ModelServer, call, hang_up, http_error, say
from support.scripts import (
    BROKEN,
    FIXED,
    TESTS,
    chain,
    finish,
    git,
    plan,
    project,
    revise,
    script,
    shell,
    task,
    write,
)

# Jobs store the paths of their files, so these must say nothing about the machine.
WORK = Path("/tmp/rolecall-release")
PROJECT, NOTES = WORK / "project", WORK / "notes"

FERRY = "The ferry carried 184,000 passengers last year."
OVERFLOW = http_error(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}})


class Recorder:
    """Runs jobs on a scripted model, and keeps their ids by name."""

    def __init__(self, client, model):
        self.client, self.model, self.jobs = client, model, {}
        self._is_held = threading.Event()

    def submit(self, name, goal, replies=None, **options):
        if replies:
            self.model.respond = script(**replies)
        self.jobs[name] = self.client.submit(goal, **{"no_memory": True} | options)
        return self.jobs[name]

    def run(self, name, goal, replies, state="succeeded", **options):
        job = self.submit(name, goal, replies, **options)
        result = job.wait(120)
        assert result.state == state, result
        return job

    def run_until_held(self, name, goal, replies, **options):
        self._is_held.clear()
        job = self.submit(name, goal, replies, **options)
        assert self._is_held.wait(120), job.status()
        return job

    def hold(self, _request):
        """Keeps the model from ever replying."""
        self._is_held.set()
        self.model.closing.wait()
        return hang_up()


def make_memory(memory):
    memory.add("Invoices are retried three times, an hour apart.", {"team": "billing"})
    memory.add("Never add a dependency", repo=PROJECT)
    [old] = memory.add("Backups are kept for 30 days.")
    memory.add("Backups are kept for 60 days.", supersedes=old.id)
    memory.add_from(NOTES, {"team": "harbour"})


def make_ended_jobs(recorder):
    subtracts = {"claim": "It subtracts.", "source": "calc.py", "quote": "return a - b", "confidence": 0.9}
    replies = {
        "plan": [finish("Study, fix, test and review.", tasks=chain())],
        "study": [call("read_file", path="calc.py"), finish("add subtracts.", findings=[subtracts])],
        "fix": [write("calc.py", FIXED), finish(), write("CHANGES", "add adds.\n")],
        "test": [write("test_more.py", TESTS.replace("2, 3", "1, 4"))],
        "review": [revise("Note the change.")],
        "answer": [say("add now adds.")],
    }
    team = recorder.run("team", "Fix add.", replies, repo=PROJECT, mode="team", no_memory=False, key="fix")
    assert team.rate("good").verified

    replies = {"main": [write("sub.py", "def sub(a, b):\n    return a - b\n")]}
    recorder.run("follow_up", "Add sub.", replies, after=team.id, mode="react")

    replies = {"plan": [finish(tasks=chain())], "fix": [write("calc.py", FIXED)]}
    recorder.run("panel", "Fix add, with care.", replies, repo=PROJECT, mode="team", panel=True)

    findings = [
        {"claim": FERRY, "source": "ferry.md", "quote": FERRY, "confidence": 0.9},
        {"claim": "It sank.", "source": "ferry.md", "quote": "It sank in May.", "confidence": 0.2},
    ]
    # The false quotation is sent back once, and then kept as not verified.
    replies = {
        "main": [call("search_docs", query="passengers"), *[finish("184,000.", findings=findings)] * 2]
    }
    job = recorder.run(
        "research", "How busy was the ferry?", replies, docs=NOTES, mode="react", no_memory=False
    )
    assert [each.verified for each in job.status().findings] == [True, False]

    replies = {f"voice-{number}": [say(f"Answer {number}.")] for number in (1, 2, 3)}
    for number, vote in enumerate((2, 2, 3), 1):
        replies[f"rebuttal-{number}"] = [finish(f"Because {number}.", vote=f"voice-{vote}")]
    recorder.run("debate", "Tabs or spaces? 制表符还是空格？", replies, mode="debate").rate("bad")

    echo = task("echo", "developer", "name", tool="run_command", arguments={"command": "echo {{name}}"})
    compiled = plan(task("name", "researcher"), echo, answer="echo")
    recorder.run("compiled", "Echo a name.", {"name": [say("Ada")]}, plan=compiled)

    replies = {
        "a": [write("calc.py", FIXED + "# from a\n")],
        "b": [write("calc.py", FIXED + "# from b\n")],
        "developer": [call("read_file", path="calc.py"), write("calc.py", FIXED + "# from both\n")],
    }
    parallel = plan(task("a", "developer"), task("b", "developer"), task("look", "reviewer", "a", "b"))
    merged = recorder.run("merge", "Fix add twice.", replies, repo=PROJECT, plan=parallel)
    assert any(each.id.startswith("_merge") for each in merged.status().tasks)

    replies = {"main": [finish("Two topics.", topics=["tides", "ferries"])]}
    recorder.run("own_role", "List the topics.", replies, role="indexer", max_cost=2, deadline="1h")

    steps = plan(task("study", "researcher"), task("fix", "developer", "study"), answer="fix")
    for name in ("failed", "failed_to_retry", "failed_to_retry_from"):
        replies = {"study": [say("add subtracts.")], "fix": [write("NOTES", "Tried.\n")]}
        recorder.run(name, "Fix add.", replies, "failed", repo=PROJECT, plan=steps, rounds=1)

    replies = {"main": [call("list_files"), recorder.hold]}
    recorder.run_until_held("cancelled", "Think it over.", replies, mode="react").cancel()

    recorder.model.respond = script()
    rows = [{"goal": "Name a river.", "key": "river"}, {"goal": "Name a lake.", "priority": "high"}]
    batch = recorder.client.submit_batch(rows, batch_max_cost=5, mode="react", no_memory=True)
    recorder.client.wait(batch, 120)
    recorder.jobs |= {"batch_first": batch[0], "batch_second": batch[1]}


def make_paused_jobs(recorder):
    def wait_for(job, text):
        eventually(lambda: any(text in each.text for each in job.status().waiting_for))

    replies = {"plan": [finish(tasks=chain())]}
    wait_for(recorder.submit("plan_waits", "Fix add.", replies, repo=PROJECT, approve=True), "approval")

    # Decisions are stored by their place in the journal, so each of these has earlier ones to keep apart.
    asks = [call("ask_user", question=question) for question in ("Which city?", "Which year?")]
    replies = {"main": [asks[0], write("city.txt", "Oslo\n"), asks[1]]}
    job = recorder.submit("question_waits", "Note the trip.", replies, role="developer")
    wait_for(job, "Which city?")
    job.answer("The city is Oslo.")
    wait_for(job, "Which year?")

    edits = [call("edit_file", path="list.txt", old=word, new=word.upper()) for word in ("ant", "bee", "cow")]
    replies = {"main": [write("list.txt", "ant\nbee\ncow\n"), *edits]}
    job = recorder.submit("tool_waits", "Raise the words.", replies, role="developer")
    wait_for(job, "ANT")
    job.approve()
    wait_for(job, "BEE")
    job.reject()
    wait_for(job, "COW")


def make_half_run_jobs(recorder, cluster, server):
    """Leaves the manager and one worker frozen. Gives the name of the long output that was cut."""
    steps = [
        write("calc.py", FIXED),
        shell("echo once >> log.txt"),
        shell("seq 60"),
        shell("yes ahead | head -2000; echo the-hidden-middle; yes behind | head -2000"),
        write("CHANGES", "add adds.\n"),
        OVERFLOW,
        write("AFTER", "Written after the summary.\n"),
        recorder.hold,
    ]
    replies = {"plan": [finish(tasks=chain())], "fix": steps, "fix/summary": [say("Three early steps.")]}
    developer = recorder.run_until_held("mid_developer", "Fix add.", replies, repo=PROJECT, mode="team")
    assert "Three early steps." in recorder.model.requests[-1].text
    [long_output] = set(re.findall(r"output-[0-9a-f]{12}", recorder.model.requests[-1].text))
    recorder.submit("held_back", "Add sub.", after=developer.id, mode="react")

    replies = {"plan": [finish(tasks=[task("conjure", "wizard")]), recorder.hold]}
    recorder.run_until_held("mid_planner", "Name a sea.", replies, mode="plan")

    replies = {"main": [say("First draft."), recorder.hold], "critique": [revise("Name the colour.")]}
    recorder.run_until_held("mid_second_round", "Describe the sky.", replies, mode="reflect")

    replies = {"a": [say("Part A.")], "b": [say("Part B.")], "answer": [recorder.hold]}
    two_parts = plan(task("a", "researcher"), task("b", "researcher"))
    recorder.run_until_held("mid_answer", "Join two parts.", replies, plan=two_parts)

    cluster.run("scale", "reviewer=0")
    steps = plan(task("draft", "researcher"), task("look", "reviewer", "draft"), answer="draft")
    job = recorder.submit("unclaimed", "Draft a line.", {"draft": [say("A stored draft.")]}, plan=steps)
    eventually(lambda: [each.state for each in job.status().tasks] == ["finished", "queued"])

    # It stalls now, and not when it is run again later.
    command = f'[ "$(date +%s)" -gt {time.time() + 30:.0f} ] || sleep 600; echo ran >> ran.txt'
    replies = {"main": [write("before.txt", "before\n"), shell(command)]}
    recorder.submit("mid_command", "Run it.", replies, role="developer")
    eventually(lambda: "sleep" in [each.name() for each in descendants(cluster.process("developer"))])

    # The frozen worker's open request takes the first message from Celery's queue, and the second stays.
    cluster.process("indexer").suspend()
    for name in ("lost_delivery", "in_celery_queue"):
        recorder.submit(name, "List the topics.", role="indexer")
    eventually(lambda: server.zcard("saved:sent:indexer") == 2 and server.llen("saved:queue:indexer"))

    def reply_once_the_manager_is_frozen(_request):
        psutil.Process(recorder.client.queues().managers[0].pid).suspend()
        return say("An unread answer.")

    recorder.submit("unread_report", "Answer.", {"main": [reply_once_the_manager_is_frozen]}, mode="react")
    eventually(lambda: "An unread answer." in str(server.xrange("saved:inbox")))
    recorder.submit("only_submitted", "Fix add.", repo=PROJECT, mode="react")
    return long_output


def descendants(process):
    with suppress(psutil.Error):
        return process.children(recursive=True)
    return []


def printed(cluster, job):
    return {
        "status": cluster.json("status", job.id),
        "diff": cluster.run("diff", job.id).stdout if job.diff() else "",
        "events": [[event.action, event.task] for event in job.events()],
    }


def commands_that_rebuild(server):
    """Yields Redis's data as commands, which any server from Redis 6.2 reads, unlike its own files.

    Keys that expire are left out, as they will have when the tests run. So is the list of processes,
    which names the host, and which a manager's first sweep would empty.
    """
    for key in sorted(server.scan_iter()):
        if server.pttl(key) >= 0 or key in (b"saved:members", b"saved:alive"):
            continue
        match server.type(key):
            case b"string":
                yield "SET", key, server.get(key)
            case b"hash":
                yield from (("HSET", key, *pair) for pair in server.hgetall(key).items())
            case b"set":
                yield "SADD", key, *sorted(server.smembers(key))
            case b"zset":
                scored = server.zrange(key, 0, -1, withscores=True)
                yield from (("ZADD", key, repr(score), member) for member, score in scored)
            case b"list":
                yield "RPUSH", key, *map(without_host, server.lrange(key, 0, -1))
            case b"stream":
                yield from commands_that_rebuild_stream(server, key)
            case other:
                raise AssertionError(f"{key} is a {other}, which this script cannot save yet")


def commands_that_rebuild_stream(server, key):
    for entry, fields in server.xrange(key):
        yield "XADD", key, entry, *(part for pair in fields.items() for part in pair)
    for group in server.xinfo_groups(key):
        yield "XGROUP", "CREATE", key, group["name"], group["last-delivered-id"], "MKSTREAM"
        for taken in server.xpending_range(key, group["name"], "-", "+", 1000):
            owner = (group["name"], taken["consumer"], "0", taken["message_id"])
            yield "XCLAIM", key, *owner, "TIME", taken["message_id"].split(b"-")[0], "FORCE", "JUSTID"


def without_host(item):
    """Celery signs each message with its sender's host."""
    return item.replace(f'@{socket.gethostname()}"'.encode(), b'@host"')


def append_only_file(commands):
    lines = []
    for command in [("SELECT", "0"), *commands]:
        parts = [part if isinstance(part, bytes) else part.encode() for part in command]
        lines += [b"*%d\r\n" % len(parts), *(b"$%d\r\n%b\r\n" % (len(part), part) for part in parts)]
    return b"".join(lines)


def kill(cluster):
    processes = {each for process in cluster.processes() for each in (process, *descendants(process))}
    for end in (psutil.Process.suspend, psutil.Process.kill):  # so that none restarts another
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                end(process)
    eventually(lambda: not cluster.processes())


def pack(home, redis_data, target):
    """Leaves out the logs, and the ports, passwords and process ids, which each start makes anew."""
    shutil.rmtree(home / "redis")
    (home / "redis").mkdir()
    (home / "redis/appendonly.aof").write_bytes(redis_data)
    with tarfile.open(target, "w:xz") as archive:
        for name in ("redis", "chroma"):
            archive.add(home / name, name, filter=without_owner)


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def check_nothing_private(folder, password):
    contents = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    with tarfile.open(folder / "home.tar.xz") as home, zipfile.ZipFile(folder / "backup.zip") as backup:
        contents |= {each.name: home.extractfile(each).read() for each in home if each.isfile()}
        contents |= {name: backup.read(name) for name in backup.namelist()}
    host = socket.gethostname()
    private = (f"{Path.home()}/", f"{Path.cwd()}/", sys.prefix, f'"{host}"', f'@{host}"', KEY, password)
    found = [(name, word) for name, data in contents.items() for word in private if word.encode() in data]
    assert not found, found


def save(folder):
    WORK.mkdir()
    project(PROJECT, {"calc.py": BROKEN, "test_calc.py": TESTS})
    project(NOTES, {"ferry.md": f"# Harbour\n\nFog was rare. {FERRY}\n"}, commit=False)
    git(PROJECT, "bundle", "create", folder / "project.bundle", "HEAD", "main")
    settings = (folder / "rolecall.toml").read_text("utf-8")
    # Long leases, so that the frozen processes are not presumed dead before they are killed.
    variables = {"XDG_CACHE_HOME": str(WORK / "cache"), "ROLECALL_LEASE_SECONDS": "30"}
    with ModelServer() as model:
        cluster = Cluster(WORK, model.url, settings, **variables)
        try:
            cluster.run("up", "--detach")
            access = json.loads((cluster.home / "servers.json").read_text())
            server = redis.Redis("127.0.0.1", access["redis"], password=access["password"], protocol=2)
            expected = fill(cluster, model, server)
            cluster.run("backup", folder / "backup.zip")
            cluster.run("memory", "export", folder / "memory.jsonl")
            redis_data = append_only_file(commands_that_rebuild(server))
        finally:
            kill(cluster)
    pack(cluster.home, redis_data, folder / "home.tar.xz")
    (folder / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")
    check_nothing_private(folder, access["password"])
    shutil.rmtree(WORK)


def fill(cluster, model, server):
    """Gives what the release printed about all that it stored."""
    with cluster.client() as client:
        recorder = Recorder(client, model)
        make_memory(client.memory)
        make_ended_jobs(recorder)
        ended = list(recorder.jobs)
        make_paused_jobs(recorder)
        # When it comes due, it adds one harmless job. No test counts the jobs or the model's calls in all.
        when = ("--cron", "0 7 29 2 *", "--tz", "Europe/Paris", "--name", "leap-day", "--continue")
        cluster.run("schedule", "add", "Greet the day.", *when, "--mode", "react", "--no-memory")
        jobs = {name: printed(cluster, job) for name, job in recorder.jobs.items()}
        long_output = make_half_run_jobs(recorder, cluster, server)
        assert not model.errors, model.errors
        return {
            "ids": {name: job.id for name, job in recorder.jobs.items()},
            "ended": {name: jobs[name] for name in ended},
            "paused": {name: jobs[name] for name in jobs if name not in ended},
            "long_output": long_output,
            "schedules": cluster.json("schedule", "list"),
            "memory": cluster.json("memory", "list"),
            "measures": client.measures().model_dump(mode="json"),
        }


if __name__ == "__main__":
    save(Path(sys.argv[1]).resolve())
