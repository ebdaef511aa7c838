from concurrent.futures import ThreadPoolExecutor

import pytest

from rolecall.errors import Unreachable
from rolecall.memory import DocumentIndex
from rolecall.memory import documents as module
from rolecall.memory.chroma import Chroma
from rolecall.memory.embedders import LocalEmbedder

MANUAL = [
    "Unpack the pump and check it for damage. " * 40,
    "",
    "Oil the bearings weekly. " * 50 + "\r\n\r\nThe warranty  lasts seven years.",
    "水泵的最大扬程为三十米。",
]
PAGES = {"manual": MANUAL, "menu": ["Soup of the day."], "blank": [" "]}.__getitem__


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
    [
        ("How long is the warranty?", 3, "seven years"),
        ("扬程是多少？", 4, "三十米"),
        ("How high can the pump lift water at most?", 4, "三十米"),
    ],
)
def test_a_passage_is_a_slice_of_its_page(documents, query, page, words):
    found = documents.search(query, ["manual"], PAGES, 3).passages
    assert (len(found), found[0].content_hash, found[0].page) == (3, "manual", page)
    assert words in found[0].text
    assert all(passage.text in MANUAL[passage.page - 1] for passage in found)


def test_only_the_documents_named_are_searched(documents):
    documents.search("warranty", ["manual"], PAGES)
    assert [one.text for one in documents.search("warranty", ["menu", "blank"], PAGES).passages] == PAGES(
        "menu"
    )
    assert documents.search("warranty", [], PAGES).passages == []


def test_a_search_of_a_long_document_embeds_only_so_much_and_the_next_goes_on(chroma, settings, monkeypatch):
    monkeypatch.setattr(module, "EMBEDDED_AT_ONCE", 50)
    pages, embedder = [f"Part P{number}" for number in range(130)], Counting()
    index = DocumentIndex(lambda: chroma.url, settings, embedder)
    searches = [index.search("P129", ["parts"], lambda _: pages) for _ in range(4)]
    assert [round(each.share_embedded * 130) for each in searches] == [40, 80, 130, 130]
    assert ({each.passages[0].page for each in searches}, embedder.embedded) == ({130}, 130 + 4)


def test_with_no_embedder_a_search_goes_by_words(chroma, settings):
    found = DocumentIndex(lambda: chroma.url, settings, Counting(fails_after=0)).search(
        "warranty", ["manual"], PAGES
    )
    assert ([passage.page for passage in found.passages], found.share_embedded) == ([3], 0)


def test_what_no_job_holds_leaves_the_index(chroma, settings, documents):
    documents.search("warranty", ["manual", "menu"], PAGES)
    documents.keep_only(lambda content_hash: content_hash == "menu")
    stored = Chroma(chroma.url, settings.key_prefix)
    [vectors] = stored.of_every_embedder("documents-vectors")
    assert (stored.open("documents").ids(), vectors.ids()) == (["menu"], ["menu:0"])
    assert documents.search("warranty", ["manual"], PAGES).share_embedded == 1


def test_several_may_search_one_content_at_once(documents):
    def search(_):
        return [passage.text for passage in documents.search("warranty", ["manual"], PAGES, 50).passages]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(search, range(4)))
    assert results == [search(0)] * 4
