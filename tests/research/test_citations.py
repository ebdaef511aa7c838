import unicodedata

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rolecall.protocol.evidence import Finding
from rolecall_workers.research.citations import Source, checked

WORDS = [
    "tide",
    "safe",
    "unsafe",
    "café",
    "Ångström",
    "naïve",
    "office",
    "rose",
    "黄河",
    "水位",
    "한국어",
    "the",
]
NUMBERS = ["7", "17", "170", "1,700", "1.7", "-7", "2024", "0.5"]
tokens = st.lists(st.sampled_from(WORDS + NUMBERS), min_size=3, max_size=20)
spaces = st.sampled_from([" ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", " \u200b", "\n\n", "\f"])
forms = st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"])


def check(quote, *pages, claim="A claim."):
    finding = Finding(claim=claim, source="s", quote=quote, confidence=1, verified=True)
    return checked(finding, Source(pages, paged=True, date="2024-01-02"))


def written(draw, words):
    return unicodedata.normalize(draw(forms), "".join(word + draw(spaces) for word in words))


def span(draw, words):
    start = draw(st.integers(0, len(words) - 1))
    end = draw(st.integers(start + 1, len(words)))
    assume(len("".join(words[start:end])) >= 4)
    return start, end


@given(tokens, st.data())
def test_a_true_quotation_is_found_whatever_its_spacing_form_and_page_breaks(words, data):
    start, end = span(data.draw, words)
    cut = data.draw(st.integers(0, len(words)))
    pages = written(data.draw, words[:cut]), "", written(data.draw, words[cut:])
    found = check(written(data.draw, words[start:end]), *pages, claim=" ".join(words[start:end]))

    first = next(at for at in range(len(words)) if words[at : at + end - start] == words[start:end])
    assert (found.verified, found.page, found.date) == (True, 1 if first < cut else 3, "2024-01-02")


@given(tokens, st.data())
def test_a_quotation_with_one_word_changed_is_verified_only_if_the_source_has_that_too(words, data):
    start, end = span(data.draw, words)
    quoted = words[start:end]
    quoted[data.draw(st.integers(0, len(quoted) - 1))] = data.draw(st.sampled_from(WORDS + NUMBERS))
    assume(len("".join(quoted)) >= 4)
    is_there = f" {' '.join(quoted)} " in f" {' '.join(words)} "
    assert check(written(data.draw, quoted), written(data.draw, words)).verified == is_there


@given(st.integers(-(10**40), 10**40), st.integers(-2, 2), st.sampled_from(["It was {} then", "水位为{}米"]))
def test_a_claim_passes_with_the_quoted_number_and_with_no_other(number, error, frame):
    quote = frame.format(f"{number:,}")
    assert check(quote, quote, claim=frame.format(number + error)).verified == (error == 0)


@given(st.text(), st.text(), st.text())
def test_any_text_gets_a_verdict_or_a_reason(claim, quote, page):
    for found in (check(quote, page, claim=claim), check(quote, f"{page} {quote}", claim=claim)):
        assert found.verified != bool(found.problem)


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ('he said "it\'s fine"', "Then he said “it’s fine”."),
        ("the final office", "the ﬁnal ofﬁce"),
        ("an example of it", "an exam-\nple of it"),
        ("an exam- ple of it", "an exam-\nple of it"),
        ("an example of it", "an exam\u00ad\nple of it"),
        ("well-known fact", "a well-\nknown fact"),
        ("the best year", "Sales rose—the best year yet"),
        ("rose-the best", "Sales rose—the best year yet"),
        ("10-20 boats", "some 10–20 boats"),
        ("黄河全长5464公里", "据测量，黄河全\n长 ５４６４ 公里。"),
        ("河全长约", "黄河全长约五千公里"),
        ("人口增长,经济发展", "人口增长，经济发展"),
        ("covers 5 m2", "It covers 5 m²."),
        ("rose in 1990", "Prices rose in 1990² and fell."),
        ("safe to drink", "It was unsafe to drink. Now it is safe to drink."),
        ("return a - b", "def add(a, b):\r\n    return a - b\r\n"),
    ],
)
def test_what_reads_the_same_is_the_same(quote, text):
    assert check(quote, text).verified


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("safe to drink", "It is unsafe to drink."),
        ("safe to drink", "It is un-\nsafe to drink."),
        ("toxic to fish", "It is non-toxic to fish."),
        ("The pump can", "The pump can’t run."),
        ("It was harm", "It was harmless."),
        ("rose by 5", "It rose by 50."),
        ("rose by 5", "It rose by 5.9."),
        ("rose by 1", "It rose by 1,200."),
        ("200 boats", "We saw 1,200 boats."),
        ("5 degrees", "It was −5 degrees."),
        ("5度左右", "气温为-5度左右"),
        ("5 percent", "It rose .5 percent."),
        ("-5 apples", "- 5 apples"),
        ("boats 1234", "boats 12 34"),
        ("boats 12 34", "boats 1234"),
        ("about 102 cells", "about 10² cells"),
        ("took 11/2 hours", "took 1½ hours"),
        ("编号12,300人", "编号12，300人"),
        ("The tide ... fell", "The tide rose and fell"),
        ("   \u200b  ", "Anything at all"),
        ("the", "the tide"),
        ("tide " * 1001, "tide " * 2000),
    ],
    ids=lambda text: text[:20],
)
def test_what_reads_otherwise_is_not_verified(quote, text):
    assert not check(quote, text).verified


def test_a_number_is_not_made_of_the_ends_of_two_pages():
    assert not check("total 1234", "total 12", "34 boats").verified


@pytest.mark.parametrize(
    ("claim", "quote", "missing"),
    [
        ("It cost 1200.5.", "cost $1,200.50 in all", None),
        ("It rose 1.5%.", "stieg um 1,5 Prozent", None),
        ("有500万人", "5 million people", None),
        ("It has 5,000,000.", "5 million people", None),
        ("It made $5 million.", "made $5m last year", None),
        ("From 10 to 20.", "some 10-20 boats", None),
        ("It calls f with 2.", "f(1,2) is called", None),
        ("It made 5 billion.", "made 5 million", "5 billion"),
        ("有3亿人", "共有3万人", "3 亿"),
        ("It rose 5%.", "stieg um 1,5 Prozent", "5"),
        ("It made $5.", "it made -$5 net", "5"),
        ("In 2023 it was 4.2.", "it was 4.2 metres", "2023"),
        ("Version 1.1.0.", "version 1.10.0", "1.1.0"),
    ],
)
def test_a_claims_figures_must_stand_in_its_quotation(claim, quote, missing):
    problem = missing and f"The claim has figures that the quotation does not: {missing}."
    assert check(quote, quote, claim=claim).problem == problem


@pytest.mark.parametrize(
    ("source", "quote", "true", "false"),
    [
        (Source(("Ohio | 480 | 433",), paged=True), "Ohio 480 433", "480", "480,433"),
        (Source(("Ohio | 98 452 | 41 181",), paged=True), "Ohio | 98 452 | 41 181", "41,181", "181"),
        (Source(("North,120,340,560",), is_csv=True), "North,120,340,560", "120", "120,340,560"),
        (Source(('3,45,"1,772"',), is_csv=True), '3,45,"1,772"', "45 and 1772", "3.45"),
    ],
)
def test_a_tables_figures_are_those_of_its_own_cells(source, quote, true, false):
    findings = (Finding(claim=claim, source="a", quote=quote, confidence=1) for claim in (true, false))
    assert [checked(finding, source).verified for finding in findings] == [True, False]
