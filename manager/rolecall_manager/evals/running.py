"""Checks the cases before anything is paid for, and then runs each in all of its arms."""

from collections.abc import Callable, Sequence
from typing import cast, get_args

from rolecall.client.options import JobOptions
from rolecall.client.session import Session
from rolecall.client.submissions import submission_for
from rolecall.errors import InputError
from rolecall.protocol.job_spec import Mode, Submission
from rolecall.text import counted
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.inputs import CaseInputs, hidden_fingerprint
from rolecall_manager.evals.records import BASELINES, MATCHED, ONE_AGENT, PEER, PLAIN, Arm, RunLimits, Trial
from rolecall_manager.evals.results import Results
from rolecall_manager.evals.trials import Steps, Trials

MODES = (PLAIN, *get_args(Mode), MATCHED, PEER)
USUAL_MODES = (PLAIN, ONE_AGENT, "team")
MAX_OBSTACLES = 3
"""The run ends after this many cases in a row meet an obstacle, since the cause then lies elsewhere."""
NAMES_SHOWN = 5

Agenda = list[tuple[Case, list[Arm]]]


def modes_for(named: Sequence[str], cases: Sequence[Case]) -> list[str]:
    """Returns the modes to run, with the baselines first, and each matched arm after the one it matches."""
    modes = list(dict.fromkeys(mode.lower() for mode in named)) or list(USUAL_MODES)
    if unknown := [mode for mode in modes if mode not in MODES]:
        raise InputError(f"There is no mode {', '.join(unknown)}. There are {', '.join(MODES)}.")
    if "debate" in modes and not all(case.answers for case in cases):
        raise InputError("A debate changes no files, so it can be measured only on questions.")
    if PEER in modes and any(case.answers for case in cases):
        raise InputError(f"{PEER} only changes files, so it cannot be measured on questions.")
    teams = [mode for mode in modes if mode not in (*BASELINES, MATCHED)]
    if MATCHED in modes and not teams:
        raise InputError(f"The mode {MATCHED} needs another to take its budget from. Add one, such as team.")
    matched = [f"{MATCHED}-{mode}" for mode in teams if MATCHED in modes]
    return [*(mode for mode in BASELINES if mode in modes), *teams, *matched]


def limits_of(submission: Submission) -> RunLimits:
    spec = submission.spec
    return RunLimits(
        max_tokens=spec.budget.max_tokens,
        max_cost=spec.budget.max_cost,
        rounds=spec.rounds,
        memory=spec.memory,
        candidates=spec.candidates,
        role_models={name: card.model for name, card in submission.roles.items() if card.model},
    )


def agenda_of(
    session: Session, cases: Sequence[Case], arms: Sequence[Arm], inputs: CaseInputs, results: Results
) -> Agenda:
    """Returns the cases and arms left to do, including those whose hidden tests or answers changed."""
    agenda, changed = [], []
    for case in cases:
        try:
            options = cast(JobOptions, case.testing | {"model": arms[0].model})
            submission_for(case.goal, options, session.settings, session.settings.cards())
            shown, hidden = inputs.fingerprint(case), hidden_fingerprint(case)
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


def run_agenda(
    session: Session,
    trials: Trials,
    agenda: Agenda,
    parallel: int,
    on_trial: Callable[[Trial], None],
    on_wait: Callable[[str], None],
) -> None:
    """Runs the agenda. A case's arms run in turn, so that they never compete and none gets ahead."""
    for case, arms in agenda:
        trials.clear_stale_grades(case, arms)
    obstacles = 0

    def steps_of(case: Case, arms: list[Arm]) -> Steps[None]:
        nonlocal obstacles
        for arm in arms:
            trial = yield from trials.run(case, arm)
            on_trial(trial)
            if trial.obstacle:  # without this arm the case counts in none, so the rest can wait
                obstacles += 1
                return
        obstacles = 0

    waiting = (steps_of(case, arms) for case, arms in agenda)
    running: dict[str, Steps[None]] = {}

    def advance(steps: Steps[None]) -> None:
        if job_id := next(steps, None):
            running[job_id] = steps

    while True:
        while len(running) < parallel and obstacles < MAX_OBSTACLES and (steps := next(waiting, None)):
            advance(steps)
        if not running:
            return
        for job_id in _ended(session, list(running), on_wait):
            advance(running.pop(job_id))


def _ended(session: Session, ids: list[str], on_wait: Callable[[str], None]) -> list[str]:
    """Waits until at least one of the jobs has ended, and returns those that have."""
    for still_open in session.while_open(ids):
        if len(still_open) < len(ids):
            return [job_id for job_id in ids if job_id not in still_open]
        on_wait(still_open[0])
    return ids
