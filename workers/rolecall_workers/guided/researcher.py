"""Search the documents or read the file that matters, and answer in a sentence.

From documents the model also picks a quotation, and may pick only among the sentences that it is shown.
"""

import re
from collections.abc import Sequence
from typing import Any

from rolecall.models.interface import Observation, Request
from rolecall.runtime.agent import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import fixed, narrow, sentence
from rolecall.text import clip, one_line
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view
from rolecall_workers.research.citations import missing_figures
from rolecall_workers.research.passages import Excerpt, best_excerpts

PASSAGES = 3
PASSAGE_BYTES = 2400
"""For all of them: some 600 tokens of English."""
SHORTEST_SENTENCE_BYTES = 12
NO_QUOTE = "(none)"
ANSWER = sentence(300, past_colons=True)

_SENTENCE_END = re.compile(r"(?<=[a-z0-9)\"”%`][.!?])\s+(?![a-z])|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*|#] )")
_QUOTABLE = re.compile(r"\S.{0,299}(?=\s|$)|\S.{0,299}")


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    goal, seen = view.goal_of(context), conversation.observations
    known = _known(context, conversation)
    if context.job.documents:
        if may_act and not seen:
            return narrow("Search the documents.", "search_docs", {"query": fixed(goal)}, 16)
        excerpts = best_excerpts(context, goal, PASSAGES) if seen and not seen[0].failed else []
        return _from_documents(goal, known, _fitting(excerpts), seen)
    listing = context.workspace.listing()
    if not listing:
        return _answer(f"{known}Task: {goal}\n\nGive your answer in one sentence.")
    if all(map(view.is_test, listing)) and context.job.testing.test:
        return view.finish_with("There is no code to study yet, only its tests.")
    if may_act and not seen:
        candidates = [path for path in view.sources(context) if path in listing]
        candidates = candidates or list(listing)[: view.CHOICES]
        prompt = f"Task: {goal}\n\nThe files: {', '.join(candidates)}\n\nWhich file matters most?"
        return narrow(prompt, "read_file", {"path": {"enum": candidates}}, 64)
    read = view.shown(seen[0].call.arguments.get("path", ""), seen[0].text) if seen else ""
    return _answer(f"{read}{known}Task: {goal}\n\nSay in one sentence what you find.")


def with_finding(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turns a guided answer into a finding. The answer is the claim, so its figures are checked."""
    quote, sources = arguments.get("quote"), arguments.get("sources")
    if not (isinstance(quote, str) and isinstance(sources, dict)) or quote == NO_QUOTE:
        return arguments
    finding = {"claim": arguments.get("summary"), "source": sources.get(quote, ""), "quote": quote}
    return arguments | {"findings": [finding | {"confidence": arguments.get("confidence")}]}


def _answer(prompt: str) -> Request:
    return narrow(prompt, FINISH, {"summary": ANSWER}, 150)


def _from_documents(
    goal: str, known: str, excerpts: Sequence[Excerpt], seen: Sequence[Observation]
) -> Request:
    sources = {quote: found.source for found in reversed(excerpts) for quote in _sentences(found.text)}
    if not sources:
        return _answer(f"{known}Task: {goal}\n\nThe documents say nothing on this. Answer in one sentence.")
    text, advice = "\n\n".join(" ".join(found.text.split()) for found in excerpts), ""
    if seen[-1].call.name == FINISH:
        # Sent back for its figures. The same prompt would get the same reply, so the text is narrowed.
        earlier = seen[-1].call.arguments
        claim = str(earlier.get("summary"))
        quotes = [quote for quote in sources if not missing_figures(claim, quote)]
        quotes = quotes or [quote for quote in sources if quote == earlier.get("quote")] or list(sources)
        sources = {quote: sources[quote] for quote in quotes}
        text, advice = "\n".join(sources), " Use no number that is not in the text."
    prompt = (
        f"Text:\n{text}\n\n{known}Question: {goal}\n\nAnswer from the text in one sentence (summary)."
        f" Then copy the sentence of the text that shows it (quote).{advice}"
    )
    arguments = {
        "summary": ANSWER,
        "quote": {"enum": [*sources, NO_QUOTE]},
        "confidence": {"enum": [0.9, 0.6, 0.3]},
        "sources": fixed(sources),
    }
    return narrow(prompt, FINISH, arguments, 200 + max(len(quote.encode()) for quote in sources))


def _fitting(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    kept = list(excerpts)
    while len(kept) > 1 and sum(len(found.text.encode()) for found in kept) > PASSAGE_BYTES:
        kept.pop()
    return kept


def _sentences(text: str) -> list[str]:
    pieces = (
        piece for part in _SENTENCE_END.split(text) for piece in _QUOTABLE.findall(" ".join(part.split()))
    )
    return [piece for piece in pieces if len(piece.encode()) >= SHORTEST_SENTENCE_BYTES]


def _known(context: WorkerContext, conversation: Conversation) -> str:
    assignment = context.assignment
    lines = [f"Known from before: {clip(text, 500)}" for text in conversation.prompt.recalled[:2]]
    lines += [f"A colleague says: {one_line(each.result.summary, 300)}" for each in assignment.inputs[:3]]
    if assignment.feedback:
        lines += [f"Your earlier answer: {one_line(assignment.previous, 300)}"] if assignment.previous else []
        lines += [f"Put this right: {one_line(' '.join(assignment.feedback), 400)}"]
    return "".join(f"{line}\n" for line in lines)
