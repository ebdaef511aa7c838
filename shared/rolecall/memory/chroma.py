"""Calls Chroma's v2 HTTP API. Chroma's own client takes seconds to import and has no timeouts."""

import hashlib
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx
import orjson

from rolecall.connections import tls_context
from rolecall.errors import InputError, Unreachable
from rolecall.text import one_line, printable

FORMAT = 1
ROWS_PER_REQUEST = 500
# Every operation first opens its collections. That is cheap, so a short timeout finds a silent server.
SECONDS_TO_OPEN = 4
SECONDS_TO_WORK = 60

Vector = list[float]
Metadata = Mapping[str, str | float | None]
Condition = dict[str, Any]
_Item = TypeVar("_Item")

_COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
_SEARCHED = {"space": "cosine"}
# Chroma wants a vector for every row. Where none is searched, its index is made as cheap as can be.
_UNSEARCHED = {"ef_construction": 2, "max_neighbors": 2}
_NO_VECTOR = [0.0]
_this_thread = threading.local()


@dataclass(frozen=True)
class ChromaRow:
    id: str
    metadata: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    vector: Vector = field(default_factory=list)


def batches(items: Sequence[_Item], size: int = ROWS_PER_REQUEST) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def all_of(conditions: Sequence[Condition]) -> Condition | None:
    return {"$and": list(conditions)} if len(conditions) > 1 else next(iter(conditions), None)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def http_client() -> httpx.Client:
    """Returns this thread's client, since a shared pool stalls under hundreds of threads."""
    if not hasattr(_this_thread, "client"):
        try:
            _this_thread.client = httpx.Client(verify=tls_context(), trust_env=False)
        except InputError as error:
            raise Unreachable(str(error)) from None
    client: httpx.Client = _this_thread.client
    return client


def split_login(url: httpx.URL) -> tuple[httpx.URL, tuple[str, str] | None]:
    """Returns the URL without its login, and the login. httpx logs each URL that it requests."""
    return url.copy_with(userinfo=b""), (url.username, url.password) if url.userinfo else None


def scheme_and_host(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


class Chroma:
    def __init__(self, url: str, prefix: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        # An @ past the host means that a password held a bare / or #, and is now taken for the host.
        misread = b"@" in self._url.raw_path or self._url.fragment
        if self._url.scheme not in ("http", "https") or not self._url.host or misread:
            raise InputError("The Chroma URL is not valid. Write it as http://HOST:PORT.")
        self.address = scheme_and_host(self._url)
        # Chroma takes only some ASCII names; the digest keeps the other prefixes apart.
        plain = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", prefix)
        self._prefix = prefix if plain else digest(prefix)

    def open(self, name: str, *, embedder: str | None = None) -> "Collection":
        """Creates the collection if need be. Only one with an embedder holds vectors."""
        name = f"{self._prefix}.{name}" + (f".{digest(embedder)}" if embedder else "")
        found = self.request("GET", f"/{name}", seconds=SECONDS_TO_OPEN, optional=True)
        if found is None:
            wanted = {
                "name": name,
                "metadata": {"format": FORMAT} | ({"embedder": embedder} if embedder else {}),
                "configuration": {"hnsw": _SEARCHED if embedder else _UNSEARCHED},
                "get_or_create": True,
            }
            found = self.request("POST", "", wanted)
        return self._checked(found)

    def of_every_embedder(self, name: str) -> list["Collection"]:
        listed = self.request("GET", "")
        return [self._checked(one) for one in listed if one["name"].startswith(f"{self._prefix}.{name}.")]

    def _checked(self, found: dict[str, Any]) -> "Collection":
        version = (found.get("metadata") or {}).get("format")
        place = f"The collection {found.get('name')} in Chroma at {self.address}"
        if not isinstance(version, int):
            raise InputError(f"{place} is not Rolecall's. Choose another key_prefix.")
        if version > FORMAT:
            raise InputError(f"{place} was written by a newer Rolecall. Upgrade to use it.")
        return Collection(self, found["id"])

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        seconds: float = SECONDS_TO_WORK,
        optional: bool = False,
    ) -> Any:
        url, login = split_login(self._url.copy_with(path=self._url.path.rstrip("/") + _COLLECTIONS + path))
        timeout = httpx.Timeout(seconds, connect=SECONDS_TO_OPEN)
        try:
            response = http_client().request(method, url, json=body, auth=login, timeout=timeout)
        except httpx.HTTPError as error:
            raise Unreachable(
                f"Cannot reach Chroma at {self.address}: {str(error) or type(error).__name__}."
                " Check that it is running."
            ) from None
        if optional and response.status_code == httpx.codes.NOT_FOUND:
            return None
        if response.is_success and "json" in response.headers.get("content-type", ""):
            return orjson.loads(response.content)
        said = printable(one_line(response.text, 200))
        raise Unreachable(
            f"Chroma at {self.address} answered {response.status_code}: {said}."
            " Check that the URL names a working Chroma 1.x server."
        )


@dataclass(frozen=True)
class Collection:
    chroma: Chroma
    id: str

    def count(self) -> int:
        return int(self.chroma.request("GET", f"/{self.id}/count"))

    def ids(self, where: Condition | None = None, limit: int | None = None) -> list[str]:
        """Returns ids in the order of writing. Any condition makes Chroma scan the whole collection."""
        return list(self._post("get", where=where, limit=limit, include=[])["ids"])

    def get(self, ids: Sequence[str], *parts: str, where: Condition | None = None) -> list[ChromaRow]:
        """Returns the rows that exist, with the parts named: metadatas, documents or embeddings."""
        rows = []
        for batch in batches(list(dict.fromkeys(ids))):
            found = self._post("get", ids=batch, where=where, include=parts)
            blank = [None] * len(found["ids"])
            columns = [found.get(part) or blank for part in ("metadatas", "documents", "embeddings")]
            for id, metadata, text, vector in zip(found["ids"], *columns, strict=True):
                rows.append(ChromaRow(id, metadata or {}, text or "", vector or []))
        return rows

    def missing(self, ids: Sequence[str]) -> list[str]:
        present = {row.id for row in self.get(ids)}
        return [id for id in ids if id not in present]

    def nearest(self, vector: Vector, count: int, where: Condition | None = None) -> list[str]:
        """Returns the ids of the nearest rows, the nearest first."""
        return list(
            self._post("query", query_embeddings=[vector], n_results=count, where=where, include=[])["ids"][0]
        )

    def add(self, rows: Sequence[ChromaRow]) -> None:
        """Adds new rows, and leaves those that exist as they are."""
        self._write("add", rows)

    def upsert(self, rows: Sequence[ChromaRow]) -> None:
        """Adds or updates rows. One that exists keeps the metadata that is not named."""
        self._write("upsert", rows)

    def update_metadata(self, changes: Mapping[str, Metadata]) -> None:
        """Changes only the named metadata of rows that exist. None removes a key."""
        for batch in batches(list(changes)):
            self._post("update", ids=batch, metadatas=[changes[id] for id in batch])

    def delete(self, ids: Sequence[str]) -> None:
        for batch in batches(list(dict.fromkeys(ids))):
            self._post("delete", ids=batch)

    def _write(self, action: str, rows: Sequence[ChromaRow]) -> None:
        for batch in batches(rows):
            self._post(
                action,
                ids=[row.id for row in batch],
                metadatas=[row.metadata or None for row in batch],
                documents=[row.text or None for row in batch],
                embeddings=[row.vector or _NO_VECTOR for row in batch],
            )

    def _post(self, action: str, **body: Any) -> Any:
        return self.chroma.request("POST", f"/{self.id}/{action}", body)
