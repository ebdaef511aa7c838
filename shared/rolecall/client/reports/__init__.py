"""A job's report, in Markdown."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent

from pydantic_core import to_json

from rolecall.citing.marks import with_fences_closed
from rolecall.citing.sentences import sentences_in
from rolecall.client.reports.choice_tables import paragraphs_of
from rolecall.client.reports.conclusions import conclusions
from rolecall.client.reports.headings import words_for
from rolecall.protocol.evidence import Check, Finding
from rolecall.protocol.views import Result, Usage
from rolecall.text import clip, counted, one_line

TITLE_CHARACTERS = 120


def report_of(result: Result, diff_summary: str) -> str:
    link, (title, answer), words = result.pull_request, _title_and_answer(result), words_for(result.goal)
    opening = [
        f"# {title}",
        f"Job {result.id}: **{standing(result)}**",
        link and f"{'Draft pull request' if link.draft else 'Pull request'}: {link.url}",
        result.error,
        answer and with_fences_closed(answer),
        None if result.output is None else _fenced(to_json(result.output, indent=2).decode()),
    ]
    parts = [
        part
        for heading, paragraphs in {"": opening, **sections_of(result, diff_summary)}.items()
        if any(paragraphs)
        for part in (heading and f"## {words.get(heading, heading)}", *paragraphs)
        if part
    ]
    return "\n\n".join(parts) + "\n"


def sections_of(result: Result, diff_summary: str) -> dict[str, Sequence[str | None]]:
    """Returns the paragraphs that follow the answer, by heading. Some may be empty."""
    notes = [*result.remarks, *([f"The plan: {result.plan_reason}"] if result.plan_reason else [])]
    return {
        "Not verified": ["\n".join(f'- "{each.sentence}" {each.problem}' for each in result.unsupported)],
        "Sources": [
            "\n".join(
                _citation(number, finding) for number, finding in enumerate(result.findings, 1)
            ).rstrip(),
            _judgement(result.findings),
        ],
        "Changes": [_fenced(diff_summary), _earlier_job(result)] if diff_summary else [],
        "Tests": list(_tests(result)),
        "Candidates": [part for choice in result.choices for part in paragraphs_of(choice)],
        "Review": list(_reviews(result)),
        "Notes": ["\n".join(f"- {note}" for note in notes)],
        "Cost": [f"{spending(result.usage)}, on {result.model}."],
    }


def _earlier_job(result: Result) -> str | None:
    if not result.builds_on_earlier:
        return None
    return (
        f"This change builds on the files of job {result.after}."
        f" `rolecall diff {result.id} --whole` gives a patch that also has the earlier changes."
    )


def standing(result: Result) -> str:
    if result.state == "succeeded" or (result.ended and result.changed_files):
        return f"{result.state}, {result.label}"
    return result.state


def spending(usage: Usage) -> str:
    cached = (
        f" ({usage.cached_input_tokens / usage.input_tokens:.0%} cached)" if usage.cached_input_tokens else ""
    )
    tokens = f"{usage.input_tokens:,} tokens in{cached} and {usage.output_tokens:,} out"
    cost = "price unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    return (
        f"{counted(usage.model_calls, 'model call')},"
        f" {tokens}{' (estimated)' if usage.estimated else ''}, {cost}"
    )


def _title_and_answer(result: Result) -> tuple[str, str | None]:
    """The title is the answer's own, if it has one, and otherwise the start of the goal."""
    first, _, rest = (result.answer or "").lstrip().partition("\n")
    if first.startswith("# ") and not re.search(r"^# ", rest, re.MULTILINE):
        return one_line(first[2:], 200), rest.strip()
    line = result.goal.splitlines()[0]
    sentence = next((line[: each.end] for each in sentences_in(line)), line)
    return one_line(line if len(line) <= TITLE_CHARACTERS else sentence, TITLE_CHARACTERS), result.answer


def _citation(number: int, finding: Finding) -> str:
    page = f"page {finding.page}" if finding.page else finding.place
    place = ", ".join(filter(None, [finding.source, page, finding.date, finding.code and "computed"]))
    line = f'- [{number}] {_literal(finding.claim)} ({place}): "{_literal(finding.quote)}"'
    if not finding.verified:
        line += f" **Unverified:** {one_line(finding.problem or '', 1000)}"
    if finding.follows is False:
        line += " **A model judges that the claim does not follow from this.**"
    return f"{line}\n\n{indent(_fenced(finding.code), '  ')}\n" if finding.code else line


def _literal(text: str) -> str:
    """Two stars would be taken for emphasis, and 5*3 and 2*4 would become 53 and 24."""
    text = one_line(text, 1000)
    return text.replace("*", r"\*") if text.count("*") > 1 else text


def _judgement(findings: Sequence[Finding]) -> str | None:
    if not (judged := [finding.follows for finding in findings if finding.follows is not None]):
        return None
    return (
        f"A model judged that {sum(judged)} of {counted(len(judged), 'claim')} follow from their evidence."
        " That is its opinion, and no part of being verified."
    )


def _tests(result: Result) -> Iterator[str]:
    before, check = result.tests_before, result.tests_after or Check()
    run = check.run or before
    if not run and result.tests_after and result.changed_files:
        yield "No tests were found, so nothing checked the change. Name a command with --test."
    runs = [f"{when}: {each}" for when, each in (("Before", before), ("After", check.run)) if each]
    lines = [*([f"Command: `{run.command}`"] if run else []), *runs, *conclusions(check)]
    yield "\n".join(f"- {line}" for line in lines)
    yield from (_fenced(clip(failed.output, 2000)) for failed in check.failed_runs)


def _reviews(result: Result) -> Iterator[str]:
    for task in result.tasks:
        if task.verdict and task.kind == "review":
            issues = (f"- {issue}" for issue in task.issues)
            yield "\n".join([f"{task.id} ({task.role}): {task.verdict}. {task.summary}", *issues])


def _fenced(text: str) -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}\n{text.rstrip()}\n{fence}"
