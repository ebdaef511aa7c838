"""What `eval` does once its options are read. It is apart so that no other command has to import it."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

from rolecall import JobOptions
from rolecall.client.admin import AdminClient
from rolecall.client.submissions import budget_with, check_prices
from rolecall.model_names import is_local
from rolecall.text import counted, one_line
from rolecall_manager.cli import first_use, progress
from rolecall_manager.cli.eval_table import comparison
from rolecall_manager.cli.output import show, show_json, tell
from rolecall_manager.evals import running
from rolecall_manager.evals.cases import Selection
from rolecall_manager.evals.inputs import CaseInputs
from rolecall_manager.evals.reading import read_cases
from rolecall_manager.evals.records import Arm, Trial
from rolecall_manager.evals.report import report_of
from rolecall_manager.evals.results import Results
from rolecall_manager.evals.trials import Trials

USUAL_PARALLEL = 4


def run(
    file: Path,
    folder: Path,
    selection: Selection,
    *,
    modes: Sequence[str],
    models: Sequence[str | None],
    options: JobOptions,
    parallel: int | None,
    batch_max_cost: float | None,
) -> None:
    every, client = read_cases(file), AdminClient()
    cases, session = selection.of(every), client.session_for_evals()
    modes = running.modes_for(modes, cases)
    samples = [client.prepare(cases[0].goal, options | {"model": model}) for model in models]
    for sample in samples:
        if budget_with(sample.spec.budget, batch_max_cost=batch_max_cost).batch_max_cost:
            check_prices(sample, client.settings)
    names = dict.fromkeys(sample.spec.model for sample in samples)
    arms = [Arm(mode=mode, model=model) for model in names for mode in modes]
    hidden = [each for case in every for each in case.hidden.values() if isinstance(each, Path)]
    inputs = CaseInputs(session.services, secret=[file, folder, *hidden])
    with Results.to_write(folder) as results:
        agenda = running.agenda_of(session, cases, arms, inputs, results)
        if agenda:  # first, so that a model that cannot be used leaves the report as it was
            first_use.fetch_local_model(client, samples)
            for sample in samples:
                first_use.check_models(client, sample)
        config = results.begin(file.name, running.limits_of(samples[0]), arms, [case.id for case in cases])
        if not (left := sum(len(each) for _, each in agenda)):
            return
        tell(
            f"{counted(len(cases), 'case')} in {counted(len(arms), 'arm')}: {counted(left, 'trial')} to go,"
            f" of at most {config.terms.max_tokens:,} tokens each. The results go to {folder}."
        )
        numbers = count(1)
        try:
            running.run_agenda(
                session,
                Trials(session, inputs, results, config, batch_max_cost),
                agenda,
                parallel or min(_room_in(client, name) for name in names),
                on_trial=lambda trial: tell(f"[{next(numbers)}/{left}] {_outcome(trial, len(names) > 1)}"),
                on_wait=partial(progress.Notices().check, client),
            )
        except KeyboardInterrupt:
            tell(
                "Stopped. The same command goes on from here. Jobs that are under way run to their end and"
                f" are not paid for again; `rolecall cancel --batch {config.batch}` stops them too."
            )
            raise


def show_report(folder: Path, as_json: bool) -> bool:
    """Says whether the run is complete."""
    report = report_of(Results(folder))
    if as_json:
        show_json(report)
    else:
        show(comparison(report))
    return bool(report["compared"] == report["cases"])


def _room_in(client: AdminClient, model: str) -> int:
    return client.settings.of_model(model).max_in_flight or (1 if is_local(model) else USUAL_PARALLEL)


def _outcome(trial: Trial, with_model: bool) -> str:
    name = f"{trial.case}, {trial.arm.mode}" + (f" {trial.arm.model}" if with_model else "")
    if not (trial.work and trial.grade):
        return f"{name}: not graded. {trial.obstacle}"
    spent = f"{counted(trial.work.usage.model_calls, 'call')}, {trial.work.seconds:.0f} s"
    verdict = "solved" if trial.grade.solved else "not solved"
    failure = f" The job failed: {one_line(trial.work.error, 300)}" if trial.work.error else ""
    return f"{name}: {verdict} ({spent}): {one_line(trial.grade.detail)}{failure}"
