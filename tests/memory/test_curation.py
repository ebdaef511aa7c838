import json

import pytest

from rolecall.errors import InputError
from rolecall.memory import Memory
from rolecall.protocol.memories import Entry

BILLING = [
    "The billing service retries a failed payment three times.",
    "The billing service sends invoices as PDF.",
    "The billing service rounds every payment to whole cents.",
]


def conclusion(text, **more):
    return Entry(text=text, kind="conclusion", **more)


def recalled(memory, query):
    return [hit.entry.id for hit in memory.recall(query)]


@pytest.fixture
def rolled_up(memory):
    details = memory.add(conclusion(text, time=10 + place) for place, text in enumerate(BILLING))
    return memory.roll_up(
        details, "The billing service retries payments, rounds them and sends PDFs."
    ), details


def test_a_near_duplicate_merges_and_renews_the_entry(memory):
    [first] = memory.add([conclusion("The API limit is 100 requests.", job="a", time=1)])
    [second] = memory.add([conclusion("API limit is 100 requests", job="b", time=2)])
    assert memory.entries() == [second] == [first.but(time=2)]


def test_notes_other_figures_and_other_projects_do_not_merge(memory):
    text = "The API limit is 100 requests."
    others = [conclusion(text.replace("100", "200")), conclusion(text, project="shop")]
    memory.add([conclusion(text), *others, Entry(text=text), Entry(text=text.lower())])
    assert len(memory.entries()) == 5
    assert len(memory.recall("API limit")) == 2  # each thing is said once


def test_a_superseded_fact_is_kept_and_marked_but_never_recalled(memory):
    old, *_ = memory.add(
        [
            conclusion("The API limit is 100 requests.", time=1),
            conclusion("Lunch is at noon.", time=1),
            conclusion("The API limit is 50 requests.", time=1, project="shop"),
            Entry(text="The API limit is 10 requests.", time=1, project="blog"),
        ]
    )
    [new] = memory.add([conclusion("The API limit is 200 requests.", time=2)])
    assert (memory.neighbours(new), memory.neighbours(old)) == ([old], [])
    assert memory.supersede(old.id, new.id)
    memory.add([conclusion(old.text, time=1)])  # a repeated write does not bring it back
    assert memory.get([old.id]) == [old.but(superseded_by=new.id)]
    assert recalled(memory, old.text) == [new.id]
    assert old.id not in [entry.id for entry in memory.since(0)]


def test_superseding_never_leaves_a_subject_without_a_current_fact(memory):
    old, new = memory.add([conclusion("The port is 1."), conclusion("The port is 2.")])
    assert not memory.supersede(old.id, "gone") and not memory.supersede(old.id, old.id)
    assert memory.supersede(old.id, new.id) and not memory.supersede(new.id, old.id)
    assert recalled(memory, "port") == [new.id]


def test_only_old_learned_entries_of_one_project_and_subject_are_grouped(memory):
    group = memory.add(conclusion(text, time=10) for text in BILLING)
    memory.add(
        [
            conclusion("Lunch is at noon.", time=10),
            conclusion("The billing service is new.", time=1000),
            conclusion("The billing service is slow.", time=10, project="shop"),
            Entry(text="The billing service is ours.", time=10),
        ]
    )
    assert memory.stale_groups(before=100) == [group]


def test_a_summary_links_to_its_detail_and_is_made_once(memory, rolled_up):
    summary, details = rolled_up
    assert {entry.text for entry in memory.get(summary.details)} == set(BILLING)
    assert memory.roll_up(details, "In other words.") == summary
    assert memory.stale_groups(before=100) == []
    assert recalled(memory, summary.text) == [summary.id]
    assert recalled(memory, "rounding to whole cents")[0] == details[2].id


def test_a_summary_goes_with_a_forgotten_detail(memory, rolled_up):
    summary, details = rolled_up
    assert {entry.id for entry in memory.forget([details[0].id, "unknown"])} == {details[0].id, summary.id}
    assert memory.entries() == [details[2], details[1]]
    assert memory.roll_up(details, "Too late.") is None


def test_a_summary_is_superseded_with_its_detail(memory, rolled_up):
    summary, details = rolled_up
    [new] = memory.add([conclusion("The billing service never retries a payment.")])
    memory.supersede(details[0].id, new.id)
    assert set(recalled(memory, summary.text)) == {new.id, details[1].id, details[2].id}


def test_what_is_forgotten_is_not_found_and_can_be_added_again(memory):
    for _ in range(3):
        stored = memory.add(Entry(text=text) for text in BILLING)
        assert memory.search("invoices")[0].entry == stored[1]
        memory.forget([entry.id for entry in stored[1:]])
        assert [hit.entry for hit in memory.search("invoices")] == stored[:1]


def test_an_export_restores_everything_as_it_was(chroma, settings, memory, rolled_up):
    odd = Entry(text="甲\u2028乙\r\n", tags={"": "", "$and": "#"}, job="j", project="p", source="s")
    old, new, _ = memory.add([conclusion("The port is 1."), conclusion("The port is 2."), odd])
    memory.supersede(old.id, new.id)
    saved = "\ufeff" + "\r\n".join(memory.export()) + "\r\n\r\n"
    copy = Memory(chroma.url, settings.but(key_prefix=settings.key_prefix + "-copy"))
    assert (copy.restore(saved.splitlines()), copy.restore(saved.splitlines())) == (7, 0)
    assert copy.entries() == memory.entries()
    assert recalled(copy, "port") == [new.id]


HEADER = json.dumps({"format": "rolecall-memory", "version": 1})
GOOD = json.dumps({"text": "Fine.", "id": "one"})


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ([], "not an export"),
        ([GOOD], "not an export"),
        (["[" * 100_000], "not an export"),
        ([HEADER.replace("1", "3"), GOOD], "newer Rolecall"),
        ([HEADER, GOOD, '{"text": "cut sho'], "Line 3"),
        ([HEADER, GOOD, '{"text": " "}'], "Line 3 .* text: is empty"),
        ([HEADER, GOOD, '{"text": "x", "time": NaN}'], "Line 3 .* time"),
        ([HEADER, GOOD, '{"text": "x", "kind": "rumour"}'], "Line 3 .* kind"),
        ([HEADER, GOOD, '{"text": "x", "details": ["two words"]}'], "Line 3 .* details"),
        ([HEADER, GOOD, '{"text": "Other.", "id": "one"}'], "Line 3 .* same id"),
    ],
)
def test_one_bad_line_refuses_the_whole_import(memory, lines, complaint):
    with pytest.raises(InputError, match=complaint):
        memory.restore(lines)
    assert memory.entries() == []
