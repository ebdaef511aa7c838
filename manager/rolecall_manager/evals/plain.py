"""Builds the plain baseline's prompt, which holds all that an agent could look at."""

import re
from collections.abc import Iterable, Mapping

from rolecall.models.tokens import tokens_in
from rolecall.prompts import render
from rolecall_manager.evals.cases import Case

MAX_TOKENS_SHOWN = 22_000
"""About this many tokens fit in a task's instruction."""
NAMES_SHOWN = 60


def by_relevance(names: Iterable[str], goal: str) -> list[str]:
    """Sorts the names so that those which share the most words with the goal come first."""
    words = set(re.findall(r"[^\W_]+", goal.lower()))
    return sorted(names, key=lambda name: -len(words.intersection(re.findall(r"[^\W_]+", name.lower()))))


def prompt_for(
    case: Case, goal: str, files: Mapping[str, str | None], documents: Mapping[str, str], window: int
) -> tuple[str, bool]:
    """Returns the prompt, and whether something had to be left out. An unread file's text is None."""
    room, unseen = min(MAX_TOKENS_SHOWN, window * 3 // 4) - tokens_in(goal), []

    def fitting(texts: Mapping[str, str | None]) -> dict[str, str]:
        nonlocal room
        kept = {}
        for name in by_relevance(texts, goal):
            text = texts[name]
            if text is not None and (size := tokens_in(name + text) + 10) <= room:
                kept[name], room = text, room - size
            else:
                unseen.append(name)
        return {name: kept[name] for name in texts if name in kept}

    shown = {"files": fitting(files), "documents": fitting(documents)}
    names = "\n".join(unseen[:NAMES_SHOWN])
    prompt = render("rolecall_manager", "plain", case=case, goal=goal, unseen=names, fenced=_fenced, **shown)
    return prompt, bool(unseen)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"
