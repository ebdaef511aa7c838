import pytest

from support import issues
from support.cluster import NO_REPEATS, Cluster
from support.gitea import GiteaServer

PRICED = '[models."openai:priced"]\nprice = { input = 0, output = 10 }\n'


@pytest.fixture(scope="session")
def gitea():
    with GiteaServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_forge_cluster(gitea, model_server, tmp_path_factory):
    settings = NO_REPEATS + PRICED + issues.settings_for(gitea)
    cluster = Cluster(tmp_path_factory.mktemp("forge"), model_server.url, settings, **gitea.environment)
    with cluster:
        cluster.run("up", "--detach")
        yield cluster


@pytest.fixture
def team(shared_forge_cluster, model):
    """A cluster that knows the Gitea. Its watches end with the test."""
    model.respond = issues.developer
    yield shared_forge_cluster
    with shared_forge_cluster.client() as client:
        for watch in client.watches.all():
            client.watches.remove(watch.name)


@pytest.fixture
def hosted(gitea, tmp_path):
    """A private repository on the Gitea, with a bug and a failing test."""
    return issues.repository(gitea, tmp_path / "checkout", private=True)
