"""GitHub, GitLab and Gitea behind one interface. A new forge is a module, and a line in `KINDS`."""

import os
from collections.abc import Mapping
from pkgutil import resolve_name

from rolecall.config import Settings
from rolecall.config.tables import ForgeSettings
from rolecall.errors import InputError
from rolecall.forges.addresses import find_forge, no_forge_for, repository_path, split_issue_url
from rolecall.forges.interface import Forge

__all__ = ["account_on", "forge_settings_for", "open_forge", "split_issue_url"]

# An adapter is imported on first use, since the command line imports this package at every start.
KINDS = {
    "gitea": "rolecall.forges.gitea:Gitea",
    "forgejo": "rolecall.forges.gitea:Gitea",
    "github": "rolecall.forges.github:GitHub",
    "gitlab": "rolecall.forges.gitlab:GitLab",
}


def forge_settings_for(url: str, settings: Settings) -> ForgeSettings | None:
    """Returns the settings of the forge that a repository's or an issue's URL lies on."""
    found = find_forge(url, settings.forges.values())
    return found[0] if found else None


def open_forge(repository_url: str, settings: Settings, environment: Mapping[str, str] = os.environ) -> Forge:
    """Returns the repository at a web, `.git` or ssh address. It is cheap, and makes no request."""
    if not (found := find_forge(repository_url, settings.forges.values())):
        raise no_forge_for(repository_url, settings.file)
    forge, path = found
    return _open(forge, repository_path(forge, path), environment)


def account_on(forge: ForgeSettings, environment: Mapping[str, str] = os.environ) -> str:
    """Asks the forge whose token we have, which shows that it answers and accepts the token."""
    return _open(forge, "", environment).account()


def _open(forge: ForgeSettings, repository: str, environment: Mapping[str, str]) -> Forge:
    token = environment.get(forge.token_env, "").strip()
    if not token:
        raise InputError(
            f"There is no token for {forge.url}. Set it where you run Rolecall and its managers:\n\n"
            f"export {forge.token_env}=TOKEN"
        )
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise InputError(f"{forge.token_env} has characters that no token has. Set it to the token alone.")
    opened: Forge = resolve_name(KINDS[forge.kind])(forge, repository, token)
    return opened
