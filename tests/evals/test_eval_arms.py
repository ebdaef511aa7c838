"""The arms that a team is compared with, and what is kept of its candidates."""

import json

import pytest

from support.benchmark_rows import mbpp
from support.model_server import http_error, say
from support.scripts import finish, script, task, write

pytestmark = pytest.mark.slow

RIGHT = "def double_It(n):\n    return n + n\n\n\n# Longer, and so ranked second.\n"
FITS_THE_EXAMPLE = "def double_It(n):\n    return n + 2\n"
QUESTION = {"id": "q", "question": "What is twice 1?", "answer": 2}


@pytest.fixture
def evaluate(cluster, tmp_path):
    return lambda *arguments, **more: cluster.json("eval", *arguments, "--out", tmp_path / "results", **more)


def tokens(arm):
    return arm["total"]["input_tokens"] + arm["total"]["output_tokens"]


def test_every_candidate_is_kept_and_graded_and_one_agent_gets_the_teams_tokens(
    evaluate, model, cases_file, tmp_path
):
    model.respond = script(
        plan=[finish(tasks=[task("fix", "developer", candidates=2)], answer=["fix"])],
        main=[write("solution.py", "double_It = None\n")],
        fix=[finish("The goal leaves it open.")],
        **{"fix.1": [write("solution.py", FITS_THE_EXAMPLE)], "fix.2": [write("solution.py", RIGHT)]},
    )
    report = evaluate(cases_file(mbpp()), "--mode", "matched,team")
    team, matched = report["arms"]
    assert (team["solved"], team["any_candidate"], matched["mode"]) == (0, 1, "matched-team")
    assert [other["mode"] for other in team["against"]] == ["matched-team"]
    assert report["trials"][0]["candidates"] == {"fix.1": False, "fix.2": True}
    assert tokens(team) / 2 < tokens(matched) <= tokens(team)
    assert "out of budget" in report["trials"][1]["error"]
    stored = [json.loads(line) for line in (tmp_path / "results/trials.jsonl").read_text().splitlines()]
    assert stored[0]["work"]["candidates"]["fix.2"]["solution.py"]["text"] == RIGHT


def test_mini_swe_agent_runs_its_own_loop_on_the_same_model(evaluate, model, cases_file):
    commands = [
        f"printf {json.dumps(RIGHT)} > solution.py; pytest -q",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    ]
    model.respond = script(
        peer=[say("No action."), *(say(f"```mswea_bash_command\n{each}\n```") for each in commands)]
    )
    [arm] = evaluate(cases_file(mbpp()), "--mode", "mini-swe-agent")["arms"]
    assert (arm["solved"], arm["total"]["model_calls"]) == (1, 3)
    assert "Expected exactly 1 action" in model.requests[1].last
    assert "1 passed" in model.requests[2].last


def test_neither_a_rejected_request_nor_a_fallback_is_counted_for_a_model(evaluate, model, cases_file):
    for status in (400, 401):
        model.respond = lambda request, status=status: (
            http_error(status, "No.") if request.body["model"] == "flaky" else say("2")
        )
        report = evaluate(cases_file(QUESTION), "--mode", "react", "--model", "openai:flaky", status=1)
        assert (report["compared"], report["trials"][0]["solved"]) == (0, None)


def test_a_run_that_met_its_cap_goes_on_once_the_cap_is_dropped(evaluate, model, cases_file):
    model.respond = lambda request: say("2")
    arguments = (cases_file(QUESTION), "--mode", "react", "--model", "openai:priced")
    assert evaluate(*arguments, "--batch-max-cost", "0.0000001", status=1)["compared"] == 0
    assert evaluate(*arguments)["arms"][0]["solved"] == 1
