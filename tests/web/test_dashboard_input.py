"""The dashboard loses nothing that is typed, and leaves a way on from each error."""

import secrets
import signal
import threading

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, press, sign_in, strict_page, visit
from support.cluster import eventually
from support.model_server import call
from support.scripts import (
    default,
    plan,
    script,
    task,
)
from support.served import Served

pytestmark = pytest.mark.slow


def test_a_job_past_its_deadline_gets_a_later_one_in_the_form_s_own_words(page, api, model):
    model.respond = script(main=[call("ask_user", question="Well?")] * 2)
    visit(page, job := api.submit(role="researcher", deadline=2))
    expect(page.locator("main .notice").first).to_contain_text("“Deadline”")
    press(page, "Retry")
    page.get_by_label("Most tokens").fill("0")
    press(page, "Retry the job")
    expect(page.locator("#toast")).to_contain_text("“Most tokens”")
    page.get_by_label("Most tokens").clear()
    page.get_by_label("Deadline").fill("10m")
    press(page, "Retry the job")
    expect(page.locator(".job-head .badge")).to_have_text("Waiting")
    assert api.get(job).json()["budget"]["deadline"] == 600
    api.post(f"{job}/cancel")


def test_typed_text_outlasts_a_rating_a_key_a_reload_and_going_back(page, api):
    visit(page, api.submit(plan=plan(task("theirs", "researcher")), approve=True))
    press(page, "Edit")
    editor = page.get_by_label("The plan, as JSON")
    editor.fill(edited := editor.input_value().replace("theirs", "mine"))
    editor.blur()
    page.keyboard.press("n")
    page.get_by_label("Goal").fill("Half a goal")
    page.go_back()
    expect(editor).to_have_value(edited)
    page.reload()
    expect(editor).to_have_value(edited)
    press(page, "Approve")

    press(page, "Retry")
    page.get_by_label("What should change").fill("Half a thought")
    press(page, "Rate it bad")
    expect(page.get_by_label("Rate it bad")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("What should change")).to_have_value("Half a thought")
    page.go_forward()
    expect(page.get_by_label("Goal")).to_have_value("Half a goal")


def test_a_wrong_field_that_is_folded_away_is_shown(page):
    page.keyboard.press("n")
    page.get_by_label("Goal").fill("Go.")
    page.get_by_text("Budget and more options").click()
    page.get_by_label("Most tokens").fill("-1")
    page.get_by_text("Budget and more options").click()
    press(page, "Submit")
    expect(page.get_by_label("Most tokens")).to_be_focused()


def test_a_wrong_link_says_so_and_a_right_one_outlasts_a_restart(blank, cluster):
    first = Served(cluster, ROLECALL_TOKEN="")
    assert first.get("/v1/queues").is_success
    first.stop()
    second = Served(cluster, ROLECALL_TOKEN="")
    blank.goto(f"{second.url}/?token=old")
    expect(blank.locator("main .notice")).to_contain_text("The token in this link is wrong")
    blank.goto(f"{second.url}/?token={first.token}")
    expect(blank.get_by_role("heading", name="Team")).to_be_visible()
    assert (cluster.home / "token").stat().st_mode & 0o777 == 0o600
    second.stop()


def test_a_memory_is_added_corrected_and_filtered_and_a_double_tap_forgets_nothing(browser, api, client):
    user, repo = secrets.token_hex(4), "https://example.test/shop"
    [other] = client.memory.add("The shop is closed on Sundays.")
    with strict_page(browser, viewport=PHONE, has_touch=True) as page:
        visit(sign_in(page, api), "/memory")
        press(page, "Add")
        page.get_by_label("What to remember").fill("Parcels leave at nine.")
        page.get_by_label("For the user").fill(user)
        page.get_by_label("For the project").fill(repo)
        press(page, "Remember it")
        for label, value in (("Filter by project", repo), ("Filter by user", user)):
            visit(page, "/memory")
            expect(page.get_by_text("closed on Sundays")).to_be_visible()
            page.get_by_label(label).fill(value)
            expect(page.locator(".memories .verbatim")).to_have_text(["Parcels leave at nine."])
        press(page, "Correct")
        page.get_by_label("The corrected text").fill("Parcels leave at ten.")
        press(page, "Save")
        expect(page.locator(".memories > li")).to_contain_text(["at ten", "Superseded"])

        page.clock.install()
        page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
        page.get_by_role("button", name="Forget").first.tap()
        page.get_by_role("button", name="Forget for good").tap(force=True)
        page.clock.resume()
        press(page, "Keep")
    assert len(client.memory.forget(user=user)) == 2
    client.memory.forget([other.id])


def test_a_running_job_is_told_a_correction(page, api, model):
    is_told = threading.Event()
    model.respond = lambda request: is_told.wait(60) and default(request)
    visit(page, job := api.submit(role="researcher"))
    page.get_by_label("Tell the team").fill("Only Norway.")
    press(page, "Tell")
    expect(page.locator(".card", has_text="Your corrections").locator("li")).to_have_text("Only Norway.")
    expect(page.get_by_label("Tell the team")).to_have_value("")
    is_told.set()
    api.until(job, "ended")
    assert "Only Norway." in model.requests[-1].text


def test_a_correction_that_comes_too_late_can_be_sent_as_a_retry(page, api, model):
    is_typed = threading.Event()
    model.respond = lambda request: is_typed.wait(60) and default(request)
    visit(page, api.submit(role="researcher"))
    page.get_by_label("Tell the team").fill("Only Norway.")
    is_typed.set()
    press(page, "Retry with it")
    eventually(lambda: "Only Norway." in model.requests[-1].text)


@pytest.mark.parametrize("kind", ["preference", "fact"])
def test_a_correction_of_one_letter_is_kept_with_the_entry_s_kind_and_tags(page, client, kind):
    user = secrets.token_hex(4)
    client.memory.add("She runs the test.", {"team": "shop"}, kind=kind, user=user)
    visit(page, f"/memory?user={user}")
    press(page, "Correct")
    page.get_by_label("The corrected text").fill("She runs the tests.")
    press(page, "Save")
    expect(page.locator(".memories > li")).to_contain_text(["the tests.", "Superseded"])
    assert [(each.kind, each.tags) for each in client.memory.forget(user=user)] == [
        (kind, {"team": "shop"})
    ] * 2


def test_quick_clicks_on_a_role_all_count(page, api):
    def workers():
        return len(api.get("/v1/queues").json()["roles"]["reviewer"]["workers"])

    for label, count in (("Add a reviewer worker", 3), ("Remove a reviewer worker", 1)):
        page.get_by_label(label).dblclick()
        eventually(lambda count=count: workers() == count)
        expect(page.locator(".stepper [aria-busy=true]")).to_have_count(0)


def test_a_server_that_hangs_is_noticed_on_a_scrolled_page(blank, cluster):
    api = Served(cluster)
    blank.set_viewport_size(PHONE)
    sign_in(blank, api).evaluate("scrollTo(0, 600)")
    api.process.send_signal(signal.SIGSTOP)
    try:
        expect(blank.get_by_text("The server does not answer")).to_be_in_viewport(ratio=1)
        assert blank.evaluate("scrollY") > 300
    finally:
        api.process.send_signal(signal.SIGCONT)
    expect(blank.get_by_text("The server does not answer")).to_have_count(0)
    api.stop()
