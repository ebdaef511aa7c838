"""Downloads pinned files from the Hugging Face hub once, resumes if interrupted, and checks hashes."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock

from rolecall.config import cache_folder
from rolecall.errors import Unreachable

Progress = Callable[[str, int, int], None]
"""A progress callback is given the activity, the amount done, and the total amount."""

TRIES = 4


def no_progress(activity: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class HubFile:
    repo: str
    revision: str
    name: str
    sha256: str

    @property
    def path(self) -> Path:
        return cache_folder() / "hub" / f"{self.sha256[:16]}-{Path(self.name).name}"

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        return f"{hub.rstrip('/')}/{self.repo}/resolve/{self.revision}/{self.name}"


def download(file: HubFile, progress: Progress = no_progress) -> Path:
    target = file.path
    if target.exists():
        return target
    target.parent.mkdir(exist_ok=True)
    partial = target.with_name(target.name + ".part")
    with FileLock(f"{target}.lock"):
        if target.exists():
            return target
        _fetch(file, partial, progress)
        with partial.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if digest != file.sha256:
            partial.unlink()
            raise Unreachable(f"{file.url} arrived damaged and was discarded. Try again.")
        return partial.rename(target)


def _fetch(file: HubFile, partial: Path, progress: Progress) -> None:
    for tries_left in reversed(range(TRIES)):
        try:
            _append_the_rest(file, partial, progress)
            return
        except (httpx.HTTPError, OSError) as error:
            if not tries_left:
                reason = str(error).partition("\n")[0]
                raise Unreachable(
                    f"Cannot download {file.url}: {reason}. What has arrived is kept, so try again,"
                    " or name a mirror in HF_ENDPOINT."
                ) from None


def _append_the_rest(file: HubFile, partial: Path, progress: Progress) -> None:
    done = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with httpx.stream("GET", file.url, headers=headers, follow_redirects=True, timeout=60) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        if response.status_code != httpx.codes.PARTIAL_CONTENT:
            done = 0
        total = done + int(response.headers.get("content-length", 0))
        if total - done > shutil.disk_usage(partial.parent).free:
            raise Unreachable(f"{partial.parent} lacks the {(total - done) >> 20} MB that {file.repo} needs.")
        with partial.open("ab" if done else "wb") as stream:
            for chunk in response.iter_bytes(2**20):
                done += stream.write(chunk)
                progress(f"Downloading {file.repo}", done, total)
