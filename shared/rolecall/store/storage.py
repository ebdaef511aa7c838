"""The folder or S3 bucket that holds what has left Redis. An object is written once, and never changed."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl, urlsplit

from rolecall.disk import full_disk, naming_a_full_disk, require_room, says_full
from rolecall.errors import InputError, JobFailed, StorageAway
from rolecall.lazy import lazy
from rolecall.text import one_line

READ_BYTES = 8 * 2**20

_PAST_THE_END = re.compile(r"range was invalid|Out of range|Range Not Satisfiable", re.IGNORECASE)
# With none of these, the library would ask a cloud's metadata address for keys.
_SOURCES_OF_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)


class MissingObject(JobFailed):
    """Redis names an object that the storage does not have."""


class Storage:
    def __init__(self, url: str, prefix: str) -> None:
        """`url` is a folder or s3://BUCKET/PATH. The cluster's objects lie under `prefix` in it."""
        self.url, self._prefix = url, prefix
        self.folder = None if url.startswith("s3://") else Path(url, prefix)

    def put(self, name: str, content: IO[bytes]) -> None:
        """Returns once the object would survive a power cut."""
        if self.folder:
            require_room(self.folder, content.seek(0, os.SEEK_END))
        content.seek(0)
        with self._using() as store:
            store.put(name, content, max_concurrency=4)
            for path in (self.folder / name, self.folder) if self.folder else ():
                _sync(path)

    def read(self, name: str, start: int, end: int) -> bytes:
        with self._using(name) as store:
            content = bytes(store.get_range(name, start=start, end=end))
        if len(content) < end - start:
            raise self._cut_short(name)
        return content

    def require(self, name: str, size: int) -> None:
        """Raises MissingObject if the object is gone or cut short."""
        self.read(name, size - 1, size)

    def chunks(self, name: str, size: int) -> Iterator[bytes]:
        for start in range(0, size, READ_BYTES):
            yield self.read(name, start, min(start + READ_BYTES, size))

    def delete(self, names: Sequence[str]) -> None:
        with self._using() as store:
            for name in names:
                with suppress(FileNotFoundError):
                    store.delete(name)
                if self.folder:  # the library leaves this if it is killed while it writes
                    (self.folder / f"{name}#1").unlink(missing_ok=True)

    def check(self) -> str:
        """Writes, reads and deletes an object, for `rolecall doctor`."""
        name = f"probe.{secrets.token_hex(8)}"
        with self._using() as store:
            store.put(name, b"probe")
            store.get(name).bytes()
            store.delete(name)
        return f"{self.url} can be written and read."

    def check_keys(self) -> None:
        if not (self.folder or any(os.environ.get(name) for name in _SOURCES_OF_KEYS)):
            raise InputError(
                f"The storage {self.url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )

    def _cut_short(self, name: str) -> MissingObject:
        return MissingObject(f"{name} in the storage {self.url} has been cut short. Restore a backup.")

    @contextmanager
    def _using(self, wanted: str | None = None) -> Iterator[Any]:
        from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

        try:
            with naming_a_full_disk(self.url):
                yield self._store
        except (PermissionDeniedError, UnauthenticatedError):
            raise StorageAway(f"The storage {self.url} refused the keys in the AWS_ variables.") from None
        except (BaseError, OSError) as error:
            reason = one_line(str(error).partition("Debug source")[0], 400)
            if self.folder and says_full(reason):
                raise full_disk(self.url) from None
            if wanted and isinstance(error, FileNotFoundError):
                raise MissingObject(
                    f"The storage {self.url} has no {self._prefix}/{wanted}."
                    " If the storage has moved, set storage_url. If it is lost, restore a backup."
                ) from None
            if wanted and _PAST_THE_END.search(reason):
                raise self._cut_short(wanted) from None
            raise StorageAway(f"Cannot use the storage {self.url}: {reason}") from None

    @lazy
    def _store(self) -> Any:
        from obstore.store import LocalStore, S3Store

        if self.folder:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return LocalStore(self.folder)
        self.check_keys()
        parts = urlsplit(self.url)
        options: Any = dict(parse_qsl(parts.query))
        return S3Store(
            parts.netloc,
            prefix=f"{parts.path}/{self._prefix}".replace("//", "/").strip("/"),
            client_options={"allow_http": True, "read_timeout": "20s", "timeout": "5m"},
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
            **options,
        )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
