"""How well the agents work, from what they have counted. docs/monitoring.md defines each measure."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rolecall.protocol.views import ClusterMeasures, JobMeasures, Measures, RoleMeasures
from rolecall.store import Store


def of_job(counts: Mapping[str, Counter[str]]) -> JobMeasures:
    working = {role: each for role, each in sorted(counts.items()) if each["steps"] or each["tool_calls"]}
    roles = {role: Measures(**_process(each)) for role, each in working.items()}
    return JobMeasures(**_process(sum(working.values(), Counter())), roles=roles)


def of_cluster(store: Store, team: Iterable[str]) -> ClusterMeasures:
    totals, jobs = store.totals.of_roles(store.queues.overview(team).roles), store.totals.outcomes()
    counts = {role: each.counts for role, each in totals.items()}
    return ClusterMeasures(
        **_process(sum(counts.values(), Counter())),
        **_outcomes(jobs, "succeeded"),
        cancelled=jobs["cancelled"],
        verified=jobs["verified"],
        roles={
            role: RoleMeasures(**_process(each), **_outcomes(each, "finished"))
            for role, each in counts.items()
        },
    )


def _process(counts: Counter[str]) -> dict[str, Any]:
    shown = ("steps", "wasted_steps", "tool_calls", "failed_tool_calls", "rework_rounds")
    return {name: counts[name] for name in shown} | {
        "tool_failure_rate": _ratio(counts["failed_tool_calls"], counts["tool_calls"]),
        "steps_per_task": _ratio(counts["steps"], counts["rounds"]),
        "context_growth": _ratio(counts["grown_tokens"], counts["steps"] - counts["rounds"]),
    }


def _outcomes(counts: Counter[str], success: str) -> dict[str, Any]:
    rate = _ratio(counts[success], counts[success] + counts["failed"])
    return {name: counts[name] for name in (success, "failed", "good", "bad")} | {"completion_rate": rate}


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
