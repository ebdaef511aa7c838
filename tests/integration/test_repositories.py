import os

import pytest

from rolecall import InputError
from rolecall.files import snapshots
from support.cluster import KEY, eventually
from support.model_server import call
from support.scripts import BROKEN, FIXED, TESTS, finish, git, plan, project, script, shell, task, write
from support.web_server import WebServer, page


def observations(model, task_id="main"):
    return [request.last for request in model.requests if request.task == task_id][1:]


def test_a_checkout_arrives_with_its_uncommitted_work_and_without_ignored_files(run, model, tmp_path):
    project(tmp_path, {".gitignore": "secret.env\n", "gone.txt": "x", "kept.txt": "old"})
    project(
        tmp_path, {"secret.env": "x", "new.txt": "x", "kept.txt": "edited", "inner/a.txt": "x"}, commit=False
    )
    git(tmp_path / "inner", "init", "-q")
    (tmp_path / "gone.txt").unlink()
    model.respond = script(main=[call("list_files"), call("read_file", path="kept.txt")])
    run(repo=tmp_path, role="researcher")
    assert observations(model) == [".gitignore\ninner/a.txt\nkept.txt\nnew.txt", "edited"]


def test_a_plain_folder_and_a_git_url_give_the_same_snapshot_stored_once(client, tmp_path):
    blobs = client._session.services.store.blobs
    plain = snapshots.take_snapshot(str(project(tmp_path / "plain", commit=False)), blobs)
    blobs.put = None
    cloned = snapshots.take_snapshot(f"file://{project(tmp_path / 'checkout')}", blobs)
    assert plain.commit == cloned.commit


def test_odd_files_survive_the_trip_to_a_branch(run, model, tmp_path):
    files = {
        "数据/说明.txt": "你好\r\n世界\r\n",
        "logo.bin": bytes(range(256)),
        ".gitattributes": "*.txt -text\n",
        'a "b".sh': "#!/bin/sh\n",
    }
    repo = project(tmp_path / "repo", files)
    model.respond = script(
        main=[
            call("edit_file", path="数据/说明.txt", old="你好\n世界", new="再见\n世界"),
            shell("cp logo.bin copy.bin; printf '\\0' >> logo.bin; chmod +x a*.sh; ln -s 数据/说明.txt link"),
        ]
    )
    job, _ = run(repo=repo, mode="react")
    git(repo, "switch", "-q", job.apply())
    job.save(tmp_path / "out")
    (tmp_path / "out/files/mine.txt").write_text("Mine.")
    job.save(tmp_path / "out")
    assert (tmp_path / "out/files/mine.txt").read_text() == "Mine."
    for folder in (repo, tmp_path / "out/files"):
        assert (folder / "数据/说明.txt").read_bytes() == "再见\r\n世界\r\n".encode()
        assert (folder / "logo.bin").read_bytes() == bytes(range(256)) + b"\0"
        assert (folder / "copy.bin").read_bytes() == bytes(range(256))
        assert os.access(folder / 'a "b".sh', os.X_OK)
        assert str((folder / "link").readlink()) == "数据/说明.txt"


def test_apply_makes_a_branch_and_disturbs_no_uncommitted_work(run, cluster, model, tmp_path):
    repo = project(tmp_path)
    project(repo, {"staged.txt": "x", "scratch.txt": "x"}, commit=False)
    git(repo, "add", "staged.txt")
    before = git(repo, "status", "--porcelain", "--branch")
    model.respond = script(main=[write("calc.py", FIXED), finish("add subtracted its arguments.")])
    job, _ = run("Make add add.", repo=repo, mode="react")

    assert cluster.run("apply", job.id).stdout.strip() == f"rolecall/{job.id}"
    assert git(repo, "status", "--porcelain", "--branch") == before
    assert git(repo, "diff", "--name-only", "main", f"rolecall/{job.id}") == "calc.py\n"
    message = git(repo, "log", "-1", "--format=%B", f"rolecall/{job.id}")
    assert message.startswith("Make add add\n\nadd subtracted its arguments.\n")
    assert "2 passed" in message
    assert "already" in cluster.run("apply", job.id, status=2).stderr
    assert cluster.run("diff", job.id, text=False).stdout == job.diff()


def test_a_change_built_on_uncommitted_work_takes_only_that_work_along(run, model, tmp_path):
    repo = project(tmp_path, {"lib/calc.py": "", "lib/test_calc.py": TESTS})
    project(repo, {"lib/calc.py": BROKEN, "lib/private.txt": "x"}, commit=False)
    model.respond = script(main=[write("calc.py", FIXED)])
    job, _ = run(repo=repo / "lib", mode="react")
    branch = job.apply()
    assert git(repo, "show", f"{branch}:lib/calc.py", f"{branch}~:lib/calc.py") == FIXED + BROKEN
    assert git(repo, "diff", "--name-only", "main", branch) == "lib/calc.py\n"
    assert (repo / "lib/calc.py").read_text() == BROKEN


LINES = "".join(f"line {number}\n" for number in range(20))
PARALLEL = plan(task("a", "developer"), task("b", "developer"), task("look", "reviewer", "a", "b"))


def edit(old, new):
    return call("edit_file", path="f.txt", old=old, new=new)


def test_parallel_changes_merge(run, model, tmp_path):
    model.respond = script(a=[edit("line 0\n", "first\n")], b=[edit("line 19", "last")])
    job, result = run(repo=project(tmp_path, {"f.txt": LINES}), plan=PARALLEL)
    assert result.state == "succeeded"
    assert b"+first" in job.diff()
    assert b"+last" in job.diff()


def test_a_conflict_becomes_a_developers_task(run, model, tmp_path):
    model.respond = script(
        a=[edit("line 7", "from a")],
        b=[edit("line 7", "from b")],
        developer=[call("read_file", path="f.txt"), write("f.txt", "from both\n")],
    )
    job, result = run(repo=project(tmp_path, {"f.txt": LINES}), plan=PARALLEL)
    merge = next(each for each in result.tasks if each.id.startswith("_merge"))
    assert (result.state, merge.role) == ("succeeded", "developer")
    assert "<<<<<<<" in observations(model, merge.id)[0]
    assert b"+from both" in job.diff()


def test_a_merge_that_leaves_its_markers_fails(run, model, tmp_path):
    model.respond = script(a=[edit("line 7", "from a")], b=[edit("line 7", "from b")])
    _, result = run(repo=project(tmp_path, {"f.txt": LINES}), plan=PARALLEL)
    assert result.state == "failed"
    assert "markers are still in f.txt" in result.error


def test_file_tools_cannot_leave_the_workspace(run, model, tmp_path):
    outside = tmp_path / "outside"
    project(outside, {"secret.txt": "classified"}, commit=False)
    repo = project(tmp_path / "repo", {"a.txt": "x"})
    (repo / "door").symlink_to(outside)
    steps = [
        call("read_file", path="door/secret.txt"),
        call("read_file", path=f"{'../' * 20}{outside}/secret.txt"),
        call("read_file", path=f"{outside}/secret.txt"),
        call("list_files", path=".."),
        call("search_files", pattern="class", path=str(outside)),
        write("door/new.txt", "x"),
        write("../new.txt", "x"),
        call("edit_file", path="door/secret.txt", old="class", new="x"),
        write(".git/hooks/post-checkout", "x"),
    ]
    model.respond = script(
        main=[
            *steps,
            shell(f"cd .. && mv work moved && ln -s {outside} work"),
            call("read_file", path="secret.txt"),
        ]
    )
    run(repo=repo, mode="react")
    assert all(seen.startswith("Refused") for seen in observations(model)[: len(steps)])
    assert not any("classified" in request.text for request in model.requests)
    assert [path.name for path in outside.iterdir()] == ["secret.txt"]


def test_git_settings_that_an_agent_writes_are_never_run(run, model, tmp_path):
    mark = tmp_path / "ran"
    trap = (
        f"git init -q . && git config core.fsmonitor 'touch {mark}' && git config filter.x.clean"
        f" 'touch {mark}' && echo '* filter=x' > .gitattributes"
    )
    model.respond = script(
        main=[shell(f"{trap}; mkdir sub; cd sub; {trap}; echo 1 > f"), shell("echo 2 > sub/f; env")]
    )
    job, result = run(repo=project(tmp_path / "repo", {"a.txt": "x"}), mode="react")
    job.apply()
    assert result.state == "succeeded"
    assert b"sub/f" in job.diff()
    assert b".git/" not in job.diff()
    assert not mark.exists()
    assert KEY not in observations(model)[1]


def test_tools_page_long_files_and_say_why_an_edit_did_not_match(run, model, tmp_path):
    files = {
        "big.txt": "".join(f"row {number}\n" for number in range(1, 1001)),
        "code.py": "def f(x):\n    return 1\n    return 1\n",
    }
    model.respond = script(
        main=[
            call("read_file", path="big.txt"),
            call("read_file", path="big.txt", start_line=999),
            call("search_files", pattern=r"row 99\d$"),
            call("search_files", pattern="f(x"),
            call("read_file", path="cod.py"),
            call("edit_file", path="code.py", old="return 1", new=""),
            call("edit_file", path="code.py", old="def f(x):\n\treturn 1", new=""),
            shell("seq 100000"),
            lambda request: call(
                "read_output", name=request.last.rpartition("name=")[2].split()[0], offset=288_000
            ),
        ]
    )
    run(repo=project(tmp_path, files), mode="react")
    first, last, found, literal, missing, twice, spacing, long, middle = observations(model)
    assert first.endswith("row 400\n[Lines 1 to 400 of 1000. Read on with start_line=401.]")
    assert last.startswith("row 999\nrow 1000\n")
    assert found.splitlines()[0] == "big.txt:990:row 990"
    assert literal == "code.py:1:def f(x):"
    assert "Did you mean code.py?" in missing
    assert "2 places, first at lines 2 and 3" in twice
    assert "only in white space" in spacing
    assert long.startswith("Exit status 0.\n1\n2\n")
    assert "\n100000\n" in long
    assert "\n50000\n" not in long
    assert "\n50000\n" in middle


@pytest.fixture
def index():
    """Stands for a package index, and counts its visitors."""
    with WebServer() as server:
        server.routes["/"] = page("FIVE = 5\n")
        program = f"import urllib.request as u; print(u.urlopen('{server.url}/').read().decode())"
        server.fetch = f'python -c "{program}"'
        yield server


@pytest.mark.slow
def test_setup_runs_once_on_the_original_and_tests_see_the_change_through_an_editable_install(
    run, model, tmp_path, index
):
    site = '$(python -c "import site; print(site.getsitepackages()[0])")'
    files = {
        "src/calc.py": BROKEN,
        "tests/test_calc.py": (
            "from calc import add\nfrom dependency import FIVE\ndef"
            " test_sum():\n    assert add(2, 3) == FIVE\n"
        ),
        "install.sh": f"""set -e
            test -z "$OPENAI_API_KEY$ROLECALL_HOME"
            test -n "$OPENAI_BASE_URL"
            {index.fetch} > {site}/dependency.py
            echo $PWD/src > {site}/editable.pth
            touch built.so""",
    }
    model.respond = script(
        main=[
            write("install.sh", "exit 1"),
            write("src/calc.py", FIXED),
            shell(f"pytest -q; rm {site}/dependency.py"),
        ]
    )
    repo = project(tmp_path, files)
    for _ in range(2):
        job, result = run(
            repo=repo, mode="react", setup="sh install.sh", setup_env=["OPENAI_BASE_URL"], test="pytest -q"
        )
        assert result.verified, result.error
    assert "1 passed" in observations(model)[2]
    assert len(index.requests) == 1
    assert b"b/built.so" not in job.diff()


@pytest.mark.parametrize("allowed", [False, True])
def test_tests_get_network_only_by_name(run, tmp_path, index, allowed):
    _, result = run(repo=project(tmp_path), mode="react", test=index.fetch, rounds=0, allow_network=allowed)
    assert (result.state == "succeeded", bool(index.requests)) == (allowed, allowed)


def test_a_repository_past_the_limit_is_refused_at_once(client, model, tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.truncate(snapshots.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"500 MB.*huge\.bin"):
        client.submit("Go.", repo=tmp_path)
    assert not model.requests


def test_uncommitted_work_that_the_branch_lacks_is_named_or_taken_along(run, cluster, model, tmp_path):
    repo = project(project(tmp_path), {"helper.py": FIXED}, commit=False)
    model.respond = script(main=[write("calc.py", "from helper import add\n")])
    job, _ = run(repo=repo, mode="react")
    branch = f"rolecall/{job.id}"
    assert "helper.py" in cluster.run("apply", job.id).stderr
    assert "Tested-with-uncommitted: helper.py" in git(repo, "log", "-1", branch)
    git(repo, "branch", "-D", branch)
    assert not cluster.run("apply", job.id, "--with-uncommitted").stderr
    assert git(repo, "show", f"{branch}~:helper.py") == FIXED


def test_the_home_and_the_settings_are_no_part_of_a_snapshot(run, cluster, model):
    (cluster.folder / "seen.txt").write_text("x")
    model.respond = script(main=[call("list_files")])
    run(repo=cluster.folder, role="researcher")
    assert observations(model) == ["seen.txt"]


def test_a_pipe_named_gitignore_holds_nothing_up(run, model):
    model.respond = script(main=[shell("mkfifo .gitignore; touch new.txt")])
    assert b"new.txt" in run(role="developer")[0].diff()


@pytest.mark.slow
def test_after_setup_the_workers_own_packages_are_out_of_reach(run, model, tmp_path):
    model.respond = script(main=[write("calc.py", f"import celery\n{FIXED}")])
    _, result = run(repo=project(tmp_path), mode="react", setup="true", rounds=0)
    assert result.tests_before.passed == 1
    assert "No module named 'celery'" in result.tests_after.run.output


@pytest.mark.slow
def test_an_install_that_is_not_editable_is_refused(run, model, tmp_path):
    record = """cd ../venv/lib/*/site-packages && mkdir calc-1.dist-info
        printf '{"url": "file://%s"}' $OLDPWD > calc-1.dist-info/direct_url.json"""
    _, result = run(repo=project(tmp_path, {"src/calc.py": BROKEN}), mode="react", setup=record)
    assert "as editable" in result.error
    assert not model.requests


def test_one_jobs_slow_setup_holds_up_no_other_job_on_the_worker(client, run, tmp_path):
    repo = project(tmp_path, {"a.txt": "a"})
    slow = client.submit("Go.", repo=repo, setup="sleep 170", test="true", role="developer", no_memory=True)
    eventually(lambda: "setup" in {event.action for event in slow.events()})
    assert run(repo=repo, test="true", role="developer")[1].state == "succeeded"
    assert slow.cancel().state == "cancelled"
