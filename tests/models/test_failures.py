import time
import traceback
from email.utils import formatdate

import pytest

from rolecall.models.interface import ModelError, Outage, Overflow, Refused, Throttled
from support.model_server import Raw, document, http_error, stream

QUOTA = "You exceeded your current quota, please check your plan and billing details."
GEMINI_LIMIT = [
    {"error": {"message": QUOTA, "status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "7s"}]}}
]


@pytest.mark.parametrize(
    ("status", "body", "kind", "advice"),
    [
        (401, "Incorrect API key provided", Refused, "Set a valid API key"),
        (400, [{"error": {"message": "API key not valid."}}], Refused, "Set a valid API key"),
        (403, "Country not supported", Refused, "was denied"),
        (402, "Insufficient Balance", Refused, "out of credit"),
        (429, {"error": {"message": QUOTA, "code": "insufficient_quota"}}, Refused, "out of credit"),
        (400, "Your credit balance is too low to access the Anthropic API.", Refused, "out of credit"),
        (404, {"error": "model 'm' not found"}, Refused, "Check the model's name"),
        (400, "Model Not Exist", Refused, "Check the model's name"),
        (308, b"", Refused, "Check its base URL"),
        (200, b"<!doctype html><title>Sign in</title>", Refused, "web page"),
        (
            429,
            {"error": {"message": "See error-code#token-limit", "code": "insufficient_quota"}},
            Throttled,
            "limit",
        ),
        (429, "Rate limit reached", Throttled, "requests_per_minute"),
        (429, GEMINI_LIMIT, Throttled, "requests_per_minute"),
        (500, "Oops", Outage, "Oops"),
        (500, "Unexpected end of stream: invalid model output", Outage, "Unexpected"),
        (502, b"<html>Bad Gateway \xff</html>", Outage, "Bad Gateway"),
        (529, "Overloaded", Outage, "Overloaded"),
        (408, b"", Outage, "408"),
        (400, "This model's maximum context length is 8192 tokens. Lower max_tokens.", Overflow, "Send less"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", Overflow, "Send less"),
        (500, "the request exceeds the available context size", Overflow, "Send less"),
        (429, "Request too large for m on tokens per min (TPM)", Overflow, "Send less"),
        (500, {"error": "no user query found in messages"}, Overflow, "Send less"),
        (
            500,
            {"error": "model requires more system memory (9 GiB) than is available"},
            Refused,
            "context_window",
        ),
        (500, {"error": "unable to load model: blobs/sha256-0"}, Refused, "cannot be loaded"),
        (500, {"error": 'option "top_k" must be of type integer'}, ModelError, "top_k"),
        (500, "Jinja Exception: Conversation roles must alternate", ModelError, "must alternate"),
        (413, b"", Overflow, "Send less"),
        (400, "Invalid schema for function 'f'", ModelError, "Invalid schema"),
        (400, "unexpected `tool_use_id` found with no `tool_use` block", ModelError, "tool_use_id"),
        (403, "Your input was flagged by moderation", ModelError, "flagged"),
        (200, {"error": {"message": "No credit", "code": 402}}, Refused, "No credit"),
        (200, {"error": "Unexpected endpoint"}, ModelError, "Unexpected endpoint"),
    ],
)
def test_an_error_is_of_its_kind_and_says_what_to_do(any_api, server, status, body, kind, advice):
    with pytest.raises(ModelError, match=advice) as error:
        any_api.ask(http_error(status, body))
    assert type(error.value) is kind
    assert f":m at {server.url.split('/')[2]}" in str(error.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"type": "overloaded_error", "message": "Sorry"}, Outage),
        ({"type": "rate_limit_error", "message": "Sorry"}, Throttled),
        ({"code": 502, "message": "Provider returned error", "metadata": {"raw": "Sorry"}}, Outage),
        ({"code": "context_length_exceeded", "message": "Sorry"}, Overflow),
    ],
)
def test_an_error_in_mid_stream_is_that_error(either, error, kind):
    with pytest.raises(ModelError, match="Sorry") as raised:
        either.ask(stream({"choices": [{"delta": {"content": "Hal"}}]}, {"type": "error", "error": error}))
    assert type(raised.value) is kind


def test_errors_in_other_places_of_a_200_reply_are_found(openai):
    for reply in (
        document({"choices": [{"message": {}, "error": {"code": 429, "message": "Sorry"}}]}),
        document({"code": 429, "msg": "Sorry"}),
        Raw([b'error: {"message": "Sorry, rate limit"}\n\n']),
    ):
        with pytest.raises(Throttled, match="Sorry"):
            openai.ask(reply)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": "12"}, "", 12),
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "1e999"}, "", 3600),
        ({"retry-after": "nan"}, "", 0),
        ({"retry-after": "soon"}, "", None),
        ({}, "Please try again in 1m2.5s.", 62.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, GEMINI_LIMIT, 7),
    ],
)
def test_the_time_to_wait_is_read_in_all_its_forms(openai, headers, body, seconds):
    with pytest.raises(Throttled) as throttled:
        openai.ask(http_error(429, body, headers))
    assert throttled.value.retry_after == seconds


def test_a_date_to_wait_for_counts_from_now(openai):
    with pytest.raises(Throttled) as throttled:
        openai.ask(http_error(503, "", {"retry-after": formatdate(time.time() + 1000, usegmt=True)}))
    assert 800 < throttled.value.retry_after <= 1000


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("padding", [0, 385])
def test_an_echoed_key_and_terminal_codes_never_reach_the_message(either, status, padding):
    with pytest.raises(ModelError) as error:
        either.ask(http_error(status, f"\x1b[2J{'x' * padding} {either.key}\ud800"))
    shown = "".join(traceback.format_exception(error.value))
    assert either.key[:9] not in shown
    assert "[hidden]" in shown
    assert str(error.value).isprintable()
