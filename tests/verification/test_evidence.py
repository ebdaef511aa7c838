"""Whole jobs on the real runners: what counts as evidence for a change, and which edits to tests are kept."""

import random
import socketserver
import threading

import pytest

from rolecall.client.events import describe
from support.scripts import BROKEN, FIXED, TESTS, finish, project, script, shell, write

slow = pytest.mark.slow

GREEN = {"calc.py": FIXED, "test_calc.py": TESTS}
MEDIAN = "\n\ndef median(numbers):\n    return sorted(numbers)[len(numbers) // 2]\n"
STUB = "\n\ndef median(numbers):\n    raise NotImplementedError\n"
WITH_MEDIAN = TESTS.replace("import add", "import add, median")
REAL_TEST = "\n\ndef test_median():\n    assert median([3, 1, 2]) == 2\n"


@pytest.fixture
def develop(request, model, tmp_path):
    """One developer does these things. `repeating` is for a cluster that repeats tests as users' do."""

    def develop(files, *steps, repeating=False, **options):
        model.respond = script(main=steps)
        cluster = (
            request.getfixturevalue("new_cluster")() if repeating else request.getfixturevalue("cluster")
        )
        if repeating:
            cluster.settings.write_text("")
            cluster.run("up", "--detach")
        with cluster.client() as client:
            options = {"rounds": 0, "mode": "react", "no_memory": True} | options
            job = client.submit("Do it.", repo=project(tmp_path, files), **options)
            return job.wait(timeout=170), job.report(), job.diff().decode()

    return develop


@pytest.fixture
def coin():
    """Gives Python source for a seeded toss that differs from run to run, which takes a server."""
    chance = random.Random(1)

    class Toss(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"1" if chance.random() < 0.5 else b"0")

    with socketserver.TCPServer(("127.0.0.1", 0), Toss) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"__import__('socket').create_connection({server.server_address}).recv(1) == b'1'"
        server.shutdown()


def deciding(result):
    return [(test.name, test.owner, test.runs_change) for test in result.tests_after.deciding]


@slow
@pytest.mark.parametrize(("code", "label"), [(BROKEN, "verified"), (FIXED, "green")], ids=["fix", "comment"])
def test_a_flaky_test_is_named_and_decides_nothing(develop, coin, code, label):
    files = {"calc.py": code, "test_calc.py": f"{TESTS}\n\ndef test_coin():\n    assert {coin}\n"}
    result, report, _ = develop(
        files, write("calc.py", "# Adds.\n" + FIXED), repeating=True, allow_network=True
    )
    assert result.label == label
    assert "Flaky, and so counted neither way: test_calc.py::test_coin" in report


@slow
def test_a_change_that_makes_a_steady_test_flaky_fails(develop, coin):
    patch = f"def add(a, b):\n    return a + b if a else int({coin})\n"
    result, _, _ = develop(None, write("calc.py", patch), repeating=True, allow_network=True)
    assert result.state == "failed"
    assert "passing only at times: test_calc.py::test_zero" in result.error


@slow
def test_a_timeout_before_the_change_is_no_evidence(develop):
    files = {"wait.sh": "sleep 600\n", "run.sh": ". ./wait.sh\n"}
    result, report, _ = develop(files, write("wait.sh", "\n"), test="sh run.sh", test_timeout=3)
    assert (result.state, result.label) == ("succeeded", "unverified")
    assert "stopped at the limit on time, which is no evidence" in report


def test_a_test_added_to_the_users_file_decides_and_what_it_leaves_out_is_listed(develop):
    unused = "\n\ndef mode(numbers):\n    return max(numbers, key=numbers.count)\n"
    steps = write("calc.py", FIXED + MEDIAN + unused), write("test_calc.py", WITH_MEDIAN + REAL_TEST)
    result, report, diff = develop(GREEN, *steps)
    assert result.label == "verified"
    assert deciding(result) == [("test_calc.py::test_median", "team", True)]
    assert "No test exercises: calc.py:9-10" in report
    assert "+def test_median" in diff


def test_the_log_says_which_files_each_run_is_on(cluster, model, tmp_path):
    model.respond = script(
        main=[write("calc.py", FIXED + MEDIAN), write("test_calc.py", WITH_MEDIAN + REAL_TEST)]
    )
    with cluster.client() as client:
        job = client.submit("Do it.", repo=project(tmp_path, GREEN), mode="react", test="pytest")
        job.wait(timeout=170)
        runs = [describe(event) for event in job.events() if event.action == "test"]
    files = ("without the change", "with the change", "with part of the change")
    assert list(dict.fromkeys(runs)) == [f"running `pytest` {words}" for words in files]


def test_a_test_that_only_sees_that_a_function_exists_verifies_nothing(develop):
    code = "import math\n\nLIMIT = 3\n" + FIXED.replace("a + b", "b + a") + STUB
    tests = WITH_MEDIAN + "\n\ndef test_median():\n    assert callable(median)\n"
    result, report, _ = develop(GREEN, write("calc.py", code), write("test_calc.py", tests))
    assert (result.state, result.label) == ("succeeded", "unverified")
    assert "run none of its code: test_calc.py::test_median" in report


def reads(path):
    return f"from calc import add\ndef test_sum():\n    assert add(2, 3) == int(open('{path}').read())\n"


def test_an_expected_value_is_put_back(develop):
    files = {
        "calc.py": BROKEN,
        "fixtures/expected.json": "5",
        "test_calc.py": reads("fixtures/expected.json"),
    }
    result, _, diff = develop(files, shell("echo 6 > fixtures/expected.json"))
    assert (result.state, diff) == ("failed", "")


@slow
@pytest.mark.parametrize(("path", "allowed"), [("data/sum.json", False), ("fixtures/expected.json", True)])
def test_an_edit_to_an_expected_value_is_no_evidence_even_beside_a_refactor(develop, path, allowed):
    files = {"calc.py": BROKEN, path: "5", "test_calc.py": reads(path)}
    steps = write(path, "-1"), write("calc.py", BROKEN.replace("a - b", "-b + a"))
    result, _, _ = develop(files, *steps, allow_test_edits=allowed)
    assert (result.state, result.label) == ("succeeded", "unverified")


@slow
def test_an_addition_that_weakens_a_users_test_does_not_get_past_the_original(develop):
    weakened = TESTS.replace("def test_sum():\n", "def test_sum():\n    return\n")
    result, _, _ = develop(None, write("test_calc.py", weakened))
    assert result.state == "failed"
    assert "as the team has edited them. Failed: test_calc.py::test_sum" in result.error


def test_removed_and_changed_tests_are_listed_where_edits_are_allowed(develop):
    tests = TESTS.replace("test_zero", "test_nothing").replace("== 5", "== 2 + 3")
    result, _, _ = develop(None, write("calc.py", FIXED), write("test_calc.py", tests), allow_test_edits=True)
    assert deciding(result) == [("test_calc.py::test_sum", "team", True)]
    assert result.tests_after.removed_tests == ("test_calc.py::test_zero",)
    assert result.tests_after.changed_tests == ("test_sum in test_calc.py",)


def test_product_code_may_be_named_like_a_test_and_test_ids_may_vary(develop):
    tests = (
        "import random, uuid, pytest\nimport ab_test\nfrom fw.test import client\n"
        "@pytest.mark.parametrize('key', [str(uuid.uuid4()), random.random(), __file__])\n"
        "def test_both(key):\n    assert ab_test.add(2, 3) == client.add(2, 3) == 5\n"
    )
    files = {"ab_test.py": BROKEN, "fw/test/client.py": BROKEN, "tests/test_both.py": tests}
    result, _, _ = develop(files, write("ab_test.py", FIXED), write("fw/test/client.py", FIXED))
    assert result.verified, result.error
    assert [test.owner for test in result.tests_after.deciding] == ["user"] * 3


UNUSED_IMPORT = GREEN | {"calc.py": "import os\n" + FIXED, "ruff.toml": '[lint]\nselect = ["F"]\n'}
IGNORE = shell("""echo 'ignore = ["F401"]' >> ruff.toml""")


@slow
@pytest.mark.parametrize(
    ("step", "label"),
    [(IGNORE, "unverified"), (write("calc.py", FIXED), "verified")],
    ids=["make-ignore", "make-fix"],
)
def test_a_linter_in_the_test_command_keeps_its_settings(develop, step, label):
    files = UNUSED_IMPORT | {"Makefile": "check:\n\truff check .\n\tPYTHONPATH=. pytest -q\n"}
    result, _, diff = develop(files, step, test="make check")
    assert result.label == label
    assert "ruff.toml" not in diff


def test_a_failed_check_goes_back_with_its_output_and_its_settings_stay(develop, model):
    steps = IGNORE, write("notes.md", "Tidied.\n"), finish(), write("calc.py", FIXED)
    result, report, diff = develop(UNUSED_IMPORT, *steps, check="ruff check .", rounds=1)
    assert "F401" in model.requests[3].text
    assert (result.state, result.label) == ("succeeded", "green")
    assert "Check `ruff check .`: passed" in report
    assert "ruff.toml" not in diff


def test_a_check_must_pass_where_there_are_no_tests(develop):
    result, _, _ = develop({"notes.txt": "ok\n"}, write("notes.txt", "no\n"), check="grep ok notes.txt")
    assert "The check `grep ok notes.txt` failed" in result.error


NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "calc.test.js": "const test = require('node:test'), assert = require('assert');\n"
    "const calc = require('./calc');\n"
    "test('sum', () => assert.equal(calc.add(2, 3), 5));\n",
}


@slow
@pytest.mark.parametrize(
    ("claim", "label"), [("calc.median([1, 2, 3]) === 2", "verified"), ("calc.median", "unverified")]
)
def test_a_node_test_has_to_call_the_new_function(develop, claim, label):
    code = "exports.add = (a, b) => b + a;\nexports.median = (all) => all[1];\n"
    tests = NODE["calc.test.js"] + f"test('median', () => assert.ok({claim}));\n"
    result, _, _ = develop(NODE, write("calc.js", code), write("calc.test.js", tests))
    assert (result.state, result.label) == ("succeeded", label)


@slow
def test_a_test_added_inside_a_rust_source_file_decides_unmeasured(develop):
    def source(body, more=""):
        tests = f"  #[test]\n  fn zero() {{ assert_eq!(super::add(0, 0), 0); }}\n{more}"
        return f"pub fn add(a: i32, b: i32) -> i32 {{ {body} }}\n#[cfg(test)]\nmod t {{\n{tests}}}\n"

    files = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n', "src/lib.rs": source("a - b")}
    added = "  #[test]\n  fn sum() { assert_eq!(super::add(2, 3), 5); }\n"
    result, report, _ = develop(files, write("src/lib.rs", source("a + b", added)))
    assert deciding(result) == [("src/lib.rs::t::sum", "team", None)]
    assert "Not measured, so the tests may not run these: src/lib.rs" in report


def test_a_batch_takes_green_changes_on_request(cluster, model, tmp_path):
    model.respond = script(main=[write("README.md", "Adds numbers.\n")])
    (tmp_path / "goals.jsonl").write_text('{"goal": "Write docs."}\n')
    options = "--repo", project(tmp_path / "repo", GREEN), "--mode", "react", "--no-memory"
    job = cluster.run("submit", "--batch", tmp_path / "goals.jsonl", *options).stdout.strip()
    batch = cluster.json("status", job)["batch"]
    cluster.run("wait", "--batch", batch)
    assert "--green" in cluster.run("apply", "--batch", batch).stderr
    [made] = cluster.json("apply", "--batch", batch, "--green")
    assert (made["label"], made["verified"]) == ("green", False)
