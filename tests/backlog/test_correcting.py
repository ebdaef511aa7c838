"""`tell`, and what a retry can change, on a real cluster."""

import threading

import psutil
import pytest

from rolecall import InputError, JobEnded
from support.cluster import KEY, eventually
from support.model_server import call, http_error
from support.scripts import FIXED, asked, finish, plan, project, script, shell, task, write
from support.served import Served
from support.strict_provider import StrictProvider

LOOK = call("list_files")


class Held:
    """This is a reply that waits for the test, so that the user speaks in the middle of a step."""

    def __init__(self, reply):
        self._reply, self._reached, self._released = reply, threading.Event(), threading.Event()

    def __call__(self, request):
        self._reached.set()
        assert self._released.wait(150)
        return self._reply

    def __enter__(self):
        eventually(self._reached.is_set, seconds=150)

    def __exit__(self, *_):
        self._released.set()


def fixing(content=FIXED, path="calc.py"):
    """The plan of a job that writes one file and calls no model."""
    return plan(task("fix", "developer", tool="write_file", arguments={"path": path, "content": content}))


def test_a_tell_reaches_a_running_agent_at_its_next_step_and_only_once(cluster, client, model):
    model.respond = script(main=[held := Held(LOOK), LOOK])
    job = client.submit("Look around.", mode="react", no_memory=True)
    with held:
        cluster.run("tell", job.id, "Count in dozens.", "--key", "once")
        job.tell("Count in dozens.", key="once")
    result = job.wait(timeout=150)

    first, second, third = asked(model, "main")
    assert ("dozens" in first.text, "The user: Count in dozens." in second.last) == (False, True)
    assert third.messages[: len(second.messages)] == second.messages
    assert (third.text.count("dozens"), result.tasks[0].round, "acted on" in job.report()) == (1, 1, False)
    with pytest.raises(JobEnded, match="--feedback"):
        job.tell("Too late.")
    for text, message in [(" ", "is empty"), ("x" * 10_001, "the limit is 10,000")]:
        with pytest.raises(InputError, match=message):
            job.tell(text)


def test_a_tell_during_the_last_step_gets_another_round(client, model):
    model.respond = script(main=[held := Held(finish("Twelve.")), finish("One dozen.")])
    job = client.submit("Count.", mode="react", no_memory=True)
    with held:
        job.tell("Count in dozens.")
    assert job.wait(timeout=150).answer == "One dozen."
    assert asked(model, "main")[-1].text.count("Count in dozens.") == 1


@pytest.mark.slow
def test_a_tell_outlives_its_worker_and_breaks_neither_signed_thinking_nor_the_prefix(new_cluster, model):
    anthropic = {"ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": KEY}
    cluster = new_cluster("lease_seconds = 3\n", **anthropic)
    told, lost, told_again = Held(LOOK), Held(http_error(500, "Nobody is listening.")), Held(shell("true"))
    steps = [shell("echo 1"), told, shell("echo 2"), lost, told_again]
    model.respond = provider = StrictProvider(script(main=steps))
    with cluster.client() as client:
        job = client.submit("Go.", role="developer", model="anthropic:claude-opus-5-5", no_memory=True)
        with told:
            job.tell("First word.")
        with lost:
            psutil.Process(client.queues().roles["developer"].workers[0].pid).kill()
            job.tell("Second word.")
        with told_again:
            job.tell("Third word.")
        result = job.wait(timeout=150)

    requests = asked(model, "main")
    assert (result.state, result.tasks[0].attempts, result.tasks[0].round) == ("succeeded", 2, 1)
    # The provider refuses thinking whose signature does not match all that came before it.
    assert (provider.refusals, requests[-1].raw.count(b"Let me think.")) == ([], 4)
    assert [each.text.count(" word.") for each in requests] == [0, 0, 1, 1, 2, 3]
    assert requests[4].text.startswith(requests[3].text)
    assert requests[5].text.startswith(requests[4].text)


def test_answers_tells_and_feedback_reach_every_gate_and_the_answer(client, model, tmp_path):
    steps = [call("ask_user", question="Which sign?"), write("calc.py", FIXED)]
    tasks = [task("study", "researcher"), task("fix", "developer", "study")]
    model.respond = script(plan=[finish(tasks=tasks)], fix=steps)
    options = {"mode": "plan", "test": "grep + calc.py", "panel": True, "no_memory": True}
    job = client.submit("Fix add.", repo=project(tmp_path), **options)
    eventually(lambda: job.status().waiting_for, seconds=150)
    job.tell("Keep the name.")
    job.answer("The plus sign.")
    assert job.wait(timeout=150).verified
    gates = ["_test", "_review-security", "_review-performance", "_review-style", "_review", "answer"]
    said = ["Which sign?", "The plus sign.", "Keep the name."]
    assert [name for name in gates for text in said if asked(model, name)[-1].text.count(text) != 1] == []

    job.retry(feedback="Add no comment.")
    assert job.wait(timeout=150).verified
    last = {name: asked(model, name)[-1].text for name in ("fix", *gates)}
    assert [name for name in last for text in (*said, "Add no comment.") if text not in last[name]] == []


def test_a_retry_changes_the_test_command_and_the_setup_and_keeps_the_work(cluster, run, model, tmp_path):
    job, result = run(repo=project(tmp_path), plan=fixing(), test="cat tools/ready", rounds=0)
    assert result.state == "failed"

    setup, test = "mkdir tools && touch tools/made", "cat tools/made && grep + calc.py"
    cluster.run("retry", job.id, "--setup", setup, "--test", test)

    result = job.wait(timeout=150)
    assert (result.verified, result.tests_before.command, result.tests_after.run.command) == (
        True,
        test,
        test,
    )
    assert ([each.attempts for each in result.tasks if each.id == "fix"], model.requests) == ([1], [])
    for options, message in [
        ({}, "change how it is tested"),
        ({"model": "local"}, "cannot change model"),
        ({"test_timeout": "soon"}, "not a duration"),
        ({"setup_env": ["OPENAI_API_KEY"]}, "own keys"),
    ]:
        with pytest.raises(InputError, match=message):
            job.retry(**options)


@pytest.mark.slow
def test_a_retry_that_allows_installs_lifts_an_earlier_refusal(run, model, tmp_path):
    model.respond = script(main=[write("requirements.txt", "new\n")])
    job, result = run(
        repo=project(tmp_path, {"requirements.txt": "old\n"}),
        role="developer",
        setup="mkdir node_modules && cp requirements.txt node_modules/installed",
        test="grep new node_modules/installed",
        unattended=True,
        rounds=0,
    )
    assert result.state == "failed"
    job.retry(allow_installs=True)
    assert job.wait(timeout=150).state == "succeeded"


@pytest.mark.slow
def test_over_http_a_retry_gets_no_more_than_a_new_job_would(cluster, run, model, tmp_path):
    allowed, outside = (project(tmp_path / name, {"README": "Text.\n"}) for name in ("allowed", "outside"))
    looking = plan(task("list", "researcher", tool="list_files"))
    own, foreign, secret = (
        f"/v1/jobs/{run(plan=looking, **options)[0].id}"
        for options in ({"repo": allowed}, {"repo": outside}, {"repo": allowed, "setup_env": ["HOME"]})
    )
    api = Served(cluster, "--allow-folder", allowed)

    assert api.post(f"{own}/retry", json={"setup": "env", "setup_env": ["HOME"]}).status_code == 403
    for job in (foreign, secret):
        for change in ({"setup": "env"}, {"test": "true"}, {"allow_network": True}, {"allow_installs": True}):
            assert "could not have been sent" in api.post(f"{job}/retry", json=change).json()["detail"]
    assert api.post(f"{own}/tell", json={"text": "Late."}).status_code == 422
    assert api.post(f"{own}/retry", json={"test": "true"}).status_code == 200
    assert api.until(own, "ended")["tests_before"]["command"] == "true"

    model.respond = script(main=[held := Held(LOOK)])
    job = api.submit(mode="react")
    with held:
        assert api.post(f"{job}/tell", json={"text": "Count in dozens."}).status_code == 200
    api.until(job, "ended")
    assert "Count in dozens." in model.requests[-1].last
    api.stop()
