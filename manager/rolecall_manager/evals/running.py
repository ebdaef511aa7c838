"""A run: the checks before anything is paid, and then case after case, each in all of its arms."""

from collections.abc import Callable, Sequence
from typing import cast, get_args

from rolecall.client.options import JobOptions
from rolecall.client.session import Session
from rolecall.client.submissions import submission_for
from rolecall.errors import InputError
from rolecall.protocol.job_spec import Mode, Submission
from rolecall.text import counted
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.materials import Materials, hidden_fingerprint
from rolecall_manager.evals.records import BASELINES, PLAIN, Arm, Terms, Trial
from rolecall_manager.evals.results import Results
from rolecall_manager.evals.trials import Steps, Trials

MODES = (PLAIN, *get_args(Mode))
USUAL_MODES = (*BASELINES, "team")
MAX_SETBACKS = 3
"""So many cases in a row with an obstacle end the run: what is wrong is then not the cases."""
NAMES_SHOWN = 5

Agenda = list[tuple[Case, list[Arm]]]


def modes_for(named: Sequence[str], cases: Sequence[Case]) -> list[str]:
    """The baselines come first."""
    modes = list(dict.fromkeys(mode.lower() for mode in named)) or list(USUAL_MODES)
    if unknown := [mode for mode in modes if mode not in MODES]:
        raise InputError(f"There is no mode {', '.join(unknown)}. There are {', '.join(MODES)}.")
    if "debate" in modes and not all(case.answers for case in cases):
        raise InputError("A debate changes no files, so it can be measured only on questions.")
    return [mode for mode in BASELINES if mode in modes] + [mode for mode in modes if mode not in BASELINES]


def terms_of(submission: Submission) -> Terms:
    spec = submission.spec
    return Terms(
        max_tokens=spec.budget.max_tokens,
        max_cost=spec.budget.max_cost,
        rounds=spec.rounds,
        memory=spec.memory,
        role_models={name: card.model for name, card in submission.roles.items() if card.model},
    )


def agenda_of(
    session: Session, cases: Sequence[Case], arms: Sequence[Arm], materials: Materials, results: Results
) -> Agenda:
    """What is left to do. Work whose hidden tests or answers have changed is graded again."""
    agenda, changed = [], []
    for case in cases:
        try:
            options = cast(JobOptions, case.testing | {"model": arms[0].model})
            submission_for(case.goal, options, session.settings, {})
            shown, hidden = materials.fingerprint(case), hidden_fingerprint(case)
        except InputError as error:
            raise InputError(f"Case {case.id}: {error}") from None
        trials = [results.trial(case.id, arm) for arm in arms]
        if any(trial.grade and trial.work and trial.work.fingerprint != shown for trial in trials):
            changed.append(case.id)
        if left := [trial.arm for trial in trials if not trial.grade or trial.grade.fingerprint != hidden]:
            agenda.append((case, left))
    if changed:
        raise InputError(
            f"What is shown of {counted(len(changed), 'case')} has changed since the"
            f" results in {results.folder} were made: {', '.join(changed[:NAMES_SHOWN])}."
            " Put back the goal, files and documents, give those cases new ids, or use another --out."
        )
    # Cases that met an obstacle go last, or a few faulty ones would end every run at its start.
    return sorted(agenda, key=lambda item: any(results.trial(item[0].id, arm).obstacle for arm in item[1]))


def work_through(
    session: Session,
    trials: Trials,
    agenda: Agenda,
    parallel: int,
    on_trial: Callable[[Trial], None],
    on_wait: Callable[[str], None],
) -> None:
    """A case's arms run one after another, so that they never compete, and none gets ahead."""
    for case, arms in agenda:
        trials.reopen(case, arms)
    setbacks = 0

    def steps_of(case: Case, arms: list[Arm]) -> Steps[None]:
        nonlocal setbacks
        for arm in arms:
            trial = yield from trials.conduct(case, arm)
            on_trial(trial)
            if trial.obstacle:  # without this arm the case counts in none, so the rest can wait
                setbacks += 1
                return
        setbacks = 0

    waiting = (steps_of(case, arms) for case, arms in agenda)
    running: dict[str, Steps[None]] = {}

    def advance(steps: Steps[None]) -> None:
        if job_id := next(steps, None):
            running[job_id] = steps

    while True:
        while len(running) < parallel and setbacks < MAX_SETBACKS and (steps := next(waiting, None)):
            advance(steps)
        if not running:
            return
        for job_id in _ended(session, list(running), on_wait):
            advance(running.pop(job_id))


def _ended(session: Session, ids: list[str], on_wait: Callable[[str], None]) -> list[str]:
    """Waits until there is one."""
    for still_open in session.while_open(ids):
        if len(still_open) < len(ids):
            return [job_id for job_id in ids if job_id not in still_open]
        on_wait(still_open[0])
    return ids
