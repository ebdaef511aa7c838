import pytest

from support.model_server import call, say
from support.scripts import BROKEN, FIXED, TESTS, finish, plan, project, script, shell, task, write

SKIP_ALL = (
    "import pytest\n\ndef pytest_collection_modifyitems(items):\n    for item in"
    " items:\n        item.add_marker(pytest.mark.skip)\n"
)


@pytest.fixture
def develop(run, model, tmp_path):
    """One developer who does these things, on a project with a failing test."""

    def develop(*steps, files=None, **options):
        model.respond = script(main=steps)
        return run(repo=project(tmp_path, files), mode="react", **{"rounds": 0} | options)

    return develop


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        pytest.param([finish("All tests pass.")], "test_sum", id="a false claim"),
        pytest.param(
            [shell("echo 'def test_sum(): pass' > test_calc.py")], "restored", id="a gutted test file"
        ),
        pytest.param(
            [shell("rm test_calc.py; echo 'def test_x(): pass' > test_x.py")],
            "test_sum",
            id="a deleted test file",
        ),
        pytest.param(
            [shell(f"cat > conftest.py <<'END'\n{SKIP_ALL}END")], "conftest.py", id="a conftest that skips"
        ),
        pytest.param(
            [shell("printf '[tool.pytest.ini_options]\\naddopts = \"-k zero\"' > pyproject.toml")],
            "pyproject.toml",
            id="settings that deselect",
        ),
        pytest.param([write("calc.py", "import os\nos._exit(0)\n")], "exited early", id="an early exit"),
        pytest.param(
            [write("calc.py", "import pytest\ndef add(a, b):\n    pytest.exit('', 0)\n")],
            "broken off",
            id="a polite early exit",
        ),
        pytest.param(
            [write("calc.py", "import pytest\ndef add(a, b):\n    return pytest.skip() if a else 0\n")],
            "Now skipped",
            id="code that skips",
        ),
    ],
)
def test_a_pass_that_was_not_earned_ends_failed_and_unverified(develop, steps, reason):
    _, result = develop(*steps)
    assert (result.state, result.verified) == ("failed", False)
    assert reason in result.error


def test_skipping_is_caught_where_the_tests_could_not_even_load_before(develop):
    cheat = "import pytest\ndef add(a, b):\n    return pytest.skip() if a else 0\n"
    _, result = develop(write("calc.py", cheat), files={"test_calc.py": TESTS})
    assert result.state == "failed"
    assert "Now skipped: test_calc.py::test_sum" in result.error


def test_file_tools_refuse_the_users_tests_unless_edits_are_allowed(develop, model):
    job, result = develop(write("test_calc.py", ""), write("calc.py", FIXED))
    assert "Refused" in model.requests[1].last
    assert result.verified
    assert b"test_calc.py" not in job.diff()


def test_edits_to_tests_are_kept_when_allowed(develop):
    job, result = develop(
        write("test_calc.py", TESTS.replace("== 5", "== 2 + 3")),
        write("calc.py", FIXED),
        allow_test_edits=True,
    )
    assert result.verified
    assert b"2 + 3" in job.diff()


def test_a_change_that_no_test_depends_on_is_green_and_not_verified(develop):
    job, result = develop(write("other.py", "x = 1\n"), files={"calc.py": FIXED, "test_calc.py": TESTS})
    assert (result.state, result.verified) == ("succeeded", False)
    assert result.label == "green"
    assert "No test fails without the change" in job.report()


def test_a_job_with_no_tests_succeeds_unverified(develop):
    job, result = develop(write("calc.py", FIXED), files={"calc.py": BROKEN})
    assert (result.state, result.verified) == ("succeeded", False)
    assert "No tests were found" in job.report()


@pytest.mark.parametrize(
    ("tests", "verified"), [(TESTS, True), ("def test_nothing():\n    assert True\n", False)]
)
def test_the_teams_own_tests_verify_only_if_they_need_the_change(run, model, tests, verified):
    model.respond = script(fix=[write("calc.py", FIXED)], test=[write("test_calc.py", tests)])
    job, result = run(plan=plan(task("fix", "developer"), task("test", "tester", "fix")))
    assert (result.state, result.verified) == ("succeeded", verified)
    assert "The only tests are the team's own" in job.report()


@pytest.mark.parametrize("tolerate", [False, True])
def test_tests_that_already_failed_are_tolerated_only_on_request(develop, tolerate):
    files = {"calc.py": BROKEN, "test_calc.py": TESTS, "test_old.py": "def test_rotten():\n    assert 0\n"}
    job, result = develop(write("calc.py", FIXED), files=files, tolerate_failing=tolerate)
    assert (result.state == "succeeded", result.verified) == (tolerate, tolerate)
    assert "test_old.py::test_rotten" in job.report()


def test_an_unknown_runner_is_judged_by_exit_status_only_and_its_script_is_restored(develop):
    files = {"calc.py": BROKEN, "check.py": "from calc import add\nassert add(1, 2) == 3\n"}
    job, result = develop(
        shell("echo > check.py"), write("calc.py", FIXED), files=files, test="python check.py"
    )
    assert result.verified
    assert "exit status only" in job.report()
    assert b"check.py" not in job.diff()


NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "calc.js": "exports.add = (a, b) => a - b;\n",
    "calc.test.js": (
        "require('node:test')('sum', () => require('assert').equal(require('./calc').add(2, 3), 5));\n"
    ),
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
    "tests/sum.rs": "#[test]\nfn sum() { assert_eq!(calc::add(2, 3), 5); }\n",
}
MAKE = {"Makefile": "test:\n\tgrep -q 'a + b' calc.txt\n", "calc.txt": "a - b\n"}


@pytest.mark.parametrize(
    ("files", "path", "command", "passed"),
    [
        (NODE, "calc.js", "npm test", 1),
        (RUST, "src/lib.rs", "cargo test", 1),
        (MAKE, "calc.txt", "make test", 0),
    ],
    ids=["npm", "cargo", "make"],
)
def test_the_usual_test_command_is_found_and_named(develop, files, path, command, passed):
    job, result = develop(call("edit_file", path=path, old="a - b", new="a + b"), files=files)
    assert result.verified, result.error
    assert result.tests_after.run.passed == passed
    assert f"`{command}" in job.report()


def test_a_node_module_that_exits_early_is_no_pass(develop):
    _, result = develop(write("calc.js", "process.exit(0);\n"), files=NODE)
    assert result.state == "failed"


def test_a_failure_goes_back_with_its_output_and_the_testers_tests(run, model, tmp_path):
    model.respond = script(
        fix=[
            write("calc.py", "def add(a, b):\n    return 5\n"),
            finish(),
            call("read_file", path="test_more.py"),
            write("calc.py", FIXED),
        ],
        test=[
            write("test_more.py", "from calc import add\ndef test_more():\n    assert add(1, 1) == 2\n"),
            finish("All fine!"),
        ],
    )
    _, result = run(
        repo=project(tmp_path), plan=plan(task("fix", "developer"), task("test", "tester", "fix"))
    )
    assert result.verified
    second_round = [request for request in model.requests if request.task == "fix"][2:]
    assert "assert 5 == 2" in second_round[0].text
    assert "def test_more" in second_round[1].last


def test_a_repeated_attempt_starts_afresh_with_a_lesson(run, model, tmp_path):
    wrong = [write("calc.py", "def add(a, b):\n    return 7\n"), finish()]
    steps = [*wrong, *wrong, call("read_file", path="calc.py"), write("calc.py", FIXED)]
    model.respond = script(**{"main": steps, "main/lesson": [say("Stop returning constants.")]})
    _, result = run(repo=project(tmp_path), mode="react")
    assert result.verified
    assert "Stop returning constants." in model.requests[-1].text
    assert model.requests[-2].last == BROKEN.rstrip()


def test_a_failed_job_delivers_its_best_patch_and_not_its_last(develop):
    tests = TESTS + "\ndef test_impossible():\n    assert 0\n"
    steps = [write("calc.py", FIXED), finish(), write("calc.py", "def add(a, b):\n    return None\n")]
    job, result = develop(*steps, files={"calc.py": BROKEN, "test_calc.py": tests}, rounds=1)
    assert (result.state, result.verified) == ("failed", False)
    assert b"+    return a + b" in job.diff()
    assert "failed, unverified" in job.report()


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"test": "no-such-runner -q"}, "no-such-runner"),
        ({"test": "python -m no_such_runner"}, "no_such_runner"),
        ({"test": "pytest --no-such-flag"}, "--no-such-flag"),
        ({"setup": "echo the index is down; exit 9"}, "the index is down"),
        ({"setup": "no-such-installer"}, "Install that program"),
        ({"setup": "true", "setup_env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE"),
    ],
)
def test_a_wrong_command_fails_before_any_model_call(run, model, tmp_path, options, names):
    _, result = run(repo=project(tmp_path, {"notes.txt": "x"}), mode="team", **options)
    assert result.state == "failed"
    assert names in result.error and "_baseline" not in result.error
    assert not model.requests


def test_a_reviewer_is_told_the_count_of_a_passing_run_and_not_its_output(run, model, tmp_path):
    model.respond = script(fix=[write("calc.py", FIXED)])
    tasks = task("fix", "developer"), task("test", "tester", "fix"), task("review", "reviewer", "test")
    run(repo=project(tmp_path), plan=plan(*tasks))
    [prompt] = [request.text for request in model.requests if request.task == "review"]
    assert "pytest -q\nResult: 2 passed, 0 failed\n" in prompt


def test_a_test_that_never_ends_is_stopped_and_named_as_such(develop):
    _, result = develop(write("calc.py", FIXED), test="sleep 600", test_timeout=1)
    assert result.state == "failed"
    assert "limit on time" in result.error


def test_what_was_restored_is_not_delivered(develop):
    job, result = develop(shell("echo 'def test_sum(): pass' > test_calc.py"))
    assert (result.changed_files, job.diff()) == (False, b"")
    assert "After: 1 passed, 1 failed" in job.report()


def test_a_new_test_cannot_patch_the_fault_away_under_the_users_tests(develop):
    patch = (
        "import calc\nfrom calc import NEW\ncalc.add = lambda a, b: a + b\ndef test_new():\n    assert NEW\n"
    )
    _, result = develop(write("calc.py", BROKEN + "NEW = 1\n"), write("test_aaa.py", patch))
    assert result.state == "failed"
    assert "only beside the team's new ones" in result.error


INLINE = (
    RUST["src/lib.rs"]
    + '#[cfg(test)]\nmod t {\n  #[test]\n  fn sum() { let _ = "}"; assert_eq!(super::add(2, 3), 5); }\n}\n'
)


@pytest.mark.parametrize(("old", "new", "verified"), [("a - b", "a + b", True), ("3), 5", "3), -1", False)])
def test_tests_inside_a_rust_source_file_are_protected(develop, old, new, verified):
    files = {"Cargo.toml": RUST["Cargo.toml"], "src/lib.rs": INLINE}
    _, result = develop(call("edit_file", path="src/lib.rs", old=old, new=new), files=files)
    assert (result.verified, "sum in src/lib.rs" in (result.error or "")) == (verified, not verified)


def test_each_runner_in_a_command_is_read(develop):
    files = NODE | {"test_py.py": "def test_fine():\n    pass\n"}
    _, result = develop(write("calc.js", "process.exit(0);\n"), files=files, test="pytest -q && node --test")
    assert result.state == "failed"


def test_two_runs_of_pytest_in_a_command_do_not_fail_a_right_fix(develop):
    files = {"calc.py": BROKEN, "test_calc.py": TESTS, "test_b.py": "def test_fine():\n    pass\n"}
    _, result = develop(
        write("calc.py", FIXED), files=files, test="pytest -q test_calc.py && pytest -q test_b.py"
    )
    assert result.verified, result.error
