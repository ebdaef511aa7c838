"""Real clusters, and a scripted model. No test can reach a paid one."""

import re
import shutil
import signal

import pytest
from hypothesis import settings

from rolecall.protocol.roles import BUILT_IN_CARDS
from support.cluster import NO_REPEATS, Cluster
from support.model_server import ModelServer, no_judgement
from support.scripts import default

pytest.register_assert_rewrite("support.forge_contract", "support.gitlab_client")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED_SETTINGS = """
[models."openai:priced"]
price = { input = 10, output = 30 }

[models."openai:flaky"]
fallback = "openai:scripted"

[models."openai:narrow"]
context_window = 16000

[models."openai:small"]
guided = true

[models."openai:single"]
max_in_flight = 1
"""

UNFINISHED = ("queued", "planning", "running")

# Programs that Rolecall itself does not need, and the words in the ids of the tests that run them.
OTHER_PROGRAMS = {
    "bwrap": r"bubblewrap",
    "npm": r"npm|node|\[tap|each_runner_in",
    "cargo": r"cargo|rust_source",
    "make": r"[\[-]make\b",
    "mvn": r"maven_works",
    "uv": r"uv_run",
    "zsh": r"zsh",
    "git-lfs": r"git_lfs",
    "git-crypt": r"git_crypt",
    "cc": r"cargo|rust_source|make test",
}


def pytest_addoption(parser):
    parser.addoption("--skip-nothing", action="store_true", help="Fail the tests whose program is missing.")


def pytest_ignore_collect(collection_path, config):
    """It imports what only `bin/environment fuzz` installs."""
    is_left_out = re.search("not (slow|exhaustive)", config.option.markexpr)
    return True if collection_path.name == "test_schema.py" and is_left_out else None


def pytest_collection_modifyitems(config, items):
    for program, words in OTHER_PROGRAMS.items():
        if not shutil.which(program) and not config.getoption("--skip-nothing"):
            for item in (item for item in items if re.search(words, item.name)):
                item.add_marker(pytest.mark.skip(reason=f"{program} is not installed"))


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(model_server):
    model_server.respond = default
    model_server.judge = no_judgement
    model_server.judgements.clear()
    model_server.requests.clear()
    model_server.errors.clear()
    yield model_server
    assert not model_server.errors


@pytest.fixture(scope="session")
def shared_cluster(model_server, tmp_path_factory):
    """It has only the built-in roles. A program's role outlives its client, and is offered to planners."""
    cluster = Cluster(tmp_path_factory.mktemp("shared"), model_server.url, NO_REPEATS + SHARED_SETTINGS)
    with cluster:
        cluster.run("up", "--detach")
        yield cluster
    ran = {log.stem for log in (cluster.home / "logs").iterdir()}
    own_roles = ran - {*BUILT_IN_CARDS, "manager", "supervisor", "redis", "chroma"}
    assert not own_roles, "Serve a program's roles in tests/teams, or on a `new_cluster`."


@pytest.fixture
def cluster(shared_cluster, model):
    """Already up, and shared with other tests. What a test leaves running stays out of the next one."""
    yield shared_cluster
    with shared_cluster.client() as client:
        unfinished = [job.id for state in UNFINISHED for job in client.jobs(state=state)]
    model.earlier_jobs.update(unfinished, filter(None, (request.job for request in model.requests)))


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture
def run(client):
    """Runs a job to its end, with memory off unless it is asked for."""

    def run(goal="Fix add.", **options):
        job = client.submit(goal, **{"no_memory": True} | options)
        return job, job.wait(timeout=150)

    return run


@pytest.fixture
def new_cluster(model, tmp_path_factory):
    """Makes clusters that are the test's own, and that it may break."""
    made = []

    def make(settings="", **variables):
        made.append(Cluster(tmp_path_factory.mktemp("own"), model.url, NO_REPEATS + settings, **variables))
        return made[-1]

    yield make
    for cluster in made:
        cluster.stop()
