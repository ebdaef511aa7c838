"""Tests a team with no model: a scripted one, and a pytest plugin that runs it on a real cluster.

Name the plugin in conftest.py, as `pytest_plugins = ["rolecall.testing"]`. From then on, every client
uses a cluster of the test run's own, in which every model's name means the scripted one.
"""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from rolecall.client.admin import AdminClient
from rolecall.config import TEST_MODEL_URL, load_settings, usual_settings_file
from rolecall.services import Services
from rolecall.testing.scripted import ModelRequest, ScriptedModel, call

__all__ = ["ModelRequest", "ScriptedModel", "call"]

_MODEL = pytest.StashKey[ScriptedModel]()
_CLIENT = pytest.StashKey[AdminClient]()


def pytest_configure(config: pytest.Config) -> None:
    stack = ExitStack()
    config.add_cleanup(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rolecall-test-")))
    model = config.stash[_MODEL] = stack.enter_context(ScriptedModel())
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    if not os.environ.get("ROLECALL_CONFIG"):  # the user's usual settings are none of a test's business
        (folder / "rolecall.toml").touch()
        patch.setenv("ROLECALL_CONFIG", str(folder / "rolecall.toml"))
    patch.setenv("ROLECALL_HOME", str(folder / "home"))
    patch.setenv("ROLECALL_MODEL", "openai:scripted")
    patch.setenv(TEST_MODEL_URL, model.url)
    for services in list(Services.in_use):  # conftest.py may have imported an app with its client
        file = services.settings.file
        services.close()
        services.use(load_settings(None if file == usual_settings_file() else file))
    client = config.stash[_CLIENT] = AdminClient()
    stack.callback(client.cluster.supervisor.down)


@pytest.fixture
def scripted_model(pytestconfig: pytest.Config) -> Iterator[ScriptedModel]:
    """The model of every job. Afterwards, unfinished jobs are cancelled and memory is emptied."""
    model, client = pytestconfig.stash[_MODEL], pytestconfig.stash[_CLIENT]
    client.cluster.supervisor.ask("ping")  # this keeps the cluster up from one test to the next
    model.reset()
    yield model
    for result in client.jobs():
        if result.ended is None:
            client.job(result.id).cancel()
    client.memory.forget([entry.id for entry in client.memory.entries()])
    model.reset()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """An unexpected call is reported even if the test has failed, since it is the likelier cause."""
    model = item.config.stash[_MODEL]
    try:
        result = yield
    finally:
        if unexpected := model.take_faults():
            pytest.fail("\n".join(unexpected), pytrace=False)
    if unused := model.unused():
        pytest.fail(f"The model was never asked for these replies: {unused}", pytrace=False)
    return result
