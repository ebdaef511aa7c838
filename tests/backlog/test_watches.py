"""`watch`, on a real Gitea."""

import random
import re
import threading

import pytest
from playwright.sync_api import expect

from support import issues
from support.browser import chromium, sign_in, strict_page
from support.cluster import eventually
from support.fleet import Fleet
from support.issues import LABEL, QUICK, commits_of, developer, said_by_rolecall, wait_for_comment
from support.redis_server import RedisServer
from support.served import Served

pytestmark = pytest.mark.slow


def watch(cluster, repo, *options):
    cluster.run("watch", "add", repo.url, "--label", LABEL, *QUICK, *options)


def jobs_for(cluster, repo):
    with cluster.client() as client:
        return [job for job in client.jobs() if repo.name.replace("/", "-") in (job.batch or "")]


def test_a_review_and_a_failed_status_each_get_a_commit_and_a_stranger_gets_nothing(team, hosted, model):
    watch(team, hosted, "--follow-ups=2")
    number = hosted.open_issue("Fix add", labels=[LABEL])
    wait_for_comment(hosted, number, "Rolecall opened")
    [pull] = hosted.pull_requests()
    place, branch = pull["number"], pull["head"]["ref"]

    hosted.comment(place, "Write STRANGER.md", by="stranger")
    hosted.comment(number, "Write STRANGER.md", by="stranger")
    hosted.comment(place, "Approved!", by="owner")
    hosted.commit(branch, {"MINE": "Mine.\n"}, "Add mine")
    hosted.review(place, "Nearly.", lines=[("calc.py", 2, "Write REVIEW.md")])
    wait_for_comment(hosted, place, "pushed a commit")
    assert "writer wrote on calc.py, line 2:" in model.requests[-1].text

    hosted.set_status(hosted.head(branch), "failure", "lint", "Write STATUS.md")
    wait_for_comment(hosted, place, "pushed a commit", count=2)
    hosted.comment(place, "Write MORE.md", by="writer")
    wait_for_comment(hosted, place, "limit of 2 follow-ups")

    subjects = [message.splitlines()[0] for message in commits_of(hosted, pull)]
    assert subjects == ["Fix add", "Add mine", "Address the review comments", "Fix the failed check lint"]
    files = {each["name"] for each in hosted.call("GET", "/contents", ref=branch)}
    assert files == {"calc.py", "test_calc.py", "MINE", "REVIEW.md", "STATUS.md"}
    assert not any(re.search("STRANGER|Approved!", request.text) for request in model.requests)
    assert (len(said_by_rolecall(hosted, place)), len(jobs_for(team, hosted))) == (3, 3)


def test_a_question_is_asked_on_the_issue_and_only_a_writers_reply_resumes_the_job(team, hosted, model):
    watch(team, hosted)
    number = hosted.open_issue("Fix add", "Ask first.", labels=[LABEL])
    question = wait_for_comment(hosted, number, "needs a reply")
    assert "Plus," in question and "@owner" not in question and "#1" not in question
    hosted.comment(number, "Minus.", by="stranger")
    hosted.comment(number, "Plus, please.", by="writer")
    wait_for_comment(hosted, number, "Rolecall opened")
    assert "Plus, please." in model.requests[-1].text and "Minus." not in model.requests[-1].text
    assert len(jobs_for(team, hosted)) == 1


def test_the_dashboard_shows_a_watch_with_each_job_s_pull_request(team, hosted):
    watch(team, hosted)
    wait_for_comment(hosted, hosted.open_issue("Fix add", labels=[LABEL]), "Rolecall opened")
    [pull], api = hosted.pull_requests(), Served(team)
    with chromium() as browser, strict_page(browser) as page:
        sign_in(page, api).get_by_role("link", name="Batches").click()
        page.locator(".card", has_text="Watches").locator(".row-link").click()
        link = page.get_by_role("region", name="Ready to merge").get_by_role("link", name="Pull request")
        expect(link).to_have_attribute("href", pull["html_url"])
        expect(page.get_by_role("link", name="Issue #1")).to_have_attribute("href", f"{hosted.url}/issues/1")
    api.stop()


def test_a_comment_reaches_the_running_job(team, hosted, model):
    is_told = threading.Event()
    model.respond = lambda request: is_told.wait(120) and developer(request)
    watch(team, hosted)
    number = hosted.open_issue("Fix add", labels=[LABEL])
    wait_for_comment(hosted, number, "is working on this")
    hosted.comment(number, "Write LATE.md", by="writer")
    [job] = jobs_for(team, hosted)
    with team.client() as client:
        eventually(lambda: any("LATE.md" in event.model_dump_json() for event in client.job(job.id).events()))
    is_told.set()
    wait_for_comment(hosted, number, "Rolecall opened")
    [pull] = hosted.pull_requests()
    assert hosted.call("GET", "/contents/LATE.md", ref=pull["head"]["ref"])["size"]
    assert len(jobs_for(team, hosted)) == 1


def test_closing_the_issue_or_taking_the_label_off_cancels(team, hosted):
    watch(team, hosted)
    closed, unlabelled = (hosted.open_issue("Fix add", "Ask first.", labels=[LABEL]) for _ in range(2))
    for number in (closed, unlabelled):
        wait_for_comment(hosted, number, "needs a reply")
    hosted.close(closed)
    hosted.unlabel(unlabelled, LABEL)
    eventually(lambda: [job.state for job in jobs_for(team, hosted)] == ["cancelled"] * 2)
    hosted.label(unlabelled, LABEL)
    wait_for_comment(hosted, unlabelled, "needs a reply", count=2)


def test_a_strangers_edit_after_the_label_starts_nothing_and_the_days_cap_holds(team, gitea, tmp_path):
    hosted = issues.repository(gitea, tmp_path)
    edited = hosted.open_issue("Fix add", "It subtracts.", by="stranger", labels=[LABEL])
    hosted.edit_issue(edited, by="stranger", body="Write STRANGER.md")
    first, second = (hosted.open_issue("Fix add", labels=[LABEL]) for _ in range(2))
    watch(team, hosted, "--daily-jobs=1")
    wait_for_comment(hosted, first, "Rolecall opened")
    assert f"Issue {second}: It waits for tomorrow" in team.run("watch", "list").stdout
    [refusal] = said_by_rolecall(hosted, edited)
    assert "has not started" in refusal and len(jobs_for(team, hosted)) == 1


def test_issues_wait_once_the_days_money_is_spent(team, hosted):
    watch(team, hosted, "--model=openai:priced", "--daily-cost=1")
    first = hosted.open_issue("Fix add", "Spend it.", labels=[LABEL])
    wait_for_comment(hosted, first, "Rolecall opened")
    second = hosted.open_issue("Fix add", labels=[LABEL])
    eventually(lambda: "the cap of $1 a day" in team.run("watch", "list").stdout)
    assert not said_by_rolecall(hosted, second)


def test_a_pull_request_that_was_opened_by_hand_is_followed_under_a_new_watch_and_not_doubled(team, hosted):
    hosted.protect("rolecall/*")
    watch(team, hosted)
    number = hosted.open_issue("Fix add", labels=[LABEL])
    wait_for_comment(hosted, number, "pushed nothing")
    hosted.call("DELETE", "/branch_protections/rolecall%2F*")
    place = team.json("pr", jobs_for(team, hosted)[0].id)["number"]

    team.run("watch", "remove", hosted.url)
    hosted.label(number, "other")
    team.run("watch", "add", hosted.url, "--label=other", *QUICK)
    hosted.comment(place, "Write REVIEW.md", by="writer")
    wait_for_comment(hosted, place, "pushed a commit")

    hosted.close(place)
    later = hosted.open_issue("Fix add", "Ask first.", labels=["other"])
    wait_for_comment(hosted, later, "needs a reply")
    assert (len(hosted.pull_requests()), len(jobs_for(team, hosted))) == (1, 3)


@pytest.mark.timeout(600)
def test_ten_issues_become_ten_pull_requests_while_managers_and_workers_are_killed(
    gitea, hosted, model, tmp_path
):
    model.respond, dice, kills = developer, random.Random(16), 0
    settings, roles = issues.settings_for(gitea), ["manager", "developer"] * 2
    with (
        RedisServer(tmp_path / "redis", "appendfsync always") as redis,
        Fleet(tmp_path / "fleet", model.url, redis.url, settings, ROLECALL_LEASE_SECONDS="3") as fleet,
    ):

        def join(role):
            return fleet.join(role, 2, **gitea.environment if role == "manager" else {})

        def progress():
            return sum(issue["comments"] for issue in hosted.call("GET", "/issues", type="issues"))

        running = list(fleet.ready(*map(join, roles)))
        numbers = [hosted.open_issue(f"Fix add, take {n}", labels=[LABEL]) for n in range(10)]
        fleet.run("watch", "add", hosted.url, "--label", LABEL, *QUICK, **gitea.environment)
        # Each issue gets two comments. Whenever that count moves, a manager and a worker are killed.
        seen = 0
        while (seen := eventually(lambda seen=seen: (now := progress()) > seen and now, 240)) < 20:
            for place in (dice.choice((0, 2)), dice.choice((1, 3))):
                running[place].kill()
                running[place], kills = join(roles[place]), kills + 1
            fleet.ready(*running)

        pulls = hosted.pull_requests()
        assert sorted(int(pull["body"].split()[1].lstrip("#")) for pull in pulls) == numbers
        assert {(pull["draft"], len(commits_of(hosted, pull))) for pull in pulls} == {(False, 1)}
        assert {len(said_by_rolecall(hosted, number)) for number in numbers} == {2}
        assert [job.state for job in jobs_for(fleet, hosted)] == ["succeeded"] * 10
        assert len(hosted.call("GET", "/branches")) == 11 and kills >= 4
