"""The commands that work with a forge: `pr`, and `watch` for labelled issues."""

from typing import Annotated

import typer

from rolecall import Client, InputError, JobOptions
from rolecall.client.admin import AdminClient
from rolecall.client.watches import DAILY_JOBS, FOLLOW_UPS
from rolecall.files.snapshots import is_url
from rolecall.forges import open_forge
from rolecall_manager.cli import first_use
from rolecall_manager.cli.arguments import Batch, JobIds, selected
from rolecall_manager.cli.job_options import with_job_options
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell

commands = typer.Typer()
watch_commands = typer.Typer(help="Work through a repository's labelled issues.", no_args_is_help=True)


@commands.command(epilog="Example: rolecall pr JOB")
def pr(
    job_ids: JobIds = None,
    batch: Batch = None,
    approve_ci: Annotated[bool, typer.Option("--approve-ci", help="Push a change to CI files too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Open or update a pull request for each job's change. One that is not verified is a draft."""
    client, made, errors = AdminClient(), [], []
    results = selected(client, job_ids, batch)
    for result in (each for each in results if not batch or (each.ended and each.changed_files)):
        try:
            link = client.handle(result.id).pr(approve_ci=approve_ci)
        except InputError as error:
            errors.append(str(error))
            continue
        made.append({"id": result.id, **link.model_dump()})
        if not as_json:
            show(link.url)
        if link.draft:
            tell(f"It is a draft, since the change is not verified: see `rolecall result {result.id}`.")
    if as_json and (made or batch):
        show_json(made if batch or len(results) > 1 else made[0])
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))


@watch_commands.command(epilog="Example: rolecall watch add https://github.com/acme/shop --label rolecall")
@with_job_options
def add(
    options: JobOptions,
    repository: Annotated[str, typer.Argument(metavar="REPOSITORY_URL", show_default=False)],
    label: Annotated[str, typer.Option("--label", metavar="LABEL", help="Work on issues with this label.")],
    daily_jobs: Annotated[int, typer.Option(metavar="N", help="The most jobs in a day.")] = DAILY_JOBS,
    daily_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that a day's jobs cost.")
    ] = None,
    follow_ups: Annotated[
        int, typer.Option(metavar="N", help="The most further jobs for one pull request.")
    ] = FOLLOW_UPS,
    as_json: AsJson = False,
) -> None:
    """Make a pull request of each issue with the label, and answer its reviews and failed checks."""
    client = AdminClient()
    if is_url(repository):
        open_forge(repository, client.settings)  # a wrong forge is named before the model's download
    model = first_use.prepared(client, label, {"model": options.get("model")}).spec.model
    chosen: JobOptions = options if model == client.settings.model else options | {"model": model}
    watch = client.watches.add(
        repository, label, daily_jobs=daily_jobs, daily_cost=daily_cost, follow_ups=follow_ups, **chosen
    )
    tell("It is polled only while a manager runs: see `rolecall up --detach`.")
    if as_json:
        show_json(watch)
    else:
        show(watch.name)


@watch_commands.command("list", epilog="Example: rolecall watch list --json")
def list_watches(as_json: AsJson = False) -> None:
    """List the watches, with what went wrong in the last poll of each."""
    watches = Client().watches.all()
    if as_json:
        return show_json(watches)
    rows = [(each.name, each.repository, each.label, each.daily_jobs) for each in watches]
    errors = [f"{each.name}: {each.error}" for each in watches if each.error]
    return show(
        "\n".join([table(("NAME", "REPOSITORY", "LABEL", "JOBS A DAY"), rows), *errors])
        if rows
        else "No watches."
    )


@watch_commands.command(epilog="Example: rolecall watch remove acme-shop-rolecall")
def remove(name: Annotated[str, typer.Argument(metavar="NAME|REPOSITORY_URL")]) -> None:
    """Stop watching. Running jobs go on, and pull requests stay."""
    Client().watches.remove(name)
