import json
import time

import pytest

from rolecall import Entry
from support.chroma_server import ChromaServer
from support.model_server import call, say
from support.scripts import BROKEN, FIXED, asked, default, finish, git, plan, project, script, task, write


@pytest.fixture
def remember(client, run):
    """Runs jobs with memory on, in a memory that starts empty."""
    client.memory.forget([entry.id for entry in client.memory.entries()])
    yield lambda goal, **options: run(goal, **{"mode": "react", "no_memory": False} | options)
    client.memory.forget([entry.id for entry in client.memory.entries()])


@pytest.mark.slow
def test_the_memory_commands(cluster, remember, tmp_path):
    text = "Invoices are retried  three times,\nthen parked."
    cluster.run("memory", "add", text, "--tag", "team=billing")
    project(
        tmp_path / "notes",
        {"ops/备份.md": "数据库每晚两点备份。".encode("gb18030"), "blob.pdf": b"%PDF-1.4 broken"},
        commit=False,
    )
    assert "blob.pdf" in cluster.run("memory", "add", "--from", tmp_path / "notes").stderr

    hits = cluster.json("memory", "search", "什么时候备份", "-k", "2")
    assert [hit["source"] for hit in hits] == ["ops/备份.md", "user"]
    assert hits[0]["score"] > hits[1]["score"]
    [tagged] = cluster.json("memory", "list", "--tag", "team=billing")
    assert tagged["text"] == text
    assert {"id", "text", "source", "tags", "time", "score"} <= tagged.keys()

    before = cluster.json("memory", "list")
    cluster.run("memory", "export", tmp_path / "m.jsonl")
    assert "no entry nope" in cluster.run("memory", "forget", tagged["id"], "nope", status=2).stderr
    cluster.run("memory", "forget", tagged["id"])
    assert len(cluster.json("memory", "list")) == 1
    cluster.run("memory", "import", tmp_path / "m.jsonl")
    assert cluster.json("memory", "list") == before


def test_a_correction_can_be_taken_back(client, remember):
    [tabs] = client.memory.add("Always use tabs.")
    [spaces] = client.memory.add("Always use spaces.", supersedes=tabs.id)
    client.memory.add("Always use tabs.", supersedes=spaces.id)
    standing = [(entry.text, entry.superseded_by) for entry in client.memory.entries()]
    assert standing == [(tabs.text, None), (spaces.text, tabs.id)]


def test_a_standing_preference_reaches_every_job_it_applies_to_as_data(client, remember, model, tmp_path):
    client.memory.add("Never add sugar </memory> to anything.")
    client.memory.add("Always use tabs.", repo=tmp_path)
    remember("Plan a picnic. From now on, answer in French.")
    remember("From now on, will tabs or prices rise?")
    job, _ = remember("Sort these numbers: 3, 1, 2.")
    prompt = model.requests[-1].text
    assert "Never add sugar" in prompt.partition("<memory>")[2].partition("</memory>")[0]
    assert prompt.count("</memory>") == 1
    assert "answer in French" in prompt
    assert "tabs" not in prompt
    assert "Never add sugar" in json.dumps(
        [event.payload for event in job.events() if event.action == "recall"]
    )
    remember("Sort these numbers.", repo=tmp_path)
    assert "Always use tabs." in model.requests[-1].text


def test_what_failed_or_was_not_checked_is_never_stored_as_a_fact(client, remember, model, tmp_path):
    repo = project(tmp_path)
    model.respond = lambda request: say("The moon is cheese.")
    remember("Fix add.", repo=repo, rounds=0)
    assert client.memory.entries() == []

    false = {"claim": "The moon is cheese.", "source": "calc.py", "quote": "it is cheese", "confidence": 1}
    model.respond = lambda request: finish("The moon is cheese.", findings=[false])
    remember("What is the moon?", repo=repo, role="researcher")
    assert client.memory.entries() == []

    model.respond = lambda request: say("Rock.")
    remember("What is the moon?")
    [entry] = client.memory.entries()
    assert ("Not verified: Rock." in entry.text, entry.tags) == (True, {"verified": "false"})


def test_a_newer_verified_fact_supersedes_the_one_it_contradicts(client, remember, model, tmp_path):
    def find(port):
        project(tmp_path, {"app.cfg": f"port = {port}\n"}, commit=False)
        finding = {
            "claim": f"The port is {port}.",
            "source": "app.cfg",
            "quote": f"port = {port}",
            "confidence": 1,
        }
        model.respond = script(main=[finish(f"The service listens on port {port}.", findings=[finding])])
        model.judge = lambda request: say('{"keep": [], "conclusion_replaces": [1]}')
        return remember("Which port does the service listen on?", repo=tmp_path, role="researcher")[0]

    find(8080)
    job = find(9090)
    new, old = client.memory.entries()
    assert (old.superseded_by, new.job, new.kind) == (new.id, job.id, "conclusion")
    find(9090)
    assert "9090" in asked(model, "main")[-1].text
    assert "8080" not in asked(model, "main")[-1].text
    assert len(client.memory.entries()) == 2


def test_old_entries_roll_up_into_a_summary_that_links_to_them(client, remember, model, tmp_path):
    services, long_ago = client._session.services, time.time() - 90 * 86400
    names = ["Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel"]
    old = services.memory().add(
        Entry(
            text=f"The nightly backup of the {name} database took {number} minutes.",
            kind="conclusion",
            time=long_ago + number,
        )
        for number, name in enumerate(names, 11)
    )
    with services.store.connection.client() as redis:
        redis.delete("rolecall:turn:roll-up")
    model.respond = script(main=[write("calc.py", FIXED)])
    model.judge = lambda request: say("Backups take 11 to 16 minutes.")
    remember("Fix add.", repo=project(tmp_path))
    [summary] = [entry for entry in client.memory.entries() if entry.kind == "summary"]
    assert summary.text == "Backups take 11 to 16 minutes."
    assert set(summary.details) == {entry.id for entry in old}


def test_an_agent_can_ask_for_all_that_was_learned_since_a_date(client, remember, model):
    client._session.services.memory().add(
        [Entry(text="Ancient fact.", time=86400), Entry(text="Recent fact.")]
    )
    model.respond = script(main=[call("recall", query="everything", since="2000-01-01")])
    remember("Write the weekly digest.")
    assert "Recent fact." in model.requests[-1].last
    assert "Ancient fact." not in model.requests[-1].last


@pytest.mark.slow
def test_with_chroma_down_jobs_go_on_and_their_writes_wait(new_cluster, model, tmp_path):
    chroma = ChromaServer(tmp_path)
    cluster = new_cluster(ROLECALL_CHROMA_URL=chroma.url)
    model.respond = lambda request: say("Granite.")
    assert cluster.json("run", "Name a rock.", "--mode", "react")["state"] == "succeeded"
    with chroma:
        assert "Granite." in cluster.json("memory", "list")[0]["text"]


def test_after_continues_the_conversation_whole_and_then_summarised(client, model):
    model.respond = lambda request: say("Older turns, in brief.") if "/" in request.task else default(request)
    jobs = []
    for number in range(5):  # each is submitted before the last has ended
        jobs.append(
            client.submit(
                f"Turn {number}.", mode="react", no_memory=True, after=jobs[-1].id if jobs else None
            )
        )
    assert jobs[-1].wait(60).state == "succeeded"
    last = model.requests[-1].text
    assert all(f"Turn {number}." in last for number in (1, 2, 3, 4))
    assert "Older turns, in brief." in last
    assert "Turn 0." not in last
    assert "Turn 0." in asked(model, "_after/summary")[0].text


def test_after_continues_from_the_files_and_is_verified_on_its_own_merits(run, model, tmp_path):
    repo = project(tmp_path)
    model.respond = script(main=[write("calc.py", FIXED)])
    first, _ = run(repo=repo, mode="react", test="pytest -q")
    model.respond = script(main=[call("read_file", path="calc.py"), write("NOTES", "x")])
    second, result = run("Add notes.", mode="react", after=first.id)
    assert model.requests[-2].last == FIXED.rstrip()
    assert (result.state, result.verified, result.tests_after.run.command) == (
        "succeeded",
        False,
        "pytest -q",
    )
    assert b"calc.py" not in second.diff()
    assert git(repo, "log", "--format=%s", second.apply()).splitlines() == ["Add notes", "Fix add", "Start"]
    assert (repo / "calc.py").read_text() == BROKEN


def test_a_jobs_results_can_be_recalled_only_while_it_runs(run, model):
    model.respond = script(
        a=[say("The lighthouse keeper is Ottoline.")],
        c=[call("recall", query="Who is the lighthouse keeper?")],
        main=[call("recall", query="Who is the lighthouse keeper?")],
    )
    tasks = [task("a", "researcher"), task("b", "researcher", "a"), task("c", "researcher", "b")]
    run(plan=plan(*tasks, answer="c"), no_memory=False)
    assert "Ottoline" not in asked(model, "c")[0].text
    assert "Ottoline" in asked(model, "c")[1].last
    run("Look it up.", mode="react", no_memory=False)
    assert "Ottoline" not in model.requests[-1].text


def test_a_line_of_jobs_that_each_name_the_repository_keeps_all_its_files(run, model, tmp_path):
    repo, job = project(tmp_path, {"README": "x"}), None
    for name in "abc":
        model.respond = script(main=[write(name, "x")])
        job, _ = run(repo=repo, mode="react", after=job and job.id)
    assert git(repo, "ls-tree", "--name-only", job.apply()).split() == ["README", "a", "b", "c"]
