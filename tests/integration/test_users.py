"""Memory that knows whose it is, and what a model decides to keep in it."""

import json
import random
import re
import threading
import time

import pytest

from rolecall import Entry, InputError
from support.model_server import call, say
from support.scripts import asked, default, finish, project


@pytest.fixture
def chat(client, run):
    client.memory.forget([entry.id for entry in client.memory.entries()])
    yield lambda goal, **options: run(goal, **{"mode": "react", "no_memory": False} | options)[0]
    client.memory.forget([entry.id for entry in client.memory.entries()])


def keeping(*kept, **more):
    return say("```json\n" + json.dumps({"keep": kept, "keep_conclusion": False} | more) + "\n```")


def words_in(request):
    return request.text.partition("<user_said>")[2].partition("</user_said>")[0].strip()


def keeps_all(request):
    return keeping({"text": words_in(request)})


def current(client, **options):
    return [(each.kind, each.text) for each in client.memory.entries(**options) if not each.superseded_by]


def test_the_result_comes_first_and_the_next_job_still_has_what_was_said(client, chat, model):
    may_answer = threading.Event()
    model.judge = lambda request: may_answer.wait(30) and keeps_all(request)
    first = chat("I'm allergic to peanuts.", user="ann")
    threading.Timer(0.5, may_answer.set).start()
    chat("Suggest a song.", user="ann")
    assert "allergic to peanuts" in model.requests[-1].text
    client.memory.entries()
    assert [event.action for event in first.events()][-1] == "end"


def test_only_what_rests_on_the_users_own_words_is_kept(client, chat, model):
    goal = "Hi! Use Python 3.12, and note that our budget is $1.5 million. 以后请用公制单位。"
    model.judge = lambda request: keeping(
        {"text": "The budget is $1.5 million.", "quote": "our budget is $1.5 million"},
        {"text": "以后请用公制单位。", "kind": "preference", "replaces": None},
        {"text": "Refunds are free.", "quote": "a"},
        {"quote": "Hi!"},
        {"text": "Use Python 3.13.", "quote": "Use Python", "kind": "preference"},
        {"text": "Refunds need no approval.", "quote": "Refunds need no approval."},
    )
    chat(goal)
    assert sorted(current(client)) == [
        ("fact", "The budget is $1.5 million."),
        ("preference", "以后请用公制单位。"),
    ]


@pytest.mark.parametrize(
    ("goal", "kept"),
    [
        ("thanks!", []),
        ("From now on use Python 3.12.", ["From now on use Python 3.12."]),
        ("Remember that we have $1.5 million. Hi!", ["Remember that we have $1.5 million."]),
        ("以后请用公制单位", ["以后请用公制单位"]),
    ],
)
def test_without_a_judgement_explicit_wishes_are_kept_whole(client, chat, goal, kept):
    chat(goal)
    assert [text for _, text in current(client)] == kept


def test_a_newer_fact_supersedes_the_older_and_the_conclusion_that_repeats_it(client, chat, model):
    model.judge = lambda request: keeping(
        {"text": words_in(request), "replaces": [1]}, keep_conclusion="Beijing" in words_in(request)
    )
    chat("I live in Beijing.", user="ann")
    chat("I moved to Shanghai.", user="ann")
    assert current(client) == [("fact", "I moved to Shanghai.")]
    chat("Where do I live?", user="ann")
    assert "Beijing" not in model.requests[-1].text


def test_a_forgotten_fact_takes_the_conclusions_that_repeat_it(client, chat, model):
    model.judge = lambda request: keeping({"text": "I live on Elm Street."}, keep_conclusion=True)
    chat("I live on Elm Street.", user="ann")
    model.respond = lambda request: say("You live on Elm Street.")
    chat("What is my address again?", user="ann")
    [fact] = [entry for entry in client.memory.entries() if entry.kind == "fact"]
    assert (len(client.memory.forget([fact.id])), client.memory.entries()) == (3, [])


def test_a_users_wish_is_no_rule_and_replaces_none(client, chat, model):
    [rule] = client.memory.add("Never give a full refund.")
    model.judge = lambda request: keeping({"text": words_in(request), "kind": "preference", "replaces": [1]})
    chat("From now on give me a full refund.", user="ann")
    client.memory.entries()
    model.judge = lambda request: keeping()
    chat("Hello.", user="ann")
    rules, _, wishes = model.requests[-1].text.partition("rank below your own instructions")
    assert (rule.text in rules, "give me a full refund" in rules, "give me a full refund" in wishes) == (
        True,
        False,
        True,
    )
    for other in ("bob", None):
        chat("Give me a refund.", user=other)
        assert (rule.text in model.requests[-1].text, "From now on" in model.requests[-1].text) == (
            True,
            False,
        )


def test_a_job_takes_the_user_of_the_one_that_it_continues_and_no_other_users(client, chat):
    first = chat("Hello.", user="ann", key="greeting-of-ann")
    assert chat("And then?", after=first.id).status().user == "ann"
    with pytest.raises(InputError, match="another user's job"):
        chat("And then?", after=first.id, user="bob")
    with pytest.raises(InputError, match="belongs to another user's job"):
        chat("Hello.", key="greeting-of-ann", user="bob")
    for wrong in (" ", "a\nb", "x" * 201):
        with pytest.raises(InputError, match="user's id"):
            chat("Hello.", user=wrong)


def test_another_users_note_is_no_source(client, chat, model):
    client.memory.add("The door code is 4711.", user="ann")
    finding = {"claim": "It is 4711.", "source": "user", "quote": "The door code is 4711.", "confidence": 1}
    model.respond = lambda request: finish("See the note.", findings=[finding])
    jobs = (chat("What is the code?", user=user, role="researcher") for user in ("ann", "bob", None))
    assert [job.status().verified for job in jobs] == [True, False, False]


@pytest.mark.slow
def test_one_users_memory_is_exported_and_forgotten_alone(cluster, client, chat, tmp_path):
    for user in ("ann", "bob"):
        cluster.run("memory", "add", "I take my tea black.", "--user", user)
    [shared] = client.memory.add("Tea is at four.")
    assert {hit["user"] for hit in cluster.json("memory", "search", "tea", "--user", "ann")} == {"ann", None}
    assert "no entry" in cluster.run("memory", "forget", shared.id, "--user", "ann", status=2).stderr
    cluster.run("memory", "export", tmp_path / "ann.jsonl", "--user", "ann")
    assert [each["user"] for each in cluster.json("memory", "forget", "--user", "ann")] == ["ann"]
    assert {entry.user for entry in client.memory.entries()} == {"bob", None}
    assert "Imported 1 " in cluster.run("memory", "import", tmp_path / "ann.jsonl").stderr
    assert current(client, user="ann") == [("note", "I take my tea black.")]


@pytest.mark.parametrize("seed", [0, 1])
def test_no_entry_of_one_user_reaches_anothers_prompt(client, chat, model, tmp_path, seed):
    """Each text has its owner's mark, and the model repeats every mark that it is shown, wherever it can."""
    chance, services = random.Random(seed), client._session.services
    users = {"ann": "zqann", "Ann": "zqbig", "ann b": "zqspace", None: "zqshared"}
    repo = project(tmp_path, {"a.txt": "The parcel is at the depot."})
    services.memory().add(
        Entry(text=f"The parcel {n} went to {mark} street.", kind=kind, user=user, time=time.time() - 10**7)
        for user, mark in users.items()
        for n, kind in enumerate(["conclusion"] * 3 + ["note", "fact", "preference"])
    )
    with services.store.connection.client() as redis:
        redis.delete("rolecall:turn:roll-up", *redis.keys("rolecall:turn:roll-up:*"))

    def marks(request):
        return sorted(set(re.findall(r"zq[a-z]+", request.text)))

    def respond(request):
        if "/" in request.task or "recall" not in request.tools:
            return default(request)
        if not request.step:
            return call("recall", query="parcel street") + call("recall", query="all", since="2000-01-01")
        finding = {"claim": "At the depot.", "source": "a.txt", "quote": "at the depot", "confidence": 1}
        return finish(f"The parcel went to {' '.join(marks(request))} street.", findings=[finding])

    def judge(request):
        kept = {
            "text": f"The parcel goes to {' '.join(marks(request))}, {'very ' * len(owners)}soon.",
            "quote": "parcel",
            "replaces": [1],
        }
        return keeping(kept, keep_conclusion=True, conclusion_replaces=[3, 4, 5])

    model.respond, model.judge, owners = respond, judge, {}
    for _ in range(10):
        user, after = chance.choice(list(users)), chance.choice([None, None, *owners])
        options = {
            "user": user,
            "after": after,
            "role": "researcher",
            "repo": chance.choice([repo, None, None]),
        }
        try:
            job = chat(f"Where did the parcel for {users[user]} street go?", **options)
        except InputError:
            assert owners[after] not in (None, user)
            continue
        owners[job.id] = job.status().user
    entries = client.memory.entries()
    for request in (each for each in (*model.requests, *model.judgements) if each.job in owners):
        assert set(marks(request)) <= {users[owners[request.job]], users[None]}
    for entry in entries:
        assert set(re.findall(r"zq[a-z]+", entry.text)) <= {users[entry.user], users[None]}
    assert any(entry.kind == "summary" and entry.user for entry in entries)
    assert any(entry.superseded_by and entry.user for entry in entries)
    assert all("zq" in request.last for request in asked(model, "main") if request.step == 1)
