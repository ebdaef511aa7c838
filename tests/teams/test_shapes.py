"""Shapes that are decided at run time: `for_each`, `when`, and an agent's subtasks."""

import json
import threading

import pytest

from rolecall import InputError
from support.cluster import eventually
from support.model_server import call, http_error, say
from support.scripts import FIXED, asked, default, finish, plan, project, revise, script, task, write


def each(role="writer", **more):
    return task("each", role, for_each="{{list}}", **more)


def delegate(*roles):
    return call(
        "delegate", subtasks=[{"role": role, "instruction": f"Part {n}."} for n, role in enumerate(roles)]
    )


def test_each_item_gets_a_task_and_later_tasks_get_every_result(ask, model):
    items = [{"city": "Oslo"}, {"city": "{{list}}"}]
    model.respond = script(list=[say(json.dumps({"found": items}))])
    looks = task("each", "writer", for_each="{{list.found}}", instruction="See {{item.city}}.")
    result = ask(plan=plan(task("list", "writer"), looks, task("sum", "writer", "each"), answer=["each"]))
    assert [t.instruction for t in result.tasks if t.id.startswith("each.")] == ["See Oslo.", "See {{list}}."]
    assert all(f"Summary of each.{n}." in asked(model, "sum")[0].text for n in (1, 2))
    assert result.answer == "Summary of each.1.\n\nSummary of each.2."


def test_an_item_is_never_run_as_a_command_and_a_tool_gets_the_whole_list(ask, model):
    model.respond = script(list=[finish(output=["a b", "$(echo run)"])])
    echo = each("developer", tool="run_command", arguments={"command": "printf %s {{item}}"})
    second = task("second", "clerk", tool="whoami", arguments={"note": "{{each.1}}"})
    result = ask(plan=plan(task("list", "lister"), echo, second, answer=["each"]))
    assert (result.state, result.answer) == ("succeeded", "a b\n\n$(echo run)")


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("[]", "succeeded"),
        ("Oslo and Bergen", "is not a JSON list"),
        (str([1] * 501), "limit of for_each is 500"),
    ],
    ids=["empty", "prose", "long"],
)
def test_a_list_may_be_empty_and_must_be_a_list_within_the_limit(ask, model, text, outcome):
    model.respond = script(list=[say(text)])
    result = ask(plan=plan(task("list", "writer"), each(), answer=["each"]))
    assert (outcome in (result.error or result.state), len(model.requests)) == (True, 1)


def test_a_list_that_is_made_again_gets_new_tasks(ask, model, team):
    model.respond = script(list=[finish(output=["a", "b", "c"]), finish(output=["x", "y"])])
    first = ask(plan=plan(task("list", "lister"), each(), answer=["each"]))
    team.job(first.id).retry("list")
    assert team.job(first.id).wait(150).answer == "Summary of each.1.\n\nSummary of each.2."
    assert "The item: y" in asked(model, "each.2")[-1].text


def test_a_gate_sends_back_the_tasks_of_the_items_and_not_the_list(ask, model):
    model.respond = script(list=[finish(output=["a", "b"])], review=[revise("Too short.")])
    result = ask(
        plan=plan(task("list", "lister"), each(), task("review", "reviewer", "each"), answer=["each"])
    )
    assert (result.state, [len(asked(model, name)) for name in ("list", "each.1", "each.2")]) == (
        "succeeded",
        [1, 2, 2],
    )


@pytest.mark.parametrize(
    ("value", "state"), [(True, "finished"), (False, "skipped"), ("No.", "skipped"), ([], "skipped")]
)
def test_a_task_is_skipped_unless_its_condition_is_true(ask, model, value, state):
    model.respond = script(check=[say(json.dumps({"urgent": value}))])
    tasks = [
        task("check", "writer"),
        task("call", "writer", when="{{check.urgent}}"),
        task("end", "writer", "call"),
    ]
    result = ask(plan=plan(*tasks, answer=["end"]))
    assert ([each.state for each in result.tasks], result.answer) == (
        ["finished", state, "finished"],
        "Summary of end.",
    )


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"for_each": "list"}, "write it as"),
        ({"when": "{{absent.ok}}"}, "references that name no task"),
        ({"for_each": "{{list}}", "role": "reviewer"}, "for_each on a gate"),
    ],
)
def test_a_shape_that_cannot_run_is_refused(team, fields, error):
    with pytest.raises(InputError, match=error):
        team.submit("Hello.", plan=plan(task("list", "writer"), task("b", "writer") | fields))


def test_an_agent_that_waits_for_subtasks_holds_no_slot_and_hears_of_a_failure(team, model):
    release = threading.Event()
    slow = lambda request: release.wait(100) and say("The first part.")  # noqa: E731
    failing = [http_error(400, "No.")] * 2
    model.respond = script(main=[delegate("writer", "writer")], **{"main.1": [slow], "main.2": failing})
    job = team.submit("Write.", role="lead", no_memory=True)
    eventually(lambda: asked(model, "main.1"))
    assert team.queues().roles["lead"].running == 0
    release.set()
    assert job.wait(150).answer == "Summary of main."
    _, second = asked(model, "main")
    assert ("The first part." in second.last, "main.2 (writer) failed" in second.last) == (True, True)


def test_depth_count_and_the_choice_of_roles_are_capped(ask, model):
    model.respond = lambda request: default(request) if request.step else delegate("lead")
    assert [each.id for each in ask(role="lead").tasks] == ["main", "main.1", "main.1.1", "main.1.1.1"]
    assert "nested 3 deep" in asked(model, "main.1.1.1")[1].last
    model.respond = script(main=[delegate(*["writer"] * 101), delegate("clerk")])
    assert len(ask(role="lead").tasks) == 1
    assert "can have 100 subtasks" in model.requests[-2].last
    assert "cannot delegate to clerk" in model.requests[-1].last


def test_subtasks_spend_the_jobs_own_budget(ask, model):
    model.respond = script(main=[delegate("writer").but(usage=(9900, 50))])
    assert "out of budget" in ask(role="lead", max_tokens=10_000).error


def test_a_subtasks_change_is_merged_and_tested(ask, model, tmp_path):
    model.respond = script(
        main=[call("read_file", path="calc.py"), delegate("developer"), call("read_file", path="calc.py")],
        developer=[write("calc.py", FIXED)],
    )
    result = ask("Fix add.", role="lead", repo=project(tmp_path))
    assert (result.verified, "a + b" in asked(model, "main")[-1].last) == (True, True)


def test_what_rests_wholly_on_a_skipped_task_is_skipped_too(ask, model):
    model.respond = script(check=[say("no")])
    fix = task("fix", "developer", when="{{check}}")
    tell = task("tell", "clerk", tool="whoami", arguments={"note": "{{fix}}"})
    tasks = plan(task("check", "writer"), fix, tell, task("review", "reviewer", "fix"), answer=["fix"])
    result = ask(plan=tasks, candidates=2)
    assert (result.state, result.answer, len(model.requests)) == ("succeeded", None, 1)
    assert {each.id for each in result.tasks if each.state == "skipped"} == {"fix", "tell", "review"}


def test_a_number_in_a_reference_counts_from_0_and_a_retry_does_every_item_again(ask, model, team):
    second = task("second", "clerk", tool="scaled", arguments={"number": "{{each.1}}"})
    model.respond = script(
        list=[finish(output=["a", "b"])], **{"each.1": [say("1")] * 2, "each.2": [say("2"), say("5")]}
    )
    result = ask(plan=plan(task("list", "lister"), each(), second, answer=["second"]))
    team.job(result.id).retry("each")
    assert (result.answer, team.job(result.id).wait(150).answer) == ("6", "15")


def test_plain_text_will_do_for_an_output_of_text(ask, model):
    model.respond = script(main=[say("Hi.")])
    assert ask(role="writer", output=str).output == "Hi."
