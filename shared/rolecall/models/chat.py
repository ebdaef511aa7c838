"""One exchange with a model's server. A request that it refuses in part is adapted and sent again at once."""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from rolecall.config.tables import ModelSettings
from rolecall.model_names import LOCAL, is_local
from rolecall.models.apis import Api, Constraint, Target, ollama, openai_chat, openai_responses
from rolecall.models.calls import UNREADABLE, DraftCall
from rolecall.models.endpoints import is_ollama_cloud
from rolecall.models.failures import Complaint, understood
from rolecall.models.history import images_in, without_images, without_reasoning
from rolecall.models.interface import Endpoint, ModelError, Profile, Request, Stop, Tokens
from rolecall.models.prompt_size import estimate_tokens
from rolecall.models.quirks import Quirk, Quirks
from rolecall.models.replies import Draft
from rolecall.models.tokens import tokens_in
from rolecall.models.transport import Transport
from rolecall.models.wire import Json, merged, to_json
from rolecall.models.written_calls import calls_written_in

# A reasoning model may think for minutes before its first word.
STALL_SECONDS = 300.0
# One's own server may read a prompt slowly, and serves its callers in turn.
LOCAL_STALL_SECONDS = 1800.0
MAX_ADAPTATIONS = 8
SHORTEST_FITTED_REPLY = 256
_TEXT_FIELDS = {
    "content",
    "text",
    "delta",
    "arguments",
    "partial_json",
    "thinking",
    "reasoning",
    "reasoning_content",
}
_REASONING_MODELS = re.compile(
    r"claude|gpt-([5-9]|oss)|\bo\d|gemini|grok|deepseek|qwen3|glm|kimi|think|reason", re.I
)
_OTHER_API: dict[Api, Api] = {openai_chat: openai_responses, openai_responses: openai_chat}
_REASONING_DROPPED = "refused its earlier reasoning, so the task goes on without that"


class ToolsRefused(Exception):
    """The server takes no `tools`."""


class Chat:
    def __init__(
        self, name: str, api: Api, endpoint: Endpoint, settings: ModelSettings, window: int | None
    ) -> None:
        self.name = name
        self._first_api = api
        url = urlsplit(endpoint.base_url)
        model = LOCAL if is_local(name) else name.partition(":")[2]
        self._base_path = url.path.rstrip("/")
        self._target = Target(name, model, url.hostname or "", settings, Quirks(), window)
        self._shown: Profile | None = None
        self._reasons = bool(settings.effort or _REASONING_MODELS.search(model))
        self._learning = threading.Lock()
        self._is_cloud = is_ollama_cloud(name, endpoint.base_url)
        is_slow = is_local(name) or (api is ollama and not self._is_cloud)
        stall = settings.stall_seconds or (LOCAL_STALL_SECONDS if is_slow else STALL_SECONDS)
        self._transport = Transport(name, endpoint, api.headers(endpoint.key), settings, stall)

    def profile(self, stop: Stop) -> Profile:
        if self._first_api is ollama:
            return self._shown or self._show(stop)
        target = self._target
        return Profile(self._api(target).NAME, target.quirks.window or target.window, self._reasons)

    def ask(self, request: Request, stop: Stop, constraint: Constraint | None = None) -> Draft:
        profile = self.profile(stop)  # Ollama is told its window in every request
        if not profile.may_see and images_in(request.turns):
            self._target = replace(
                self._target, quirks=self._target.quirks | Quirks(frozenset({Quirk.NO_IMAGES}))
            )
        if request.temperature is None and self._target.settings.temperature is not None:
            request = replace(request, temperature=self._target.settings.temperature)
        received: list[Json] = []
        try:
            draft = self._adapting(request, stop, constraint, received)
        except ModelError as error:
            if written := _written_in(received):
                error.spent = _with_estimates(Draft(text=written), request)
            raise
        self._reasons = self._reasons or bool(draft.thinking)
        draft.tokens = _with_estimates(draft, request)
        return draft

    def _adapting(
        self, request: Request, stop: Stop, constraint: Constraint | None, received: list[Json]
    ) -> Draft:
        target = known = self._target
        asked, adaptations = request, 0
        while True:
            api, sent = self._api(target), _within_limits(request, target)
            body = merged(api.body(sent, target, constraint), target.settings.extra_body)
            try:
                with self._transport.post(
                    api.path(self._base_path), to_json(body), sent.headers, stop
                ) as events:
                    draft = api.read(_copied(events, received, request))
                break
            except Complaint as complaint:
                if salvaged := _reply_in(complaint, request, self._transport.secrets):
                    draft = salvaged
                    break
                failure = self._understood(complaint)
                if (adaptations := adaptations + 1) > MAX_ADAPTATIONS:
                    quirks = None
                elif complaint.is_stale_reasoning and request.turns != without_reasoning(request.turns):
                    request, quirks = replace(request, turns=without_reasoning(request.turns)), target.quirks
                elif window := complaint.window_passed_by(sent.reply_limit):
                    # The prompt's size is only estimated, so the limit is halved until the server takes it.
                    request = replace(request, max_tokens=sent.reply_limit // 2)
                    has_room = (
                        min(request.reply_limit, window - estimate_tokens(sent)) >= SHORTEST_FITTED_REPLY
                    )
                    quirks = replace(target.quirks, window=window) if has_room else None
                else:
                    blind = target.quirks.without_images(complaint) if images_in(sent.turns) else None
                    quirks = blind or target.quirks.after(complaint, body, sent.reply_limit)
            # Raised out here, so that the complaint, which may hold the key, is not kept as the context.
            if quirks is None or quirks.contradict(target.settings):
                raise failure
            if quirks.refuses_tools:
                raise ToolsRefused
            target = replace(target, quirks=quirks)
        # Only a change that helped is kept: a misread complaint must not spoil later requests.
        if target is not known:
            with self._learning:
                self._target = replace(target, quirks=self._target.quirks | target.quirks)
        if draft.ending == "complete" and draft.tokens.output == body.get("max_output_tokens"):
            draft.ending = "cut_off"  # llama.cpp's Responses API calls every reply complete
        draft.drops_reasoning = request.turns is not asked.turns
        draft.adaptations = target.quirks.described() + [_REASONING_DROPPED] * draft.drops_reasoning
        return draft

    def _api(self, target: Target) -> Api:
        is_switched = Quirk.NEEDS_RESPONSES in target.quirks or Quirk.NEEDS_CHAT in target.quirks
        return _OTHER_API.get(self._first_api, self._first_api) if is_switched else self._first_api

    def _show(self, stop: Stop) -> Profile:
        question = to_json({"model": self._target.model})
        try:
            with self._transport.post(f"{self._base_path}/api/show", question, {}, stop) as events:
                shown = ollama.profile_in([{}, *events][-1], self._target, self._is_cloud)
        except Complaint as complaint:
            failure = self._understood(complaint)
        else:
            self._target, self._shown = replace(self._target, window=shown.window), shown
            return shown
        raise failure

    def _understood(self, complaint: Complaint) -> ModelError:
        return understood(complaint, self._transport.where, self._transport.secrets, self._target.settings)


def _copied(events: Iterator[Json], copies: list[Json], request: Request) -> Iterator[Json]:
    for event in events:
        copies.append(event)
        if request.on_event:
            request.on_event(event)
        yield event


def _reply_in(complaint: Complaint, request: Request, secrets: tuple[str, ...]) -> Draft | None:
    """Some errors are about what the model wrote or would not write. Sending again would not help."""
    if complaint.is_unreadable_call and request.tools:
        text, calls = calls_written_in(complaint.failed_generation, request)
        return Draft(text=text, calls=calls or [DraftCall(problem=UNREADABLE)])
    return Draft(ending="refused", refusal=complaint.quoted(secrets)) if complaint.is_refusal else None


def _written_in(value: object, key: str = "") -> str:
    """Returns the model's own text in a stream's events, whichever API they are of."""
    if isinstance(value, dict):
        return "".join(
            _written_in(item, name) for name, item in value.items() if name not in ("error", "response")
        )
    if isinstance(value, list):
        return "".join(_written_in(item) for item in value)
    return value if isinstance(value, str) and key in _TEXT_FIELDS else ""


def _within_limits(request: Request, target: Target) -> Request:
    quirks = target.quirks
    if Quirk.NO_IMAGES in quirks:
        request = replace(request, turns=without_images(request.turns))
    room = quirks.window and max(quirks.window - estimate_tokens(request), SHORTEST_FITTED_REPLY)
    limit = min(
        filter(None, (request.reply_limit, target.settings.max_output_tokens, quirks.max_tokens, room))
    )
    temperature = None if Quirk.NO_TEMPERATURE in quirks else request.temperature
    is_within = (limit, temperature) == (request.max_tokens, request.temperature)
    return request if is_within else replace(request, max_tokens=limit, temperature=temperature)


def _with_estimates(draft: Draft, request: Request) -> Tokens:
    tokens = draft.tokens
    if not tokens.input:
        tokens = tokens.but(input=estimate_tokens(request), estimated=True)
    if not tokens.output and (written := draft.written()):
        tokens = tokens.but(output=min(tokens_in(written), request.reply_limit), estimated=True)
    return tokens
