import json

import pytest

from support.model_server import call, cut_off, deltas, http_error, raw_call, refusal, say

PATH = '{"path": "a.py"}'
READ = f'{{"name": "read_file", "arguments": {PATH}}}'


def calls_of(reply):
    return [(call.name, call.arguments, call.problem) for call in reply.calls]


READS_A = [("read_file", {"path": "a.py"}, None)]


@pytest.mark.parametrize("arguments", [json.dumps(PATH), f"```json\n{PATH}\n```", f"[{PATH}]", "{}" + PATH])
def test_wrapped_arguments_are_unwrapped(either, arguments):
    assert calls_of(either.ask(raw_call("read_file", arguments))) == READS_A


def test_arguments_may_be_an_object_or_absent_or_hold_a_line_break(openai):
    function = {"name": "read_file", "arguments": {"path": "a.py"}}
    assert calls_of(openai.ask(deltas({"tool_calls": [{"function": function}]}))) == READS_A
    assert calls_of(openai.ask(deltas({"function_call": function}))) == READS_A
    assert calls_of(openai.ask(raw_call("finish", ""))) == [("finish", {}, None)]
    assert openai.ask(raw_call("finish", '{"summary": "a\nb"}')).calls[0].arguments == {"summary": "a\nb"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('{"path": "a.py", "content": "x =', "not valid JSON: Unterminated string"),
        ("{'path': 'a.py'}", "at character 2"),
        (PATH + PATH, "Extra data"),
        ("[1, 2]", "an array, not an object"),
        ("7", "a number, not an object"),
        ('{"n": NaN}', "NaN"),
        ('{"n": 1e999}', "Infinity"),
        ('{"n": ' + "9" * 30 + "}", "64 bits"),
        ('{"n": ' + "9" * 5000 + "}", "too long"),
        ('{"n": ' + "[" * 100 + "]" * 100 + "}", "levels deep"),
        ("[" * 100_000, "too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_arguments_get_their_exact_problem(either, arguments, problem):
    (bad,) = either.ask(raw_call("write_file", arguments)).calls
    assert problem in bad.problem
    assert bad.arguments == {}


def test_an_unknown_tool_is_told_those_on_offer(either):
    (bad,) = either.ask(call("删除 all")).calls
    assert (
        "no tool named '删除 all'. You can call: read_file, write_file, run_command, finish." in bad.problem
    )


@pytest.mark.parametrize("name", ["functions.read_file", " Read_File", "read_file<|channel|>commentary"])
def test_a_decorated_name_is_recognised(either, name):
    assert calls_of(either.ask(raw_call(name, PATH))) == READS_A


def test_call_ids_are_made_unique_in_the_conversation(either):
    several = say("")
    for call_id in ("same", "same", "", "functions.read_file:0", "x" * 80):
        several += raw_call("read_file", PATH, call_id)
    ids = [call.id for _ in range(2) for call in either.step(several).calls]
    assert len(set(ids)) == 10
    assert ids[0] == "same"
    assert all(len(other) == 9 and other.isalnum() for other in ids[1:])


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    "parts",
    [
        [piece(PATH, "read_file"), piece(PATH, "read_file")],
        [piece(PATH, "read_file", index=0, id="a"), piece(PATH, "read_file", index=0, id="b")],
        [
            piece("", "read_file", index=0),
            piece("", "read_file", index=1),
            piece(PATH, index=1),
            piece(PATH, index=0),
        ],
        [
            piece('{"path"', "read_file", id="a"),
            piece(': "a.py"}', "read_file", id="b"),
            piece(PATH, "read_file"),
        ],
        [piece("", "read_", index=0), piece(PATH, "file", index=0), piece(PATH, "read_file", index=7)],
    ],
)
def test_streamed_calls_are_told_apart_whatever_their_indexes(openai, parts):
    assert calls_of(openai.ask(deltas(*parts))) == READS_A * 2


def test_a_flood_of_calls_is_cut_short(openai):
    calls = openai.ask(deltas(*[piece(PATH, "read_file")] * 500)).calls
    assert [bool(call.problem) for call in calls] == [False] * 64 + [True]


@pytest.mark.parametrize(
    "text",
    [
        READ,
        f"I will read it.\n```json\n{READ}\n```",
        f"<think>Which file?</think><tool_call>\n{READ}\n</tool_call>\nThat should do.",
        f"<tool_call>{READ}",
        f"[TOOL_CALLS][{READ}]",
        f"[TOOL_CALLS]read_file[ARGS]{PATH}",
        f'<|python_tag|>{{"name": "read_file", "parameters": {PATH}}}',
        f"<function=read_file>{PATH}</function>",
        "<tool_call>\n<function=read_file>\n<parameter=path>\na.py\n</parameter>\n</function>\n</tool_call>",
        '<invoke name="read_file"><parameter name="path">a.py</parameter></invoke>',
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file\n```json\n{PATH}\n```<｜tool▁call▁end｜>",
        f"<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{PATH}<|tool_call_end|>",
        f"<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{PATH}",
        f"Thought: look.\nAction: read_file\nAction Input: {PATH}",
        f"read_file({PATH})",
        json.dumps(
            {"tool_calls": [{"type": "function", "function": {"name": "read_file", "arguments": PATH}}]}
        ),
    ],
)
def test_a_call_written_as_text_is_recovered_from_content_or_reasoning(either, text):
    reply = either.ask(say(text))
    assert calls_of(reply) == READS_A
    assert "a.py" not in reply.text
    assert calls_of(either.ask(say("").but(thinking=text))) == READS_A


def test_values_between_tags_take_the_type_of_their_parameter(openai):
    text = "<function=run_command><parameter=command>5</parameter><parameter=timeout>5</parameter></function>"
    assert openai.ask(say(text)).calls[0].arguments == {"command": "5", "timeout": 5}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"You could send {READ} to see it.", "only an example"),
        (READ[:-1], "not valid JSON"),
        ("<tool_call>read the file</tool_call>", "could not be read"),
        ("<function=write_file><parameter=content>x =", "not closed"),
        ('<tool_call>{"name": "fly", "arguments": {}}</tool_call>', "no tool named 'fly'"),
    ],
)
def test_a_doubtful_call_in_text_is_neither_run_nor_taken_for_the_answer(either, text, problem):
    (doubtful,) = either.ask(say(text)).calls
    assert problem in doubtful.problem


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "age": 36}',
        PATH,
        'Set it to {"name": "job", "args": []}',
        "Call read_file(path) first.",
        'print({"a": 1})',
        "```python\nx = {}\n```",
        "Strip <think> and </think>",
        '{"' * 50_000,
    ],
    ids=lambda value: value[:20],
)
def test_an_answer_that_only_resembles_a_call_stays_as_it_is(openai, text):
    reply = openai.ask(say(text))
    assert (reply.text, reply.calls) == (text, ())


def test_a_call_only_considered_in_reasoning_is_not_run(either):
    assert either.ask(say("No need.").but(thinking=READ)).calls == ()


def test_bare_arguments_are_the_call_that_was_owed(either):
    reply = either.ask(say('Here:\n```json\n{"summary": "ok"}\n```'), must_call=True)
    assert calls_of(reply) == [("finish", {"summary": "ok"}, None)]


def test_a_call_that_the_servers_parser_choked_on_is_the_models_mistake(openai):
    error = {"code": "tool_use_failed", "failed_generation": f"<function=read_file>{PATH}"}
    assert calls_of(openai.ask(http_error(400, {"error": error}))) == READS_A
    for failed in (
        http_error(500, "error parsing tool call: raw='{'"),
        deltas(finish_reason="MALFORMED_FUNCTION_CALL"),
    ):
        assert "could not be read" in openai.ask(failed).calls[0].problem


@pytest.mark.parametrize(
    "text", ["<think>Hm.</think>\n\nYes.", "Hm.\n</think>\nYes.", "<think>Hm.</think>```\nYes.\n```"]
)
def test_thinking_and_fences_are_taken_off_the_answer(either, text):
    reply = either.ask(say(text))
    assert (reply.thinking, reply.text) == ("Hm.", "Yes.")


@pytest.mark.parametrize("arguments", ['{"path": "a.py", "content": "x =', '{"path": "a.py"}', ""])
def test_no_call_of_a_cut_off_reply_is_run(either, arguments):
    reply = either.ask(cut_off(raw_call("read_file", PATH) + raw_call("write_file", arguments)))
    assert reply.ending == "cut_off"
    assert [("cut off" in call.problem, call.arguments) for call in reply.calls] == [(True, {})] * 2
    assert either.ask(cut_off(say(READ))).calls == ()


def test_refusals_and_empty_replies_are_told_apart(openai, anthropic):
    assert openai.ask(refusal()).ending == anthropic.ask(refusal()).ending == "refused"
    refused = openai.ask(deltas({"refusal": "I won't."}))
    assert (refused.ending, refused.refusal) == ("refused", "I won't.")
    empty = openai.ask(say(" \n"))
    assert (empty.ending, empty.text, empty.calls) == ("complete", "", ())


def test_a_character_split_between_deltas_is_mended(openai):
    assert openai.ask(deltas({"content": "\ud83d"}, {"content": "\ude00 \ud83d"})).text == "😀 \ufffd"
