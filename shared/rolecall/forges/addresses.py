"""Reads the URLs of repositories and issues. Errors never repeat a URL whole, since it may hold a token."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rolecall.config import usual_settings_file
from rolecall.config.tables import ForgeSettings
from rolecall.errors import InputError

_SCP_FORM = re.compile(r"(?P<host>(?:[\w.-]+@)?[\w.-]{2,}):(?!//)/?(?P<path>.+)")
_NAME = re.compile(r"(?!\.+$|-$)[\w.+-]{1,255}", re.ASCII)
_ISSUE = re.compile(
    r"(?P<repository>(?:/[^/]+){2,}?)(?:/-)?/(?:issues|work_items)/(?P<number>[1-9][0-9]{0,9})"
)
_PULL_REQUEST = re.compile(r"(/[^/]+){2,}/(pull|pulls|merge_requests)/[0-9]+(/.*)?")
_USUAL_PORTS = {"http": 80, "https": 443}
_MAX_URL_LENGTH = 2000


@dataclass(frozen=True)
class _Address:
    scheme: str
    host: str
    port: int | None
    path: str

    @property
    def origin(self) -> str:
        """An ssh address says nothing of the web server, so the usual one is assumed."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        if self.scheme == "ssh":
            return f"https://{host}"
        return f"{self.scheme}://{host}" + ("" if self.port == _USUAL_PORTS[self.scheme] else f":{self.port}")


def _parse(url: str) -> _Address | None:
    url = url.strip()
    if len(url) > _MAX_URL_LENGTH or not url.isprintable():
        return None
    if scp := _SCP_FORM.fullmatch(url):
        url = f"ssh://{scp['host']}/{scp['path']}"
    try:
        parts = urlsplit(url)
        port = parts.port or _USUAL_PORTS.get(parts.scheme)
    except ValueError:
        return None
    if parts.scheme not in ("http", "https", "ssh") or not parts.hostname:
        return None
    return _Address(parts.scheme, parts.hostname, port, parts.path.rstrip("/"))


def find_forge(url: str, forges: Iterable[ForgeSettings]) -> tuple[ForgeSettings, str] | None:
    """Returns the forge that the URL lies on, and the path below the forge's own. The longest match wins."""
    if not (address := _parse(url)):
        return None
    on_host = []
    for forge in sorted(forges, key=lambda forge: -len(forge.url)):
        root = _parse(forge.url)
        if root and root.host == address.host and (address.scheme == "ssh" or root.origin == address.origin):
            on_host.append((forge, root.path))
    if address.scheme == "ssh" and on_host:
        # An ssh address has no sub-path, so the forge nearest to the host's root is the likeliest.
        return on_host[-1][0], address.path.lstrip("/")
    for forge, prefix in on_host:
        if f"{address.path}/".startswith(f"{prefix}/"):
            return forge, address.path.removeprefix(prefix).lstrip("/")
    return None


def repository_path(forge: ForgeSettings, path: str) -> str:
    """Returns `owner/name`, which on GitLab may have subgroups in the middle."""
    names = path.removesuffix(".git").split("/")
    most_names = 22 if forge.kind == "gitlab" else 2
    if not 2 <= len(names) <= most_names or not all(map(_NAME.fullmatch, names)):
        raise InputError(f"That is not the address of a repository. Write it as {forge.url}/OWNER/NAME.")
    return "/".join(names)


def no_forge_for(url: str, settings_file: Path | None) -> InputError:
    if not (address := _parse(url)):
        return InputError("That is not the address of a repository. Write it as https://HOST/OWNER/NAME.")
    kind = next((kind for kind in ("github", "gitlab") if kind in address.host), "gitea")
    return InputError(
        f"The settings name no forge for this address on {address.host}."
        f" Add these lines to {settings_file or usual_settings_file()}, and put a token in that variable:\n\n"
        f"[forges.{re.sub(r'[^a-z0-9]+', '-', address.host)}]\n"
        f'kind = "{kind}"  # one of github, gitlab, gitea and forgejo\n'
        f'url = "{address.origin}"\n'
        f'token_env = "{kind.upper()}_TOKEN"'
    )


def split_issue_url(url: str) -> tuple[str, int]:
    """Returns the web address of an issue's repository, and the issue's number."""
    address = _parse(url)
    if address and address.scheme != "ssh":
        if issue := _ISSUE.fullmatch(address.path):
            return address.origin + issue["repository"], int(issue["number"])
        if _PULL_REQUEST.fullmatch(address.path):
            raise InputError("That is the address of a pull request. Give the address of an issue.")
    raise InputError(
        "That is not the address of an issue. Write it as https://HOST/OWNER/NAME/issues/NUMBER."
    )
