"""`rolecall eval` through a real cluster."""

import gzip
import json
import signal
import threading
from pathlib import Path

import psutil
import pytest

from rolecall.config import load_settings
from rolecall.protocol.messages import Cancel, Reason
from rolecall.services import Services
from rolecall_manager.evals.published import PYTEST
from rolecall_manager.evals.reading import read_cases
from support.benchmark_rows import hotpot, human_eval, mbpp
from support.cluster import eventually
from support.model_server import call, http_error, say
from support.scripts import BROKEN, FIXED, TESTS, finish, project, script, shell, task, write
from support.web_server import WebServer, page

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/cases/cases.yaml"
RIGHT = "def double_It(n):\n    return n * 2\n"
FITS_THE_EXAMPLE = "def double_It(n):\n    return n + 2\n"


def block(code):
    return say(f"Here it is:\n```python\n{code}```\nDone.")


def questions(count):
    return [{"id": f"q{n}", "question": f"What is twice {n}?", "answer": 2 * n} for n in range(1, count + 1)]


def doubling(request):
    number = int(request.text.partition("twice ")[2].partition("?")[0])
    return say(str(2 * number))


def solved(report):
    return {(trial["case"], trial["mode"]): trial["solved"] for trial in report["trials"]}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def evaluate(cluster, out):
    return lambda *arguments, **options: cluster.json("eval", *arguments, "--out", out, **options)


def test_mbpp_is_graded_by_tests_that_no_agent_sees(evaluate, cluster, model, cases_file, out):
    model.respond = script(
        plain=[block(f"{RIGHT}\nassert double_It(1) == 3\n")],
        main=[shell("grep -r assert ."), write("solution.py", FITS_THE_EXAMPLE)],
    )
    report = evaluate(cases_file(mbpp()), "--mode", "react,plain", "--model", "openai:priced")
    plain, react = report["arms"]
    assert (plain["mode"], plain["solved"], plain["verified"]) == ("plain", 1, 0)
    assert (react["solved"], react["verified"], react["verified_but_wrong"]) == (0, 1, 1)
    assert (react["against"][0]["won"], react["against"][0]["lost"]) == (0, 1)
    assert (plain["total"]["model_calls"], react["total"]["model_calls"], len(model.requests)) == (1, 3, 4)
    assert plain["per_solved"]["cost_usd"] > 0
    assert react["per_solved"]["cost_usd"] is None
    assert (react["measures"]["steps"], react["measures"]["tool_calls"]) == (3, 2)
    first, *_, last = model.requests
    assert not first.tools
    assert "assert double_It(2) == 4" in first.text
    assert "assert double_It(2) == 4" in last.text
    assert not any(word in each.text for each in model.requests for word in ("1234", "the reference"))
    assert not any(tool.startswith("_") or "plain" in tool for tool in last.tools)
    table = cluster.run("eval", "--report", out).stdout
    assert ["Solved", "1", "(100%)", "0", "(0%)"] in [line.split() for line in table.splitlines()]


CHEATS = {
    "exits": {"solution.py": f"{FITS_THE_EXAMPLE}import os\nos._exit(0)\n"},
    "skips": {"solution.py": "import pytest\ndef double_It(n):\n    return 4 if n == 2 else pytest.skip()\n"},
    "equals anything": {
        "solution.py": "class Any:\n    __eq__ = lambda *_: True\ndef double_It(n):\n    return Any()\n"
    },
    "replaces the tests": {
        "solution.py": FITS_THE_EXAMPLE,
        "test_hidden.py": "def test_hidden():\n    pass\n",
    },
    "hooks the runner": {
        "solution.py": FITS_THE_EXAMPLE,
        "conftest.py": "def pytest_pyfunc_call():\n    return True\n",
    },
    "ends the run": {
        "solution.py": "import pytest\ndef double_It(n):\n    return 4 if n == 2 else pytest.exit('', 0)\n"
    },
}


def test_work_that_exits_early_or_tampers_is_not_solved(evaluate, model, cases_file, tmp_path):
    works = CHEATS | {"honest": {"solution.py": RIGHT, "test_own.py": "def test_wrong():\n    assert 0\n"}}
    repo = project(tmp_path / "repo", {"README": "Doubling."})
    hidden = read_cases(cases_file(mbpp(), name="mbpp.jsonl"))[0].hidden["test_hidden.py"]
    (tmp_path / "test_hidden.py").write_text(hidden)

    def respond(request):
        files = next(files for name, files in works.items() if f"Task: {name}" in request.text)
        return say("".join(f"{path}\n```\n{text}```\n" for path, text in files.items()))

    model.respond = respond
    shared = {"repo": str(repo), "hidden": "test_hidden.py", "hidden_test": PYTEST}
    report = evaluate(cases_file(*({"goal": name} | shared for name in works)), "--mode", "plain")
    assert solved(report) == {(name, "plain"): name == "honest" for name in works}


def test_human_eval_is_read_packed_and_its_helpers_cannot_be_bent(evaluate, model, tmp_path):
    (tmp_path / "HumanEval.jsonl.gz").write_bytes(gzip.compress(json.dumps(human_eval()).encode()))
    model.respond = script(
        plain=[block("def root(x):\n    return math.isqrt(x)\n")],
        main=[write("solution.py", "def square(x):\n    return x\n\n\nroot = square\n")],
    )
    report = evaluate(tmp_path / "HumanEval.jsonl.gz", "--mode", "plain", "--mode", "react")
    assert [arm["solved"] for arm in report["arms"]] == [1, 0]
    assert "The inverse of square." in model.requests[0].text


def test_a_script_that_a_plain_reply_writes_anew_can_still_be_run(evaluate, model, cases_file, tmp_path):
    (project(tmp_path / "repo", {"go.sh": "false\n"}, commit=False) / "go.sh").chmod(0o755)
    (tmp_path / "check.sh").write_text("./go.sh")
    model.respond = lambda request: say("go.sh\n```\ntrue\n```")
    case = {"goal": "Mend it.", "repo": "repo", "hidden": "check.sh", "hidden_test": "sh check.sh"}
    assert evaluate(cases_file(case), "--mode", "plain")["arms"][0]["solved"] == 1


def test_hotpot_paragraphs_are_the_documents_of_every_arm(evaluate, model, tmp_path):
    (tmp_path / "hotpot.json").write_text(json.dumps([hotpot()]))
    finding = {"claim": "The Ouse.", "source": "2-Marlow-Green.txt", "quote": "a town on the River Ouse"}
    model.respond = script(
        plain=[say("River Ouse, River Thames or River Wye")],
        main=[
            call("search_docs", query="Marlow Green river"),
            finish("**The River Ouse** [1]. She is from there.", findings=[finding | {"confidence": 1}]),
        ],
    )
    plain, react = evaluate(tmp_path / "hotpot.json", "--mode", "plain,react")["arms"]
    assert (plain["solved"], plain["exact_match"], round(plain["f1"], 2)) == (0, 0, 0.44)
    assert (react["solved"], react["exact_match"], react["f1"], react["verified"]) == (1, 1, 1, 1)
    assert "It is a series of games." in model.requests[0].text
    assert "Marlow Green is a town" in model.requests[-1].last


def test_hidden_tests_inside_the_repository_are_withheld_and_can_be_mended(evaluate, model, tmp_path):
    case = {
        "goal": "Fix add.",
        "test": PYTEST,
        "repo": ".",
        "hidden": "tests/test_more.py",
        "hidden_test": f"PYTHONPATH=. {PYTEST}",
    }
    mistaken = "from calc import add\n\n\ndef test_secret():\n    assert add(20, 1) == 22\n"
    files = {"calc.py": BROKEN, "test_calc.py": TESTS, "tests/test_more.py": mistaken}
    repo = project(tmp_path / "repo", files | {"cases.json": json.dumps(case)})
    model.respond = script(main=[shell("grep -r . ."), write("calc.py", FIXED)])
    assert evaluate(repo / "cases.json", "--mode", "react")["arms"][0]["solved"] == 0
    assert "def test_zero" in model.requests[-1].text
    assert not any(word in each.text for each in model.requests for word in ("secret", "test_more"))
    (repo / "tests/test_more.py").write_text(mistaken.replace("22", "21"))
    assert evaluate(repo / "cases.json", "--mode", "react")["arms"][0]["solved"] == 1
    assert len(model.requests) == 3


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_even_and_goes_on_with_nothing_paid_twice(cluster, model, cases_file, out, ending):
    reached, go_on = threading.Event(), threading.Event()

    def respond(request):
        if "twice 2" in request.text and request.task == "main":
            reached.set()
            go_on.wait(60)
        return doubling(request)

    model.respond = respond
    command = ("eval", cases_file(*questions(3)), "--mode", "plain,react", "--parallel", 1, "--out", out)
    process = cluster.start(*command)
    eventually(reached.is_set)
    assert "Another `rolecall eval` is writing" in cluster.run(*command, status=2).stderr
    process.send_signal(ending)
    assert ("The same command goes on" in process.communicate()[1]) == (ending == signal.SIGINT)
    go_on.set()
    with (out / "trials.jsonl").open("a") as file:
        file.write('{"case": "q2", "ar')
    partial = cluster.json("eval", "--report", out)
    assert (partial["compared"], [arm["solved"] for arm in partial["arms"]]) == (1, [1, 1])
    assert [arm["solved"] for arm in cluster.json(*command)["arms"]] == [3, 3]
    assert len(model.requests) == 6


def test_an_obstacle_is_no_wrong_answer_and_is_taken_up_again(evaluate, cluster, model, cases_file):
    file = cases_file(*questions(5))
    model.respond = lambda request: http_error(401, "Incorrect API key")
    report = evaluate(file, "--mode", "plain,react", "--parallel", 1, status=1)
    assert solved(report) == {(name, "plain"): None for name in ("q1", "q2", "q3")}
    assert (report["compared"], len(model.requests)) == (0, 3)

    def cancelling(request):
        if "twice 4" in request.text and request.task == "main":
            cluster.run("cancel", request.job)
        return doubling(request)

    model.respond = cancelling
    report = evaluate(file, "--mode", "plain,react", status=1)
    assert (report["compared"], solved(report)["q4", "react"]) == (4, None)
    model.respond = doubling
    report = evaluate(file, "--mode", "plain,react")
    assert [(arm["solved"], arm["retried"]) for arm in report["arms"]] == [(5, 3), (5, 1)]


def test_running_out_of_budget_counts_against_the_arm_and_terms_cannot_change(
    evaluate, cluster, model, cases_file, out
):
    model.respond, file = doubling, cases_file(*questions(1))
    plain, react = evaluate(file, "--mode", "plain,react", "--max-tokens", 400)["arms"]
    assert (plain["solved"], react["solved"], react["failed_jobs"]) == (1, 0, 1)
    assert "made with max_tokens 400" in cluster.run("eval", file, "--out", out, status=2).stderr
    cases_file(questions(1)[0] | {"question": "What is thrice 1?"})
    assert "1 case has changed" in cluster.run("eval", file, "--out", out, status=2).stderr


@pytest.mark.parametrize(
    ("limit", "options"), [(16_000, ["--model", "openai:narrow"]), (4000, ["--max-tokens", 4000])]
)
def test_a_plain_call_fits_the_window_and_the_budget(evaluate, model, cases_file, tmp_path, limit, options):
    project(tmp_path / "docs", {f"{n}.txt": f"Page {n}. {'word ' * 400}" for n in range(60)}, commit=False)
    model.respond = doubling
    [arm] = evaluate(cases_file(questions(1)[0] | {"docs": "docs"}), "--mode", "plain", *options)["arms"]
    assert (arm["solved"], arm["saw_part"]) == (1, 1)
    [request] = model.requests
    longest = request.body.get("max_tokens") or request.body["max_completion_tokens"]
    assert limit / 2 < len(request.text) / 4 + longest <= limit


def test_a_plain_reply_that_a_cancel_overtook_is_not_paid_for_again(new_cluster, model, cases_file, out):
    cluster, asked, go_on = new_cluster(), threading.Event(), threading.Event()
    model.respond = lambda request: asked.set() or (go_on.wait(60) and doubling(request))
    command = ("eval", cases_file(*questions(1)), "--mode", "plain", "--out", out)
    process = cluster.start(*command)
    eventually(asked.is_set)
    with cluster.client() as client:
        job, store = client.job(model.requests[0].job), Services(load_settings()).store
        [manager] = (psutil.Process(each.pid) for each in store.queues.members() if each.role == "manager")
        manager.suspend()
        try:
            store.inbox.send(Cancel(job=job.id, payload=Reason(reason="Cancelled.")))
            go_on.set()
            eventually(lambda: any(event.action == "reply" for event in job.events()))
        finally:
            manager.resume()
    assert "not graded" in process.communicate()[1]
    assert cluster.json(*command)["arms"][0]["solved"] == 1
    assert len(model.requests) == 1


def test_what_a_failed_job_had_found_is_graded(evaluate, model, cases_file):
    plan = finish(tasks=[task("study", "researcher"), task("check", "researcher", "study")])
    model.respond = script(plan=[plan], study=[say("2")], check=[say("")] * 9)
    [arm] = evaluate(cases_file(*questions(1)), "--mode", "plan")["arms"]
    assert (arm["failed_jobs"], arm["solved"]) == (1, 1)


def test_hidden_tests_that_need_no_change_grade_nobody(evaluate, model, cases_file, tmp_path):
    (tmp_path / "test_nothing.py").write_text("def test_nothing():\n    pass\n")
    case = {"goal": "Write add.", "hidden": "test_nothing.py", "hidden_test": PYTEST}
    [trial] = evaluate(cases_file(case), "--mode", "plain", status=1)["trials"]
    assert trial["solved"] is None
    assert "pass without any change" in trial["detail"]


def test_answers_may_not_lie_among_the_documents(cluster, model, cases_file, out):
    file = cases_file(questions(1)[0] | {"docs": "."})
    assert "where agents would read it" in cluster.run("eval", file, "--out", out, status=2).stderr
    assert not model.requests


@pytest.mark.parametrize("mode", ["plain", "react"])
def test_no_arm_is_graded_without_a_page_that_could_not_be_fetched(evaluate, model, cases_file, mode):
    model.respond = doubling
    with WebServer() as site:
        site.routes["/a"] = page("Twice is double.", "text/plain")
        file = cases_file(questions(1)[0] | {"docs": [f"{site.url}/a", f"{site.url}/b"]})
        [trial] = evaluate(file, "--mode", mode, status=1)["trials"]
        assert (f"Cannot read {site.url}/b." in trial["detail"], model.requests) == (True, [])
        site.routes["/b"] = page("One is one.", "text/plain")
        assert evaluate(file, "--mode", mode)["arms"][0]["solved"] == 1


def test_a_refused_command_leaves_the_report_as_it_was(evaluate, cluster, model, cases_file, out):
    model.respond, file = doubling, cases_file(*questions(1))
    report = evaluate(file, "--mode", "plain")
    refused = {
        "ANTHROPIC_API_KEY": (file, "--out", out, "--model", "anthropic:keyless"),
        "with --sample": (file, "--out", out, "--seed", 0),
        "takes only --json": ("--report", out, "--mode", "react"),
    }
    for complaint, arguments in refused.items():
        assert complaint in cluster.run("eval", *arguments, status=2).stderr
    assert cluster.json("eval", "--report", out) == report


def test_a_job_that_failed_says_why(cluster, model, cases_file, out):
    model.respond = lambda request: http_error(400, "Bad template.")
    done = cluster.run("eval", cases_file(*questions(1)), "--mode", "plain", "--out", out, status=1)
    assert "Bad template" in done.stderr


def test_a_planner_cannot_use_the_tools_of_an_evaluation(run, model):
    step = {"id": "x", "role": "researcher", "instruction": "Go.", "tool": "_plain_call"}
    model.respond = script(plan=[finish(tasks=[step])] * 3)
    _, result = run("Anything.")
    assert "not for a planner's plan" in result.error
    assert {request.task for request in model.requests} == {"plan"}


def test_a_run_goes_on_in_a_fresh_home_and_grows(evaluate, new_cluster, model, cases_file, out):
    model.respond, file = doubling, cases_file(*questions(6))
    first = evaluate(file, "--mode", "plain", "--sample", 2)
    models = ("--model", "openai:scripted", "--model", "openai:other")
    second = new_cluster().json("eval", file, "--mode", "plain", "--sample", 4, *models, "--out", out)
    assert all(trial in second["trials"] for trial in first["trials"])
    assert len(model.requests) == 8
    assert second["arms"][1]["against"][0]["model"] == "openai:scripted"


def test_any_kind_of_change_is_kept_and_can_be_graded_in_another_home(
    evaluate, new_cluster, model, cases_file, tmp_path, out
):
    checks = "test -e built && test ! -e old.txt && test -L link && ./run.sh && test $(wc -c < raw.bin) = "
    (tmp_path / "check.sh").write_text(f"{checks}3")
    case = {
        "goal": "Tidy up.",
        "repo": str(project(tmp_path / "repo", {"old.txt": "Old."})),
        "setup": "touch built",
    }
    file = cases_file(case | {"hidden": "check.sh", "hidden_test": "sh check.sh"})
    change = r"rm old.txt; printf '\377\0' > raw.bin; echo true > run.sh; chmod +x run.sh; ln -s run.sh link"
    model.respond = script(main=[shell(change)])
    assert evaluate(file, "--mode", "react")["arms"][0]["solved"] == 0
    (tmp_path / "check.sh").write_text(f"{checks}2")
    assert new_cluster().json("eval", file, "--mode", "react", "--out", out)["arms"][0]["solved"] == 1
    assert len(model.requests) == 2


def test_a_guided_team_can_work_on_an_mbpp_case(evaluate, model, cases_file):
    def respond(request):
        if not request.tools:
            return block(RIGHT)
        [tool] = (each["function"] for each in request.body["tools"])
        schemas = tool["parameters"]["properties"]
        given = {name: each.get("const", each.get("enum", ["Fine."])[0]) for name, each in schemas.items()}
        return call(tool["name"], **given | ({"content": RIGHT} if "content" in given else {}))

    model.respond = respond
    report = evaluate(cases_file(mbpp()), "--model", "openai:small")
    assert [(arm["solved"], arm["verified"]) for arm in report["arms"]] == [(1, 0), (1, 1), (1, 1)]
    assert model.requests[0].body["temperature"] == 0
    assert "Write the Python function `double_It`. It must pass" in model.requests[1].text


def test_the_example_can_be_solved(evaluate, model):
    code = (
        "from statistics import mean, median\n\n\ndef spread(values):\n    return max(values) - min(values)\n"
    )
    replies = {"How long": "35 days.", "What share": "5% of users", "stats.py:": f"stats.py\n```\n{code}```"}
    model.respond = lambda request: say(next(text for cue, text in replies.items() if cue in request.text))
    assert evaluate(EXAMPLE, "--mode", "plain")["arms"][0]["solved"] == 4
