"""What a server's complaint means: whether to give up, wait, or send less."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from rolecall.config.tables import ModelSettings
from rolecall.models.interface import ModelError, Outage, Overflow, Refused, Throttled
from rolecall.models.wire import as_object, as_objects, as_text, to_json
from rolecall.text import one_line, printable

MAX_COMPLAINT_LENGTH = 4000
MAX_RETRY_AFTER = 3600.0
REJECTED = "rejected the request"

_EMPTY_ACCOUNT = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|billing_(error|hard_limit|not_active)"
    r"|arrearage|exceeded_current_quota|budget_exceeded|specified (workspace )?api usage limits"
)
# Gemini and Qwen word a limit for each minute as others word an empty account.
_PASSING_QUOTA = re.compile(r"retrydelay|#token-limit")
_BAD_KEY = re.compile(
    r"(invalid|incorrect|valid)[_ ](x-)?api[_ -]?key|api[_ ]key[_ ](not valid|invalid|expired)"
    r"|authentication_error"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|model_decommissioned|(unknown|invalid|no such) model|not a valid model"
    r"|model( \S+)? (does not exist|not exist|(is |was )?not found)"
)
_OVERFLOW = re.compile(
    r"context[_ ](length|window|size|limit)|(prompt|input) (is )?too long|request[_ ]too[_ ]large"
    r"|input token count|maximum prompt length|range of input length|exceeded model token limit"
    r"|maximum model length|reduce the length of the (messages|prompt)|max_model_len|no user query found"
)
# The prompt and the reply's limit together pass the window, as vLLM, OpenRouter and Anthropic word it.
_LIMIT_AT_FAULT = r"too large: {0}\b|\b{0} (output tokens|in the (completion|output)|cannot be)|\+ {0} >"
_WINDOW = re.compile(
    r"(?:maximum context length is |max_model_len=(?:max_total_tokens=)?|limit: \d+ \+ \d+ > )(\d+)"
)
_STALE_REASONING = re.compile(
    r"bound to a different conversation|signature.{0,8} in .?thinking|invalid_encrypted_content"
)
_POLICY = re.compile(r'"code":"(content_filter|invalid_prompt|\w+_policy(_violation)?)"')
# Ollama and llama.cpp answer 500 to these, though no wait will change them.
_CANNOT_LOAD = re.compile(
    r"requires more (system |gpu )?memory|(unable to|failed to|error) load(ing)? model"
    r"|unknown model architecture"
)
_LASTING = re.compile(
    r"jinja exception|template: .*executing|while executing|must be of type|to generate parser"
    r"|invalid (json schema in )?format"
)
_UNREADABLE_CALL = re.compile(
    r"tool_use_failed|error parsing tool call|failed to parse (input at pos|tool call)"
)
# For an error inside a 200 reply, which has no status of its own.
_STATUS_OF_WORDS = (
    (re.compile(r"rate[_ ]?limit|too many requests|resource_exhausted"), 429),
    (re.compile(r"permission_error"), 403),
    (re.compile(r"not_found_error"), 404),
    (re.compile(r"overloaded|server[_ ]error|api_error|internal|unavailable|time(d )?out|try again"), 500),
)
_WAIT_IN_WORDS = re.compile(
    r'(?:try again in |retry in |retry after |retrydelay":")(?:(\d+)m)?([\d.]+) ?(ms|s)'
)


class Complaint(Exception):
    """A server's error, before it is understood. It may hold the key, so it never leaves this package."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        outer = next(iter(as_objects(body)), {})  # Gemini wraps its error in a list
        error = outer.get("error") or outer or body
        details = as_object(error)
        try:
            whole = error if isinstance(error, str) else to_json(error)
        except RecursionError:
            whole = ""
        self.message = as_text(details.get("message")) or as_text(details.get("detail")) or whole
        # OpenRouter's own message says only that a provider failed.
        if upstream := as_text(as_object(details.get("metadata")).get("raw")):
            self.message += f": {upstream}"
        self.words = f"{self.message[:MAX_COMPLAINT_LENGTH]}\n{whole[:MAX_COMPLAINT_LENGTH]}".lower()
        self.headers = headers or {}
        self.failed_generation = as_text(details.get("failed_generation"))  # Groq
        self.status = status if status != 200 else _status_within(details, self.words)

    @property
    def is_unreadable_call(self) -> bool:
        """The model answered, and the server's own parser choked on it."""
        return bool(_UNREADABLE_CALL.search(self.words))

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or bool(_OVERFLOW.search(self.words))

    @property
    def is_stale_reasoning(self) -> bool:
        return bool(_STALE_REASONING.search(self.words))

    @property
    def is_refusal(self) -> bool:
        return self.status == 400 and bool(_POLICY.search(self.words))

    def window_passed_by(self, reply_limit: int) -> int | None:
        """Returns the model's window, if the server says that this limit leaves the prompt no room in it."""
        window = _WINDOW.search(self.words)
        return (
            int(window[1]) if window and re.search(_LIMIT_AT_FAULT.format(reply_limit), self.words) else None
        )

    def blames(self, settings: ModelSettings) -> str | None:
        """Returns the name of the user's setting that the server objects to, if any."""
        patterns = {
            "effort": [r"effort|\bthink"] if settings.effort else [],
            "extra_headers": [re.escape(name) for name in settings.extra_headers],
            "extra_body": [rf"\b{re.escape(name)}\b" for name in settings.extra_body],
        }
        named = (name for name, own in patterns.items() if own and re.search("|".join(own), self.words, re.I))
        return next(named, None) if self.status in (400, 422) or _LASTING.search(self.words) else None

    def quoted(self, secrets: tuple[str, ...]) -> str:
        return one_line(without_secrets(printable(self.message), secrets), 400).rstrip(".")


def understood(
    complaint: Complaint, where: str, secrets: tuple[str, ...], settings: ModelSettings
) -> ModelError:
    status, words, said = complaint.status, complaint.words, complaint.quoted(secrets)
    said = f"({status}: {said})" if said else f"({status})"
    wait = _retry_after(complaint.headers, words)
    if status == 402 or (_EMPTY_ACCOUNT.search(words) and not _PASSING_QUOTA.search(words)):
        return Refused(f"The account for {where} is out of credit {said}. Add credit, or use another model.")
    if status == 401 or (status < 500 and _BAD_KEY.search(words)):
        return Refused(
            f"The key for {where} was refused {said}. Set a valid API key, and start the workers again."
        )
    if complaint.is_overflow:
        return Overflow(f"The prompt is too long for {where} {said}. Send less, or use a larger model.")
    if status == 429:
        return Throttled(
            f"{where} is limiting requests {said}. Set requests_per_minute to stay under it.", wait
        )
    if setting := complaint.blames(settings):
        return Refused(f"{where} rejected the request {said}. Correct `{setting}` in the model's settings.")
    if _CANNOT_LOAD.search(words):
        return Refused(f"{where} cannot be loaded {said}. Lower its context_window, or use another model.")
    if status == 404 or (status < 500 and _UNKNOWN_MODEL.search(words)):
        return Refused(f"{where} was not found {said}. Check the model's name and its base URL.")
    if status in (403, 407) and not re.search(r"moderation|flagged", words):
        return Refused(f"Access to {where} was denied {said}. Check the API key and what it may use.")
    if status < 400 or status in (405, 501):
        return Refused(f"{where} does not answer as a model does {said}. Check its base URL.")
    is_lasting = complaint.headers.get("x-should-retry") == "false" or _LASTING.search(words)
    if (status >= 500 or status in (408, 409, 425, 499)) and not is_lasting:
        message = f"{where} failed {said}. It may work again shortly."
        return Outage(message) if wait is None else Throttled(message, wait)
    return ModelError(f"{where} {REJECTED} {said}. Check the model's settings, or use another model.")


def without_secrets(text: str, secrets: tuple[str, ...]) -> str:
    for secret in secrets:
        # A stand-in key such as "x" or "test" is also a part of ordinary words.
        pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "[hidden]", text)
    return text


def _status_within(details: Mapping[str, Any], words: str) -> int:
    for field in ("code", "status", "status_code"):
        value = details.get(field)
        if isinstance(value, int | str) and re.fullmatch(r"[45][0-9][0-9]", str(value)):
            return int(value)
    return next((status for pattern, status in _STATUS_OF_WORDS if pattern.search(words)), 400)


def _retry_after(headers: Mapping[str, str], words: str) -> float | None:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: _seconds_until(headers["retry-after"]),
        lambda: _seconds_in_words(words),
    )
    for read in readings:
        with suppress(KeyError, ValueError, OverflowError):
            return min(max(0.0, read()), MAX_RETRY_AFTER)
    return None


def _seconds_until(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()


def _seconds_in_words(words: str) -> float:
    if not (found := _WAIT_IN_WORDS.search(words)):
        raise ValueError
    minutes, number, unit = found.groups()
    return 60 * float(minutes or 0) + float(number) / (1000 if unit == "ms" else 1)
