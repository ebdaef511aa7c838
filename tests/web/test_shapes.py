"""The pure functions behind the dashboard."""

from hypothesis import given
from hypothesis import strategies as st

from rolecall.markdown import tree_of
from rolecall.protocol.tasks import AgentTask, ToolTask
from rolecall.protocol.totals import RoleSample, Sample
from rolecall_manager.web.history import MOST_POINTS, history_of
from rolecall_manager.web.transcripts import transcript_of

BLOCKS = "div p h1 h2 h3 h4 h5 h6 ul ol li blockquote pre hr table thead tbody tr th td"
HARMLESS = {*BLOCKS.split(), "a", "span", "em", "strong", "s", "code", "br"}
PIECES = [
    *"*_`#>-|[]()!<\n ",
    *["<script>", "<img src=x onerror=a>", "](javascript:a)", "](https://a.example)", "](//a.example)"],
    *["![a", "[a", "<data:a>", "```", "|-|", "3. ", "~~", "\n\n", "&#106;", "word"],
]


def elements(element):
    yield element
    for child in element.children:
        if not isinstance(child, str):
            yield from elements(child)


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_markdown_gives_only_harmless_elements_and_web_links(text):
    for element in elements(tree_of(text)):
        assert element.tag in HARMLESS
        assert element.attributes.keys() <= {"href", "start"}
        assert element.attributes.get("href", "https://").startswith("https://")


def test_markdown_keeps_html_as_text_and_makes_an_image_a_link():
    [paragraph, code] = tree_of("<b>a</b> ![chart](https://a.example/b.png)\n```\n<i>\n```").children
    [text, link] = paragraph.children
    assert (text, link.tag, link.children) == ("<b>a</b> ", "a", ["chart"])
    assert (code.tag, code.children) == ("pre", ["<i>\n"])


def test_markdown_of_any_depth_can_be_sent():
    assert "word" in tree_of("*a **b " * 400 + "word" + " b** a*" * 400).model_dump_json()


def test_a_days_samples_keep_their_peaks_and_their_rate():
    samples = [Sample(n * 10, {"a": RoleSample(99 * (n == 4321), 0, 0, done=n * 5)}) for n in range(8640)]
    points = history_of(samples, 86400, 86400).points
    assert len(points) == MOST_POINTS
    assert max(point.queued["a"] for point in points) == 99
    assert {point.per_minute["a"] for point in points} == {30}


def test_a_time_without_samples_has_no_point():
    samples = [
        Sample(time, {"a": RoleSample(0, 0, 0, done)})
        for time, done in ((0, 0), (10, 1), (500, 90), (510, 92))
    ]
    points = history_of(samples, 900, 900).points
    assert [(point.time, point.per_minute["a"]) for point in points] == [(10, 6), (510, 12)]


def test_a_result_goes_to_its_own_call_though_an_id_is_used_again():
    reply = ("reply", {"calls": [{"id": "1", "name": "list_files"}, {"id": "2", "name": "read_file"}]})
    journal = [reply, ("tool_intent", {"call": "2"}), ("tool_result", {"text": "No.", "failed": True})]
    journal += [reply, ("tool_intent", {"call": "2"}), ("tool_result", {"text": "Yes."})]
    steps = transcript_of(journal, AgentTask(id="a", role="r", instruction="Go.")).steps
    results = [[(action.result, action.failed) for action in step.actions] for step in steps]
    assert results == [[(None, False), ("No.", True)], [(None, False), ("Yes.", False)]]


def test_a_task_that_is_one_tool_call_shows_that_call():
    journal = [("tool_intent", {"call": "a"}), ("tool_result", {"text": "b.py"})]
    [step] = transcript_of(journal, ToolTask(id="a", role="r", tool="list_files")).steps
    assert (step.actions[0].tool, step.actions[0].result) == ("list_files", "b.py")
