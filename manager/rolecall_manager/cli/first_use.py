"""Before a job: the choice of a model, its download, whether it answers, and the project's setup."""

import os
import shutil
import socket
import sys
from collections.abc import Sequence
from urllib.parse import urlsplit
from urllib.request import getproxies

import typer

from rolecall import InputError, JobOptions, Unreachable
from rolecall.client.admin import AdminClient
from rolecall.client.repository_defaults import with_defaults
from rolecall.client.submissions import models_of
from rolecall.config import Settings
from rolecall.files.snapshots import is_url
from rolecall.files.usual_setup import usual_setup
from rolecall.forges import open_forge, split_issue_url
from rolecall.model_names import LOCAL, PROVIDERS, is_local
from rolecall.models import local
from rolecall.paths import expanded
from rolecall.protocol.job_spec import JobSpec, Submission
from rolecall.text import decode
from rolecall_manager.cli.output import tell

CONNECT_SECONDS = 5

_STRONGER = (
    "For real work, name a stronger one:"
    " --model openai:NAME, anthropic:NAME or ollama:NAME, or set ROLECALL_MODEL."
)


def prepared(client: AdminClient, goal: str, options: JobOptions) -> Submission:
    submission = client.prepare(goal, options)
    if options.get("setup") is None and (setup := _offer_setup(submission.spec, client.settings)):
        options = options | {"setup": setup}
        submission = client.prepare(goal, options)
    is_unchosen = not options.get("model") and not client.settings.model
    if is_unchosen and not local.weights_of(LOCAL).exists() and (better := _offer_better()):
        submission = client.prepare(goal, options | {"model": better})
    fetch_local_model(client, [submission])
    return submission


def fetch_local_model(client: AdminClient, submissions: Sequence[Submission]) -> None:
    """Downloads the local model if any of the jobs needs it."""
    if not any(LOCAL in models_of(submission) for submission in submissions):
        return
    for issue in {submission.spec.issue for submission in submissions} - {None}:
        open_forge(split_issue_url(str(issue))[0], client.settings)  # a wrong forge is named before the wait
    tell(
        f"The local model, {local.DESCRIPTION}, is small and slow, and"
        f" is here for trying Rolecall.\n{_STRONGER}"
    )
    # Workers on other hosts fetch it for themselves.
    hosts = {member.host for member in client.cluster.members()}
    if not local.weights_of(LOCAL).exists() and hosts <= {socket.gethostname()}:
        tell(f"It is downloaded once: {local.DOWNLOAD}. You can interrupt that and carry on later.")
        _download()


def check_models(client: AdminClient, submission: Submission) -> None:
    """Fails at once if a model's server is unreachable, which a job would wait out as an outage."""
    from rolecall.models.endpoints import is_loopback
    from rolecall.models.interface import Refused
    from rolecall.models.providers import endpoint_of

    settings = client.settings
    if not client.cluster.ensure_team():
        return
    for model in models_of(submission):
        if is_local(model) or settings.of_model(model).fallback:
            continue
        try:
            url = urlsplit(endpoint_of(model, settings).base_url)
            host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
            if is_loopback(host) or not getproxies().keys() & {url.scheme, "all"}:
                socket.create_connection((host, port), CONNECT_SECONDS).close()
        except Refused as error:
            raise InputError(str(error)) from None
        except OSError as error:
            reason = error.strerror or "no answer"
            raise Unreachable(
                f"Cannot reach the model {model} at {host}:{port}: {reason}."
                " Check its address, and that its server is running."
            ) from None


def _offer_setup(spec: JobSpec, settings: Settings) -> str | None:
    """Setup runs the project's code with network, so it never runs without a yes."""
    if not spec.repo or is_url(spec.repo) or "setup" in with_defaults({"repo": spec.repo}, settings):
        return None
    folder = expanded(spec.repo)
    try:
        found = (*folder.glob("*"), *folder.glob("requirements/*"))
        names = {file.relative_to(folder).as_posix() for file in found if file.is_file()}
        setup = usual_setup(names, lambda name: decode((folder / name).read_bytes()) or "")
    except OSError:
        return None  # the snapshot says what cannot be read
    if not setup:
        return None
    if spec.unattended or not _is_at_a_terminal():
        tell(f"No setup is named. The usual one here is `{setup}`, which `--setup auto` runs with network.")
        return None
    return setup if typer.confirm(f"Set the project up with `{setup}`? It has network.", err=True) else None


def _is_at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _offer_better() -> str:
    at_hand = [
        f"{provider.key_variable} is set, so you can use {name}:NAME."
        for name, provider in PROVIDERS.items()
        if provider.key_variable and os.environ.get(provider.key_variable)
    ]
    if shutil.which("ollama"):
        at_hand.append("Ollama is installed, so you can use ollama:NAME (see `ollama list`).")
    if at_hand:
        tell("\n".join(["No model is named, and the local one is only for trying Rolecall.", *at_hand]))
    if not at_hand or not _is_at_a_terminal():
        return ""
    question = "Type a model to use, or press Enter to download the local one"
    return str(typer.prompt(question, default="", show_default=False, err=True)).strip()


def _download() -> None:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, TaskID

    from rolecall.models.local.weights import fetch_default_model

    console = Console(stderr=True)
    bars: dict[str, TaskID] = {}
    told = set()
    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=console, disable=not console.is_terminal
    ) as display:

        def advance(activity: str, done: int, total: int) -> None:
            if activity not in bars:
                bars[activity] = display.add_task(activity)
            display.update(bars[activity], completed=done, total=total)
            line = f"{activity}: {done * 10 // max(total, 1) * 10}% of {total / 1e9:.1f} GB"
            if not console.is_terminal and total > 1e8 and line not in told:
                told.add(line)
                tell(line)

        fetch_default_model(advance)
