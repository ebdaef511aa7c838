import json

import jsonschema
import pytest

from rolecall.models.interface import ModelError, ToolSpec
from support.model_server import call, cut_off, http_error, say

ACTION = {"thought": "Look first.", "tool": "read_file", "arguments": {"path": "a.py"}}
ACTS = say(json.dumps(ACTION))


def only(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"tools": (ToolSpec(name, "Does it.", parameters),), "must_call": True}


WRITE = only("write_file", path={"const": "a.py"}, content={"type": "string"})


def schema_in(body):
    return body["response_format"]["json_schema"]["schema"]


def test_an_action_comes_back_as_an_ordinary_call_and_the_history_is_plain_text(talk_to, server):
    model = talk_to("openai:m", actions="schema")
    reply = model.step(ACTS)
    assert (reply.text, reply.calls[0].name, reply.calls[0].arguments) == tuple(ACTION.values())
    answer = model.ask(say('{"answer": "Fixed."}'))
    assert (answer.text, answer.calls) == ("Fixed.", ())
    assert "tools" not in model.sent
    assert [message["role"] for message in model.sent["messages"]] == ["system", "user", "assistant", "user"]
    assert json.loads(model.sent["messages"][2]["content"]) == ACTION
    assert all(tool.description in server.requests[-1].text for tool in model.tools)


def test_the_schema_admits_just_the_actions_on_offer(talk_to):
    def tool(name, kind):
        return ToolSpec(
            name, "", {"properties": {"x": {"$ref": "#/$defs/X"}}, "$defs": {"X": {"type": kind}}}
        )

    model = talk_to("local")
    model.ask(tools=(tool("count", "integer"), tool("spell", "string")), must_call=True)
    admits = jsonschema.Draft202012Validator(schema_in(model.sent)).is_valid
    assert admits({"tool": "count", "arguments": {"x": 1}})
    assert admits({"tool": "spell", "arguments": {"x": "a"}})
    assert not admits({"tool": "count", "arguments": {"x": "a"}})
    assert not admits({"tool": "fly", "arguments": {}})
    assert not admits({"answer": "No."})


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (400, "registry.ollama.ai/library/gemma:2b does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (500, "tools param requires --jinja flag"),
        (404, "No endpoints found that support tool use."),
        (400, "Function calling is not enabled for this model"),
    ],
)
def test_a_server_that_refuses_tools_gets_schemas_from_then_on(either, server, status, complaint):
    server.respond = lambda request: http_error(status, complaint) if request.tools else ACTS
    assert [either.step().calls[0].name for _ in range(2)] == ["read_file"] * 2
    assert len(server.requests) == 3


def test_native_actions_are_kept_to_when_set(talk_to):
    with pytest.raises(ModelError, match="does not support tools"):
        talk_to("openai:m", actions="native").ask(http_error(400, "m does not support tools"), ACTS)


def test_a_prompt_counted_too_short_to_hold_the_tools_shows_that_they_were_dropped(either, server):
    reply = either.step(say("I cannot read files.").but(usage=(20, 6)), ACTS.but(usage=(200, 30)))
    assert reply.calls[0].name == "read_file"
    assert (reply.tokens.input, reply.tokens.output) == (220, 36)
    assert either.sent["max_tokens"] == 4096 - 6
    either.ask()
    assert [bool(request.tools) for request in server.requests] == [True, False, False]


@pytest.mark.parametrize("usage", [True, False, (1, 1)])
def test_a_plain_answer_is_no_proof_that_tools_are_ignored(either, server, usage):
    for _ in range(3):
        either.step(say("Done.").but(usage=usage))
    assert [bool(request.tools) for request in server.requests] == [True] * 3


def test_a_server_that_has_made_a_call_is_never_doubted(openai, server):
    openai.ask(call("finish"))
    assert openai.ask(say("Done.").but(usage=(20, 2))).text == "Done."
    assert len(server.requests) == 2


def test_a_call_twice_withheld_is_asked_for_by_schema_in_that_conversation_only(openai, server):
    fresh = openai.request.turns
    for _ in range(3):
        openai.step(say("Looks fine."), must_call=True)
    openai.ask(turns=fresh, must_call=True)
    assert [bool(request.tools) for request in server.requests] == [True, True, False, True]


def test_a_server_without_schemas_is_asked_in_words(talk_to, server):
    model = talk_to("openai:m", actions="schema")
    refused = http_error(400, "This response_format type is unavailable now")
    reply = model.ask(refused, refused, say('```json\n{"content": "x"}\n```'), **WRITE)
    assert reply.calls[0].arguments == {"path": "a.py", "content": "x"}
    assert [one.body.get("response_format", {}).get("type") for one in server.requests] == [
        "json_schema",
        "json_object",
        None,
    ]
    assert '"content"' in server.requests[-1].text


def test_a_broken_action_is_not_taken_for_the_answer(talk_to):
    (broken,) = talk_to("local").ask(say(json.dumps(ACTION)[:-1])).calls
    assert "not valid JSON" in broken.problem


def test_the_one_tool_owed_costs_no_listing_and_no_constants(talk_to):
    model = talk_to("local")
    one = only("finish", why={"type": "string"}, kind={"const": 1}, verdict={"enum": ["yes", "no"]})
    reply = model.step(say('{"why": "好", "verdict": "no"}'), **one)
    assert reply.calls[0].arguments == {"why": "好", "kind": 1, "verdict": "no"}
    assert (
        list(schema_in(model.sent)["properties"]) == schema_in(model.sent)["required"] == ["why", "verdict"]
    )
    model.ask(**one)
    assert [message["content"] for message in model.sent["messages"][:3]] == [
        "You fix bugs.",
        "Fix the bug.",
        '{"why":"好","verdict":"no"}',
    ]


def test_a_call_with_nothing_to_decide_costs_no_request(talk_to, server):
    reply = talk_to("local").ask(**only("run_command", command={"const": "pytest"}))
    assert (reply.calls[0].arguments, reply.tokens.input, server.requests) == ({"command": "pytest"}, 0, [])


@pytest.mark.parametrize("actions", ["native", "schema"])
@pytest.mark.parametrize("name", ["openai:m", "anthropic:m"])
def test_a_grammar_for_the_local_model_is_not_shown_to_another(talk_to, name, actions):
    model = talk_to(name, actions=actions)
    model.ask(say('{"new": "x"}'), **only("edit_file", new={"type": "string", "grammar": '"def f():"'}))
    assert "new" in json.dumps(model.sent)
    assert "grammar" not in json.dumps(model.sent)


@pytest.mark.parametrize("actions", ["native", "schema"])
@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("```python\nx = 1\n```", "x = 1\n"),
        ("\n```\n    x = 1\n```\n", "    x = 1\n"),
        ("```python\nx = 1\n", "x = 1\n"),
        ("    x = 1", "    x = 1"),
        ("```\na\n```\nand\n```\nb\n```", "```\na\n```\nand\n```\nb\n```"),
    ],
)
def test_a_fence_around_the_code_that_was_asked_for_is_taken_off(talk_to, actions, written, kept):
    arguments = {"path": "a.py", "content": written}
    reply = call("write_file", **arguments) if actions == "native" else say(json.dumps(arguments))
    (made,) = talk_to("ollama:m", actions=actions).ask(reply, **WRITE).calls
    assert made.arguments == {"path": "a.py", "content": kept}


def test_a_file_that_a_model_chose_to_write_keeps_its_fence(talk_to):
    arguments = {"path": "a.md", "content": "```sh\nls\n```"}
    free = only("write_file", path={"type": "string"}, content={"type": "string"})
    assert talk_to("ollama:m").ask(call("write_file", **arguments), **free).calls[0].arguments == arguments


def test_the_local_model_writes_a_file_as_a_code_block(talk_to):
    model = talk_to("local")
    code = 'def f():\n    return "\\n```"\n'
    assert model.step(say(f"```python\n{code}```"), **WRITE).calls[0].arguments == {
        "path": "a.py",
        "content": code,
    }
    assert "grammar" in model.sent
    assert "response_format" not in model.sent
    (half,) = model.ask(cut_off(say("```python\ndef f():\n")), **WRITE).calls
    assert ("cut off" in half.problem, half.arguments) == (True, {})
    assert model.sent["messages"][2]["content"] == f"```\n{code}```"
