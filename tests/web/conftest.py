import tempfile
from pathlib import Path

import pytest

from support.browser import chromium, sign_in, strict_page
from support.served import Served


@pytest.fixture(scope="session")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture
def folder(allowed, request):
    """An empty one that jobs may name."""
    return Path(tempfile.mkdtemp(prefix=request.node.originalname, dir=allowed))


@pytest.fixture(scope="session")
def shared_server(shared_cluster, allowed):
    server = Served(shared_cluster, "--allow-folder", allowed, "--allow-host", "Rolecall.Example")
    yield server
    server.stop()


@pytest.fixture
def api(shared_server, cluster):
    return shared_server


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def blank(browser):
    with strict_page(browser) as page:
        yield page


@pytest.fixture
def page(blank, api):
    return sign_in(blank, api)
