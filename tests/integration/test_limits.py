"""Bad replies, long contexts, budgets, rate limits and outages, as a whole job meets them."""

import threading

import pytest

from support.cluster import eventually
from support.model_server import (
    ModelServer,
    Raw,
    call,
    cut_off,
    event,
    hang_up,
    http_error,
    raw_call,
    refusal,
    say,
)
from support.scripts import (
    FIXED,
    asked,
    default,
    finish,
    must_finish,
    plan,
    project,
    script,
    shell,
    task,
    write,
)

OVERFLOW = http_error(
    400,
    {
        "error": {
            "message": "This model's maximum context length is 8192 tokens.",
            "code": "context_length_exceeded",
        }
    },
)


def tokens(result):
    return result.usage.input_tokens + result.usage.output_tokens


def wander(request):
    """Never finishes by itself, and never repeats itself."""
    may_go_on = "list_files" in request.tools and not must_finish(request)
    return call("list_files", path=f"d{request.step}") if may_go_on else default(request)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (raw_call("read_file", '{"path": '), "JSON"),
        (call("read_file", file="a"), "path: is missing"),
        (call("read_file", path=["a"]), "valid string"),
        (call("run_command", command="true"), "run_command"),
        (call("finish"), "summary: is missing"),
        (say(""), "empty"),
        (refusal("I cannot."), "refusal"),
        (cut_off(say("The answer is")), "cut off"),
        (call("read_file", path="absent") + finish("Read it."), "another call in this reply failed"),
    ],
)
def test_a_bad_reply_is_answered_with_what_was_wrong_and_the_task_goes_on(run, model, reply, told):
    model.respond = script(main=[reply])
    _, result = run(mode="react")
    assert (result.answer, result.tasks[0].attempts) == ("Summary of main.", 1)
    assert told in model.requests[1].last


def test_a_list_sent_as_json_text_and_a_null_are_understood(run, model):
    model.respond = script(
        main=[call("list_files", path=None), finish(verdict="Revise", issues='[{"problem": "Slow."}]')]
    )
    _, result = run(role="reviewer")
    assert (result.tasks[0].verdict, result.tasks[0].issues[0].problem) == ("revise", "Slow.")
    assert "no files" in model.requests[1].last


def test_a_cut_off_call_writes_no_file(run, model):
    model.respond = script(main=[cut_off(raw_call("write_file", '{"path": "a.py", "content": "def f("}'))])
    _, result = run(role="developer")
    assert not result.changed_files


def test_several_calls_in_one_reply_all_run_before_finish(run, model):
    model.respond = script(main=[finish() + write("a", "1") + write("b", "2")])
    job, _ = run(role="developer")
    assert job.diff().count(b"new file") == 2
    assert len(model.requests) == 1


@pytest.mark.parametrize("period", [1, 2])
def test_a_repeated_or_ping_pong_action_is_noticed_and_stopped(run, model, period):
    model.respond = lambda request: (
        call("list_files", path=f"d{request.step % period}") if not must_finish(request) else finish()
    )
    run(role="developer")
    assert len(model.requests) == 4 * period + 1
    assert "repeating" in model.requests[3 * period].last


def test_the_prompts_prefix_is_stable_and_has_todays_date(run, model):
    model.respond = wander
    run("Öl 油.", mode="react")
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]
    assert "Today is" in model.requests[0].text
    assert "Öl 油.".encode() in model.requests[0].raw


def test_an_overflow_summarises_older_steps_and_keeps_the_goal_and_the_latest(run, model):
    steps = [shell(f"echo step-{number}-output; seq 500") for number in range(5)]
    model.respond = script(**{"main": [*steps, OVERFLOW], "main/summary": [say("Three steps were taken.")]})
    _, result = run("The one true goal.", role="developer")
    assert result.state == "succeeded"
    last = model.requests[-1]
    assert all(
        text in last.text
        for text in ("The one true goal.", "Three steps were taken.", "step-3-output", "step-4-output")
    )
    assert "step-2-output" not in last.text
    assert "step-2-output" in asked(model, "main/summary")[0].text


def test_a_context_that_never_fits_ends_the_task(run, model):
    model.respond = script(
        **{
            "main": [*(shell(f"echo {number}; seq 500") for number in range(4)), *[OVERFLOW] * 99],
            "main/summary": [OVERFLOW] * 99,
        }
    )
    _, result = run(role="developer")
    assert result.state == "failed"
    assert "does not fit" in result.error
    assert len(model.requests) < 40


def test_a_long_context_is_summarised_before_it_overflows(run, model):
    model.respond = script(main=[shell(f"echo {number}; seq 1500") for number in range(8)])
    _, result = run(role="developer", model="openai:narrow")
    assert result.state == "succeeded"
    assert asked(model, "main/summary")
    assert max(len(request.raw) // 4 for request in asked(model, "main")) < 16_000


def test_twenty_parallel_tasks_stay_within_a_token_budget_and_can_be_retried_with_more(run, model):
    model.respond = lambda request: wander(request) if request.task != "t0" else finish("Early result.")
    tasks = [task(f"t{number}", ("researcher", "reviewer", "tester")[number % 3]) for number in range(20)]
    job, result = run(plan=plan(*tasks), max_tokens=60_000)
    assert result.state == "failed"
    assert "--max-tokens" in result.error
    assert "Early result." in result.answer
    assert 0.95 * 60_000 < tokens(result) <= 60_000
    assert result.usage.model_calls == len(model.requests)

    job.retry(max_tokens=2_000_000)
    result = job.wait(120)
    assert result.state == "succeeded", result.error
    assert len({(request.task, request.step) for request in model.requests}) == len(model.requests)


def test_the_reply_limit_is_fitted_to_what_is_left(run, model):
    run(mode="react", max_tokens=3000)
    body = model.requests[0].body
    assert len(model.requests[0].raw) // 4 + body.get("max_tokens", body.get("max_completion_tokens")) <= 3000


def test_cost_is_counted_and_capped_for_a_job_and_for_a_batch(run, client, model):
    model.respond = wander
    _, result = run(mode="react", model="openai:priced", max_cost=0.04)
    assert "--max-cost" in result.error
    assert 0.02 < result.usage.cost_usd <= 0.04
    assert result.usage.cost_usd == pytest.approx(
        (result.usage.input_tokens * 10 + result.usage.output_tokens * 30) / 1e6
    )

    jobs = client.submit_batch(
        [{"goal": "Go."}] * 6, batch_max_cost=0.1, mode="react", model="openai:priced", no_memory=True
    )
    results = client.wait(jobs, 60)
    assert 0.08 < sum(each.usage.cost_usd for each in results) <= 0.1
    assert any("batch is out of budget" in (each.error or "") for each in results)


def test_an_unknown_price_is_shown_as_unknown(run):
    job, result = run(mode="react")
    assert result.usage.cost_usd is None
    assert "price unknown" in job.report()


def test_a_deadline_ends_a_job_with_its_partial_results(run, model, tmp_path):
    model.respond = script(slow=[write("calc.py", FIXED), lambda request: model.closing.wait(30) or finish()])
    job, result = run(plan=plan(task("quick", "researcher"), task("slow", "developer")), deadline="8s")
    assert "deadline" in result.error
    assert "Summary of quick." in result.answer
    assert b"+    return a + b" in job.diff()
    job.retry(deadline="1h")
    assert job.wait(60).state == "succeeded"


def test_an_outage_pauses_work_and_uses_up_no_attempts(run, model):
    model.respond = script(
        main=[http_error(503, "Down."), hang_up(), hang_up(), http_error(429, "Slow.", {"retry-after": "1"})]
    )
    job, result = run(mode="react")
    assert (result.state, result.tasks[0].attempts, result.usage.model_calls) == ("succeeded", 1, 1)
    assert any("Down" in str(line.payload) for line in job.events() if line.action == "wait")


def test_an_empty_account_fails_at_once(run, model):
    model.respond = lambda request: http_error(
        429, {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}
    )
    _, result = run(mode="react")
    assert (result.state, len(model.requests)) == ("failed", 1)
    assert "quota" in result.error


def test_a_429_pauses_every_worker(client, model):
    model.respond = lambda request: http_error(429, "Slow down.", {"retry-after": "500"})
    first = client.submit("Go.", mode="react", model="openai:throttled", no_memory=True)
    eventually(lambda: any(line.action == "wait" for line in first.events()))
    second = client.submit("Go.", role="reviewer", model="openai:throttled", no_memory=True, deadline=3)
    assert "deadline" in second.wait(60).error
    first.cancel()
    assert len(model.requests) == 1


def test_calls_in_flight_are_capped_across_workers(run, model):
    lock, overlaps = threading.Lock(), []

    def alone(request):
        overlaps.append(not lock.acquire(blocking=False))
        model.closing.wait(0.1)
        lock.release()
        return default(request)

    model.respond = alone
    _, result = run(
        plan=plan(*(task(f"t{number}", ("researcher", "reviewer")[number % 2]) for number in range(8))),
        model="openai:single",
    )
    assert result.state == "succeeded"
    assert not any(overlaps)


@pytest.mark.slow
def test_a_fallback_on_its_own_endpoint_a_daily_cap_and_doctor(new_cluster, model, tmp_path):
    with ModelServer(
        lambda request: (
            write("calc.py", FIXED) if not request.step and request.tools else say("From the fallback.")
        )
    ) as spare:
        settings = f"""daily_max_tokens = 6000
            [models."openai:scripted"]
            fallback = "anthropic:spare"
            [models."anthropic:spare"]
            base_url = "{spare.url.removesuffix("/v1")}"
        """
        cluster = new_cluster(settings)
        assert all(check["ok"] for check in cluster.json("doctor"))
        model.respond = lambda request: http_error(401, "Bad key.")
        checks = {check["name"]: check for check in cluster.json("doctor", status=2)}
        assert [name for name, check in checks.items() if not check["ok"]] == ["model openai:scripted"]
        assert {"Redis", "Chroma", "sandbox", "model anthropic:spare"} < checks.keys()

        model.respond = lambda request: http_error(500, "Broken.")
        result = cluster.json("run", "Go.", "--mode", "react", "--repo", project(tmp_path), "--no-memory")
        assert (result["verified"], result["answer"]) == (True, "From the fallback.")
        assert spare.requests[-1].protocol == "anthropic"
        assert not {"authorization", "x-api-key"} & spare.requests[-1].headers.keys()

        with cluster.client() as client:
            results = client.wait(
                client.submit_batch([{"goal": "Go."}] * 8, mode="react", no_memory=True), 60
            )
        assert any("out of budget for today" in (each.error or "") for each in results)


def test_replies_that_break_off_are_counted_against_the_budget(run, model):
    words = event({"choices": [{"index": 0, "delta": {"content": "word " * 1500}}]})
    model.respond = lambda request: Raw([words, None], headers={"content-type": "text/event-stream"})
    _, result = run(mode="react", max_tokens=6000)
    assert "--max-tokens" in result.error
    assert result.usage.estimated
    assert result.usage.model_calls == len(model.requests) <= 3
