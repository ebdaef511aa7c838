"""A retry may change how the job is tested. Whatever rested on the old way then runs again."""

from rolecall.protocol.job_spec import Testing
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.statements import Statement
from rolecall_manager.scheduler import added_tasks, graph
from rolecall_manager.scheduler.corrections import with_statement
from rolecall_manager.scheduler.transitions import next_round, put, redo

_RUNS = {"baseline", "test", "choose", "verify", "land"}
_KINDS_THAT_USE = {
    "checks": {"choose", "verify"},
    "tolerate_failing": {"test", "choose", "verify", "land"},
    "allow_test_edits": {"test", "choose", "verify"},
}
"""Any other field bears on every run of the tests."""


def with_testing(job: JobRecord, testing: Testing) -> JobRecord:
    changed = [name for name, value in testing if value != getattr(job.spec.testing, name)]
    job = job.with_spec(job.spec.but(testing=testing)).but(check=None)
    # An agent that resumes from its journal has the old way in its prompt.
    job = with_statement(job, Statement(kind="testing", text=_in_words(testing, changed)))
    kinds = {kind for name in changed for kind in _KINDS_THAT_USE.get(name, _RUNS)}
    runs = [task for task in job.tasks.values() if task.kind in kinds and task.serial]
    outdated = [next_round(task) for task in runs if not (task.retired or task.is_dropped)]
    job = redo(job, outdated)
    return job if job.spec.sources else _with_missing_runs(job)


def _with_missing_runs(job: JobRecord) -> JobRecord:
    """Adds the runs that the job would have had, if it had been submitted with these options."""
    work = graph.work(job.tasks)
    if not work:
        return added_tasks.with_early_baseline(job) if job.find("plan") else job
    had_final_run = job.find("verify")
    job = added_tasks.with_test_runs(job, default_role=next(iter(work.values())).role)
    verify, answer = job.find("verify"), job.find("answer")
    if had_final_run or not (verify and answer):
        return job
    return redo(put(job, answer.needing(*answer.needs, verify.id)), [verify])


def _in_words(testing: Testing, changed: list[str]) -> str:
    checks = ", ".join(f"`{check}`" for check in testing.checks)
    sentences = {
        "test": f"The tests now run with `{testing.test}`." if testing.test else "The usual tests now run.",
        "checks": f"These checks must now pass: {checks}." if checks else "There are no checks any more.",
        "setup": f"The setup is now `{testing.setup}`." if testing.setup else "There is no setup any more.",
        "setup_env": "The setup now sees other variables.",
        "allow_installs": f"New dependencies {'are now' if testing.allow_installs else 'are not'} installed.",
        "network": f"Commands now have {'the' if testing.network else 'no'} network.",
        "timeout": f"A run of the tests may now take {testing.timeout:g} s.",
        "tolerate_failing": f"Earlier failures are {'now' if testing.tolerate_failing else 'not'} accepted.",
        "allow_test_edits": f"My tests {'may now' if testing.allow_test_edits else 'must not'} be changed.",
    }
    return " ".join(sentences.get(name, f"The option {name} has changed.") for name in changed)
