"""What a server has refused, read from its complaint, so that the next request does without it."""

import re
from dataclasses import dataclass, replace
from enum import Enum

from rolecall.config.tables import ModelSettings
from rolecall.models.failures import Complaint
from rolecall.models.wire import Json

_LIMIT = r"max_(completion_|output_|new_)?tokens"
_REFUSAL = (
    r"unsupported|not support|n't support|unrecogni[sz]ed|unknown (name|field|param|arg|variant)"
    r"|not permitted|not allowed|extra_forbidden|unexpected|not enabled|unavailable|deprecated"
)
_UNENFORCED = "cannot enforce a reply's schema, so the schema is asked for in words"


def _refusing(subject: str) -> str:
    return rf"\A(?=.*({subject}))(?=.*({_REFUSAL}))"


class Quirk(Enum):
    """Each is a field that the request held, a pattern for the complaint, and what the job's log says.

    The first match wins.
    """

    NEEDS_RESPONSES = (
        "messages",
        r"v1/responses|responses (api|endpoint)|function tools with reasoning",
        "refuses this on chat completions, so the Responses API is used",
    )
    NEEDS_CHAT = ("input", _refusing(r"responses api"), "has no Responses API, so chat completions are used")
    NO_TOOLS_BY_FLAG = ("tools", r"enable-auto-tool-choice|tool-call-parser|--jinja|support tool use", "")
    NO_TOOL_CHOICE = ("tool_choice", r"tool[_ ]choice", "refuses tool_choice, so a call is not forced")
    NO_STREAM_OPTIONS = ("stream_options", r"stream_options|include_usage", "refuses stream_options")
    NO_STREAM = ("stream", r"verified to stream|" + _refusing(r"\bstream(ing)?\b"), "does not stream")
    NO_TEMPERATURE = ("temperature", r"temperature", "refuses the temperature, so none is sent")
    OTHER_LIMIT_NAME = (
        "messages",
        _refusing(_LIMIT) + r"|use .?max_(completion_)?tokens.? instead",
        "has another name for the reply's limit",
    )
    NO_JSON_SCHEMA = ("response_format", r"response_format|json_schema", _UNENFORCED)
    NO_JSON_MODE = ("response_format", r"response_format|json_object|json mode", "has no JSON mode")
    NO_TEXT_FORMAT = ("text", r"text\.format|response_format|json_schema", _UNENFORCED)
    NO_FORMAT = ("format", r"\bformat\b|grammar", _UNENFORCED)
    NO_ENCRYPTED_REASONING = (
        "include",
        r"encrypted content is not|\binclude\b",
        "gives no encrypted reasoning",
    )
    NO_CACHE_CONTROL = ("messages", r"cache_control", "refuses cache marks, so prompts may not be cached")
    NO_SYSTEM_ROLE = (
        "messages",
        _refusing(r"system.? (role|message)|role.{0,40}'system'|developer instruction"),
        "takes no system message, so that is sent as the user's",
    )
    NEEDS_REASONING = (
        "messages",
        r"reasoning_content.{0,60}(missing|must be passed)|missing .?reasoning_content",
        "demands reasoning in every earlier reply, so a blank stands in where there was none",
    )
    NO_REASONING = (
        "messages",
        r"reasoning_content|" + _refusing(r"""['".]reasoning\b"""),
        "takes no reasoning back, so that is left out of the history",
    )
    NEEDS_SIGNATURE = (
        "messages",
        r"missing a .?thought_signature",
        "demands a signature on every earlier call, so a placeholder stands in where there was none",
    )
    SHORT_CALL_IDS = ("messages", r"tool call id.{0,200}length of 9", "takes only short ids for calls")
    NO_USER_AFTER_TOOL = (
        "messages",
        r"role 'user' after role 'tool'",
        "takes no message after a tool's result, so the two are joined",
    )
    NO_IMAGES = (
        "",
        r"image|vision|multi-?modal|content.{0,40}string",
        "takes no images, so they are left out",
    )
    NO_TOOLS = ("tools", _refusing(r"\btools\b(?![.\[]\d)|(tool|function) (call(ing|s)|use)\b"), "")


@dataclass(frozen=True)
class Quirks:
    known: frozenset[Quirk] = frozenset()
    max_tokens: int | None = None
    window: int | None = None
    """The prompt and the reply's limit together may not pass it."""

    def __contains__(self, quirk: Quirk) -> bool:
        return bool(self.known) and quirk in self.known  # an Enum is slow to hash, and most servers have none

    def __or__(self, other: "Quirks") -> "Quirks":
        limit = min(filter(None, (self.max_tokens, other.max_tokens)), default=None)
        return Quirks(self.known | other.known, limit, other.window or self.window)

    @property
    def refuses_tools(self) -> bool:
        return Quirk.NO_TOOLS in self.known or Quirk.NO_TOOLS_BY_FLAG in self.known

    def contradict(self, settings: ModelSettings) -> bool:
        """Says whether adapting would override what the user chose."""
        switches_api = not self.known.isdisjoint((Quirk.NEEDS_RESPONSES, Quirk.NEEDS_CHAT))
        return bool(switches_api and settings.api) or (self.refuses_tools and settings.actions == "native")

    def described(self) -> list[str]:
        """Returns a phrase for each adaptation, to follow the model's name."""
        phrases = sorted(quirk.value[2] for quirk in self.known)
        phrases += [f"allows {self.max_tokens:,} tokens in a reply"] if self.max_tokens else []
        phrases += (
            [f"has a window of {self.window:,} tokens, which replies are fitted to"] if self.window else []
        )
        return phrases

    def without_images(self, complaint: Complaint) -> "Quirks | None":
        """Returns these quirks and that one, if the complaint about a request with images is about them."""
        is_refusal = complaint.status in (400, 404, 415, 422, 500) and not complaint.is_overflow
        if is_refusal and re.search(Quirk.NO_IMAGES.value[1], complaint.words):
            return replace(self, known=self.known | {Quirk.NO_IMAGES})
        return None

    def after(self, complaint: Complaint, body: Json, reply_limit: int) -> "Quirks | None":
        """Returns these quirks and one more, if the complaint about this body shows one."""
        # OpenRouter refuses with a 404, and llama.cpp with a 500. Any other 500 may be a passing fault.
        deliberate = complaint.status == 500 and re.search(
            r"--jinja|unsupported param|in format", complaint.words
        )
        if not (deliberate or complaint.status in (400, 404, 422)) or complaint.is_overflow:
            return None
        # A validator's complaint may quote the whole request, in which every parameter is named.
        words = re.sub(r"""["']input\\?["']: ?[{\[].*""", "", complaint.words)
        if limit := _limit_in(words.partition("\n")[0], reply_limit):
            return replace(self, max_tokens=limit)
        for quirk in Quirk:
            field, pattern, _ = quirk.value
            if quirk not in self.known and field in body and re.search(pattern, words, re.S):
                return replace(self, known=self.known | {quirk})
        return None


def _limit_in(message: str, asked: int) -> int | None:
    """Returns the most tokens that a reply may have, where the message says that we asked for more."""
    if not re.search(_LIMIT, message):
        return None
    bounds = re.findall(
        r"(?:at most|less than or equal to|<=|>|\[1,|maximum(?: value)?(?: is| of)?) ?`?(\d{3,7})", message
    )
    return max((bound for bound in map(int, bounds) if bound < asked), default=None)
