"""A job's report, in Markdown."""

from collections.abc import Iterator, Sequence

from rolecall.client.choice_tables import paragraphs_of
from rolecall.client.conclusions import conclusions
from rolecall.protocol.evidence import Check, Finding
from rolecall.protocol.views import Result, Usage
from rolecall.text import clip, counted, one_line


def report_of(result: Result, diff_summary: str) -> str:
    link = result.pull_request
    opening = [
        f"# {one_line(result.goal.splitlines()[0] if result.issue else result.goal, 120)}",
        f"Job {result.id}: **{standing(result)}**",
        link and f"{'Draft pull request' if link.draft else 'Pull request'}: {link.url}",
        result.error,
        result.answer,
    ]
    parts = [
        part
        for title, paragraphs in {"": opening, **sections_of(result, diff_summary)}.items()
        if any(paragraphs)
        for part in (title and f"## {title}", *paragraphs)
        if part
    ]
    return "\n\n".join(parts) + "\n"


def sections_of(result: Result, diff_summary: str) -> dict[str, Sequence[str | None]]:
    """Returns the paragraphs that follow the answer, by heading. Some may be empty."""
    notes = [*result.remarks, *([f"The plan: {result.plan_reason}"] if result.plan_reason else [])]
    return {
        "Sources": [
            "\n".join(_citation(number, finding) for number, finding in enumerate(result.findings, 1))
        ],
        "Changes": [_fenced(diff_summary)] if diff_summary else [],
        "Tests": list(_tests(result)),
        "Candidates": [part for choice in result.choices for part in paragraphs_of(choice)],
        "Review": list(_reviews(result)),
        "Notes": ["\n".join(f"- {note}" for note in notes)],
        "Cost": [f"{spending(result.usage)}, on {result.model}."],
    }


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


def _citation(number: int, finding: Finding) -> str:
    place = ", ".join(
        filter(None, [finding.source, f"page {finding.page}" if finding.page else None, finding.date])
    )
    mark = "" if finding.verified else f" **Unverified:** {finding.problem}"
    return f'- [{number}] {one_line(finding.claim, 1000)} ({place}): "{one_line(finding.quote, 1000)}"{mark}'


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
