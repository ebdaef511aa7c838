import pytest

from support import coded_roles


@pytest.fixture(scope="session")
def shared_cluster(lasting_cluster):
    """These tests serve roles of their own, which other tests' planners must not be offered."""
    return lasting_cluster("teams")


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
