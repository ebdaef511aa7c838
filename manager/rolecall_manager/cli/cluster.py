"""The commands that run the cluster and watch it."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from rolecall import Client, InputError, Queues, RolecallError, Unreachable
from rolecall.client.admin import AdminClient
from rolecall.client.cluster import MAX_PROCESSES
from rolecall.client.session import OUTAGE_SECONDS
from rolecall.embedded import module_command
from rolecall.protocol.roles import MANAGER
from rolecall.text import printable
from rolecall_manager.cli import completion
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell

MAX_CONCURRENCY = 10_000

commands = typer.Typer()
Concurrency = typer.Option(
    metavar="N",
    min=1,
    max=MAX_CONCURRENCY,
    help="Tasks for each process at once. 8 by default.",
    show_default=False,
)


@commands.command(epilog="Example: rolecall up developer=3 --detach")
def up(
    counts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ROLE=N]...", show_default=False, autocompletion=completion.counts),
    ] = None,
    concurrency: Annotated[int | None, Concurrency] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return when all is ready.")] = False,
) -> None:
    """Start the embedded cluster, with one process for each role unless told otherwise."""
    wanted, client = _counts(counts or []), AdminClient()
    supervisor = client.cluster.supervisor
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if supervisor.runs_other_code():
            tell("The running cluster has other code than this Rolecall, so it is restarted. Its jobs go on.")
            with suppress(RolecallError):  # it may be unable to answer, now that its files are replaced
                running = supervisor.start_team(intent="scale")
                roles = {*client.settings.cards(), MANAGER}
                wanted = {role: count for role, count in running["counts"].items() if role in roles} | wanted
                concurrency = concurrency or running.get("concurrency")
            supervisor.down()
        answer = supervisor.start_team(counts=wanted, concurrency=concurrency, intent="up")
        tell(f"Ready: {_listed(answer['counts'])}. {'`rolecall down`' if detach else 'Ctrl-C'} stops it.")
        if not detach:
            supervisor.wait_until_gone()
    except KeyboardInterrupt:
        tell("Stopping. Unfinished jobs go on at the next start.")
        supervisor.down()


@commands.command(epilog="Example: rolecall scale developer=3 researcher=0")
def scale(
    counts: Annotated[
        list[str], typer.Argument(metavar="ROLE=N...", show_default=False, autocompletion=completion.counts)
    ],
) -> None:
    """Change how many worker processes a role has. The others are left alone."""
    answer = AdminClient().cluster.supervisor.start_team(counts=_counts(counts), intent="scale")
    tell(
        f"Running: {_listed(answer['counts'])}."
        + ("" if answer["was_running"] else " `rolecall down` stops it.")
    )


@commands.command(epilog="Example: rolecall down")
def down() -> None:
    """Stop the embedded cluster. Jobs and memory are kept, and unfinished jobs go on at the next start."""
    tell("Stopped." if AdminClient().cluster.supervisor.down() else "Nothing was running.")


@commands.command(epilog="Example: ROLECALL_REDIS_URL=redis://:PASSWORD@HOST rolecall manager")
def manager() -> None:
    """Run one manager process, for a cluster across hosts."""
    _become(module_command("rolecall_manager"))


@commands.command(epilog="Example: ROLECALL_REDIS_URL=redis://:PASSWORD@HOST rolecall worker developer")
def worker(
    role: Annotated[str, typer.Argument(autocompletion=completion.roles)],
    concurrency: Annotated[int, Concurrency] = 8,
) -> None:
    """Run one worker process, for a cluster across hosts."""
    _become(module_command("rolecall_workers", role, str(concurrency)))


@commands.command(epilog="Example: rolecall queues --watch")
def queues(
    watch: Annotated[bool, typer.Option("--watch", help="Show them anew each second.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each role's queue and workers."""
    client = Client()
    overview = client.queues()
    if not watch:
        return show_json(overview) if as_json else show(_queues_as_text(overview))
    if sys.stdout.isatty() and not as_json:
        return _watch_in_terminal(client)
    for each in _each_second(client):
        if isinstance(each, Unreachable):
            tell(str(each))
        elif as_json:
            show_json(each, indent=None)
        else:
            show(_queues_as_text(each) + "\n")
    return None


def _watch_in_terminal(client: Client) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        for each in _each_second(client):
            text = str(each) if isinstance(each, Unreachable) else _queues_as_text(each)
            live.update(Text(printable(text)), refresh=True)


def _each_second(client: Client) -> Iterator[Queues | Unreachable]:
    """Yields the queues, or the error while Redis restarts. It starts nothing that `down` stopped."""
    answered = time.monotonic()
    while True:
        try:
            yield client.queues()
            answered = time.monotonic()
        except Unreachable as error:
            if time.monotonic() > answered + OUTAGE_SECONDS:
                raise
            yield error
        time.sleep(1)


def _queues_as_text(overview: Queues) -> str:
    rows = [
        (
            role,
            queue.queued,
            queue.running,
            queue.slots,
            len(queue.workers),
            f"{queue.oldest_s:.0f} s" if queue.queued else "",
        )
        for role, queue in overview.roles.items()
    ]
    lines = [
        table(("ROLE", "QUEUED", "RUNNING", "SLOTS", "WORKERS", "OLDEST"), rows),
        f"Managers: {len(overview.managers)}",
    ]
    lines += [
        f"Tasks for the role {role} are waiting: it has no worker."
        for role, queue in overview.roles.items()
        if queue.queued and not queue.workers
    ]
    lines += [
        f"{role}: {count} of the running tasks {'waits' if count == 1 else 'wait'} for {resource}."
        for role, queue in overview.roles.items()
        for resource, count in queue.waiting_for.items()
    ]
    lines += [f"Set aside from the queue of {item.queue}: {item.reason}" for item in overview.set_aside]
    return "\n".join(lines)


def _counts(arguments: list[str]) -> dict[str, int]:
    counts = {}
    for argument in arguments:
        role, _, count = argument.rpartition("=")
        if not role or not count.isdecimal() or len(count) > 3 or int(count) > MAX_PROCESSES:
            raise InputError(
                f"{argument!r} is not ROLE=N with N from 0 to {MAX_PROCESSES}, such as developer=3."
            )
        counts[role] = int(count)
    return counts


def _listed(counts: dict[str, int]) -> str:
    return " ".join(f"{role}={count}" for role, count in counts.items())


def _become(command: list[str]) -> None:
    os.execv(command[0], command)
