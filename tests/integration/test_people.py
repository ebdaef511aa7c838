import json
import os
import pty
import subprocess
import sys
import threading

import psutil
import pytest

from rolecall import InputError
from support.cluster import eventually
from support.model_server import Raw, call, say
from support.scripts import FIXED, asked, finish, plan, project, revise, script, shell, task, write


def waiting(job):
    return eventually(lambda: job.status().waiting_for)[0]


@pytest.fixture
def proposed(client, model):
    model.respond = script(plan=[finish(tasks=[task("theirs", "researcher")])])
    job = client.submit("Go.", approve=True, no_memory=True)
    assert waiting(job).plan.tasks[0].id == "theirs"
    assert (job.status().state, len(model.requests)) == ("waiting", 1)
    return job


def test_an_approved_plan_runs(cluster, proposed):
    assert "id: theirs" in cluster.run("status", proposed.id).stdout
    cluster.run("approve", proposed.id)
    assert proposed.wait(60).answer == "Summary of theirs."
    assert "not waiting" in cluster.run("approve", proposed.id, status=2).stderr


def test_an_edited_plan_runs_in_its_place_and_a_broken_edit_loses_nothing(cluster, proposed, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(plan(task("mine", "wizard"))))
    assert "wizard" in cluster.run("approve", proposed.id, "--plan", tmp_path / "p.json", status=2).stderr
    proposed.approve(plan(task("mine", "researcher")))
    assert [each.id for each in proposed.wait(60).tasks] == ["mine"]


def test_a_rejected_plan_cancels_the_job(cluster, model, proposed):
    assert cluster.json("reject", proposed.id)["state"] == "cancelled"
    assert len(model.requests) == 1


def test_in_a_terminal_the_plan_is_edited_and_a_question_answered_during_run(cluster, model):
    model.respond = script(
        plan=[finish(tasks=[task("theirs", "researcher")])],
        mine=[call("ask_user", question="Which city?"), lambda request: say(f"It is {request.last}.")],
    )
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rolecall_manager.cli", "run", "Go.", "--approve", "--no-memory"]
    editor = {"VISUAL": "sed -i s/theirs/mine/", "TERM": "xterm"}
    with subprocess.Popen(
        command, env=cluster.environment | editor, preexec_fn=lambda: os.login_tty(theirs)
    ) as process:
        os.close(theirs)
        screen = b""
        for prompt, typed in ((b"[r]eject", b"e\n"), (b"Your answer", b"Oslo\n"), (b"## Cost", b"")):
            while prompt not in screen:
                screen += os.read(ours, 4096)
            os.write(ours, typed)
    os.close(ours)
    assert process.returncode == 0
    assert b"It is Oslo." in screen
    assert "✓ mine".encode() in screen


@pytest.mark.slow
def test_a_question_holds_no_slot_and_survives_a_restart(new_cluster, model):
    cluster = new_cluster()
    model.respond = script(
        main=[
            write("a.txt", "kept"),
            call("ask_user", question="Which city?"),
            call("read_file", path="a.txt"),
        ]
    )
    job = cluster.run("submit", "Go.", "--role", "developer", "--no-memory").stdout.strip()
    eventually(lambda: "Which city?" in cluster.run("status", job).stdout)
    assert cluster.json("queues")["roles"]["developer"]["running"] == 0
    cluster.run("down")
    assert cluster.json("status", job)["state"] == "waiting"
    cluster.run("answer", job, "奥斯陆")
    cluster.run("wait", job)
    assert [request.last for request in model.requests[2:]] == ["奥斯陆", "kept"]


def test_unattended_agents_assume_and_the_report_lists_it(run, model):
    model.respond = script(main=[call("ask_user", question="Which city?", assumption="Oslo")])
    job, result = run(mode="react", unattended=True)
    assert result.state == "succeeded"
    assert 'asked "Which city?": Oslo' in job.report()


def test_a_tool_that_needs_approval_runs_only_with_it(new_cluster, model):
    cluster = new_cluster("[tools.run_command]\nneeds_approval = true\n")
    model.respond = script(main=[shell("touch yes"), shell("touch no")])
    with cluster.client() as client:
        job = client.submit("Go.", role="developer", no_memory=True)
        assert "touch yes" in waiting(job).text
        job.approve()
        assert "touch no" in waiting(job).text
        job.reject()
        assert job.wait(60).state == "succeeded"
        assert b"b/yes" in job.diff()
        assert b"b/no" not in job.diff()
        assert model.requests[-1].last.startswith("Refused")

        unattended = client.submit("Go.", role="developer", no_memory=True, unattended=True)
        assert not unattended.wait(60).changed_files

        compiled = client.submit(
            "Go.", plan=plan(task("a", "developer", tool="run_command", args={"command": "true"}))
        )
        waiting(compiled)
        compiled.reject()
        assert "Refused" in compiled.wait(60).error


def test_cancel_breaks_off_a_model_call_and_a_command(client, cluster, model):
    hung_up = threading.Event()

    def endless():
        try:
            while not model.closing.wait(0.05):
                yield b": still here\n\n"
        finally:
            hung_up.set()

    def sleepers():
        workers = [each for each in cluster.processes() if "developer" in " ".join(each.cmdline())]
        return [
            child
            for worker in workers
            for child in worker.children(recursive=True)
            if child.name() == "sleep"
        ]

    model.respond = script(
        talk=[lambda request: Raw(endless(), headers={"content-type": "text/event-stream"})],
        work=[shell("sleep 100")],
    )
    job = client.submit(
        "Go.", plan=plan(task("talk", "researcher"), task("work", "developer")), no_memory=True
    )
    [sleeper] = eventually(lambda: asked(model, "talk") and sleepers())
    assert job.cancel().state == "cancelled"
    assert hung_up.wait(30)
    assert not psutil.wait_procs([sleeper], 30)[1]
    assert len(model.requests) == 2


def test_retry_keeps_finished_work_and_goes_on_from_the_journal(client, model):
    model.respond = script(b=[call("list_files"), lambda request: model.closing.wait(20) or finish()])
    job = client.submit(
        "Go.", plan=plan(task("a", "researcher"), task("b", "researcher", "a"), answer="b"), no_memory=True
    )
    eventually(lambda: len(asked(model, "b")) == 2)
    job.cancel()
    job.retry()
    assert job.wait(60).state == "succeeded"
    assert [(request.task, request.step) for request in model.requests] == [
        ("a", 0),
        ("b", 0),
        ("b", 1),
        ("b", 1),
    ]


def test_retry_from_a_task_runs_only_that_and_what_depends_on_it(run, cluster, model, tmp_path):
    model.respond = script(fix=[write("calc.py", FIXED), finish(), write("NOTES", "x")])
    tasks = [
        task("study", "researcher"),
        task("side", "researcher"),
        task("fix", "developer", "study"),
        task("look", "reviewer", "fix"),
    ]
    job, _ = run(repo=project(tmp_path), plan=plan(*tasks))
    model.requests.clear()
    assert "--from or --feedback" in cluster.run("retry", job.id, status=2).stderr
    with pytest.raises(InputError, match="no task 'nope'"):
        job.retry("nope")

    cluster.run("retry", job.id, "--from", "fix", "--feedback", "Add notes.")
    assert job.wait(60).verified
    assert [request.task for request in model.requests] == ["fix", "fix", "look", "answer"]
    assert "Add notes." in model.requests[0].text
    assert b"b/NOTES" in job.diff()
    assert b"b/calc.py" in job.diff()


def test_retry_gives_rejected_work_its_rounds_again(run, model):
    model.respond = script(critique=[revise("Vague.")] * 2, main=[say("One."), say("Two."), say("Three.")])
    job, result = run(mode="reflect", rounds=1)
    assert result.state == "failed"
    job.retry()
    assert job.wait(60).answer == "Three."
    assert "Vague." in asked(model, "main")[-1].text


def test_feedback_on_a_rejected_plan_goes_to_the_planner(model, proposed):
    model.respond = script(plan=[finish(tasks=[task("better", "researcher")])])
    proposed.reject()
    proposed.retry(feedback="Use another task.")
    assert waiting(proposed).plan.tasks[0].id == "better"
    assert "Use another task." in model.requests[-1].text
    proposed.cancel()
