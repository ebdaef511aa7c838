"""The dashboard in real Chromium."""

import re
import threading

import docx
import pytest
from playwright.sync_api import expect

from support.browser import open_tab, press, visit
from support.model_server import Raw, call, deltas, event, say
from support.scripts import FIXED, chain, finish, plan, project, script, task, write
from support.served import Served, events_in

pytestmark = pytest.mark.slow

HTML = '<img src="/static/planted" onerror="window.ran=1"><script>window.ran=1</script>'
TABS = ("Summary", "Tasks", "Changes", "Tests", "Sources", "Log")


def test_a_job_is_submitted_approved_watched_to_its_end_and_its_diff_read(page, model, folder):
    seen_running = threading.Event()

    def fix(_):
        seen_running.wait(60)
        return say("It subtracts.") + write("calc.py", FIXED)

    model.respond = script(plan=[finish(tasks=chain())], fix=[fix])
    page.get_by_role("link", name="New job").first.click()
    page.get_by_label("Goal").fill("Fix add.")
    page.get_by_label("Repository").fill("../elsewhere")
    page.get_by_label("Show me the plan").check()
    press(page, "Submit")
    expect(page.get_by_role("alert").first).to_contain_text("outside the allowed folders")
    page.get_by_label("Repository").fill(project(folder).name)
    page.get_by_text("Budget and more options").click()
    page.get_by_label("Recall and remember nothing").check()
    press(page, "Submit")

    expect(page.locator(".decision")).to_contain_text("Do review.")
    press(page, "Approve")
    expect(page.locator(".node.is-running")).to_contain_text(["fix"])
    seen_running.set()
    expect(page.locator(".job-head .badge")).to_have_text(["Verified"])
    expect(page.locator(".lane", has_text="plan").locator(".waiting")).to_have_count(1)

    open_tab(page, "Changes")
    expect(page.locator(".file summary code")).to_have_text("calc.py")
    expect(page.locator(".diff .removed td")).to_have_text(["2", "", "    return a - b"])
    expect(page.locator(".diff .added td")).to_have_text(["", "2", "    return a + b"])
    with page.expect_download() as download:
        press(page, "Patch")
    assert b"+    return a + b\n" in download.value.path().read_bytes()
    open_tab(page, "Tests")
    expect(page.locator(".card header .badge")).to_have_text(["2 passed", "1 passed", "1 failed"])
    open_tab(page, "Tasks")
    page.get_by_role("link", name="fix developer").click()
    expect(page.locator(".steps > li").first).to_contain_text(
        re.compile(r"tokens in.*It subtracts.*write_file")
    )


def test_html_from_a_model_stays_text(page, api, client, model, folder):
    links = "[one](javascript:window.ran=1) ![two](http://127.0.0.1:1/planted) **bold**"
    finding = {"claim": HTML, "source": "javascript:window.ran=1", "quote": HTML, "confidence": 1}
    tasks = [task("study", "researcher", instruction=HTML), task("fix", "developer", "study")]
    model.respond = script(
        plan=[finish(HTML, tasks=tasks)],
        study=[call("ask_user", question=HTML), *[finish(HTML, findings=[finding])] * 3],
        fix=[say(HTML).but(thinking=HTML) + write("<img src=planted>", f"{HTML}\u202e\x1b[2J\n")],
        answer=[say(f"{HTML}\n\n{links}")],
    )

    def check(place):
        expect(page.locator(place).first).to_contain_text(HTML)
        assert page.locator("main :is(img, script, [href^=javascript])").count() == 0
        assert page.evaluate("window.ran") is None

    visit(page, api.submit(HTML, approve=True, repo=str(project(folder, {"a.txt": "a"}))))
    check(".plan")
    press(page, "Approve")
    check(".decision:has(textarea)")
    page.get_by_label("Your answer").fill("Yes.")
    press(page, "Send answer")
    expect(page.locator(".prose strong")).to_have_text("bold")
    check(".prose")
    for tab, place in (("Changes", ".diff"), ("Sources", ".findings"), ("Log", ".log"), ("Tasks", ".task")):
        open_tab(page, tab)
        check(place)
    page.get_by_role("link", name="fix developer").click()
    check(".steps:has(.thinking)")
    expect(page.locator(".action").first).to_contain_text("‹U+202E›‹U+001B›[2J")
    [entry] = client.memory.add(HTML)
    for section, place in (("Jobs", "tbody"), ("Memory", ".memories")):
        page.get_by_role("link", name=section, exact=True).click()
        check(place)
    client.memory.forget([entry.id])


def test_a_job_shows_its_candidates_with_their_tests_and_the_disagreement_that_is_left(
    page, api, model, folder
):
    blind = "from calc import add\n\n\ndef test_wrong():\n    assert add(1, 1) == '<b>'\n"
    codes = [FIXED, "def add(a, b):\n    return 5 if a else 0\n", "add = None\n"]
    attempts = {f"fix.{number}": [write("calc.py", code)] for number, code in enumerate(codes, 1)}
    model.respond = script(**attempts, test=[write("test_more.py", blind)], fix=[finish("It is open.")])
    tasks = plan(task("fix", "developer", candidates=3), task("test", "tester", "fix", blind=True))
    visit(page, api.submit(plan=tasks, repo=str(project(folder))))
    card = page.locator(".card", has_text="Candidates for fix")
    expect(card.locator("td:nth-child(2)")).to_have_text(["Chosen", "Sound", "Fails"])
    expect(card.locator("th").nth(3)).to_have_text("test_wrong")
    expect(card).to_contain_text(re.compile(r"Disagreement left: add\(.*fix.1 returns .*fix.2 returns "))
    card.get_by_text("Its code").click()
    expect(card.locator("pre")).to_contain_text("== '<b>'")


def test_an_answers_citations_lead_to_its_sources_and_say_which_are_unverified(page, api, model, folder):
    found = {"claim": "It sails.", "source": "a.txt", "quote": "The ferry sails.", "confidence": 1}
    model.respond = script(
        study=[finish(findings=[found, found | {"quote": "The ferry flies."}])] * 2,
        answer=[say("It sails [1], **or flies [1, 2]**. Neither `rows[1]` nor [3] is a source.")] * 2,
    )
    tasks = plan(task("study", "researcher"), task("more", "researcher"))
    visit(page, api.submit(plan=tasks, repo=str(project(folder, {"a.txt": "The ferry sails."}))))
    links = page.locator(".prose a")
    expect(links).to_have_text(["[1]", "[1]", "[2, unverified]"])
    expect(page.locator(".prose")).to_contain_text("Neither rows[1] nor [3] is a source.")
    expect(links.first).to_have_attribute("title", "a.txt: The ferry sails.")
    links.last.click()
    expect(page.locator(".findings .badge")).to_have_text(["Verified", "Unverified"])


def test_a_plan_is_edited_and_the_job_cancelled_retried_and_rated(page, api, model):
    model.respond = script(mine=[call("ask_user", question="Which city?")])
    job = api.submit(plan=plan(task("theirs", "researcher")), approve=True)
    visit(page, job)
    press(page, "Edit")
    editor = page.get_by_label("The plan, as JSON")
    edited = editor.input_value().replace("theirs", "mine")
    editor.fill(edited.replace("researcher", "wizard"))
    press(page, "Approve")
    expect(page.locator("#toast")).to_contain_text("wizard")
    editor.fill(edited)
    press(page, "Approve")

    page.get_by_label("Your answer").fill("Half typed")
    for _ in range(2):  # the page is drawn anew after each
        page.wait_for_event("requestfinished")
    expect(page.get_by_label("Your answer")).to_be_focused()
    expect(page.get_by_label("Your answer")).to_have_value("Half typed")
    press(page, "Cancel job")
    press(page, "Yes, cancel it")
    press(page, "Retry")
    page.get_by_label("What should change").fill("Assume Oslo.")
    press(page, "Retry the job")
    expect(page.locator(".prose")).to_have_text("Summary of mine.")
    press(page, "Rate it good")
    expect(page.get_by_label("Rate it good")).to_have_attribute("aria-pressed", "true")
    open_tab(page, "Tasks")
    expect(page.locator(".task blockquote")).to_contain_text("Assume Oslo.")


def test_the_keyboard_alone_submits_a_job_and_finds_it(page, model):
    model.respond = script(plan=[finish(tasks=[task("a", "researcher")])])
    page.keyboard.press("n")
    page.keyboard.type("Name the keys/strokes.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".prose")).to_have_text("Summary of a.")
    page.keyboard.press("/")
    page.keyboard.type("STROKES")
    expect(page.locator(".row-link")).to_have_text(["Name the keys/strokes."])
    while not page.evaluate("document.activeElement.matches('.row-link')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Name the keys/strokes.")


def test_memory_is_searched_and_forgotten_and_a_role_scaled(page, api, client):
    workers = page.get_by_role("row", name="reviewer").locator(".stepper")
    for label, count in (("Add a reviewer worker", "2"), ("Remove a reviewer worker", "1")):
        press(page, label)
        expect(workers.locator("[aria-busy=false]")).to_have_text(count)
        assert len(api.get("/v1/queues").json()["roles"]["reviewer"]["workers"]) == int(count)
    expect(page.locator(".chart")).to_have_count(3)

    [entry] = client.memory.add("The ferry to Utsira leaves at nine.")
    page.get_by_role("link", name="Memory").click()
    page.get_by_label("Search memory").fill("when does the ferry leave")
    best = page.locator(".memories > li").first
    expect(best).to_contain_text(re.compile(r"Utsira.*% match"))
    best.get_by_role("button", name="Forget").click()
    press(page, "Forget for good")
    expect(page.get_by_text("Utsira")).to_have_count(0)
    assert entry.id not in [each.id for each in client.memory.entries()]


def test_no_page_is_wider_than_a_phone(page, api, model, folder):
    long = "x" * 200
    model.respond = script(fix=[say(long) + write("calc.py", f"{FIXED}# {long}\n")], answer=[say(long)])
    job = api.submit(long, repo=str(project(folder)), plan=plan(*chain()))
    api.until(job, "ended")
    page.set_viewport_size({"width": 360, "height": 700})
    for place in (
        "/",
        "/jobs",
        "/batches",
        "/new",
        "/memory",
        f"{job}/tasks/fix",
        *(f"{job}/{tab.lower()}" for tab in TABS),
    ):
        visit(page, place)
        expect(page.locator("main .card").first).to_be_visible()
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


def test_signing_in_an_empty_cluster_and_a_server_that_has_gone(blank, new_cluster):
    page, api = blank, Served(new_cluster())
    page.goto(api.link)
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_text("That is not this server's token.")).to_be_visible()
    page.get_by_label("Token").fill(api.token)
    press(page, "Sign in")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.goto(f"{api.url}/?token=wrong#/jobs/j0")
    expect(page.get_by_text("There is no job 'j0'.")).to_be_visible()
    assert page.url == f"{api.url}/#/jobs/j0"
    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_text("Nothing is remembered")).to_be_visible()
    api.stop()
    expect(page.get_by_text("The server does not answer")).to_be_visible()


def test_an_unsupported_sentence_is_shown_and_the_report_saved_for_word(page, api, model, folder):
    fact = "It flies 73 airplanes."
    found = [{"claim": fact, "quote": fact, "source": "a.txt", "confidence": 1}]
    model.respond = script(main=[finish("It flies 730 airplanes [1].", findings=found)] * 2)
    docs = project(folder, {"a.txt": fact}, commit=False)
    job = api.submit("How many?", role="researcher", docs=[str(docs)])
    api.until(job, "ended")
    visit(page, job)
    open_tab(page, "Sources")
    expect(page.locator("main")).to_contain_text("nor worked out from that: 730")
    with page.expect_download() as saved:
        press(page, "Word")
    assert any("730 airplanes" in each.text for each in docx.Document(str(saved.value.path())).paragraphs)
    assert api.get(f"{job}/report?format=pdf").status_code == 422


def test_a_running_job_shows_its_text_as_it_is_written_and_then_its_output(page, api, model):
    release = threading.Event()

    def chunks():
        yield event({"choices": [{"delta": {"content": HTML}}]})
        release.wait(100)
        yield from deltas({"content": " Done."}).chunks

    model.respond = script(main=[Raw(chunks()), finish(count=3, findings=[])])
    page.get_by_role("link", name="New job").first.click()
    page.get_by_label("Goal").fill("Count.")
    page.locator("select[name=mode]").select_option("react")
    page.locator("details:has([name=output]) summary").click()
    page.get_by_label("Output schema").fill('{"properties": {"count": {"type": "integer"}}}')
    page.keyboard.press("Control+Enter")
    expect(page.locator(".live")).to_contain_text(HTML)
    release.set()
    expect(page.locator(".card:has(h2:text('Output'))")).to_contain_text('"count": 3')
    chunks = events_in(api.get(f"/v1{page.url.partition('#')[2]}/stream").iter_lines())
    assert f"{HTML} Done." in [chunk["text"] for chunk in chunks]
