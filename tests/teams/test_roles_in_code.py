"""Roles, tools, outputs and conversations that are written in Python."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pydantic import BaseModel

from rolecall import InputError, Role
from support import coded_roles
from support.coded_roles import Reply
from support.model_server import call, say
from support.scripts import asked, finish, plan, script, task


class Count(BaseModel):
    count: int
    findings: list[str] = []


def untyped(order):
    return order


def opaque(lock: threading.Event) -> None:
    pass


def results_of(ask, model, *calls, **options):
    model.respond = script(main=[*calls, finish(text="Done.")])
    result = ask(role="clerk", **options)
    assert result.output == Reply(text="Done.")
    return [request.last for request in model.requests[1:]]


def test_an_output_has_its_type_and_goes_back_if_its_validator_objects(ask, model, team, cluster):
    model.respond = script(main=[finish(text=5), finish(text="go away"), finish(text="Welcome.")])
    result = ask(role="clerk")
    assert (result.output, team.jobs(1)[0].output) == (Reply(text="Welcome."),) * 2
    assert "be polite" in model.requests[2].last
    assert cluster.json("status", result.id)["output"] == {"text": "Welcome."}
    assert '"text": "Welcome."' in team.job(result.id).report()


def test_a_tool_knows_who_asks_and_the_model_neither_sees_nor_sets_that(ask, model):
    calls = [call("whoami"), call("whoami", ctx={"user": "bob"})]
    known, refused = results_of(ask, model, *calls, user="u7", context={"shop": "north-17"})
    assert json.loads(known) | {"key": ""} == {
        "user": "u7",
        "job": model.requests[0].job,
        "is_north": True,
        "key": "",
    }
    assert "ctx: unknown field" in refused
    assert not any(b"north-17" in each.raw for each in model.requests)
    assert b'"ctx"' not in model.requests[0].raw


def test_a_key_changes_only_after_a_success_or_with_the_arguments(ask, model):
    calls = [call("flaky"), call("whoami"), call("flaky"), call("whoami"), call("whoami", note="x")]
    failed, first, again, *others = results_of(ask, model, *calls)
    assert failed == again
    assert len({json.loads(each)["key"] for each in (first, *others)}) == 3


def test_tools_work_as_people_write_them(ask, model):
    ping = call("ping", url=f"{model.url}/api/show")
    calls = [
        ping,
        call("leave"),
        ping,
        call("dawdle"),
        ping,
        call("scaled", number=2),
        call("raw"),
        call("folder"),
    ]
    one, left, two, late, three, scaled, raw, folder = results_of(ask, model, *calls)
    assert (one, two, three, scaled, folder) == ("200", "200", "200", "6", str(Path.cwd()))
    assert ("SystemExit" in left, "timed out" in late) == (True, True)
    assert json.loads(raw) == {"plain": "_wA=", "model": {"content": "_g=="}}
    assert b"factor" not in model.requests[0].raw


def test_a_next_turn_keeps_the_role_the_user_the_context_and_the_tools_results(ask, model):
    model.respond = script(main=[call("scaled", number=1234), finish(text="It is done.")])
    first = ask(role="clerk", user="u7", context={"shop": "north-17"})
    model.respond = script(main=[call("whoami"), finish(text="Again.")])
    second = ask("And now?", after=first.id)
    *_, opening, last = model.requests
    assert (second.output, second.user, opening.role) == (Reply(text="Again."), "u7", "clerk")
    assert 'scaled({"number": 1234}) -> 3702' in opening.text
    assert ("It is done." in opening.text, json.loads(last.last)["is_north"]) == (True, True)


@pytest.mark.parametrize(
    ("options", "replies", "calls"),
    [
        ({"role": "writer"}, {"main": [finish(count=2)]}, 1),
        ({"role": "researcher"}, {"main": [finish(output={"count": 2}, findings=[])]}, 1),
        (
            {"plan": plan(task("a", "writer"), task("b", "writer"))},
            {"answer": [say("2"), finish(count=2)]},
            4,
        ),
    ],
)
def test_a_job_has_an_output_of_its_own(ask, model, options, replies, calls):
    model.respond = script(**replies)
    assert (ask(output=Count, **options).output, len(model.requests)) == (Count(count=2), calls)


def test_the_command_line_takes_a_schema_and_a_context(cluster, model, tmp_path):
    (schema := tmp_path / "shape.json").write_text(
        '{"type": "array", "items": {"type": "integer"}}', "utf-16"
    )
    model.respond = script(main=[finish(output=["x"], findings=[]), finish(output=[1, 2], findings=[])])
    options = ["--role", "researcher", "--no-memory", "--output", schema, "--context", '{"a": 1}']
    assert cluster.json("run", "Count.", *options)["output"] == [1, 2]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"output": threading.Event}, "Event, has no JSON schema"),
        ({"output": {"type": "whole"}}, "is not a JSON schema"),
        ({"output": {"count": {"type": "integer"}}}, "describes nothing"),
        ({"output": "absent.json"}, "absent.json"),
        ({"context": {"when": object()}}, "not JSON"),
        ({"context": "[1]"}, "must be a JSON object"),
        ({"context": {"a": "x" * 100_001}}, "limit is 100,000"),
    ],
)
def test_a_wrong_output_or_context_is_refused(team, options, error):
    with pytest.raises(InputError, match=error):
        team.submit("Hello.", **options)


def test_a_backlogs_own_columns_of_prose_stay_its_own(team, model, caplog):
    row = {"goal": "Hello.", "context": "From the offsite", "output": "A memo", "content": "x"}
    [job] = team.submit_batch([row], role="writer", no_memory=True)
    assert (job.wait(150).output, "content, context, output" in caplog.text) == (None, True)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"tools": [untyped]}, "untyped of the role r needs a type for its parameter order"),
        ({"tools": [lambda: 1]}, "<lambda> of the role r cannot be imported"),
        ({"tools": [opaque]}, "opaque of the role r has no schema"),
        ({"tools": untyped}, "in lists"),
        ({"output": threading.Event}, "role r, Event, has no JSON schema"),
        ({"delegates_to": ["nobody"]}, "delegates to nobody"),
        ({"tools": ["raed_file"]}, "no tool 'raed_file'"),
    ],
)
def test_a_role_that_cannot_work_is_refused_at_submission(cluster, fields, error):
    with (
        cluster.client(roles=[Role("r", "Hello.", **fields)]) as client,
        pytest.raises(InputError, match=error),
    ):
        client.submit("Hello.", role="r")


def test_another_clients_role_is_shared_and_never_replaced(ask, cluster):
    ask(role="writer")
    with cluster.client(roles=[coded_roles.WRITER]) as client:
        assert client.submit("Hello.", role="writer", no_memory=True).wait(150).state == "succeeded"
    for name, error in (
        ("writer", "Another client is serving"),
        ("researcher", "has its own role researcher"),
    ):
        with cluster.client(roles=[Role(name, "Other.")]) as client, pytest.raises(InputError, match=error):
            client.submit("Hello.", role=name)


def test_a_script_needs_its_guard_and_may_take_a_built_in_roles_name(new_cluster, model, tmp_path):
    cluster, file = new_cluster(), tmp_path / "my script.py"
    program = (
        "from rolecall import Client, Role\n"
        "def word() -> str: return {word!r}\n"
        "if {guard}:\n"
        "    client = Client(roles=[Role('researcher', 'Mine.', tools=[word])])\n"
        "    print(client.submit('Hi.', role='researcher', no_memory=True).wait(100).answer)\n"
    )

    def run(**parts):
        file.write_text(program.format(**parts))
        return subprocess.run([sys.executable, file], env=cluster.environment, capture_output=True, text=True)

    model.respond = lambda request: say(request.last) if request.step else call("word")
    assert 'behind `if __name__ == "__main__":`' in run(word="", guard=True).stderr
    assert [run(word=word, guard="__name__ == '__main__'").stdout for word in ("old", "new")] == [
        "old\n",
        "new\n",
    ]
    assert asked(model, "main")[0].tools == ["word", "read_output", "finish"]


def test_the_settings_name_a_module_whose_role_a_worker_serves(new_cluster, model):
    tables = '[roles.clerk]\nmodule = "support.coded_roles"\nmax_steps = 7\n[team]\nroles = ["clerk"]\n'
    cluster = new_cluster(f"{tables}[tools.scaled]\nneeds_approval = true\n")
    model.respond = script(main=[call("scaled", number=2), finish(text="No.")])
    assert cluster.json("run", "Hi.", "--role", "clerk", "--no-memory", "--unattended")["output"] == {
        "text": "No."
    }
    assert ("You have 7 steps" in model.requests[0].text, "not approved" in model.requests[1].last) == (
        True,
        True,
    )
    cluster.settings.write_text(f"{tables}[tools.scalde]\nneeds_approval = true\n")
    assert "table for scalde" in cluster.run("up", "--detach", status=2).stderr
