"""The decisions about text that need no server."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall.memory.chunks import chunks
from rolecall.memory.duplicates import same_meaning
from rolecall.memory.word_index import MAX_LISTED, Postings
from rolecall.memory.words import terms

quick = settings(derandomize=True, max_examples=150, deadline=None)
prose = st.lists(
    st.sampled_from(["word", " ", ". ", "\n", "\r\n\r\n", "中文", "。", "é", "😀"]), max_size=200
).map("".join)


@quick
@given(prose, st.integers(8, 100))
def test_chunks_are_bounded_slices_that_lose_nothing_but_white_space(text, size):
    rest = text
    for piece in chunks(text, size):
        skipped, found, rest = rest.partition(piece)
        assert found and not skipped.strip()
        assert piece.strip() and len(piece) <= size
    assert not rest.strip()


def test_chunks_end_where_a_paragraph_does():
    paragraphs = ["One thing. " * 6 + "\n\n", "Another. " * 8 + "\n\n", "A third. " * 7]
    assert chunks("".join(paragraphs), 120) == paragraphs


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retries", "It is retried"),
        ("cafe", "Café"),
        ("1000", "1,000"),
        ("GPU 42", "ＧＰＵ　４２"),
        ("parse config", "parseConfig()"),
        ("parse config", "parse_config()"),
        ("什么是数据库", "我们用Redis数据库"),
        ("糖", "不要加糖"),
        ("москва", "Москва"),
    ],
)
def test_a_query_matches_other_spellings(query, text):
    assert set() < set(terms(query)) <= set(terms(text))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The build needs Node 20.", "build needs  node 20"),
        ("Don't add sugar.", "Please do not add sugar!"),
        ("Paris is the capital of France.", "The capital of France is Paris."),
        ("Redis has to be restarted.", "Note that Redis must be restarted."),
        ("Revenue was $1,200.", "The revenue was $1200"),
        ("The user prefers short answers.", "User prefers a short answer."),
        ("Tests run on every commit.", "The tests run on every commit."),
        ("部署在周五完成。", "部署在周五完成了"),
    ],
)
def test_rewordings_mean_the_same(first, second):
    assert same_meaning(first, second) and same_meaning(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The limit is 100 requests.", "The limit is 200 requests."),
        ("It takes 1.5 seconds.", "It takes 15 seconds."),
        ("The margin is -5%.", "The margin is 5%."),
        ("It costs $5.", "It costs €5."),
        ("The link carries 5 Mb.", "The link carries 5 MB."),
        ("Alice owns billing.", "Carol owns billing."),
        ("Ask Roberts.", "Ask Robert."),
        ("Take plan A now.", "Take plan now."),
        ("Alice manages Bob.", "Bob manages Alice."),
        ("The cache is safe.", "The cache isn't safe."),
        ("The cache is safe.", "The cache is unsafe."),
        ("The cache is safe.", "The cache was safe."),
        ("Sales rose.", "Sales fell."),
        ("Use C++.", "Use C."),
        ("Check x < y.", "Check x > y."),
        ("Prefer tabs to spaces.", "Prefer spaces to tabs."),
        ("要加糖", "不要加糖"),
        ("负责人是张伟", "负责人是张强"),
    ],
)
def test_a_different_figure_name_or_negation_is_a_different_fact(first, second):
    assert not same_meaning(first, second) and not same_meaning(second, first)


@quick
@given(st.integers(0, 2 * MAX_LISTED), st.integers(0, 2 * MAX_LISTED))
def test_a_term_counts_all_its_holders_and_lists_a_bounded_number(added, removed):
    ids = [f"id{number}" for number in range(added)]
    holders = Postings.joining([Postings().plus(ids).encode()])
    assert (holders.count, list(holders.listed)) == (added, ids[-MAX_LISTED:])
    assert holders.minus(ids[:removed]).count == len(ids[removed:])


def test_the_lists_of_two_writers_at_once_are_joined():
    read = Postings().plus(["old"])
    assert Postings.joining([read.plus(["a"]).encode(), read.plus(["b"]).encode()]).listed == (
        "old",
        "a",
        "b",
    )
