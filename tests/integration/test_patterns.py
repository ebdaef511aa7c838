import threading
from pathlib import Path

import pytest

from support.model_server import call, say
from support.scripts import FIXED, asked, chain, finish, plan, project, revise, script, shell, task, write

EXAMPLES = Path(__file__).parents[2] / "examples"
SILENT = say("")


@pytest.mark.parametrize(
    ("goal", "calls", "reason"), [("What is 2 + 2?", 1, "is a question"), ("Add 2 and 2.", 2, "One will do.")]
)
def test_auto_asks_a_planner_only_where_the_plan_is_not_obvious_and_says_why(run, model, goal, calls, reason):
    model.respond = script(
        plan=[finish("One will do.", tasks=[task("main", "researcher")])], main=[say("Four.")]
    )
    job, result = run(goal)
    assert (result.answer, len(model.requests)) == ("Four.", calls)
    assert reason in job.report()


@pytest.mark.parametrize("mode", ["auto", "plan"])
def test_planned_changes_to_files_always_get_a_tester_and_a_reviewer(run, model, mode):
    model.respond = script(plan=[finish(tasks=[task("fix", "developer")])])
    run(mode=mode)
    assert [request.role for request in model.requests] == ["manager", "developer", "tester", "reviewer"]


def test_a_task_starts_when_its_own_needs_finish_and_not_when_its_level_does(run, model):
    second_started = threading.Event()
    model.respond = script(
        slow=[lambda request: second_started.wait(30) and finish()],
        second=[lambda request: second_started.set() or finish()],
    )
    _, result = run(
        plan=plan(
            task("slow", "researcher"), task("quick", "researcher"), task("second", "researcher", "quick")
        )
    )
    assert result.state == "succeeded"


def test_the_example_plan_gives_each_task_only_what_it_needs(run, model):
    _, result = run(plan=EXAMPLES / "plans/compare.yaml")
    assert result.answer == "Summary of advice."
    assert "Summary of mean." in asked(model, "advice")[0].text
    assert "Summary of" not in asked(model, "median")[0].text


def test_a_compiled_plan_calls_no_model(run, model, tmp_path):
    repo = project(tmp_path, {"short.py": "x = 1\n", "long.py": "y = 'the longer one'\n"})
    _, result = run(repo=repo, plan=EXAMPLES / "plans/compiled.yaml")
    assert (result.state, result.answer) == ("succeeded", "y = 'the longer one'")
    assert not model.requests


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_result_stays_text_inside_a_compiled_command(run, model, quote):
    model.respond = script(name=[say("x; touch pwned $(touch too)")])
    echo = {
        "id": "echo",
        "role": "developer",
        "tool": "run_command",
        "arguments": {"command": f"echo {quote}{{{{name}}}}{quote}"},
    }
    _, result = run(plan=plan(task("name", "researcher"), echo, answer="echo"))
    assert (result.answer, result.changed_files) == ("x; touch pwned $(touch too)", False)


def test_a_compiled_task_cannot_use_another_roles_tool(run):
    _, result = run(
        plan=plan({"id": "a", "role": "researcher", "tool": "run_command", "args": {"command": "true"}})
    )
    assert result.state == "failed"
    assert "no tool run_command" in result.error


def test_a_failed_task_is_retried_and_then_the_rest_is_replanned(run, model):
    first = [
        task("facts", "researcher"),
        task("hard", "researcher", "facts"),
        task("end", "researcher", "hard"),
    ]
    second = [task("easy", "researcher", "facts")]
    model.respond = script(plan=[finish(tasks=first), finish(tasks=second)], hard=[SILENT] * 8)
    _, result = run(mode="plan")
    assert result.state == "succeeded"
    assert {each.id: (each.state, each.attempts) for each in result.tasks} == {
        "facts": ("finished", 1),
        "hard": ("failed", 2),
        "easy": ("finished", 1),
    }
    assert len(asked(model, "hard/lesson")) == 1
    assert all(
        text in asked(model, "plan")[1].text for text in ("Summary of facts.", "Task hard failed", "Do end.")
    )
    assert "Summary of facts." in asked(model, "easy")[0].text


def test_a_worker_may_report_that_the_plan_no_longer_fits(run, model):
    plans = [finish(tasks=[task("port", "researcher")]), finish(tasks=[task("port", "researcher")])]
    model.respond = script(plan=plans, port=[call("replan", reason="There is no v1 API.")])
    _, result = run()
    assert result.state == "succeeded"
    assert "There is no v1 API." in asked(model, "plan")[1].text


def test_replanning_is_capped(run, model):
    model.respond = script(
        plan=[finish(tasks=[task("a", "researcher"), task("r", "reviewer", "a")])] * 9, r=[revise("No.")] * 99
    )
    _, result = run(rounds=1)
    assert result.state == "failed"
    assert (len(asked(model, "plan")), len(asked(model, "a"))) == (3, 6)


def test_a_given_plan_is_never_replanned(run, model):
    model.respond = lambda request: SILENT
    _, result = run(plan=plan(task("a", "researcher")))
    assert result.state == "failed"
    assert not asked(model, "plan")
    assert "replan" not in model.requests[0].tools


def test_a_planner_cannot_make_failing_tests_go_away_by_planning_no_change(run, model, tmp_path):
    model.respond = script(
        plan=[finish(tasks=[task("fix", "developer")]), *[finish(tasks=[task("talk", "researcher")])] * 2]
    )
    _, result = run(repo=project(tmp_path), rounds=0)
    assert result.state == "failed"


def test_an_optional_task_may_be_dropped_and_the_answer_says_so(run, model):
    model.respond = script(extra=[SILENT] * 8)
    _, result = run(
        plan=plan(
            task("base", "researcher"),
            task("extra", "researcher", "base", optional=True),
            task("end", "researcher", "extra"),
        )
    )
    assert result.state == "succeeded"
    assert "Missing: the optional task extra" in result.answer
    assert "Summary of base." in asked(model, "end")[0].text


def test_reflect_drafts_criticises_and_revises(run, model):
    model.respond = script(main=[say("Draft."), say("Better draft.")], critique=[revise("Vague.")])
    _, result = run(mode="reflect")
    assert result.answer == "Better draft."
    assert [request.task for request in model.requests] == ["main", "critique", "main", "critique"]


def test_the_critic_may_be_another_model(cluster, model, tmp_path):
    (tmp_path / "s.toml").write_text('[roles.reviewer]\nmodel = "openai:critic"\n')
    cluster.run("run", "Write.", "--mode", "reflect", "--no-memory", "--config", tmp_path / "s.toml")
    assert [request.body["model"] for request in model.requests] == ["scripted", "critic"]


def test_long_writing_delivers_the_approved_chapters_as_they_are(run, model):
    model.respond = script(
        **{
            "authors": [say("# A, first"), say("# A")],
            "reviewers": [say("# R")],
            "_review-of-authors": [revise("No example.")],
        }
    )
    _, result = run(plan=EXAMPLES / "plans/long-writing.yaml")
    assert result.answer == "# A\n\n# R"
    assert len(asked(model, "reviewers")) == 1
    assert not asked(model, "answer")


def debate(model, votes, **more):
    answers = {f"voice-{number}": [say(f"Answer {number}.")] for number in (1, 2, 3)}
    ballots = {
        f"rebuttal-{number}": [finish(f"Because {number}.", vote=f"voice-{vote}")]
        for number, vote in enumerate(votes, 1)
    }
    model.respond = script(**answers, **ballots, **more)


def test_a_debate_is_decided_by_a_count_and_keeps_its_dissent(run, model):
    debate(model, [2, 2, 3])
    job, result = run(mode="debate")
    assert (result.answer, len(model.requests)) == ("Answer 2.", 6)
    assert "Dissent from rebuttal-3, for voice-3 (Answer 3.): Because 3." in job.report()
    assert "Answer " not in asked(model, "voice-3")[0].text.replace("Answer on your own", "")
    assert all(f"Answer {number}." in asked(model, "rebuttal-1")[0].text for number in (1, 2, 3))


def test_a_tied_debate_goes_to_an_arbiter(run, model):
    debate(model, [1, 2, 3], vote=[finish("x", vote="nobody"), finish("It is sounder.", vote="voice-3")])
    job, result = run(mode="debate")
    assert result.answer == "Answer 3."
    assert "The arbiter broke the tie for voice-3: It is sounder." in job.report()


def test_a_review_panel_works_at_once_and_only_its_arbiter_sends_work_back(run, model, tmp_path):
    together = threading.Barrier(3, timeout=30)
    panel = {
        f"_review-{concern}": [
            lambda request, concern=concern: together.wait() is None or revise(f"A point of {concern}.")
        ]
        for concern in ("security", "performance", "style")
    }
    model.respond = script(
        plan=[finish(tasks=chain())],
        fix=[write("calc.py", FIXED), finish(), shell("echo x > note")],
        review=[revise("Merged point.")],
        **panel,
    )
    _, result = run(repo=project(tmp_path), mode="team", panel=True)
    assert result.verified
    arbiter, revision = asked(model, "review")[0].text, asked(model, "fix")[2].text
    assert all(f"A point of {concern}." in arbiter for concern in ("security", "performance", "style"))
    assert "security, performance, style" in arbiter
    assert "Merged point." in revision
    assert "A point of" not in revision
