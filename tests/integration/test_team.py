import json
import threading

from support.model_server import call, say
from support.scripts import (
    FIXED,
    asked,
    chain,
    finish,
    must_finish,
    plan,
    project,
    revise,
    script,
    task,
    write,
)


def test_a_planned_job_passes_through_all_four_roles_and_ends_verified(cluster, model, tmp_path):
    finding = {"claim": "It subtracts.", "source": "calc.py", "quote": "return a - b", "confidence": 0.9}
    model.respond = script(
        plan=[finish(tasks=chain())],
        study=[call("read_file", path="calc.py"), finish("add subtracts.", findings=[finding])],
        fix=[write("calc.py", FIXED)],
        answer=[say("add now adds.")],
    )
    done = cluster.run(
        "run", "Fix add.", "--repo", project(tmp_path), "--mode", "team", "--no-memory", "--json"
    )
    result = json.loads(done.stdout)

    assert (result["state"], result["verified"], result["answer"]) == ("succeeded", True, "add now adds.")
    assert [each["id"] for each in result["tasks"]] == [
        "_baseline",
        "study",
        "fix",
        "test",
        "review",
        "_verify",
    ]
    assert {(each["state"], each["attempts"]) for each in result["tasks"]} == {("finished", 1)}
    assert result["findings"][0]["verified"]
    calls = [*model.requests, *(each for each in model.judgements if each.job == result["id"])]
    assert (len(model.requests), result["usage"]["model_calls"], calls[-1].task) == (8, 9, "study/support")
    assert result["usage"]["input_tokens"] == sum(len(request.raw) // 4 for request in calls)
    assert all(
        line in done.stderr
        for line in ("Model: openai:scripted", "Budget: 20,000,000", f"Repository: {tmp_path}")
    )
    assert "add subtracts." in asked(model, "fix")[0].text
    assert "+    return a + b" in asked(model, "review")[0].text
    assert "2 passed" in asked(model, "review")[0].text

    lines = [json.loads(line) for line in cluster.run("logs", result["id"], "--json").stdout.splitlines()]
    assert all(
        {"sender", "receiver", "action", "payload", "job", "task", "time"} <= line.keys() for line in lines
    )
    assert all("manager" in (line["sender"], line["receiver"]) for line in lines)
    assert {line["receiver"] for line in lines if line["action"] == "assign"} == {
        "manager",
        "researcher",
        "developer",
        "tester",
        "reviewer",
    }

    cluster.run("result", result["id"], "--out", tmp_path / "out")
    assert (tmp_path / "out/files/calc.py").read_text() == FIXED
    assert "+    return a + b" in (tmp_path / "out/changes.patch").read_text()
    assert "Before: 1 passed, 1 failed" in (tmp_path / "out/report.md").read_text()
    assert (tmp_path / "calc.py").read_text() != FIXED


def test_each_role_is_offered_its_own_tools(run, model):
    run(plan=plan(*chain()))
    offered = {request.role: set(request.tools) for request in model.requests}
    assert {"write_file", "edit_file", "run_command"} <= offered["developer"] == offered["tester"]
    assert offered["reviewer"] == offered["developer"]
    assert {"search_docs", "fetch_url"} < offered["researcher"]
    assert not offered["researcher"] & {"write_file", "edit_file", "run_command"}


def test_react_is_one_task_named_main_and_calls_no_planner(run, model):
    model.respond = lambda request: say("Paris.")
    _, result = run("What is the capital of France?", mode="react")
    assert (result.state, result.answer, result.verified) == ("succeeded", "Paris.", False)
    assert [(request.task, request.role) for request in model.requests] == [("main", "researcher")]
    assert [each.id for each in result.tasks] == ["main"]


def test_tasks_that_are_ready_run_at_once(run, model):
    together = threading.Barrier(3, timeout=30)

    def meet(request):
        together.wait()
        return finish()

    model.respond = script(researcher=[meet])
    _, result = run(plan=plan(*(task(name, "researcher") for name in "abc")))
    assert result.state == "succeeded"


def test_work_goes_back_once_with_the_points_of_every_gate(run, model):
    model.respond = script(
        draft=[finish("First."), finish("Second.")], one=[revise("Too long.")], two=[revise("No dates.")]
    )
    tasks = [task("draft", "researcher"), task("one", "reviewer", "draft"), task("two", "reviewer", "draft")]
    _, result = run(plan=plan(*tasks, answer="draft"))
    assert (result.state, result.answer) == ("succeeded", "Second.")
    _, second = asked(model, "draft")
    assert all(text in second.text for text in ("Too long.", "No dates.", "First."))
    assert not asked(model, "answer")


def test_a_job_fails_when_the_rounds_run_out_and_delivers_what_it_has(run, model):
    model.respond = script(review=[revise("Still wrong.")] * 9)
    _, result = run(plan=plan(task("draft", "researcher"), task("review", "reviewer", "draft")), rounds=1)
    assert result.state == "failed"
    assert "Still wrong." in result.error
    assert "Summary of draft." in result.answer
    assert len(asked(model, "draft")) == 2


def test_a_task_with_criteria_and_no_gate_gets_a_reviewer(run, model):
    run(plan=plan(task("draft", "researcher", accept=["Names a date"])))
    assert "Names a date" in asked(model, "_review-of-draft")[0].text


def test_a_planner_that_forgets_the_gates_gets_them(run, model):
    model.respond = script(plan=[finish(tasks=[task("fix", "developer")])])
    _, result = run(mode="team")
    assert [each.role for each in result.tasks if each.id != "_verify"] == ["developer", "tester", "reviewer"]


def test_an_invalid_plan_goes_back_to_the_planner_with_the_reason(run, model):
    loop = [task("a", "researcher", "b"), task("b", "wizard", "a")]
    model.respond = script(
        plan=[say("I would study it."), finish(tasks=loop), finish(tasks=[task("a", "researcher")])]
    )
    _, result = run(mode="team")
    assert result.state == "succeeded"
    assert "wizard" in asked(model, "plan")[2].last
    assert "cycle" in asked(model, "plan")[2].last


def test_a_planner_that_never_gives_a_valid_plan_fails_the_job(run, model):
    model.respond = lambda request: finish(tasks=[task("a", "wizard")])
    _, result = run(mode="team")
    assert (result.state, len(model.requests)) == ("failed", 3)
    assert "wizard" in result.error


def test_at_the_step_cap_only_finish_is_offered(run, model):
    model.respond = lambda request: (
        call("list_files", path=f"d{request.step}") if not must_finish(request) else finish("Partial.")
    )
    _, result = run(mode="react", max_steps=8)
    assert (result.answer, len(model.requests)) == ("Partial.", 9)
    assert model.requests[-1].body["tool_choice"]["function"] == {"name": "finish"}


def test_a_reviewer_cannot_end_with_plain_text(run, model):
    model.respond = script(main=[say("Looks fine.")])
    _, result = run(mode="react", role="reviewer")
    assert result.tasks[0].verdict == "approve"
    assert "verdict" in model.requests[1].last


def test_a_later_job_recalls_an_earlier_conclusion(run, cluster, model):
    model.respond = lambda request: say("The Zephyr billing service retries invoices nightly.")
    first, _ = run("How does the Zephyr billing service retry invoices?", mode="react", no_memory=False)
    assert any(entry["source"] == f"job {first.id}" for entry in cluster.json("memory", "list"))

    second, _ = run("When are Zephyr invoices retried?", mode="react", no_memory=False)
    assert "retries invoices nightly" in model.requests[-1].text
    assert "recall" in [event.action for event in second.events()]

    run("Name a good recipe for lentil soup.", mode="react", no_memory=False)
    assert "Zephyr" not in model.requests[-1].text
