"""An evaluation's report as a table, with a column for each arm."""

from collections.abc import Iterator
from typing import Any

from rolecall.text import counted
from rolecall_manager.cli.output import table
from rolecall_manager.evals.report import Json

OBSTACLES_SHOWN = 5

_PER_SOLVED = {
    "model_calls": ("calls", "{:,.1f}"),
    "input_tokens": ("input tokens", "{:,.0f}"),
    "output_tokens": ("output tokens", "{:,.0f}"),
    "cost_usd": ("cost", "${:,.4f}"),
    "seconds": ("seconds", "{:,.1f}"),
}
_MEASURES = {
    "steps": ("steps", "{:,}"),
    "wasted_steps": ("wasted steps", "{:,}"),
    "steps_per_task": ("steps per task", "{:.1f}"),
    "tool_calls": ("tool calls", "{:,}"),
    "tool_failure_rate": ("failed tool calls", "{:.0%}"),
    "context_growth": ("tokens added per step", "{:,.0f}"),
    "rework_rounds": ("rounds of rework", "{:,}"),
}


def comparison(report: Json) -> str:
    arms = report["arms"]
    models = dict.fromkeys(arm["model"] for arm in arms)
    share = f"{report['compared']:,} of {counted(report['cases'], 'case')}"
    head = f"{report['source']}: {share} graded in every arm"
    parts = [f"{head}, with {next(iter(models))}." if len(models) == 1 else f"{head}."]
    if arms:
        rows = _rows(arms, len(models) > 1, any(trial["candidates"] for trial in report["trials"]))
        parts.append(table(["", *(arm["mode"] for arm in arms)], rows))
    return "\n\n".join(filter(None, [*parts, "\n".join(_notes(report))]))


def _rows(arms: list[Json], with_models: bool, with_candidates: bool) -> Iterator[list[str]]:
    def row(title: str, form: str, values: list[Any]) -> list[str]:
        return [title, *("-" if value is None else form.format(value) for value in values)]

    def of(name: str, within: str | None = None) -> list[Any]:
        return [((arm[within] or {}) if within else arm).get(name) for arm in arms]

    if with_models:
        yield row("", "{}", of("model"))
    yield row("Solved", "{0[solved]:,} ({0[share]:.0%})", arms)
    yield row("  95% interval", "{0[0]:.0%} to {0[1]:.0%}", of("interval"))
    for other in arms:
        paired = [next((each for each in arm["against"] if _same(each, other)), None) for arm in arms]
        if any(paired):
            name = f"{other['mode']} {other['model']}" if with_models else other["mode"]
            yield row(
                f"Points over {name}", "{:+.0f}", [each and each["difference"] * 100 for each in paired]
            )
            ends = [each and [end * 100 for end in each["interval"]] for each in paired]
            yield row("  95% interval", "{0[0]:+.0f} to {0[1]:+.0f}", ends)
            yield row("  cases won, lost; p", "{0[won]}, {0[lost]}; {0[p]:.2g}", paired)
    if arms[0]["f1"] is not None:
        yield row("Exact match", "{:.0%}", of("exact_match"))
        yield row("F1", "{:.0%}", of("f1"))
    if with_candidates:
        yield row("Solved by any candidate", "{:,}", of("any_candidate"))
    yield row("Claimed verified", "{:,}", of("verified"))
    yield row("  but wrong", "{:,}", of("verified_but_wrong"))
    yield row("Jobs that failed", "{:,}", of("failed_jobs"))
    for heading, within, lines in (
        ("Per solved case", "per_solved", _PER_SOLVED),
        ("Process", "measures", _MEASURES),
    ):
        yield [heading, *[""] * len(arms)]
        yield from (row(f"  {title}", form, of(name, within)) for name, (title, form) in lines.items())


def _same(one: Json, other: Json) -> bool:
    return (one["mode"], one["model"]) == (other["mode"], other["model"])


def _notes(report: Json) -> Iterator[str]:
    if roles := ", ".join(f"{role} {model}" for role, model in report["terms"]["role_models"].items()):
        yield f"Except in plain, these roles had models of their own: {roles}."
    if partial := sum(arm["saw_part"] for arm in report["arms"]):
        yield f"{counted(partial, 'plain call')} had no room for some files or documents."
    if retried := sum(arm["retried"] for arm in report["arms"]):
        yield f"{counted(retried, 'job')} went on after an obstacle, and so may have had more rounds."
    if stuck := [trial for trial in report["trials"] if trial["solved"] is None]:
        yield f"Not graded, and taken up again by the next run: {counted(len(stuck), 'trial')}."
        yield from (f"  {each['case']}, {each['mode']}: {each['detail']}" for each in stuck[:OBSTACLES_SHOWN])
