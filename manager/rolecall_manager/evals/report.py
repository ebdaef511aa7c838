"""Compares the arms. Only cases that are graded in every arm count, so a partial run is fair too."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rolecall.errors import InputError
from rolecall.protocol.views import Measures
from rolecall_manager.evals import intervals
from rolecall_manager.evals.records import BASELINES, VERSION, Arm, Grade, JobOutput, Trial
from rolecall_manager.evals.results import Results

Json = dict[str, Any]


def report_of(results: Results) -> Json:
    if not (config := results.config):
        raise InputError(f"There are no results in {results.folder}.")
    rows = [[results.trial(case, arm) for arm in config.arms] for case in config.cases]
    graded = [row for row in rows if all(trial.grade for trial in row)]
    columns = {arm: [row[place] for row in graded] for place, arm in enumerate(config.arms)}
    return {
        "version": VERSION,
        "source": config.source,
        "terms": config.terms.model_dump(),
        "cases": len(rows),
        "compared": len(graded),
        "arms": [_arm(arm, columns) for arm in config.arms] if graded else [],
        "trials": [_trial(trial) for row in rows for trial in row if trial.grade or trial.obstacle],
    }


def _arm(arm: Arm, columns: dict[Arm, list[Trial]]) -> Json:
    works = [trial.work for trial in columns[arm] if trial.work]
    grades = [trial.grade for trial in columns[arm] if trial.grade]
    solved, costs = sum(grade.solved for grade in grades), [work.usage.cost_usd for work in works]
    total = {
        "model_calls": sum(work.usage.model_calls for work in works),
        "input_tokens": sum(work.usage.input_tokens for work in works),
        "output_tokens": sum(work.usage.output_tokens for work in works),
        "cost_usd": None if None in costs else sum(filter(None, costs)),
        "seconds": sum(work.seconds for work in works),
    }
    scores = [(bool(grade.exact_match), grade.f1) for grade in grades if grade.f1 is not None]
    return arm.model_dump() | {
        "solved": solved,
        "share": solved / len(grades),
        "interval": intervals.wilson_interval(solved, len(grades)),
        "against": [_paired(grades, other, columns[other]) for other in _baselines(arm, list(columns))],
        "exact_match": fmean(exact for exact, _ in scores) if scores else None,
        "f1": fmean(f1 for _, f1 in scores) if scores else None,
        "verified": sum(work.verified for work in works),
        "verified_but_wrong": sum(w.verified and not g.solved for w, g in zip(works, grades, strict=True)),
        "any_candidate": sum(grade.solved or any(grade.candidates.values()) for grade in grades),
        "failed_jobs": sum(work.error is not None for work in works),
        "retried": sum(work.retried for work in works),
        "saw_part": sum(work.saw_part for work in works),
        "total": total,
        "per_solved": {name: _ratio(value, solved) for name, value in total.items()},
        "measures": _pooled(works),
    }


def _baselines(arm: Arm, arms: list[Arm]) -> list[Arm]:
    """Returns the arms to compare with: its model's baselines and first mode, and its mode's first model."""
    earlier = [
        other
        for other in arms[: arms.index(arm)]
        if (other.model == arm.model and other.mode in (*BASELINES, arms[0].mode) and other != arm.matches)
        or (other.mode == arm.mode and other.model == arms[0].model)
    ]
    return earlier + [other for other in arms if other.matches == arm]


def _paired(grades: Sequence[Grade], other: Arm, theirs: Sequence[Trial]) -> Json:
    pairs = list(zip(grades, (trial.grade for trial in theirs if trial.grade), strict=True))
    won = sum(one.solved and not two.solved for one, two in pairs)
    lost = sum(two.solved and not one.solved for one, two in pairs)
    return other.model_dump() | {
        "won": won,
        "lost": lost,
        "difference": (won - lost) / len(pairs),
        "interval": intervals.difference_interval(won, lost, len(pairs)),
        "p": intervals.mcnemar_p(won, lost),
    }


def _pooled(works: Sequence[JobOutput]) -> Json | None:
    """Adds up the jobs' measures as if they were one job, so each ratio is weighted by its divisor."""
    if not (jobs := [work.measures for work in works if work.measures]):
        return None
    counts = ("steps", "wasted_steps", "tool_calls", "failed_tool_calls", "rework_rounds")
    sums = {name: sum(getattr(job, name) for job in jobs) for name in counts}
    rounds = [round(job.steps / job.steps_per_task) if job.steps_per_task else 0 for job in jobs]
    grown = sum((job.context_growth or 0) * (job.steps - own) for job, own in zip(jobs, rounds, strict=True))
    return Measures(
        **sums,
        steps_per_task=_ratio(sums["steps"], sum(rounds)),
        tool_failure_rate=_ratio(sums["failed_tool_calls"], sums["tool_calls"]),
        context_growth=_ratio(grown, sums["steps"] - sum(rounds)),
    ).model_dump()


def _trial(trial: Trial) -> Json:
    work, grade = trial.work, trial.grade
    return trial.arm.model_dump() | {
        "case": trial.case,
        "job": work and work.job,
        "verified": work and work.verified,
        "error": work and work.error,
        "solved": grade and grade.solved,
        "candidates": grade.candidates if grade else {},
        "detail": grade.detail if grade else trial.obstacle,
    }


def _ratio(part: float | None, whole: int) -> float | None:
    return part / whole if whole and part is not None else None
