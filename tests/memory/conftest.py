import uuid

import pytest

from rolecall.config import Settings
from rolecall.memory import DocumentIndex, Memory
from support.chroma_server import ChromaServer


@pytest.fixture(scope="session")
def chroma(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("chroma")) as server:
        yield server


@pytest.fixture
def settings():
    return Settings(key_prefix=f"test{uuid.uuid4().hex}")


@pytest.fixture
def memory(chroma, settings):
    return Memory(chroma.url, settings)


@pytest.fixture
def documents(chroma, settings):
    return DocumentIndex(lambda: chroma.url, settings)
