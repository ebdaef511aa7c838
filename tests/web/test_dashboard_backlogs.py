"""Lists of jobs, and the page of a batch."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, press, visit
from support.cluster import eventually
from support.model_server import call
from support.scripts import (
    FIXED,
    default,
    plan,
    project,
    task,
    write,
)

pytestmark = pytest.mark.slow

WAITING = {"plan": plan(task("a", "researcher")), "approve": True, "no_memory": True}


@pytest.fixture
def waiting(client):
    """Gives the jobs of a batch that is longer than a page. No other job waits."""
    for earlier in client.jobs(state="waiting"):
        client.job(earlier.id).cancel()
    jobs = client.submit_batch([{"goal": f"Wait as number {number}."} for number in range(55)], **WAITING)
    eventually(lambda: jobs[-1].status().waiting_for)
    yield jobs
    for job in jobs:
        job.cancel()


def test_a_batch_is_found_sorted_by_outcome_and_acted_on(page, api, client, model, folder):
    replies = {
        "Fix add.": [write("calc.py", FIXED)],
        "Break add.": [write("calc.py", "add = max\n")],
        "Ask first.": [call("ask_user", question="Plus or minus?")],
    }

    def respond(request):
        steps = next(steps for goal, steps in replies.items() if goal in request.text)
        return steps[0] if request.step == 0 else default(request)

    model.respond = respond
    options = {"repo": project(folder), "role": "developer", "rounds": 0, "no_memory": True}
    right, wrong, asking = client.submit_batch([{"goal": goal} for goal in replies], **options)
    client.wait([right, wrong], 120)
    page.get_by_role("link", name="Batches").click()
    page.get_by_label("Find a batch by its id").fill(right.status().batch)
    expect(page.locator(".row-link")).to_have_text(["Fix add."])
    page.locator(".row-link").click()
    expect(page.locator(".tile b")).to_have_text(["1", "1", "1", "Unknown"])
    expect(page.locator(".heap")).to_contain_text(
        ["Plus or minus?", "Without the change, 1 fails", "did not pass"]
    )

    for job in (right, wrong, asking):
        page.get_by_label(f"Select {job.id}").check()
    press(page, "Cancel 1")
    press(page, "Yes, cancel 1 job")
    expect(page.get_by_role("region", name="Cancelled")).to_contain_text("Ask first.")
    before = wrong.status().ended
    press(page, "Retry 1")
    eventually(lambda: (wrong.status().ended or 0) > before)
    press(page, "Land 1")
    expect(page.locator(".outcome")).to_contain_text(f"Landed:{right.id}")
    assert api.get("/dashboard/batches/nothing").status_code == 404


def test_the_counts_are_those_of_the_batch_or_the_search(page, client, waiting):
    client.submit("Be another job.", role="researcher", no_memory=True).wait(60)
    states = page.get_by_label("States").get_by_role("link")
    batch = waiting[0].status().batch
    visit(page, f"/jobs?batch={batch}")
    expect(states.filter(has_text=re.compile("All|Waiting|Succeeded"))).to_have_text(
        ["All55", "Waiting55", "Succeeded0"]
    )
    visit(page, "/jobs")
    page.get_by_label("Search jobs").fill(f"{batch} {waiting[3].id}")
    expect(states.first).to_have_text("All1")
    page.get_by_role("link", name="Jobs", exact=True).click()
    expect(page.get_by_label("Search jobs")).to_have_value("")

    page.set_viewport_size(PHONE)
    for state in ("Succeeded", "Failed", "Cancelled"):
        expect(states.filter(has_text=state)).to_be_in_viewport(ratio=1)


def test_a_list_keeps_the_focus_on_its_job_and_an_older_page_starts_at_its_top(page, client, waiting):
    visit(page, "/jobs")
    page.get_by_role("link", name="Wait as number 50.").focus()
    client.submit("Come later.", role="researcher", no_memory=True).wait(60)
    expect(page.locator(".row-link").first).to_have_text("Come later.")
    expect(page.locator(":focus")).to_have_text("Wait as number 50.")
    page.set_viewport_size({"width": 1000, "height": 300})
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_role("link", name="Wait as number 5.")).to_be_attached()
    expect(page.get_by_role("heading", name="Jobs")).to_be_in_viewport()


def test_the_overview_shows_those_that_have_waited_longest(page, waiting):
    card = page.locator(".card", has_text="Waiting for you")
    expect(card.locator("li")).to_contain_text([f"Wait as number {number}." for number in range(5)])
