"""From an analyst's files to a checked report."""

import base64
import io
import json
import re
import zipfile
from pathlib import Path

import docx
import pytest
from PIL import Image

from rolecall import InputError
from rolecall.client.reports.headings import words_for
from support import sample_documents as samples
from support.model_server import call, say
from support.scripts import asked, finish, plan, project, script, shell, task

EXAMPLE = Path(__file__).parents[2] / "examples/analyst"
FILES = {
    "a.txt": "The airline has 12,400 employees.",
    "b.txt": "It flies 73 airplanes.",
    "t.csv": "n\n2\n5\n",
}
MEAN = "values = [int(n) for n in open('t.csv').readlines()[1:]]\nprint('mean', sum(values) / len(values))"


def finding(source, quote=None, claim=None, **more):
    quote = quote or FILES[source]
    return {"claim": claim or quote, "source": source, "quote": quote, "confidence": 0.9, **more}


BOTH = [finding("a.txt"), finding("b.txt")]
TRUE, FALSE = (
    "It has 12,400 employees [1] and 73 airplanes [2].",
    "It has 9,999 employees [1]. It is large [9].",
)


@pytest.fixture
def docs(tmp_path):
    return project(tmp_path / "docs", FILES, commit=False)


@pytest.fixture
def research(run, model, docs):
    def research(*replies, goal="How large is the airline?", **options):
        model.respond = script(main=replies)
        return run(goal, **{"role": "researcher", "docs": docs} | options)

    return research


def test_a_wrong_answer_goes_back_once_and_is_then_marked_and_not_remembered(research, model, client):
    _, result = research(finish(FALSE, findings=BOTH), finish(TRUE, findings=BOTH))
    assert ("9,999" in model.requests[1].last, result.answer, result.verified) == (True, TRUE, True)
    job, result = research(*[finish(FALSE, findings=BOTH)] * 3, no_memory=False, user="analyst")
    assert (result.state, result.verified, result.answer.count("**[unverified]**")) == ("succeeded", False, 2)
    assert "There is no finding [9]." in job.report().partition("## Not verified")[2]
    [entry] = client.memory.forget(user="analyst")
    assert ("12,400" in entry.text, "9,999" in entry.text) == (True, False)


@pytest.mark.parametrize("last", ["answer", "writer"])
def test_the_text_of_a_later_task_is_checked_too(run, model, docs, last):
    tasks = [task("a", "researcher"), task("b", "researcher")]
    shape = (
        plan(*tasks) if last == "answer" else plan(*tasks, task(last, "researcher", "a", "b"), answer=last)
    )
    replies = {"a": [finish("A [1].", findings=BOTH[:1])], "b": [finish("B [1].", findings=BOTH[1:])]}
    model.respond = script(**replies, **{last: [say("It has 730 airplanes [2].")] * 2})
    _, result = run("How large?", plan=shape, docs=docs)
    assert ("B [2]." in asked(model, last)[0].text, len(asked(model, last))) == (True, 2)
    assert (result.verified, result.answer) == (False, "It has 730 airplanes [2]. **[unverified]**")


def test_chapters_are_checked_by_their_own_findings_and_renumbered(run, model, docs):
    model.respond = script(
        a=[finish("It has 12,400 employees [1].", findings=BOTH[:1])],
        b=[finish("It has 73 airplanes [1].", findings=BOTH[1:])],
    )
    _, result = run(
        "How large?",
        plan=plan(task("a", "researcher"), task("b", "researcher"), answer=["a", "b"]),
        docs=docs,
    )
    assert (result.verified, re.findall(r"\[\d\]", result.answer)) == (True, ["[1]", "[2]"])


def test_whether_a_claim_follows_is_reported_as_a_models_judgement(research, model):
    model.judge = lambda request: say('{"follows": [], "does_not_follow": [1]}')
    job, result = research(
        finish("It sold them [2].", findings=[BOTH[0], finding("b.txt", claim="It sold 73 airplanes.")])
    )
    assert (result.verified, [each.follows for each in result.findings]) == (True, [None, False])
    assert "A model judges that the claim does not follow" in job.report()


@pytest.mark.parametrize(
    ("code", "quote", "problem"),
    [
        (MEAN, "mean 3.5", None),
        ("open('t.csv'); print('mean 9')", "mean 9", "written in the code"),
        (MEAN, "mean 4.5", "It prints: mean 3.5"),
        ("print('mean', 7 / 2)", "mean 3.5", "prints the same without t.csv"),
        ("open('t.csv'); print('mean 3.5')", "mean 3.5", "written in the code"),
        (f"{MEAN}\nopen('t.csv', 'a')", "mean 3.5", "the code failed"),
    ],
)
def test_a_computed_finding_is_verified_by_running_its_code_again(research, code, quote, problem):
    reply = finish(f"The {quote} [1].", findings=[finding("t.csv", quote, code=code)])
    _, result = research(reply, reply, reply)
    [found] = result.findings
    assert (result.verified, found.code) == (not problem, code)
    assert (problem or "") in (found.problem or "")


def test_commands_can_read_the_documents_and_cannot_change_them(research, model):
    research(
        shell('cat "$ROLECALL_DOCS/b.txt"; echo >"$ROLECALL_DOCS/b.txt" || echo Refused'), role="developer"
    )
    assert ("73 airplanes" in model.requests[1].last, "Refused" in model.requests[1].last) == (True, True)


def test_the_planner_and_the_agents_know_what_was_skipped(run, model, docs):
    (docs / "locked.pdf").write_bytes(samples.pdf("Secret.", password="key"))
    model.respond = script(
        plan=[finish(**plan(task("a", "researcher"), answer=["a"]))], a=[call("read_file", path="locked.pdf")]
    )
    run("Report on the airline.", docs=docs, mode="plan")
    for request in (asked(model, "plan")[0], asked(model, "a")[0]):
        assert ("t.csv" in request.text, "Skipped locked.pdf: it is encrypted" in request.text) == (
            True,
            True,
        )
    assert "it was skipped: it is encrypted" in asked(model, "a")[1].last


@pytest.mark.parametrize(
    ("path", "size"), [("a.pptx#image-1", (40, 30)), ("a.pdf#page-1", (1212, 1568)), ("a.gif", (1568, 784))]
)
def test_an_image_of_a_document_reaches_the_model(research, model, docs, path, size):
    files = {
        "a.pptx": samples.deck(),
        "a.pdf": samples.pdf("One."),
        "a.gif": samples.picture((4000, 2000), "GIF"),
    }
    project(docs, files, commit=False)
    research(call("read_file", path=path), call("read_file", path="a.pptx#image-2"))
    url = model.requests[1].messages[-1]["content"][-1]["image_url"]["url"]
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == size
    assert "no such image" in model.requests[2].last


def test_the_example_gives_a_report_with_a_computed_figure_in_each_format(run, model, tmp_path):
    code = (
        "import openpyxl, statistics\n"
        "rows = list(openpyxl.load_workbook('sailings.xlsx')['Sailings'].values)[1:]\n"
        "for route in ('North', 'South'):\n"
        "    print(route, round(statistics.mean(row[2] for row in rows if row[1] == route), 1))"
    )

    def report(request):
        north, south = re.findall(r"th ([\d.]+)", request.last)
        findings = [
            finding("sailings.xlsx", f"North {north}\nSouth {south}", code=code),
            finding("plan.pptx", "Target: 180 passengers a sailing"),
            finding("fleet.pdf", "Heron North 240"),
        ]
        table = f"| Route | Mean |\n| - | - |\n| North <b> | {north} [1] |\n| =South | {south} [1] |"
        return finish(
            f"# 航线 <script>\n\n{table}\n\nThe target is 180 [2], with 240 seats [3].", findings=findings
        )

    model.respond = script(
        plan=[finish(**plan(task("a", "researcher"), answer=["a"]))],
        researcher=[call("run_python", code=code), report],
    )
    job, result = run("每条航线的平均乘客数是多少？", docs=EXAMPLE)
    assert (result.verified, [each.role for each in result.tasks]) == (True, ["researcher"])
    assert [(each.place, each.page) for each in result.findings] == [
        (None, None),
        ("slide 2", None),
        (None, 1),
    ]
    with pytest.raises(InputError, match="no format 'pdf'"):
        job.save(tmp_path, ["pdf"])
    job.save(tmp_path, ["HTML", "word"])
    text, page = ((tmp_path / name).read_text() for name in ("report.md", "report.html"))
    assert (text.startswith("# 航线"), "## 来源" in text, "  import openpyxl" in text) == (True, True, True)
    assert ("<script>" in page, "<b>" in page, page.count("<figure>")) == (False, False, 1)
    word = docx.Document(tmp_path / "report.docx")
    assert (word.paragraphs[0].text, word.tables[0].cell(2, 0).text) == ("航线 <script>", "=South")
    assert (
        "North &lt;b&gt;" in zipfile.ZipFile(tmp_path / "report.docx").read("word/charts/chart1.xml").decode()
    )
    assert json.loads(result.model_dump_json())["findings"][0]["code"] == code


@pytest.mark.parametrize(
    ("goal", "heading"),
    [
        ("Fix add.", "Sources"),
        ("Summarize Los Angeles sales", "Sources"),
        ("東京都の人口統計調査結果報告書を要約", "出典"),
        ("What is the history of 北京?", "Sources"),
        ("比较 Python 和 Rust 的性能", "来源"),
        ("東京の人口はどれくらいですか", "出典"),
        ("Wie viele Fahrgäste hatte die Fähre?", "Quellen"),
        ("¿Cuántos pasajeros llevó el ferry?", "Fuentes"),
    ],
)
def test_headings_are_in_the_goals_language(goal, heading):
    assert words_for(goal)["Sources"] == heading
