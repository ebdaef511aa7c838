"""The `eval` command, which measures modes and models on a set of cases."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rolecall import InputError, JobOptions
from rolecall_manager.cli.output import AsJson

commands = typer.Typer()


def _option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **limits)


@commands.command("eval", epilog="Example: rolecall eval sanitized-mbpp.json --split test --sample 60")
def evaluate(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="CASES", help="Your own, MBPP, HumanEval or HotpotQA.", show_default=False),
    ] = None,
    modes: Annotated[
        list[str] | None,
        _option(
            "MODE", "A job's mode, plain, matched or mini-swe-agent. By default plain,react,team.", "--mode"
        ),
    ] = None,
    models: Annotated[
        list[str] | None, _option("MODEL", "Repeatable. Each runs every mode.", "--model")
    ] = None,
    out: Annotated[Path | None, _option("DIR", "For the results. By default, NAME-results here.")] = None,
    report: Annotated[Path | None, _option("DIR", "Run nothing, and report on these results.")] = None,
    split: Annotated[str | None, _option("NAME", "Of MBPP: test, validation, train or prompt.")] = None,
    ids: Annotated[list[str] | None, _option("ID", "Only this case. Repeatable.", "--case")] = None,
    sample: Annotated[int | None, _option("N", "So many cases, drawn by --seed.", min=1)] = None,
    seed: Annotated[int | None, _option("N", "For --sample. 0 by default.")] = None,
    limit: Annotated[int | None, _option("N", "Only the first so many cases.", min=1)] = None,
    parallel: Annotated[
        int | None,
        _option("N", "Cases at once. By default, as many as the model has room for.", min=1, max=1000),
    ] = None,
    rounds: Annotated[int | None, _option("N", "How often a gate may send a task back.")] = None,
    candidates: Annotated[int | None, _option("N", "The most attempts at a change, for a team.")] = None,
    max_tokens: Annotated[int | None, _option("N", "For each case in each arm.")] = None,
    max_cost: Annotated[float | None, _option("USD", "For each case in each arm.")] = None,
    batch_max_cost: Annotated[float | None, _option("USD", "For the whole run.")] = None,
    memory: Annotated[bool, typer.Option("--memory", help="Let jobs recall and remember.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare modes and models on a set of cases. Run it again to go on where it stopped."""
    from rolecall_manager.cli import eval_runs
    from rolecall_manager.evals.cases import Selection

    limits = (sample, seed, limit, parallel, rounds, candidates, max_tokens, max_cost, batch_max_cost)
    if report and (any((modes, models, out, split, ids, memory)) or any(each is not None for each in limits)):
        raise InputError(
            "--report shows the modes, models and cases of the latest run, and takes only --json."
        )
    if seed is not None and not sample:
        raise InputError("--seed draws a sample. Give its size with --sample.")
    if report and not file:
        eval_runs.show_report(report, as_json)
        return
    if report or not file:
        raise InputError("Name a file of cases to run, or a folder of results with --report, and not both.")
    folder = out or Path(f"{Path(file.name.removesuffix('.gz')).stem}-results")
    eval_runs.run(
        file,
        folder,
        Selection(split, ids or (), sample, seed or 0, limit),
        modes=" ".join(modes or ()).replace(",", " ").split(),
        models=models or [None],
        options=JobOptions(
            rounds=rounds,
            candidates=candidates,
            max_tokens=max_tokens,
            max_cost=max_cost,
            no_memory=not memory,
        ),
        parallel=parallel,
        batch_max_cost=batch_max_cost,
    )
    if not eval_runs.show_report(folder, as_json):
        raise typer.Exit(1)
