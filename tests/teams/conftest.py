import pytest

from support import coded_roles
from support.cluster import NO_REPEATS, Cluster


@pytest.fixture(scope="session")
def shared_cluster(model_server, tmp_path_factory):
    """These tests serve roles of their own, which other tests' planners must not be offered."""
    with Cluster(tmp_path_factory.mktemp("teams"), model_server.url, NO_REPEATS) as cluster:
        cluster.run("up", "--detach")
        yield cluster


@pytest.fixture(scope="module")
def team(shared_cluster):
    """Stays open for a file's tests, so that its roles' workers start once."""
    with shared_cluster.client(roles=coded_roles.ALL) as client:
        yield client


@pytest.fixture
def ask(team, model):
    def ask(goal="Hello.", **options):
        return team.submit(goal, **{"no_memory": True} | options).wait(150)

    return ask
