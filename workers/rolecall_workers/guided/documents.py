"""Answers from the job's documents: first in free words, then in brief and with a quotation.

A form makes a small model's answer worse, so the first request has none. The quotation may be only one of
the sentences that it is offered.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rolecall.citing.figures import missing_figures
from rolecall.errors import Feedback
from rolecall.memory.words import terms
from rolecall.models.interface import Reply, Request, UserMessage
from rolecall.prompts import as_data
from rolecall.runtime.agent import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.documents import JobDocuments, room_for_documents
from rolecall.runtime.narrow_requests import SYSTEM, fixed, narrow
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.passages import best_excerpts

SHARE_OF_WINDOW = 0.75
PASSAGES_OF_A_SEARCH = 3
DRAFT_TOKENS = 200
QUOTES_OFFERED = 5
SHORTEST_SENTENCE_BYTES = 12
NO_QUOTE = "(none)"

_SHORT = {"type": "string", "pattern": r'^[^"\\\n]{1,80}$', "maxLength": 80}
_WANTS_REASONS = re.compile(r"why\b|how (do|does|did|can|to)\b|explain|describe|summari[sz]e", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)\"”%`][.!?])\s+(?![a-z])|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*|#] )")
_QUOTABLE = re.compile(r"\S.{0,299}(?=\s|$)|\S.{0,299}")

Text = tuple[str, str]
"""This is a source's name, and all or a part of its text."""


def request(
    context: WorkerContext, conversation: Conversation, may_act: bool, goal: str, known: str
) -> Request:
    seen = conversation.observations
    whole = JobDocuments(context).all_within(room_for_documents(context, SHARE_OF_WINDOW))
    texts = [(document.name, document.text) for document in whole]
    if not whole:
        queries = [each.call.arguments["query"] for each in seen if each.call.name == "search_docs"]
        texts = _passages(context, queries)
        if may_act and len(queries) < (2 if texts else 1):
            # What the best passage names may lead to the rest of the answer.
            query = f"{goal} {texts[0][1]}" if texts else goal
            return narrow("Search the documents.", "search_docs", {"query": fixed(query)}, 16 + len(query))
    shown = "".join(as_data(f"{name}\n{text}", "document") + "\n\n" for name, text in texts)
    question = UserMessage(f"{shown}{known}Question: {goal}")
    if seen and seen[-1].call.name == FINISH:
        return _without_the_draft(seen[-1].call.arguments)
    if not (draft := _draft_in(conversation)):
        return Request(SYSTEM, (question,), max_tokens=DRAFT_TOKENS, temperature=0)
    last = _in_brief(goal, draft, texts)
    return replace(last, turns=(question, Reply(text=draft), *last.turns))


def draft_is_no_answer(_: str) -> Any:
    raise Feedback("Now give the short answer, with a quotation.")


def with_finding(arguments: dict[str, Any]) -> dict[str, Any]:
    """Makes the arguments of the usual `finish` from those of `_in_brief`."""
    draft, sources, quote = arguments.get("draft"), arguments.get("sources"), arguments.get("quote")
    if not (isinstance(draft, str) and isinstance(sources, dict)):
        return arguments
    short = _short_answer(arguments)
    summary = f"{short}. {draft}" if short and not draft.lower().startswith(f"{short.lower()}.") else draft
    if not isinstance(quote, str) or quote not in sources:
        return {"summary": summary}
    claim = short if short and missing_figures(draft, quote) else draft
    finding = {
        "claim": claim,
        "source": sources[quote],
        "quote": quote,
        "confidence": arguments.get("confidence"),
    }
    return {"summary": summary, "findings": [finding]}


def _passages(context: WorkerContext, queries: Sequence[str]) -> list[Text]:
    found: list[Text] = []
    for query in queries:
        best = (
            (each.source, each.text)
            for each in best_excerpts(context, query, len(found) + PASSAGES_OF_A_SEARCH)[0]
        )
        found += [text for text in best if text not in found][:PASSAGES_OF_A_SEARCH]
    return found


def _draft_in(conversation: Conversation) -> str:
    """A draft from before the user last spoke is followed by more than the request for the short answer."""
    last = conversation.turns[-2:]
    return last[0].text.strip() if last and isinstance(last[0], Reply) and not last[0].calls else ""


def _in_brief(goal: str, draft: str, texts: Sequence[Text]) -> Request:
    sources = {quote: name for name, text in reversed(texts) for quote in _sentences(text)}
    words = set(terms(draft))
    best = sorted(sources, key=lambda quote: -len(words.intersection(terms(quote))))[:QUOTES_OFFERED]
    arguments: dict[str, Any] = {} if _WANTS_REASONS.match(goal) else {"answer": _SHORT}
    prompt = "Give only the short answer: a name, a number, a few words, or yes or no. " * bool(arguments)
    prompt = f"{goal.splitlines()[0]}\n{prompt}Copy the sentence of the documents that shows it (quote)."
    arguments |= {
        "quote": {"enum": [*best, NO_QUOTE]},
        "confidence": {"enum": [0.9, 0.6, 0.3]},
        "draft": fixed(draft),
        "sources": fixed({quote: sources[quote] for quote in best}),
    }
    return narrow(prompt, FINISH, arguments, 100 + max((len(quote.encode()) for quote in best), default=0))


def _without_the_draft(earlier: Mapping[str, Any]) -> Request:
    """The draft came back for its figures. The model would repeat it, so only the short answer stays."""
    shorter = {**earlier, "draft": _short_answer(earlier) or earlier.get("draft"), "answer": ""}
    return narrow("Finish.", FINISH, {name: fixed(value) for name, value in shorter.items()}, 2000)


def _short_answer(arguments: Mapping[str, Any]) -> str:
    """Returns nothing if it says something that the draft does not."""
    short = str(arguments.get("answer", "")).strip().removesuffix(".")
    is_from_draft = set(terms(short)) <= {*terms(str(arguments.get("draft"))), "yes"}
    return short if is_from_draft else ""


def _sentences(text: str) -> list[str]:
    pieces = (
        piece for part in _SENTENCE_END.split(text) for piece in _QUOTABLE.findall(" ".join(part.split()))
    )
    return [piece for piece in pieces if len(piece.encode()) >= SHORTEST_SENTENCE_BYTES]
