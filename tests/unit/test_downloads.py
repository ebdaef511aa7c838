import hashlib

import pytest

from rolecall import Unreachable
from rolecall.downloads import HubFile, download
from support.servers import Handler, ServerThread

CONTENT = bytes(range(256)) * 12_000
FILE = HubFile("some/model", "main", "weights.bin", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def hub(monkeypatch, tmp_path):
    class Hub(Handler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
            server.starts.append(start)
            self.begin(206 if start else 200, {"Content-Length": len(server.content) - start})
            self.wfile.write(server.content[start:])

    with ServerThread(Hub) as server:
        server.starts, server.content = [], CONTENT
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield server


def test_an_interrupted_download_resumes_and_is_then_never_fetched_again(hub):
    def interrupt(activity, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download(FILE, interrupt)
    assert not FILE.path.exists()
    assert download(FILE).read_bytes() == download(FILE).read_bytes() == CONTENT
    assert hub.starts == [0, 2**20]


def test_a_damaged_download_is_discarded(hub):
    hub.content = CONTENT[::-1]
    with pytest.raises(Unreachable, match="damaged"):
        download(FILE)
    hub.content = CONTENT
    assert download(FILE).read_bytes() == CONTENT
