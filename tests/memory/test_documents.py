from concurrent.futures import ThreadPoolExecutor

import pytest

from rolecall.errors import Unreachable
from rolecall.memory import DocumentIndex
from rolecall.memory.embedders import LocalEmbedder

MANUAL = [
    "Unpack the pump and check it for damage. " * 40,
    "",
    "Oil the bearings weekly. " * 50 + "\r\n\r\nThe warranty  lasts seven years.",
    "水泵的最大扬程为三十米。",
]


class Counting(LocalEmbedder):
    def __init__(self, fails_after=None):
        self.embedded = 0
        self.fails_after = fails_after

    def embed(self, texts):
        if self.fails_after is not None and self.embedded >= self.fails_after:
            raise Unreachable("Interrupted.")
        self.embedded += len(texts)
        return super().embed(texts)


@pytest.mark.parametrize(
    ("query", "page", "words"),
    [("How long is the warranty?", 3, "seven years"), ("扬程是多少？", 4, "三十米")],
)
def test_a_passage_is_a_slice_of_its_page(documents, query, page, words):
    documents.index("manual", MANUAL)
    found = documents.search(query, ["manual"], 3)
    assert (len(found), found[0].content_hash, found[0].page) == (3, "manual", page)
    assert words in found[0].text
    assert all(passage.text in MANUAL[passage.page - 1] for passage in found)


def test_only_the_documents_named_are_searched(documents):
    documents.index("manual", MANUAL)
    documents.index("menu", ["Soup of the day."])
    documents.index("blank", [" "])
    assert [one.text for one in documents.search("warranty", ["menu", "blank", "unknown"])] == [
        "Soup of the day."
    ]
    assert documents.search("warranty", []) == []
    assert documents.missing(["menu", "blank", "unknown"]) == ["unknown"]


def test_an_interrupted_indexing_goes_on_and_a_finished_one_is_not_repeated(chroma, settings):
    pages = [f"Part P{number}" for number in range(130)]
    interrupted, later = Counting(fails_after=1), Counting()
    with pytest.raises(Unreachable):
        DocumentIndex(chroma.url, settings, interrupted).index("parts", pages)
    for _ in range(2):
        DocumentIndex(chroma.url, settings, later).index("parts", pages)
        assert 0 < later.embedded == len(pages) - interrupted.embedded < len(pages)
    assert DocumentIndex(chroma.url, settings).search("P129", ["parts"])[0].page == 130


def test_several_may_index_one_content_at_once(documents):
    def index_and_search(_):
        documents.index("manual", MANUAL)
        return [passage.text for passage in documents.search("warranty", ["manual"], 50)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(index_and_search, range(4)))
    assert results == [index_and_search(0)] * 4
