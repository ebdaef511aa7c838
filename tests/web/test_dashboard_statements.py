"""What the dashboard says of a job is true."""

import re
import secrets
import threading

import pytest
from playwright.sync_api import expect

from support.browser import open_tab, press, visit
from support.model_server import call, http_error
from support.scripts import (
    FIXED,
    asked,
    default,
    finish,
    git,
    plan,
    project,
    revise,
    script,
    task,
    write,
)

pytestmark = pytest.mark.slow

FIXING = [write("calc.py", FIXED)]


def ended(page, api, goal="Go.", **options):
    api.until(job := api.submit(goal, **options), "ended")
    visit(page, job)
    return job


def saved(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path()


def test_a_model_that_fails_is_named_until_it_answers(page, api, model):
    is_back = threading.Event()
    model.respond = lambda request: default(request) if is_back.is_set() else http_error(500, "Overloaded")
    visit(page, api.submit(role="researcher"))
    expect(page.locator("main .notice")).to_contain_text(re.compile("500.*goes on by itself"))
    is_back.set()
    expect(page.locator(".prose")).to_have_text("Summary of main.")
    expect(page.locator("main .notice")).to_have_count(0)


def test_a_failed_job_s_words_and_change_are_marked_as_unfinished(page, api, model, folder):
    model.respond = script(main=[write("calc.py", "add = max\n"), *[finish("I fixed add.")] * 4])
    ended(page, api, role="developer", repo=str(project(folder)), rounds=0)
    expect(page.locator(".card", has_text="I fixed add.").locator("header")).to_contain_text(
        "Unfinished work"
    )
    expect(page.get_by_role("heading", name="Answer")).to_have_count(0)
    open_tab(page, "Changes")
    expect(page.get_by_text("This is unfinished work")).to_be_visible()
    expect(page.get_by_text("rolecall apply")).to_have_count(0)


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"test": "pytset -q"}, "pytset"),
        ({"setup": "echo no --timeout; exit 3"}, re.compile(r"status 3:\s*no --timeout")),
    ],
)
def test_tests_that_could_not_run_say_why(page, api, folder, option, reason):
    ended(page, api, role="developer", repo=str(project(folder)), **option)
    open_tab(page, "Tests")
    expect(page.locator(".card .empty")).to_contain_text(reason)
    expect(page.locator("main")).not_to_contain_text(re.compile("--(test|setup)|no tests to run"))


def test_the_report_does_not_describe_a_plan_that_was_edited_away(page, api, model):
    model.respond = script(plan=[finish("One looks at the sea.", tasks=[task("sea", "researcher")])])
    visit(page, api.submit(approve=True, mode="plan"))
    press(page, "Edit")
    editor = page.get_by_label("The plan, as JSON")
    editor.fill(editor.input_value().replace('"sea"', '"sky"'))
    press(page, "Approve")
    expect(page.locator(".prose")).to_have_text("Summary of sky.")
    report = saved(page, "Report").read_text()
    assert "You edited" in report and "looks at the sea" not in report


def test_a_follow_up_names_the_earlier_job_and_its_patch_applies(page, api, model, folder):
    model.respond = script(main=FIXING)
    first = ended(page, api, role="developer", repo=str(project(folder))).rpartition("/")[2]
    expect(page.locator(".outcome")).to_contain_text(
        "2 tests passed. Without the change, 1 fails (your own)."
    )
    model.respond = script(main=[write("calc.py", f"{FIXED}# More.\n")])
    page.get_by_role("link", name="Follow up").click()
    page.get_by_label("Goal").fill("Add a comment.")
    page.locator("select[name=mode]").select_option("react")
    press(page, "Submit")
    page.get_by_role("link", name="Read the change").click()
    expect(page.get_by_text("This is what changed after job")).to_contain_text(first)
    git(folder, "apply", saved(page, "Patch"))
    assert (folder / "calc.py").read_text() == f"{FIXED}# More.\n"


def test_feedback_for_the_final_tests_reaches_a_model_and_the_new_result_stands_alone(
    page, api, model, folder
):
    model.respond = script(main=FIXING)
    job = ended(page, api, role="developer", repo=str(project(folder)))
    press(page, "Rate it good")
    expect(page.get_by_label("Rate it good")).to_have_attribute("aria-pressed", "true")
    first = api.get(job).json()
    press(page, "Retry")
    page.get_by_label("Start from").select_option(label="final tests")
    page.get_by_label("What should change").fill("Mind the zero.")
    press(page, "Retry the job")
    expect(page.get_by_label("Rate it good")).to_have_attribute("aria-pressed", "false")
    assert "Mind the zero." in asked(model, "main")[-1].text
    second = api.until(job, "ended")
    retried = next(each["time"] for each in api.log_of(job) if each.get("action") == "retry")
    assert retried - first["ended"] - 0.01 <= second["idle_s"] < second["ended"] - first["ended"]


def test_a_used_key_makes_no_job_and_says_so(page, api):
    earlier = api.submit("The first.", role="researcher", key=(key := secrets.token_hex(4)))
    page.keyboard.press("n")
    page.get_by_label("Goal").fill("Another.")
    page.get_by_text("Budget and more options").click()
    page.get_by_label("Key", exact=True).fill(key)
    press(page, "Submit")
    expect(page.locator("main .notice")).to_contain_text("“Key”: an earlier job has it")
    expect(page.get_by_role("link", name="Open the earlier job")).to_have_attribute("href", f"#{earlier[3:]}")
    api.until(earlier, "ended")


def test_a_round_that_was_sent_back_and_a_cancelled_task_are_called_so(page, api, model, folder):
    model.respond = script(fix=FIXING, review=[revise("Name it."), call("ask_user", question="Well?")])
    tasks = plan(task("fix", "developer"), task("review", "reviewer", "fix"))
    api.until(job := api.submit(plan=tasks, repo=str(project(folder))), "waiting_for")
    api.post(f"{job}/cancel")
    visit(page, f"{job}/tasks/review")
    expect(page.locator(".task .badge").first).to_have_text("Cancelled")
    visit(page, f"{job}/tasks/fix/1")
    expect(page.locator(".task .badge").first).to_have_text("Sent back")


def test_each_number_of_a_citation_leads_to_its_own_finding(page, api, model, folder):
    facts = [f"Ferry {name} sails." for name in "ABCDEFGHIJKL"]
    found = [{"claim": fact, "quote": fact, "source": "a.txt", "confidence": 1} for fact in facts]
    model.respond = script(main=[finish("They sail [2, 7], [1-2] and [11].", findings=found)] * 4)
    docs = project(folder, {"a.txt": " ".join(facts[:10])}, commit=False)
    ended(page, api, role="researcher", docs=[str(docs)])
    expect(page.locator(".prose a")).to_have_text(["[2]", "[7]", "[1]", "[2]", "[11, unverified]"])
    page.locator(".prose a").last.click()
    expect(page.locator(".findings > li", has_text="Ferry K")).to_be_in_viewport(ratio=1)
    expect(page.locator(".findings > li").first).not_to_be_in_viewport()
