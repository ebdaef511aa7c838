"""What a job that comes over HTTP may name. The command line trusts its user with the disk; this does not."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.files.checkouts import top_of
from rolecall.files.snapshots import is_url
from rolecall.model_names import LOCAL, check_model_name, is_local
from rolecall.paths import expanded
from rolecall.protocol.job_spec import JobSpec, Submission
from rolecall.protocol.plans import Plan
from rolecall_manager.web.failures import NotAllowed

_URL_START = re.compile(r"(https?|ssh)://[^/?#\s]+(/\S*)?|[\w.-]+@[\w.-]+:[^?#\s]+")
_WAY_OUT = re.compile(r"\.\.|\\|[\x00-\x1f\x7f]|%")


class Allowlist:
    def __init__(self, settings: Settings, folders: Sequence[Path], urls: Sequence[str]) -> None:
        self.folders = tuple(dict.fromkeys(map(_existing_folder, folders)))
        self.urls = tuple(map(_url_start, urls))
        self._private = settings.private_paths()
        self._models = {LOCAL, settings.model, *settings.models}

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """Returns the options with each path resolved, so that what is read is what was checked."""
        if given.get("setup_env"):
            raise NotAllowed("setup_env: a job sent over HTTP cannot see the workers' variables.")
        self._check_model("model", given.get("model"))
        for name in given.get("candidate_model", ()):
            self._check_model("candidate_model", name)
        places: dict[str, Any] = {"docs": [self._place("docs", source) for source in given.get("docs", ())]}
        if "repo" in given:
            places["repo"] = self._place("repo", given["repo"])
        places |= {name: self._url(name, given[name]) for name in ("issue", "repository") if name in given}
        return given | places

    def check_delivery(self, spec: JobSpec) -> None:
        if spec.repo:
            self._place("repo", spec.repo)

    def confined(self, submission: Submission) -> Submission:
        """Takes away what the settings or the checkout have added, and the request could not have named."""
        spec = submission.spec
        subfolder = spec.subfolder if self._allows_surroundings(spec) else None
        return submission.but(spec=spec.but(subfolder=subfolder, testing=spec.testing.but(setup_env=())))

    def _allows_surroundings(self, spec: JobSpec) -> bool:
        if not spec.repo or not spec.subfolder:
            return True
        return any(map(top_of(Path(spec.repo), spec.subfolder).is_relative_to, self.folders))

    def check_plan(self, plan: Plan | None) -> None:
        for task in plan.tasks if plan else ():
            self._check_model(f"plan: the model of {task.id}", task.model)

    def check_earlier(self, spec: JobSpec, field: str) -> None:
        """A job takes over the files and the setup of one that it continues, retries, refreshes or lands."""
        try:
            self.options({"setup_env": spec.testing.setup_env, "docs": spec.docs})
            if spec.repo:
                self._place("repo", spec.repo)
            if not self._allows_surroundings(spec):
                raise NotAllowed("repo: the checkout around it is outside the allowed folders.")
        except NotAllowed as error:
            raise NotAllowed(f"{field}: that job could not have been sent over HTTP. {error}") from None

    def _check_model(self, field: str, name: str | None) -> None:
        if name and is_local(name := check_model_name(name)) and name not in self._models:
            raise NotAllowed(f"{field}: only a model file that the server's settings name can be used.")

    def _place(self, field: str, place: str) -> str:
        if not place.strip() or "\0" in place:
            raise InputError(f"{field}: is neither a path nor a URL.")
        return self._url(field, place) if is_url(place) or "://" in place else self._path(field, place)

    def _url(self, field: str, url: str) -> str:
        """The server would fetch it from inside its own network, and git would use its credentials."""
        spellings = (f"{url}/", f"{url.removesuffix('.git')}/")
        if not any(each.startswith(self.urls) for each in spellings) or _WAY_OUT.search(unquote(url)):
            raise NotAllowed(f"{field}: this URL is not allowed. {_listed(self.urls, '--allow-url')}")
        return url

    def _path(self, field: str, place: str) -> str:
        """The refusal is the same whether or not the path exists."""
        path = Path(os.path.realpath(Path(*self.folders[:1], place)))
        below = [path.relative_to(folder).parts for folder in self.folders if path.is_relative_to(folder)]
        if not below:
            allowed = _listed(self.folders, "--allow-folder")
            raise NotAllowed(f"{field}: this path is outside the allowed folders. {allowed}")
        if all(any(part.startswith(".") for part in parts) for parts in below):
            raise NotAllowed(f"{field}: a hidden file or folder cannot be named over HTTP.")
        # A snapshot leaves them out by itself, and a folder of documents does not.
        holds_own = field == "docs" and any(own.is_relative_to(path) for own in self._private)
        if holds_own or any(map(path.is_relative_to, self._private)):
            raise NotAllowed(f"{field}: this path holds Rolecall's own data or settings.")
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            raise InputError(f"{field}: there is nothing at {place}.")
        return str(path)


def _listed(allowed: Sequence[object], flag: str) -> str:
    return f"The server allows {', '.join(map(str, allowed)) or 'none'}; `rolecall serve {flag}` adds one."


def _existing_folder(folder: Path) -> Path:
    if not expanded(folder).is_dir():
        raise InputError(f"Cannot allow {folder}: it is not a folder.")
    return expanded(folder).resolve()


def _url_start(url: str) -> str:
    if not _URL_START.fullmatch(url):
        raise InputError(
            "--allow-url takes the start of a web or git address, such as https://example.com/team."
        )
    return url.rstrip("/") + "/"
