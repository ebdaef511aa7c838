"""The part of a report that says how a change was chosen among its candidates."""

import re
from collections.abc import Iterator

from rolecall.protocol.choices import Candidate, Choice
from rolecall.text import counted, one_line

CELL_CHARACTERS = 200
TESTS_NAMED = 5


def paragraphs_of(choice: Choice) -> Iterator[str]:
    if len(choice.candidates) > 1:
        among = f"{len(choice.candidates)} candidates for {choice.task}"
        yield f"Of {among}, {choice.chosen} is chosen: {choice.reason}."
        yield _table(choice)
    points = [f"Dropped the blind test {_code(test.name)}, as {test.reason}." for test in choice.dropped]
    if kept := set(choice.blind_tests) - {test.name for test in choice.dropped}:
        points.insert(0, f"Kept {counted(len(kept), 'blind test')}, written without sight of the change.")
    title = "Settled by the reviewer" if choice.ruling else "Disagreement left"
    points += [f"{title}: {_code(str(each), 1000)}" for each in choice.disagreements]
    points += [f"The reviewer: {choice.ruling}"] if choice.ruling else []
    yield "\n".join(f"- {point}" for point in points)


def _table(choice: Choice) -> str:
    head = ["Candidate", "Model", "Your tests and checks", "Blind tests", "Agreement", "Lines", "Notes"]
    rows = [head, ["---"] * len(head), *(_row(candidate, choice) for candidate in choice.candidates)]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def _row(candidate: Candidate, choice: Choice) -> list[str]:
    name = f"**{candidate.task}**" if candidate.task == choice.chosen else candidate.task
    if candidate.left_out or candidate.same_as:
        note = f"The same as {candidate.same_as}." if candidate.same_as else candidate.left_out
        return [name, candidate.model, "", "", "", "", one_line(note or "", CELL_CHARACTERS)]
    total = len(choice.blind_tests)
    failed = ", ".join(map(_code, candidate.failed[:TESTS_NAMED]))
    notes = [*candidate.problems[:1], *candidate.side_effects[:1]]
    return [
        name,
        candidate.model,
        "pass" if candidate.is_sound else "fail",
        f"{total - len(candidate.failed)} of {total}" if total and candidate.is_sound else "",
        "" if candidate.agreement is None else f"{candidate.agreement:.0%}",
        str(candidate.lines),
        " ".join(
            [*([f"Fails {failed}."] if failed else []), *(one_line(note, CELL_CHARACTERS) for note in notes)]
        ),
    ]


def _code(text: str, characters: int = CELL_CHARACTERS) -> str:
    """Returns a code span that no backtick in the text can end."""
    text = one_line(text, characters)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
