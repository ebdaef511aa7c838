"""Whatever happens to a plan with `for_each`, `when` and subtasks, its job ends, and never by being stuck."""

import random

import pytest

from rolecall.protocol.messages import Cancel, Delegate, Delegation, Reason, Subtask
from rolecall.protocol.plans import faults
from rolecall.protocol.roles import BUILT_IN_CARDS
from support.scheduling import Run, plan
from support.scripts import task


def some_plan(chance):
    while True:
        tasks = []
        for name in "abcd"[: chance.randint(2, 4)]:
            earlier = [each["id"] for each in tasks]
            fields = [field for field in ("for_each", "when") if earlier and chance.random() < 0.4]
            shape = {field: f"{{{{{chance.choice(earlier)}}}}}" for field in fields}
            role = chance.choice(["researcher", "developer", "reviewer"])
            tasks.append(task(name, role, *earlier[-1:], optional=chance.random() < 0.2, **shape))
        if not faults(made := plan(*tasks).tidied(BUILT_IN_CARDS), BUILT_IN_CARDS, {}):
            return made


def play(run, chance):
    for place in range(2000):
        if run.job.ended:
            return
        name, luck = chance.choice(run.queued), chance.random()
        record = run.job.tasks[name]
        if record.kind == "plan":
            run.finish(name, plan=some_plan(chance))
        elif luck < 0.02:
            run.send(Cancel(job="j", payload=Reason(reason="Stop.")))
        elif luck < 0.04:
            run.tell()
        elif luck < 0.14:
            run.fail(name)
        elif luck < 0.3 and record.kind in ("agent", "review"):
            subtask = Subtask(role=chance.choice(["researcher", "developer"]), instruction="Help.")
            run.send(Delegate.replying(run.assigned[name], Delegation(subtasks=(subtask,), place=place)))
        else:
            summary, objects = chance.choice(["[]", "[1]", "[1, 2]", "no"]), record.gate and luck > 0.8
            run.finish(name, summary=summary, objects=objects, commit=f"c{place}" if record.writes else None)
    pytest.fail("The job does not end.")


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)], ids=str)
def test_a_job_ends_and_no_task_runs_beside_its_own_subtasks(seeds):
    for chance in map(random.Random, seeds):
        tasks = [each.model_dump() for each in some_plan(chance).tasks] * chance.randint(0, 1)
        run = Run(*tasks, snapshot="s")
        for _ in range(2):
            play(run, chance)
            assert "cannot start" not in (run.job.error or "")
            run.retry(feedback="Again.")
            assert not {run.job.tasks[name].parent for name in run.queued} & set(run.queued)
