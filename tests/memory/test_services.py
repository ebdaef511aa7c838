"""Memory when its embedder changes, and when Chroma or the embedder fails."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rolecall.config.tables import ModelSettings
from rolecall.errors import InputError, Unreachable
from rolecall.memory import DocumentIndex, Memory
from rolecall.memory import chroma as chroma_module
from rolecall.memory.embedders import LocalEmbedder, unit
from rolecall.protocol.memories import Entry
from support.chroma_server import ChromaServer

KEY = "key-that-must-not-show"
# Neither query shares a word with its answer, so only the right vectors find it.
BREAD, BREAD_QUERY = "Sourdough needs twelve hours to rise.", "baking bread"
CAR, CAR_QUERY = "The truck has a flat tyre.", "lorry with a punctured tire"


class Embeddings(BaseHTTPRequestHandler):
    """Like some hosted models, it gives a high cosine even to unrelated texts."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        vectors = [
            [2.0, *reversed(unit(vector[: LocalEmbedder.HALF]))]
            for vector in LocalEmbedder().embed(body["input"])
        ]
        data = [{"index": place, "embedding": vector} for place, vector in enumerate(vectors)]
        status, reply = self.server.fault(body["input"]) or (200, json.dumps({"data": data[::-1]}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.requests, server.fault = [], lambda texts: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hosted(settings, endpoint, monkeypatch):
    monkeypatch.setenv("EMBEDDER_KEY", KEY)
    model = ModelSettings(base_url=f"http://127.0.0.1:{endpoint.server_port}/v1", api_key_env="EMBEDDER_KEY")
    return settings.but(embedder="openai:embed-1", models={"openai:embed-1": model})


def recalled(memory, query):
    return [hit.entry.text for hit in memory.recall(query)]


def best(memory, query):
    hit = memory.search(query)[0]
    return hit.entry.text if hit.score > 0.1 else None


def test_an_endpoint_embeds_and_its_high_cosines_do_not_make_everything_relevant(chroma, hosted, endpoint):
    memory = Memory(chroma.url, hosted)
    memory.add([Entry(text=BREAD), Entry(text=CAR)])
    assert recalled(memory, CAR_QUERY) == [CAR]
    assert recalled(memory, "Who painted the Mona Lisa?") == []
    assert {(path, key, body["model"]) for path, key, body in endpoint.requests} == {
        ("/v1/embeddings", f"Bearer {KEY}", "embed-1")
    }


def test_processes_with_different_embedders_each_find_what_the_other_wrote(chroma, memory, hosted, endpoint):
    other = Memory(chroma.url, hosted)
    memory.add([Entry(text=BREAD)])
    assert best(other, BREAD_QUERY) == BREAD
    other.add([Entry(text=CAR)])
    memory.add([Entry(text="Violins have four strings.")])
    assert best(memory, CAR_QUERY) == CAR
    assert best(other, "musical instrument") == "Violins have four strings."
    assert sum(body["input"].count(BREAD) for _, _, body in endpoint.requests) == 1


def test_an_interrupted_reindexing_is_finished_by_whoever_comes_next(chroma, memory, hosted, endpoint):
    memory.add([*(Entry(text=str(number)) for number in range(110)), Entry(text=CAR)])
    endpoint.fault = lambda texts: (500, "") if CAR in texts else None
    with pytest.raises(Unreachable):
        Memory(chroma.url, hosted).search(CAR_QUERY)
    endpoint.fault = lambda texts: None
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: best(Memory(chroma.url, hosted), CAR_QUERY), range(3))) == [CAR] * 3
    assert sum(body["input"].count("0") for _, _, body in endpoint.requests) == 1


def test_documents_are_embedded_again_for_a_new_embedder(chroma, documents, hosted):
    for index in (documents, DocumentIndex(lambda: chroma.url, hosted)):
        assert index.search(CAR_QUERY, ["notes"], lambda _: [BREAD, CAR]).passages[0].text == CAR


@pytest.mark.parametrize(
    "reply",
    [
        (401, f"Wrong key {KEY}"),
        (200, "<html>"),
        (200, '{"data": []}'),
        (200, '{"data": [{"embedding": [NaN]}]}'),
    ],
)
def test_a_failing_endpoint_is_named_without_its_key_and_nothing_is_stored(chroma, hosted, endpoint, reply):
    memory = Memory(chroma.url, hosted)
    endpoint.fault = lambda texts: reply
    with pytest.raises(Unreachable, match="openai:embed-1") as error:
        memory.add([Entry(text=BREAD)])
    assert KEY not in str(error.value)
    assert memory.entries() == []


def test_memory_outlives_a_crash_of_chroma_and_shows_no_password(tmp_path, settings, caplog):
    caplog.set_level("INFO")
    with ChromaServer(tmp_path) as server:
        memory = Memory(server.url.replace("//", f"//user:{KEY}@"), settings)
        memory.add([Entry(text=CAR)])
        assert KEY not in memory.check()
        server.stop()
        with pytest.raises(Unreachable, match=server.url) as error:
            memory.recall(CAR_QUERY)
        assert KEY not in str(error.value)
        server.start()
        assert recalled(memory, CAR_QUERY) == [CAR]
    assert server.url in caplog.text and KEY not in caplog.text


def test_a_server_that_never_answers_is_unreachable(settings, monkeypatch):
    monkeypatch.setattr(chroma_module, "SECONDS_TO_OPEN", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="timed out"):
        Memory(f"http://127.0.0.1:{silent.getsockname()[1]}", settings).recall("anything")


def test_a_server_that_is_not_chroma_is_named(settings, endpoint):
    with pytest.raises(Unreachable, match="answered 501"):
        Memory(f"http://127.0.0.1:{endpoint.server_port}", settings).check()


@pytest.mark.parametrize(
    "url", ["", "localhost:8000", f"http://user:{KEY}/x@host", f"http://user:1#{KEY}@host"]
)
def test_a_malformed_url_is_refused_without_being_shown(settings, url):
    with pytest.raises(InputError, match="HOST:PORT") as error:
        Memory(url, settings)
    assert KEY not in str(error.value)


def test_a_newer_format_is_refused_untouched(chroma, memory, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(chroma_module, "FORMAT", chroma_module.FORMAT + 1)
        stored = memory.add([Entry(text=BREAD)])
    for attempt in (
        lambda: memory.add([Entry(text=CAR)]),
        lambda: memory.forget([stored[0].id]),
        memory.check,
    ):
        with pytest.raises(InputError, match="newer Rolecall"):
            attempt()
    monkeypatch.setattr(chroma_module, "FORMAT", chroma_module.FORMAT + 1)
    assert memory.entries() == stored
