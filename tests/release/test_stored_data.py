"""What users stored with a release opens whole, and its unfinished jobs go on.

The tests run on the home that save_home.py saved, and most run again on its backup, restored into a new home.
They use only the public surface, and never the wording of a prompt. None changes a job that another reads.
The data stays good on any later date, but the clock must not be set before the day that it was saved.
"""

import json
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from rolecall import Client
from support.cache import cache_with_downloads_only
from support.cluster import Cluster
from support.model_server import ModelServer, call, say
from support.scripts import BROKEN, FIXED, default, finish, git, script, task, write
from support.served import Served, events_in

RELEASE = Path(__file__).with_name("format_1")
SAVED = json.loads((RELEASE / "expected.json").read_text("utf-8"))
IDS, ENDED, PAUSED = SAVED["ids"], SAVED["ended"], SAVED["paused"]
RETRIED = ("failed_to_retry", "failed_to_retry_from", "debate", "panel", "compiled", "merge")
LEFT_ALONE = [name for name in ENDED if name not in RETRIED]
SUB = "def sub(a, b):\n    return a - b\n"

# What the model says from the point where each job stopped. Unfinished jobs go on as the cluster starts.
REPLIES = {
    "mid_developer": {
        "fix": [call("read_output", name=SAVED["long_output"], offset=11_000), write("LAST", "last\n")]
    },
    "held_back": {"main": [write("sub.py", SUB)]},
    "mid_planner": {"plan": [finish(tasks=[task("sea", "researcher")])], "sea": [say("The Baltic.")]},
    "mid_second_round": {"main": [say("The sky is blue.")]},
    "mid_answer": {"answer": [say("A and B.")]},
    "lost_delivery": {"main": [finish(topics=["fog"])]},
    "in_celery_queue": {"main": [finish(topics=["fog"])]},
    "only_submitted": {"main": [write("calc.py", FIXED)]},
    "plan_waits": {"fix": [write("calc.py", FIXED)]},
    "failed_to_retry": {"fix": [write("calc.py", FIXED)]},
    "failed_to_retry_from": {"study": [say("A second look.")], "fix": [write("calc.py", FIXED)]},
    "debate": {"voice-1": [say("A new answer.")]}
    | {f"rebuttal-{number}": [finish("It is better.", vote="voice-1")] for number in (1, 2, 3)},
    "compiled": {"name": [say("Grace")]},
    "merge": {
        "b": [write("calc.py", FIXED + "# from b again\n")],
        "developer": [call("read_file", path="calc.py"), write("calc.py", FIXED + "# merged again\n")],
    },
}


@dataclass
class Upgraded:
    """Runs today's code on the release's data."""

    cluster: Cluster
    model: ModelServer
    client: Client = None
    measures_at_first: dict = None
    scripts: dict = field(default_factory=lambda: {IDS[name]: script(**REPLIES[name]) for name in REPLIES})

    def respond(self, request):
        return self.scripts.get(request.job, default)(request)

    def job(self, name):
        return self.client.job(IDS[name])

    def succeeded(self, name):
        result = self.job(name).wait(120)
        assert result.state == "succeeded", result.error
        return result

    def requests(self, name):
        return [request for request in self.model.requests if request.job == IDS[name]]

    def tasks_asked(self, name):
        return [request.task for request in self.requests(name)]

    def files(self, name, folder):
        self.job(name).save(folder)
        return {file.name: file.read_text() for file in (folder / "files").iterdir()}


@pytest.fixture(scope="module", params=["home", "backup"])
def upgraded(request, tmp_path_factory):
    with ModelServer() as model:
        settings = (RELEASE / "rolecall.toml").read_text("utf-8")
        folder = tmp_path_factory.mktemp(request.param)
        # The shared cache keeps the commits of earlier runs, and would hide the loss of the stored ones.
        cache = cache_with_downloads_only(folder / "cache")
        cluster = Cluster(folder, model.url, settings, XDG_CACHE_HOME=cache)
        upgraded = Upgraded(cluster, model)
        model.respond = upgraded.respond
        try:
            if request.param == "home":
                with tarfile.open(RELEASE / "home.tar.xz") as archive:
                    archive.extractall(cluster.home, filter="data")
            else:
                restored = cluster.json("restore", RELEASE / "backup.zip")
                assert (restored["jobs"], restored["memories"]) == (len(IDS), len(SAVED["memory"]))
            with cluster.client() as upgraded.client:
                upgraded.measures_at_first = upgraded.client.measures().model_dump(mode="json")
                cluster.run("up", "--detach")
                yield upgraded
        finally:
            cluster.stop()
        assert not model.errors


# The slower tests run only on the home, as other tests find the same kinds of data whole in the backup.
home_only = pytest.mark.parametrize("upgraded", ["home"], indirect=True)


@pytest.fixture
def checkout(tmp_path):
    """Clones the repository that the jobs started from."""
    git(tmp_path, "clone", "-q", RELEASE / "project.bundle", "project")
    return tmp_path / "project"


def as_released(today, released):
    """Returns `today` without the fields that were added since, at any depth."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {name: as_released(value, released[name]) for name, value in today.items() if name in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(as_released, today, released))
    return today


def assert_same(today, released):
    assert as_released(today, released) == released


def assert_reads_as_printed(job, printed):
    assert_same(job.status().model_dump(mode="json"), printed["status"])
    assert job.diff().decode() == printed["diff"]
    assert [[event.action, event.task] for event in job.events()] == printed["events"]


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_an_ended_job_reads_as_the_release_printed_it(upgraded, name):
    job, status = upgraded.job(name), ENDED[name]["status"]
    assert_reads_as_printed(job, ENDED[name])
    told = [status["answer"], status["error"], *(each["claim"] for each in status["findings"])]
    report = job.report()
    assert [text for text in told if text and text not in report] == []
    assert not upgraded.requests(name)


@home_only
def test_the_commands_and_the_http_api_show_an_old_job_alike(upgraded):
    job, printed = IDS["team"], ENDED["team"]
    assert_same(upgraded.cluster.json("status", job), printed["status"])
    assert upgraded.cluster.run("diff", job).stdout == printed["diff"]
    served = Served(upgraded.cluster)
    assert_same(served.get(f"/v1/jobs/{job}").json(), printed["status"])
    assert served.get(f"/v1/jobs/{job}/patch").text == printed["diff"]
    events = events_in(served.get(f"/v1/jobs/{job}/events").text.splitlines())
    assert [[event["action"], event["task"]] for event in events] == printed["events"]
    assert [each["id"] for each in served.get("/v1/jobs", params={"q": "care"}).json()] == [IDS["panel"]]
    served.stop()


def test_old_jobs_are_found_by_age_state_batch_and_key(upgraded):
    def listed(**filters):
        return [result.id for result in upgraded.client.jobs(**filters)]

    assert listed()[::-1][: len(IDS)] == list(IDS.values())
    assert listed(state="cancelled") == [IDS["cancelled"]]
    assert listed(batch=ENDED["batch_first"]["status"]["batch"]) == [IDS["batch_second"], IDS["batch_first"]]
    assert upgraded.client.submit("Name a river.", key="river").id == IDS["batch_first"]


def test_the_clusters_totals_are_kept(upgraded):
    assert_same(upgraded.measures_at_first, SAVED["measures"])


@pytest.mark.parametrize("name", [name for name in LEFT_ALONE if ENDED[name]["diff"]])
@home_only
def test_an_old_change_applies_to_its_repository(upgraded, checkout, name):
    branch = upgraded.job(name).apply(checkout)
    for each in ["team"] * (name == "follow_up") + [name]:
        (checkout.parent / "change.patch").write_text(ENDED[each]["diff"])
        git(checkout, "apply", "--index", checkout.parent / "change.patch")
    assert git(checkout, "rev-parse", f"{branch}^{{tree}}") == git(checkout, "write-tree")


@home_only
def test_a_plan_that_waited_runs_once_approved(upgraded):
    assert_reads_as_printed(upgraded.job("plan_waits"), PAUSED["plan_waits"])
    upgraded.job("plan_waits").approve()
    assert upgraded.succeeded("plan_waits").verified
    assert upgraded.tasks_asked("plan_waits") == ["study", "fix", "fix", "test", "review", "answer"]


def test_a_question_that_waited_gets_its_answer_and_keeps_the_earlier_one(upgraded, tmp_path):
    assert_reads_as_printed(upgraded.job("question_waits"), PAUSED["question_waits"])
    upgraded.job("question_waits").answer("The year is 1952.")
    upgraded.succeeded("question_waits")
    [request] = upgraded.requests("question_waits")
    assert "The year is 1952." in request.last
    assert "The city is Oslo." in request.text
    assert upgraded.files("question_waits", tmp_path) == {"city.txt": "Oslo\n"}


def test_a_tool_call_that_waited_runs_once_approved_and_a_refused_one_stays_refused(upgraded, tmp_path):
    assert_reads_as_printed(upgraded.job("tool_waits"), PAUSED["tool_waits"])
    upgraded.job("tool_waits").approve()
    upgraded.succeeded("tool_waits")
    assert upgraded.tasks_asked("tool_waits") == ["main"]
    assert upgraded.files("tool_waits", tmp_path) == {"list.txt": "ANT\nbee\nCOW\n"}


def test_a_killed_developer_goes_on_with_its_files_its_summary_and_its_long_output(upgraded, tmp_path):
    assert upgraded.succeeded("mid_developer").verified
    assert upgraded.tasks_asked("mid_developer") == ["fix", "fix", "fix", "test", "review", "answer"]
    resumed, after_reading, *_ = upgraded.requests("mid_developer")
    assert resumed.step == 3  # the two that the summary left whole, and one since
    assert "Three early steps." in resumed.text
    assert "ahead\nthe-hidden-middle\nbehind" in after_reading.last
    assert upgraded.files("mid_developer", tmp_path) == {
        "calc.py": FIXED,
        "log.txt": "once\n",
        "CHANGES": "add adds.\n",
        "AFTER": "Written after the summary.\n",
        "LAST": "last\n",
    }


def test_a_command_that_was_killed_runs_again_with_no_new_reply(upgraded, tmp_path):
    upgraded.succeeded("mid_command")
    assert [request.step for request in upgraded.requests("mid_command")] == [2]
    assert upgraded.files("mid_command", tmp_path) == {"before.txt": "before\n", "ran.txt": "ran\n"}


def test_a_killed_planner_goes_on_after_its_rejected_plan(upgraded):
    assert upgraded.succeeded("mid_planner").answer == "The Baltic."
    assert upgraded.tasks_asked("mid_planner") == ["plan", "sea"]
    resumed = upgraded.requests("mid_planner")[0]
    assert resumed.step == 1
    assert "wizard" in resumed.last


def test_work_that_was_sent_back_goes_on_with_the_reviewers_point(upgraded):
    assert upgraded.succeeded("mid_second_round").answer == "The sky is blue."
    assert upgraded.tasks_asked("mid_second_round") == ["main", "critique"]
    assert "Name the colour." in upgraded.requests("mid_second_round")[0].text


def test_a_job_killed_while_it_was_answered_asks_only_for_the_answer(upgraded):
    assert upgraded.succeeded("mid_answer").answer == "A and B."
    [request] = upgraded.requests("mid_answer")
    assert "Part A." in request.text
    assert "Part B." in request.text


def test_a_task_that_was_never_claimed_runs_with_its_inputs(upgraded):
    assert upgraded.succeeded("unclaimed").answer == "A stored draft."
    [request] = upgraded.requests("unclaimed")
    assert (request.task, "A stored draft." in request.text) == ("look", True)


@pytest.mark.parametrize("name", ["lost_delivery", "in_celery_queue"])
def test_a_task_on_its_way_to_a_worker_runs_once(upgraded, name):
    assert upgraded.succeeded(name).tasks[0].data == {"topics": ["fog"]}
    assert upgraded.tasks_asked(name) == ["main"]
    assert not upgraded.client.queues().set_aside


def test_a_report_that_no_manager_had_read_ends_its_job(upgraded):
    assert upgraded.succeeded("unread_report").answer == "An unread answer."
    assert not upgraded.requests("unread_report")


def test_a_job_that_was_only_submitted_runs_on_its_stored_files(upgraded, tmp_path):
    assert upgraded.succeeded("only_submitted").verified
    assert upgraded.files("only_submitted", tmp_path) == {"calc.py": FIXED}


def test_a_job_that_was_held_back_starts_from_the_files_of_the_one_before(upgraded, checkout):
    upgraded.succeeded("held_back")
    branch = upgraded.job("held_back").apply(checkout)
    assert git(checkout, "show", f"{branch}:sub.py", f"{branch}:LAST") == SUB + "last\n"


@home_only
def test_a_failed_job_is_retried_and_keeps_its_finished_work(upgraded, tmp_path):
    assert_reads_as_printed(upgraded.job("failed_to_retry"), ENDED["failed_to_retry"])
    upgraded.job("failed_to_retry").retry()
    assert upgraded.succeeded("failed_to_retry").verified
    assert set(upgraded.tasks_asked("failed_to_retry")) <= {"fix", "fix/lesson"}
    assert upgraded.files("failed_to_retry", tmp_path)["calc.py"] == FIXED


@home_only
def test_a_failed_job_is_retried_from_one_of_its_tasks(upgraded):
    name = "failed_to_retry_from"
    upgraded.cluster.run("retry", IDS[name], "--from", "study", "--feedback", "Look at the sign.")
    assert upgraded.succeeded(name).verified
    first, *_, last = upgraded.requests(name)
    assert (first.task, "Look at the sign." in first.text) == ("study", True)
    assert (last.task, "A second look." in last.text) == ("fix", True)


def run_again(upgraded, name, from_task):
    """Retries an ended job, which shows whether its stored tasks still do what they did."""
    assert_reads_as_printed(upgraded.job(name), ENDED[name])
    upgraded.job(name).retry(from_task)
    return upgraded.succeeded(name)


@home_only
def test_an_old_debate_counts_its_votes_again(upgraded):
    assert "A new answer." in run_again(upgraded, "debate", "voice-1").answer
    assert sorted(upgraded.tasks_asked("debate")) == ["rebuttal-1", "rebuttal-2", "rebuttal-3", "voice-1"]


@home_only
def test_an_old_panel_reviews_again_before_its_arbiter(upgraded):
    assert run_again(upgraded, "panel", "test").verified
    first, *panel, arbiter, last = upgraded.tasks_asked("panel")
    assert (first, len(set(panel)), len(panel), arbiter, last) == ("test", 3, 3, "review", "answer")


@home_only
def test_an_old_task_that_is_one_command_runs_again_with_no_model(upgraded):
    assert "Grace" in run_again(upgraded, "compiled", "name").answer
    assert upgraded.tasks_asked("compiled") == ["name"]


@home_only
def test_old_changes_that_conflict_are_merged_again(upgraded, tmp_path):
    assert run_again(upgraded, "merge", "b").verified
    assert "a" not in upgraded.tasks_asked("merge")
    assert upgraded.files("merge", tmp_path) == {"calc.py": FIXED + "# merged again\n"}


@home_only
def test_a_new_job_continues_a_line_of_old_ones(upgraded, checkout):
    job = upgraded.client.submit(
        "Add a file.",
        after=IDS["follow_up"],
        no_memory=True,
        plan={
            "tasks": [
                task("think", "researcher"),
                task("copy", "developer", tool="run_command", arguments={"command": "cp sub.py twin.py"}),
            ],
            "answer": "think",
        },
    )
    result = job.wait(120)
    assert result.state == "succeeded", result.error
    [request] = (request for request in upgraded.model.requests if request.job == job.id)
    assert "add now adds." in request.text
    assert "Add sub." in request.text
    branch = job.apply(checkout)
    versions = (f"{branch}:twin.py", f"{branch}~2:calc.py", f"{branch}~3:calc.py")
    assert git(checkout, "show", *versions) == SUB + FIXED + BROKEN


def test_a_schedule_is_kept(upgraded):
    [today], [released] = upgraded.cluster.json("schedule", "list"), SAVED["schedules"]
    assert today["due"] >= released["due"]
    has_fired = today["due"] > released["due"]  # as it has, once the next leap day is past
    assert_same(today, released | ({"due": today["due"], "last_job": today["last_job"]} if has_fired else {}))


def assert_holds_the_saved_memory(memory):
    entries = {entry.id: entry.model_dump(mode="json") | {"score": None} for entry in memory.entries()}
    assert_same(entries, {entry["id"]: entry for entry in SAVED["memory"]})
    assert memory.search("how long are backups kept")[0].entry.text == "Backups are kept for 60 days."
    assert memory.search("payment attempts", tags={"team": "billing"})[0].entry.text.startswith("Invoices")
    assert IDS["research"] in [hit.entry.job for hit in memory.search("How busy was the ferry?", k=2)]


def test_memory_is_whole_and_can_be_searched(upgraded):
    assert_holds_the_saved_memory(upgraded.client.memory)


@home_only
def test_old_memory_reaches_a_new_job(upgraded):
    job = upgraded.client.submit("How often are invoices retried?", mode="react")
    assert job.wait(120).state == "succeeded"
    request = next(request for request in upgraded.model.requests if request.job == job.id)
    assert "Invoices are retried three times" in request.text


@home_only
def test_an_export_imports_whole_into_an_empty_memory(upgraded, monkeypatch):
    monkeypatch.setenv("ROLECALL_KEY_PREFIX", "empty")
    with Client() as client:
        assert client.memory.restore(RELEASE / "memory.jsonl") == len(SAVED["memory"])
        assert_holds_the_saved_memory(client.memory)
