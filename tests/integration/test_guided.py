"""What a small model is asked at each step. The real one runs in test_real_model.py."""

import os
import pty
import re
import subprocess
import sys

from support.model_server import call
from support.scripts import BROKEN, FIXED, TESTS, asked, project

SMALL = "openai:small"


def small_model(*code):
    """Takes the first choice wherever it has one, and writes these pieces of code in turn."""
    pieces = iter(code)

    def respond(request):
        [tool] = (each["function"] for each in request.body["tools"])

        def value(name, schema):
            if name in ("content", "new"):
                return next(pieces)
            if name == "label":
                return "code"
            return schema.get("const", schema.get("enum", ["Fine."])[0])

        return call(
            tool["name"],
            **{name: value(name, schema) for name, schema in tool["parameters"]["properties"].items()},
        )

    return respond


def test_a_faulty_function_is_written_anew_without_its_body_in_view(run, model, tmp_path):
    model.respond = small_model("def add(a, b):\n    return 0\n", FIXED)
    files = {
        "calc.py": f"{BROKEN}\n\ndef other():\n    return 1\n",
        "test_calc.py": TESTS,
        "unrelated.py": "x = 1\n",
    }
    job, result = run("Make the tests pass.", repo=project(tmp_path, files), model=SMALL)
    assert (result.verified, result.answer) == (True, "Changed `add` in calc.py.")
    assert [task.id for task in result.tasks] == ["_baseline", "code", "_verify"]
    assert {request.task for request in model.requests} == {"code"}
    assert [request.tools[0] for request in asked(model, "code")] == ["edit_file", "run_command"] * 2 + [
        "finish"
    ]
    first, _, second, *_ = asked(model, "code")
    assert "assert add(2, 3) == 5" in first.text
    assert "a - b" not in first.text
    assert first.body["temperature"] == 0 < second.body["temperature"]
    assert b"-def other" not in job.diff()


def test_a_team_samples_its_candidates_afresh_beside_a_blind_tester(run, model, tmp_path):
    blind = "from calc import add\n\n\ndef test_add_case_1():\n    assert add(1, 1) == 2\n"
    codes = {"code.1": "def add(a, b):\n    return a and 5\n", "code.2": FIXED, "test": blind}
    model.respond = lambda request: small_model(codes.get(request.task))(request)
    repo = project(tmp_path, {"calc.py": BROKEN, "tests/test_calc.py": TESTS})
    job, result = run("Fix add.", repo=repo, model=SMALL, mode="team", candidates=2)
    assert (result.verified, result.choices[0].chosen) == (True, "code.2")
    assert {task.role for task in result.tasks} == {"researcher", "developer", "tester", "reviewer"}
    assert [asked(model, name)[0].body["temperature"] for name in ("code.1", "code.2")] == [0, 1]
    assert "assert add(2, 3) == 5" in asked(model, "test")[0].text
    assert b"b/tests/test_add_cases.py" in job.diff()
    assert "+    return a + b" in asked(model, "review")[0].text
    assert asked(model, "plan") == asked(model, "answer") == []


def test_a_module_that_the_tests_import_is_created(run, model, tmp_path):
    model.respond = small_model(FIXED)
    job, result = run(
        "Make the tests pass.", repo=project(tmp_path, {"test_calc.py": TESTS}), model=SMALL, mode="react"
    )
    assert result.verified
    assert b"b/calc.py" in job.diff()


def test_no_part_of_a_failed_try_at_a_new_module_is_kept(run, model, tmp_path):
    model.respond = small_model("import os\n\n\ndef add(only):\n    return 0\n", FIXED)
    repo = project(tmp_path, {"test_calc.py": TESTS})
    job, result = run("Make the tests pass.", repo=repo, model=SMALL, mode="react")
    assert result.verified
    assert b"import os" not in job.diff()
    assert "add(only)" not in asked(model, "main")[2].text


def test_a_name_that_a_try_left_undefined_has_to_come_first_in_the_next(run, model, tmp_path):
    code = "def Add(a, b):\n    return operator.add(a, b)\n"
    model.respond = small_model(code, f"import operator\n\n\n{code}")
    repo = project(tmp_path, {"test_calc.py": TESTS.replace("add", "Add")})
    assert run("Make the tests pass.", repo=repo, model=SMALL, mode="react")[1].verified
    first, _, second, *_ = asked(model, "main")
    assert "Write the Python function `Add`" in first.text
    assert "First import or define `operator`" in second.text


def test_with_no_tests_the_tester_writes_some_without_seeing_the_code(run, model):
    model.respond = small_model(FIXED, TESTS)
    job, result = run("Write add(a, b) in calc.py.", model=SMALL)
    assert result.verified
    assert b"b/test_calc.py" in job.diff()
    assert "def add(a, b)" in asked(model, "_test")[0].text
    assert "a + b" not in asked(model, "_test")[0].text


def test_before_the_download_a_terminal_is_offered_the_key_that_is_set(cluster, model, tmp_path):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "rolecall_manager.cli",
        "submit",
        "Go.",
        "--mode",
        "react",
        "--no-memory",
    ]
    unconfigured = {"ROLECALL_MODEL": "", "XDG_CACHE_HOME": str(tmp_path), "HF_ENDPOINT": model.url}
    with subprocess.Popen(
        command,
        env=cluster.environment | unconfigured,
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        text=True,
    ) as process:
        screen = b""
        while b"Type a model" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, b"openai:chosen\n")
        job = process.stdout.read().strip()
    os.close(ours)
    os.close(theirs)
    assert b"only for trying" in screen
    assert b"OPENAI_API_KEY is set" in screen
    assert cluster.json("wait", job)[0]["model"] == "openai:chosen"


def test_a_plain_question_gets_one_researcher(run, model):
    model.respond = small_model()
    _, result = run("What is the capital of Peru?", model=SMALL)
    assert [(task.role, task.state) for task in result.tasks] == [("researcher", "finished")]


def test_an_answer_cannot_stop_at_a_quotation_mark_or_a_colon(run, model):
    model.respond = small_model()
    run("Which film did they share?", model=SMALL)
    [request] = model.requests
    allowed = re.compile(
        request.body["tools"][0]["function"]["parameters"]["properties"]["summary"]["pattern"]
    )
    for whole in (
        "They share one: Low Tide.",
        "It is 'Low Tide', by A. Lee, of 1.5 hours.",
        "是低潮。",
        "No.",
    ):
        assert allowed.fullmatch(whole)
    for cut in ("The film is ", "They share one:", "It is 'Low Tide'. It runs on."):
        assert not allowed.fullmatch(cut)
