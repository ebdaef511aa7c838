"""A process is killed, or finds Redis away, at each thing that it says to Redis in the course of a job."""

import pytest

from support.chroma_server import ChromaServer
from support.fleet import Fleet
from support.model_server import call
from support.scripts import asked, default, finish, project, script, shell, task
from support.tripwire import FailingReads, Tripwire

STEPS = {
    "developer": {"delivery", "claim", "journal", "report"},
    "manager": {"read", "advance", "release", "dispatch", "claim", "journal", "report"},
}


def respond(request):
    if request.task == "plan":
        return finish(tasks=[task("main", "researcher")])
    return (
        shell("echo once >> ran.txt")
        if request.role == "developer" and not request.step
        else default(request)
    )


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("victim", STEPS)
def test_a_job_survives_a_kill_at_every_boundary(redis, model, tmp_path, victim):
    model.respond, wire = respond, Tripwire(redis)
    options = {"role": "developer"} if victim == "developer" else {}
    with Fleet(tmp_path, model.url, redis.url, ROLECALL_LEASE_SECONDS="3") as fleet, fleet.client() as client:
        fleet.up("manager" if victim == "developer" else "researcher")
        [process] = fleet.ready(fleet.join(victim, ROLECALL_REDIS_URL=wire.url))
        for _ in range(2):  # the first loads the scripts
            wire.set(process)
            assert client.submit("Go.", no_memory=True, **options).wait(60).state == "succeeded"
        course = wire.set(process)
        assert {moment.split()[1] for moment in course} == STEPS[victim]

        for place, moment in enumerate(course):
            model.requests.clear()
            wire.set(process, moment, course[: place + 1].count(moment))
            job = client.submit("Go.", no_memory=True, **options)
            assert wire.tripped.wait(60), f"{wire.seen} never came to {moment}"
            [process] = fleet.ready(fleet.join(victim, ROLECALL_REDIS_URL=wire.url))

            assert job.wait(60).state == "succeeded", moment
            assert [event.action for event in job.events()].count("end") == 1, moment
            assert job.diff().count(b"+once") == (victim == "developer"), moment
            # Only a reply that was on its way into the journal is asked for again.
            repeated = len(model.requests) - len({(each.task, each.step) for each in model.requests})
            assert repeated <= (moment in ("before journal", "before report")), moment
            assert asked(model, "main"), moment
    wire.close()
    print(victim, course)


@pytest.mark.slow
def test_a_read_that_finds_redis_away_is_made_again_and_no_model_hears_of_it(redis, model, tmp_path):
    wire, note = FailingReads(redis), "The lighthouse keeper is on leave until May."
    model.respond = script(main=[shell("echo once >> ran.txt"), call("recall", query="lighthouse keeper")])
    with (
        ChromaServer(tmp_path / "chroma") as chroma,
        Fleet(
            tmp_path, model.url, redis.url, ROLECALL_CHROMA_URL=chroma.url, ROLECALL_LEASE_SECONDS="4"
        ) as fleet,
        fleet.client() as client,
    ):
        fleet.up("manager")
        fleet.ready(fleet.join("developer", ROLECALL_REDIS_URL=wire.url))
        client.memory.add(note)
        wire.is_on, repo = True, project(tmp_path / "repo", {"ran.txt": ""})
        job = client.submit("When is the lighthouse keeper on leave?", role="developer", repo=repo)
        assert job.wait(120).state == "succeeded"
        assert job.diff().count(b"+once") == 1
    wire.close()
    first, _, last = asked(model, "main")
    assert wire.tries and "Redis" not in last.text
    assert note in first.text and note in last.last
