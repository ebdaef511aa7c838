from dataclasses import replace

import pytest

from rolecall.config import Settings
from rolecall.config.tables import ModelSettings
from rolecall.models.interface import Endpoint, Observation, Request, Stop, ToolSpec, UserMessage
from rolecall.models.providers import open_model
from support.model_server import ModelServer


def _tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return ToolSpec(name, f"The tool {name}, which works on the files of the job's workspace.", parameters)


TEXT = {"type": "string"}
TOOLS = (
    _tool("read_file", path=TEXT),
    _tool("write_file", path=TEXT, content=TEXT),
    _tool("run_command", command=TEXT, timeout={"type": "integer"}),
    _tool("finish", summary=TEXT),
)


class Conversation:
    """A model on the scripted server, and a history that grows as an agent's does."""

    key = "sk-test-0123456789abcdef"
    tools = TOOLS

    def __init__(self, server, name, url=None, **settings):
        self.server = server
        usual = server.url.removesuffix("/v1") if name.startswith("ollama:") else server.url
        own = Settings(models={name: ModelSettings(**settings)})
        self.model = open_model(name, own, Endpoint(url or usual, self.key))
        self.request = Request("You fix bugs.", (UserMessage("Fix the bug."),), TOOLS, max_tokens=4096)

    def ask(self, *scripted, stop=None, **changes):
        """The server gives these replies in turn, and the last from then on."""
        if scripted:
            waiting = list(scripted)
            self.server.respond = lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return self.model.complete(replace(self.request, **changes), stop or Stop())

    def step(self, *scripted, **changes):
        reply = self.ask(*scripted, **changes)
        answers = [
            Observation(call, call.problem or "It worked.", bool(call.problem)) for call in reply.calls
        ]
        self.request = replace(
            self.request, turns=(*self.request.turns, reply, *(answers or [UserMessage("Go on.")]))
        )
        return reply

    @property
    def sent(self):
        return self.server.requests[-1].body


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server
    assert not server.errors


@pytest.fixture
def talk_to(server):
    return lambda name, **settings: Conversation(server, name, **settings)


@pytest.fixture
def openai(talk_to):
    return talk_to("openai:m")


@pytest.fixture
def anthropic(talk_to):
    return talk_to("anthropic:m")


@pytest.fixture
def responses(talk_to):
    return talk_to("openai:m", api="responses")


@pytest.fixture
def ollama(talk_to):
    return talk_to("ollama:m")


@pytest.fixture(params=["openai", "anthropic", "responses", "ollama"])
def any_api(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["openai:m", "anthropic:m"])
def either(request, talk_to):
    return talk_to(request.param)
